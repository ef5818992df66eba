import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import bayesprov as bp
from tests.composite_cases import awkward_counts, awkward_fit, model, plain_fit, two_years


@pytest.mark.parametrize(
    ("stated", "read"),
    [
        (True, (True, True, True)),
        ("QI02", (False, True, False)),
        ({"QI03", "QI01"}, (True, False, True)),
        ({"QI03": True, "QI01": False}, (False, False, True)),
        (pd.Series({"QI02": True}), (False, True, False)),
    ],
)
def test_the_direction_is_for_all_or_by_name(stated, read):
    assert model(two_years()[0], higher_is_better=stated).about.higher_is_better == read


@pytest.mark.parametrize("stated", [1, None, [True, False, True], {"QI01": "no"}, "falls"])
def test_an_unclear_direction_is_refused(stated):
    with pytest.raises(bp.DataError, match=r"higher_is_better|no indicator 'falls'"):
        model(two_years()[0], higher_is_better=stated)


def test_tables_that_would_mislead_are_refused():
    with pytest.raises(bp.DataError, match="several years"):
        model(pd.concat(two_years()))
    with pytest.raises(bp.DataError, match=r"'<5'.*suppressed_below"):
        model(awkward_counts())
    renamed = two_years()[0].rename(columns={"facility": "direction"})
    with pytest.raises(bp.DataError, match="Rename"):
        bp.CompositeModel(
            renamed, provider="direction", indicator="indicator", events="events", trials="eligible"
        )


def test_the_fit_says_what_was_censored_and_imputed():
    text = repr(awkward_fit())
    for part in (
        "hidden counts ('<5')",
        "1 cell with no row",
        "1 facility id with no published counts",
    ):
        assert part in text


def test_shuffled_rows_give_the_same_fit():
    shuffled = model(two_years()[0].sample(frac=1, random_state=0)).fit(seed=1)
    pd.testing.assert_frame_equal(shuffled.rates(), plain_fit().rates())


def test_one_indicator_is_plain_shrinkage():
    counts = bp.datasets.surgical().assign(what="deaths")
    columns = {
        "provider": "hospital",
        "indicator": "what",
        "events": "deaths",
        "trials": "operations",
    }
    bugs = bp.Priors(intercept=1000, covariance=bp.Wishart(0.002, 0.002))
    fit = bp.CompositeModel(counts, **columns, priors=bugs).fit(seed=1)
    table = fit.rates()
    published = [0.053, 0.103, 0.071, 0.059, 0.051, 0.069, 0.067, 0.124, 0.070, 0.078, 0.102, 0.069]
    for column in ("mean", "univariate"):
        assert (np.abs(table[column] - published) < 0.0005 + 4 * table["mcse"]).all()
    (pull,) = fit.explain(table["hospital"][0], "deaths")["pull"]
    assert pull == pytest.approx(table["mean"][0])


def test_an_indicator_that_nobody_measured_has_no_weight():
    counts = two_years()[0]
    counts.loc[counts["indicator"] == "QI03", ["events", "eligible"]] = 0
    fit = model(counts).fit(seed=1)
    pd.testing.assert_frame_equal(fit.composite("equal"), fit.composite({"QI01": 1, "QI02": 1}))


def as_providers(counts, **options):
    columns = {"levels": "facility", "strata": "indicator", "trials": "eligible"}
    return bp.ProviderModel(counts, "events ~ 1", **columns, **options)


@pytest.mark.parametrize(("build", "fewest_hidden"), [(model, 0), (as_providers, 1)])
def test_censoring_removes_the_bias_of_dropping_hidden_counts(build, fewest_hidden):
    counts, truth = bp.simulate.indicators(
        400, 2, residents=150, mean=[-2.5, -2], sd=0.6, correlation=0.5, seed=1
    )
    hidden = counts["events"].between(fewest_hidden, 10) & (counts["eligible"] > 0)
    assert hidden.mean() > 0.3
    marked = counts.assign(events=counts["events"].astype(str).mask(hidden, "Too Few to Report"))

    def errors(fit):
        means = fit.coefficients()
        return (means["mean"] - logit(truth.rates).mean().to_numpy()) / means["sd"]

    censored = build(marked, suppressed_below=11).fit(seed=1)
    assert errors(build(counts[~hidden]).fit(seed=1)).min() > 3
    assert errors(censored).abs().max() < 3
    sds = censored.variation().query("measure == 'sd'")
    assert (np.abs(sds["mean"] - 0.6) < 3 * sds["sd"]).all()
