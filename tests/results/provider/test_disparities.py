import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import bayesprov as bp
from tests import cases
from tests.report_cards import BruteForce, fit_of, levels_of, short_fit


@pytest.mark.parametrize(
    ("shape", "depth"), levels_of("probit", "identity", "counts", "traits", "crossed")
)
@pytest.mark.parametrize("adjusted", [True, False])
def test_gaps_and_their_split_match_brute_force(shape, depth, adjusted):
    fit = fit_of(shape)
    slow, pair = BruteForce(fit), [len(fit.strata) - 1, 0]

    def rates(stratum):
        rows = np.isin(slow.stratum, pair if adjusted else stratum)
        patients = slow.patient - slow.intercept[:, slow.stratum] + slow.intercept[:, [stratum]]
        units = range(slow.design.levels[depth].size)
        return np.array(
            [slow.own_rate(patients[:, rows], slow.trials[rows], depth, u, stratum) for u in units]
        )

    first, second = map(rates, pair)
    options = {"level": fit.about.levels[depth], "strata": fit.strata[pair], "adjusted": adjusted}
    gaps = fit.gaps(**options)
    assert_allclose(gaps["mean"], (second - first).mean(axis=1), atol=1e-6)
    assert_allclose(gaps["sd"], (second - first).std(axis=1, ddof=1), atol=1e-6)
    assert_allclose(gaps["p_positive"], (second > first).mean(axis=1))

    shares = (slow.cases(depth) / slow.cases(depth).sum(axis=0)).T[pair]
    crude = (slow.events(depth)[0].sum(axis=1) / slow.cases(depth).sum(axis=0)).T[pair]
    standardised, total = shares[1] @ second - shares[0] @ first, crude[1] - crude[0]
    within = shares.mean(axis=0) @ (second - first)
    parts = np.array([total, total - standardised, within, standardised - within])
    wanted = np.c_[parts.mean(axis=1), parts.std(axis=1, ddof=1)]
    assert_allclose(fit.disparity(**options)[["mean", "sd"]], wanted, atol=1e-6)


@pytest.mark.parametrize("cause", ["case mix", "within", "between"])
def test_a_gap_is_put_down_to_its_cause(cause):
    rng = np.random.default_rng(0)
    effect, hospital = rng.normal(0, 0.6, 60), np.repeat(np.arange(60), 150)
    poor = rng.random(len(hospital)) < expit(2 * effect[hospital] * (cause == "between"))
    illness = rng.normal(0.5 * poor * (cause == "case mix"))
    died = rng.random(len(poor)) < expit(
        illness + effect[hospital] + 0.5 * poor * (cause == "within")
    )
    rows = pd.DataFrame({"hospital": hospital, "poor": poor, "illness": illness, "died": died})
    model = bp.ProviderModel(
        rows, "died ~ illness", levels="hospital", strata="poor", mundlak="poor"
    )
    parts = short_fit(model, 200).disparity().set_index("part")
    assert parts["mean"]["total"] == pytest.approx(
        died[poor].mean() - died[~poor].mean(), abs=0.003
    )
    assert parts["mean"][cause] > 0.06
    # Chance alone moves a part by the standard error of the whole gap.
    assert (parts["mean"].drop(["total", cause]).abs() < 3 * parts["sd"]["total"]).all()


def test_what_cannot_be_compared_is_refused():
    for shape, options, message in (
        ("fixed", {}, "two strata"),
        ("probit", {}, "Name two"),
        ("logit", {"strata": ["g0", "g0"]}, "Name two"),
        ("logit", {"strata": ["g0", "men"]}, "no stratum 'men'"),
    ):
        with pytest.raises(bp.DataError, match=message):
            fit_of(shape).gaps(**options)
    fit = short_fit(cases.patient_model(formula="y ~ age * group"))
    with pytest.raises(bp.DataError, match="age:group"):
        fit.disparity()
    assert fit.disparity(adjusted=False)["mean"].notna().all()
