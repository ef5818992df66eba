import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import bayesprov as bp
from tests.report_cards import SHAPES, fit_of, short_fit

LEVELS = ["hospital", "doctor"]


def model_of(formula="y ~ age + urgent", **options):
    return bp.ProviderModel(
        SHAPES["traits"]()[0], formula, levels=LEVELS, strata="group", **options
    )


def trait_terms(model):
    return {lv.name: list(lv.trait_terms) for lv in model.about.effect_terms if lv.trait_terms}


def test_each_trait_finds_its_level():
    model = model_of(traits="log(beds) + years + beds:years")
    assert trait_terms(model) == {
        "hospital": ["log(beds)"],
        "doctor": ["years", "beds:years"],
    }
    assert "Each hospital is shrunk towards a target set by 'log(beds)'" in repr(model)


def test_mundlak_means_are_nested():
    rows, design = SHAPES["traits"]()[0], model_of(mundlak=True).encoded.design
    columns = pd.DataFrame(design.covariates, columns=design.terms)
    for name, values in (("age", rows["age"]), ("group[g1]", rows["group"] == "g1")):
        outer, inner = (values.groupby(rows[level]).transform("mean") for level in LEVELS)
        assert_allclose(columns[f"hospital mean of {name}"], outer - values.mean(), atol=1e-12)
        assert_allclose(columns[f"doctor mean of {name}"], inner - outer, atol=1e-12)
    assert len(design.terms) == 8


def test_mundlak_adds_no_mean_that_is_already_in_the_model():
    terms = trait_terms(model_of("y ~ beds + years", mundlak=["beds", "years"]))
    assert terms == {"hospital": ["hospital mean of years"]}
    terms = trait_terms(model_of(mundlak="age", fixed="hospital"))
    assert terms == {"doctor": ["doctor mean of age"]}


def test_a_provider_covariate_in_the_formula_is_noted():
    assert "beds is constant within each hospital" in repr(model_of("y ~ age + beds"))
    assert "constant within" not in repr(model_of())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"traits": "urgent"}, "both in the formula"),
        ({"formula": "y ~ 1", "traits": "age"}, "one value for each doctor"),
        ({"traits": "group"}, "one value for each doctor"),
        ({"traits": "beds", "fixed": "hospital"}, "fixed"),
        ({"traits": ["beds"]}, "reads like"),
        ({"traits": "wards"}, "wards"),
        ({"traits": "__import__('os')"}, "__import__"),
        ({"mundlak": ["beds"]}, "some of"),
        ({"mundlak": 1}, "some of"),
        ({"formula": "y ~ beds", "mundlak": "beds"}, "nothing to split"),
    ],
)
def test_bad_traits_are_refused(options, message):
    with pytest.raises(bp.DataError, match=message):
        model_of(**options)


def test_effects_show_the_target():
    fit = fit_of("traits")
    rows, slopes = (
        SHAPES["traits"]()[0].groupby("hospital"),
        fit.draws("coefficient", thinned=True).mean(axis=0),
    )
    slopes = dict(zip(fit.model.encoded.design.terms, slopes, strict=True))
    target = (
        slopes["log(beds)"] * np.log(rows["beds"].first())
        + slopes["hospital mean of age"] * rows["age"].mean()
    )
    assert_allclose(fit.effects("hospital")["target"][::2], target - target.mean())


def test_volume_as_a_trait_stops_small_hospitals_being_excused():
    rng, volume = np.random.default_rng(0), np.repeat([15, 400], 200)
    rate = expit(-1.5 + np.where(volume == 15, 0.3, -0.3) + rng.normal(0, 0.1, len(volume)))
    table = pd.DataFrame({"hospital": range(400), "n": volume, "died": rng.binomial(volume, rate)})

    def small_over_large(formula, **options):
        model = bp.ProviderModel(table, formula, levels="hospital", trials="n", **options)
        ratio = short_fit(model, 200).rates()["ratio"]
        return ratio[:200].mean() / ratio[200:].mean()

    observed = table["died"][:200].mean() / 15 / (table["died"][200:].mean() / 400)
    assert small_over_large("died ~ 1", traits="log(n)") == pytest.approx(observed, rel=0.03)
    assert small_over_large("died ~ 1") < 1.15 < 1.5 < observed
    assert small_over_large("died ~ log(n)") == pytest.approx(1, abs=0.02)


def test_mundlak_recovers_the_slope_when_sicker_patients_go_to_better_providers():
    rng, hospital = np.random.default_rng(0), np.repeat(np.arange(400), 5)
    effect = rng.normal(size=400)
    illness = rng.normal(-effect[hospital])
    rows = pd.DataFrame(
        {"hospital": hospital, "x": illness, "y": rng.normal(illness + effect[hospital])}
    )
    plain, split = (
        short_fit(
            bp.ProviderModel(rows, "y ~ x", levels="hospital", link="identity", mundlak=mundlak),
            500,
        )
        for mundlak in (False, True)
    )
    x, y = (rows[name] - rows.groupby("hospital")[name].transform("mean") for name in "xy")
    slope = split.coefficients().set_index("term").loc["x"]
    assert slope["mean"] == pytest.approx(x @ y / (x @ x), abs=slope["sd"] / 4)
    assert plain.coefficients().set_index("term")["upper"]["x"] < slope["lower"]
    errors = [np.std(fit.rates()["difference"] - effect) for fit in (plain, split)]
    assert errors[1] < 0.9 * errors[0]
