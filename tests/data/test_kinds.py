"""What a row holds: counts, percentages and estimates, alone and mixed."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import bayesprov as bp
from bayesprov import DataError
from bayesprov.data.encoding import encode, encode_as
from bayesprov.data.percentages import counts_behind
from tests.encoded import encode_counts

TABLE = pd.DataFrame(
    {
        "site": list("ABCDE"),
        "y": [4, 0, 30, 12, 7],
        "n": [50, 20, 200, 100, 90],
        "days": [400.5, 90, 2500, 1300, 800],
        "e": [5.0, 1.5, 24, 11, 9],
        "p": [10, 7.5, 12, 11, 10],
        "rate": [8.0, 3, 15, 12, 21],
        "se": [2.0, 1, 3, 2, 2],
    }
).assign(lo=lambda t: t.rate / 1.5, up=lambda t: t.rate * 1.5)


def design_of(formula="y ~ 1", table=TABLE, **options):
    return encode(table, formula, levels="site", **options).design


@pytest.mark.parametrize(
    ("options", "family", "size", "offset"),
    [
        ({"trials": "n", "expected_events": "e"}, "binomial", TABLE.n, logit(TABLE.e / TABLE.n)),
        (
            {"trials": "n", "expected": "p", "percent": "p"},
            "binomial",
            TABLE.n,
            logit(TABLE.p / 100),
        ),
        ({"expected_events": "e"}, "poisson", TABLE.e, 0),
        ({"exposure": "days"}, "poisson", TABLE.days, 0),
        (
            {"exposure": "days", "expected_events": "e"},
            "poisson",
            TABLE.days,
            np.log(TABLE.e / TABLE.days),
        ),
        ({"family": "poisson", "trials": "n"}, "poisson", TABLE.n, 0),
        ({"family": "negative_binomial", "expected": "e"}, "negative_binomial", 1, np.log(TABLE.e)),
    ],
)
def test_the_columns_choose_the_family(options, family, size, offset):
    design = design_of(**options)
    assert design.families[0].name == family
    assert_allclose(design.outcome, TABLE.y)
    assert_allclose(design.trials, size)
    assert_allclose(design.offset, offset)


@pytest.mark.parametrize(
    ("options", "values", "errors"),
    [
        ({"se": "se"}, TABLE.rate, TABLE.se),
        ({"se": "se", "link": "log"}, np.log(TABLE.rate), TABLE.se / TABLE.rate),
        ({"interval": ("lo", "up"), "link": "log"}, np.log(TABLE.rate), np.log(1.5) / 1.959964),
        (
            {"se": "se", "link": "logit", "percent": "rate"},
            logit(TABLE.rate / 100),
            100 * TABLE.se / (TABLE.rate * (100 - TABLE.rate)),
        ),
    ],
)
def test_estimates_and_errors_move_to_the_links_scale(options, values, errors):
    design = design_of("rate ~ 1", **options)
    assert_allclose(design.outcome, values)
    assert_allclose(design.error, errors, rtol=1e-6)


def test_a_ratios_intervals_are_not_taken_as_symmetric_in_silence():
    table = TABLE.assign(lo=TABLE.rate / 2, up=TABLE.rate * 2)
    with pytest.warns(bp.DataWarning, match='link="log"'):
        design_of("rate ~ 1", table, interval=("lo", "up"))


def test_a_lower_limit_of_zero_is_passed_over_on_the_log_scale():
    design = design_of("rate ~ 1", TABLE.assign(lo=0), interval=("lo", "up"), link="log")
    assert_allclose(design.error, np.log(1.5) / 1.959964, rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"trials": "n"}, {"exposure": "days"}])
def test_a_cell_that_expects_nothing(options):
    design = design_of(table=TABLE.assign(e=[5, 0, 24, 11, 9]), expected_events="e", **options)
    assert (design.trials > 0).tolist() == [1, 0, 1, 1, 1]
    assert np.isfinite(design.offset).all()
    with pytest.raises(DataError, match=r"'y' has events where 'e' is 0 in 1 row: 4 \(row 0\)"):
        design_of(table=TABLE.assign(e=[0, 1, 24, 11, 9]), expected_events="e", **options)


def test_a_hidden_count_may_exceed_its_expected_events():
    table = TABLE.assign(y=["<11", 0, 30, 12, "<11"])
    design = design_of(table=table, expected_events="e", suppressed_below=11)
    assert (design.outcome[0], design.outcome_upper[0]) == (1, 10)


@given(st.lists(st.tuples(st.integers(1, 3000), st.floats(0, 1)), min_size=1, max_size=6))
def test_a_rounded_percentage_is_every_count_that_rounds_to_it(cells):
    trials = np.array([n for n, _ in cells], float)
    percent = (100 * (trials * [share for _, share in cells]).round() / trials).round()
    least, most, _ = counts_behind(pd.Series(percent), percent, trials, np.zeros(len(cells), int))
    for n, shown, *ends in zip(trials.astype(int), percent, least, most, strict=True):
        counts = np.flatnonzero(np.abs(200 * np.arange(n + 1) - 2 * shown * n) <= n)
        assert ends == [counts[0], counts[-1]]


@pytest.mark.parametrize("spelt", [float, np.float32, "{}%".format])
@pytest.mark.parametrize("apart", ["strata", "period"])
def test_each_stratum_and_period_has_its_own_rounding(spelt, apart):
    table = pd.DataFrame({"site": list("ABAB"), "kind": [1, 1, 2, 2], "n": 42_000})
    table["score"] = pd.Series([spelt(value) for value in (0, 4, 0, 4.1)])
    design = design_of("score ~ 1", table, trials="n", percent="score", **{apart: "kind"})
    assert design.outcome.tolist() == [0, 1470, 0, 1701]
    assert design.outcome_upper.tolist() == [210, 1890, 21, 1743]


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("p ~ 1", {"trials": "n"}, "not a whole number.*percent="),
        ("n ~ 1", {"trials": "y", "impossible": "drop"}, "swapped"),
        ("rate ~ 1", {"se": "se", "percent": "se"}, "percent= names 'se'"),
        ("y ~ 1", {"trials": "days"}, "exposure=.*expected_events="),
        ("y ~ 1", {"trials": "n", "expected": "e"}, "percent=.*expected_events="),
        ("y ~ 1", {"trials": "n", "expected_events": "days"}, "above 'n'"),
        ("y ~ 1", {"expected_events": "days"}, "another unit"),
        ("y ~ 1", {}, "expected_events=, exposure=.*se= or interval="),
        ("rate ~ 1", {"link": "identity"}, "se= or interval="),
        ("rate ~ 1", {"se": "se", "link": "logit"}, 'percent="rate"'),
        ("rate ~ 1", {"se": "y"}, "no error above 0"),
        ("y ~ 1", {"se": "se", "link": "log"}, "no finite log.*expected_events="),
        ("rate ~ 1", {"interval": ("up", "lo"), "link": "log"}, "outside its interval"),
        ("rate ~ 1", {"interval": "up"}, "two columns"),
        ("rate ~ 1", {"se": "se", "trials": "n"}, "counts or an estimate"),
        ("rate ~ 1", {"se": "se", "interval": ("lo", "up")}, "both se= and interval="),
        ("rate ~ 1", {"percent": "rate"}, "needs the trials="),
        ("days ~ 1", {"trials": "n", "percent": "days"}, "from 0 to 100"),
        ("y ~ 1", {"trials": "n", "percent": "n"}, "percent= names 'n'"),
        ("y ~ 1", {"trials": "n", "exposure": "days"}, "both trials= and exposure="),
        ("y ~ 1", {"trials": "n", "shrunken": True}, "is for estimates"),
        ("rate ~ 1", {"se": "se", "shrunken": True}, "at least 10"),
        ("y ~ 1", {"exposure": "days", "link": "logit"}, "link= must be one of 'log'"),
        ("y ~ 1", {"exposure": "days", "family": "negative_binomial"}, "each patient"),
        ("y ~ 1", {"family": "gamma"}, "family"),
        ("p ~ 1", {"family": "poisson"}, 'link="identity"'),
    ],
)
def test_a_column_of_the_wrong_kind_names_the_argument_that_takes_it(formula, options, cause):
    with pytest.raises(DataError, match=cause):
        bp.ProviderModel(TABLE, formula, levels="site", **options)


def test_percentages_of_rare_events_do_not_pass_for_probabilities():
    table = TABLE.assign(n=TABLE.n * 20, p=0.6)
    with pytest.raises(DataError, match=r'another unit.*percent="p"'):
        design_of(table=table, trials="n", expected="p")


def test_adjusted_rates_are_no_percentages_of_their_trials():
    with pytest.raises(DataError, match=r"no count's percentage.*se= or interval="):
        design_of("p ~ 1", TABLE.assign(p=TABLE.p + 0.13), trials="n", percent="p")


def published(rng, providers=1000):
    """Return raw estimates, and what a publisher who knows the population would print."""
    error = rng.lognormal(np.log(0.2), 0.5, providers)
    raw = -2 + rng.normal(0, 0.2, providers) + rng.normal(0, error)
    weight = 0.2**2 / (0.2**2 + error**2)
    mean, sd = -2 + weight * (raw + 2), error * np.sqrt(weight)
    table = pd.DataFrame({"site": range(providers), "raw": raw, "error": error, "m": expit(mean)})
    return table.assign(lo=expit(mean - 1.96 * sd), up=expit(mean + 1.96 * sd))


@given(st.integers(0, 10**6))
def test_shrunken_estimates_are_refused_and_raw_ones_are_not(seed):
    table = published(np.random.default_rng(seed))
    assert design_of("raw ~ 1", table, se="error").trials.all()
    with pytest.raises(DataError, match="shrunken=True"):
        design_of("m ~ 1", table, interval=("lo", "up"), link="logit")


def test_estimates_that_hardly_vary_may_be_said_to_be_raw():
    table = published(np.random.default_rng(1)).assign(error=2.0)
    with pytest.raises(DataError, match="shrunken=False"):
        design_of("raw ~ 1", table, se="error")
    with pytest.warns(bp.DataWarning, match="taken as raw"):
        design = design_of("raw ~ 1", table, se="error", shrunken=False)
    assert_allclose(design.outcome, table.raw)


@pytest.mark.parametrize(
    ("rate", "se", "options"),
    [
        (0, 1, {"link": "log"}),
        (0, np.nan, {"link": "log"}),
        (100, 1, {"link": "logit", "percent": "rate"}),
        (0, 0, {}),
        (0, np.nan, {}),
        (100, 0, {}),
    ],
)
def test_the_estimates_of_no_events_or_only_events_are_never_dropped(rate, se, options):
    table = TABLE.assign(rate=[8, rate, 15, 12, 21], se=[2, se, 3, 2, 2])
    with pytest.raises(DataError, match=r"remove the providers with no events.*the counts"):
        design_of("rate ~ 1", table, se="se", impossible="drop", missing="drop", **options)


def test_a_negative_ratio_is_impossible():
    table = TABLE.assign(rate=[8, -1, 15, 12, 21])
    assert design_of("rate ~ 1", table, se="se", link="log", impossible="drop").levels[0].size == 4


def test_undoing_the_shrinkage_returns_the_raw_estimates():
    table = published(np.random.default_rng(1), 20_000)
    design = design_of("m ~ 1", table, interval=("lo", "up"), link="logit", shrunken=True)
    precise = table.error < 0.2  # a variance that is 3% off then moves a precision by under 3%
    assert_allclose(design.error[precise], table.error[precise], rtol=0.03)
    assert_allclose(design.outcome[precise], table.raw[precise], atol=0.04)


MIXED = {"provider": "site", "indicator": "kind", "events": "y", "trials": "n", "estimate": "rate"}
MIXED |= {"exposure": "days", "expected_events": "e", "se": "se"}
FILLED = {
    "deaths": ["y", "n", "e"],
    "falls": ["y", "days"],
    "hours": ["rate", "n"],
    "infections": ["y", "e"],
    "score": ["rate", "se"],
    "sores": ["y", "n"],
}


def mixed():
    return pd.concat([TABLE[["site", *own]].assign(kind=kind) for kind, own in FILLED.items()])


def test_each_indicator_has_the_kind_that_its_rows_fill():
    encoded = encode_counts(mixed(), **MIXED, link={"score": "log"})
    design = encoded.design
    assert [(str(family), family.size) for family in design.families] == [
        ("binomial, logit", "cases"),
        ("poisson, log", "exposure"),
        ("exact score, identity", "estimates"),
        ("poisson, log", "expected events"),
        ("estimate, log", "estimates"),
        ("binomial, logit", "cases"),
    ]
    sizes = [TABLE.n, TABLE.days, [1] * 5, TABLE.e, [1] * 5, TABLE.n]
    assert_allclose(design.trials.reshape(6, 5), sizes)
    assert design.offset.reshape(6, 5).any(axis=1).tolist() == [1, 0, 0, 0, 0, 0]
    assert design.error.reshape(6, 5).any(axis=1).tolist() == [0, 0, 0, 0, 1, 0]
    assert_allclose(encode_as(mixed(), encoded.roles).design.outcome, design.outcome)


def test_an_exact_score_that_is_copied_into_every_period():
    table = pd.concat([mixed().assign(year=year) for year in (2018, 2019)])
    with pytest.raises(DataError, match=r"'hours' is exact.*traits="):
        encode_counts(table, **MIXED, period="year")


def test_families_follow_their_indicators_when_one_is_left_out():
    table = mixed().assign(y=lambda t: t.y.mask(t.kind == "deaths"))
    design = encode_counts(table, **MIXED, missing="drop").design
    assert dict(zip(design.strata, design.families, strict=True))["hours"].is_exact


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"rate": lambda t: t.rate.fillna(1)}, {}, "'deaths' has rows that fill both"),
        ({"se": lambda t: t.se.mask(t.site == "A")}, {}, "1 in 'se'"),
        ({"rate": lambda t: t.rate.mask(t.kind == "hours", 2)}, {}, "'hours' has one value"),
        ({}, {"link": {"deaths": "log"}}, "link= must be one of 'logit'"),
        ({}, {"link": {"scoer": "log"}}, "no indicator 'scoer'"),
        ({}, {"shrunken": ["hours"]}, "'hours', which has no estimates with errors"),
        ({}, {"events": None}, "events= goes with"),
        ({}, {"events": None, "estimate": None}, "events=, or of values with estimate="),
        ({"e": np.nan}, {}, "'e' is blank in every row"),
        ({}, {"min_indicators": 0}, "min_indicators"),
    ],
)
def test_refusals_of_a_mixed_composite(change, options, cause):
    with pytest.raises(DataError, match=cause):
        bp.CompositeModel(mixed().assign(**change), **MIXED | options)


def test_percentages_and_counts_share_a_composites_column():
    table = pd.DataFrame({"id": [*"abcd"] * 2, "measure": ["vaccinated"] * 4 + ["infections"] * 4})
    table["score"] = [50, 25, 75, 100, 3, 0, 120, 7]
    table["cases"], table["predicted"] = [4] * 4 + [None] * 4, [None] * 4 + [2.5, 1.0, 90.0, 6.0]
    columns = {"events": "score", "trials": "cases", "expected_events": "predicted"}
    model = bp.CompositeModel(table, provider="id", indicator="measure", percent="Score", **columns)
    assert model.encoded.design.outcome.tolist() == [2, 1, 3, 4, 3, 0, 120, 7]


def test_estimated_percentages_share_a_column_with_ratios_and_days():
    values = {"deaths": [12.0, 18.0], "harm": [0.8, 1.3], "stay": [30.0, 50.0]}
    table = pd.DataFrame(values).rename_axis("id").reset_index().melt("id", var_name="kind")
    roles = {"estimate": "value", "se": "se", "link": {"deaths": "logit", "harm": "log"}}
    table["se"] = table["value"] / 10
    model = bp.CompositeModel(table, provider="id", indicator="kind", percent="value", **roles)
    assert model.counts.observed.ravel() == pytest.approx([0.12, 0.8, 30, 0.18, 1.3, 50])


def test_a_hidden_count_among_thousands_of_cases_is_not_taken_for_a_small_one():
    table = pd.DataFrame({"id": range(9), "n": [3000, 60, *[900] * 7], "y": ["*", "*", *[180] * 7]})
    roles = {"levels": "id", "trials": "n", "suppressed_below": 11}
    with pytest.raises(DataError, match=r'too large to be <11 in 1 row.*impossible="drop"'):
        bp.ProviderModel(table, "y ~ 1", **roles)
    kept = bp.ProviderModel(table, "y ~ 1", impossible="drop", **roles).encoded.kept
    assert kept.tolist() == [False] + [True] * 8
    table.loc[8, ["n", "y"]] = 2000, 12  # so such a rate is not unheard of
    assert bp.ProviderModel(table, "y ~ 1", **roles).encoded.kept.all()
    assert bp.ProviderModel(table[:8].replace("*", "<11"), "y ~ 1", **roles).encoded.kept.all()
