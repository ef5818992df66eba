import pytest
from numpy.testing import assert_allclose

import bayesprov as bp
from tests import cases
from tests.report_cards import fit_of

pytestmark = pytest.mark.filterwarnings("ignore::bayesprov.ConvergenceWarning")


def test_shifts_and_changes_match_a_refit_by_hand():
    table, strict = cases.counts(strata=2, facilities=40), bp.Priors(sd=0.02, covariance=bp.LKJ(20))
    fit, refit = (cases.count_model(table, priors=priors).fit(seed=3) for priors in (None, strict))
    found = bp.prior_sensitivity(fit, {"strict": strict, "same": bp.Priors()}, min_cases=10)
    shift = (refit.correlations()["mean"] - fit.correlations()["mean"])[0]
    assert_allclose(found.correlations["shift"], [0, shift, 0])
    assert found.correlations["shift_in_sds"][1] == pytest.approx(
        shift / fit.correlations()["sd"][0]
    )
    before, after = (each.rates(min_cases=10) for each in (fit, refit))
    changed = before["flag"] != after["flag"]
    assert found.flags["changed"].tolist() == [0, changed.sum(), 0]
    assert (
        0 < found.flags["firm"][1] == (changed & ~before["borderline"] & ~after["borderline"]).sum()
    )
    assert found.changes["facility"].tolist() == before["facility"][changed].tolist()
    assert found.changes["after"].tolist() == after["flag"][changed].tolist()


def test_the_default_priors_suit_the_model():
    table = cases.counts(strata=1, facilities=6)
    random = bp.prior_sensitivity(
        cases.count_model(table, priors=bp.Priors(covariance=bp.Wishart(4, 1))).fit(seed=1)
    )
    sds = random.variation.set_index("prior")["mean"]
    assert sds.index.tolist() == ["as fitted", "narrow SDs", "wide SDs", "wide regression"]
    assert sds["narrow SDs"] < sds["wide SDs"]
    fixed = bp.prior_sensitivity(cases.count_model(table, fixed="facility").fit(seed=1))
    assert fixed.flags["prior"].tolist() == ["as fitted", "wide regression"]
    assert "Flags" in repr(fixed)


def test_an_earlier_period_is_compared_with_that_period_of_each_refit():
    counts, _ = bp.simulate.indicators(20, 1, years=2, persistence=0, mean=-1, sd=0.8, seed=1)
    roles = {"levels": "facility", "trials": "eligible", "period": "year"}
    fit = bp.ProviderModel(counts, "events ~ 1", **roles).fit(seed=1, chains=2)
    assert (fit.rates(period=1)["flag"] != fit.rates()["flag"]).any()
    assert bp.prior_sensitivity(fit.at(1), {"same": bp.Priors()}).changes.empty
    changes = bp.prior_sensitivity(fit, {"strict": bp.Priors(sd=0.01)}, period="all").changes
    assert set(changes["period"]) == {1, 2}


def test_bad_requests_are_refused():
    fit = fit_of("logit")
    for arguments in (
        [fit.model],
        [type(fit)(fit.idata, fit.about)],
        [fit, bp.Priors()],
        [fit, {"a": 1}],
    ):
        with pytest.raises(bp.DataError):
            bp.prior_sensitivity(*arguments)
