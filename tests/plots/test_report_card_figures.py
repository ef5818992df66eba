from importlib import import_module
from io import BytesIO

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesprov as bp
from tests import cases
from tests.report_cards import as_loaded, fit_of, short_fit

FIGURES = ["caterpillar", "funnel", "ranks", "effect_by_volume", "correlation_posteriors"]


def points(figure, start=""):
    """Return the x and y of the marks whose label starts so, in order of x."""
    lines = [line for line in figure.axes[0].lines if line.get_label().startswith(start)]
    marks = np.vstack([line.get_xydata() for line in lines if line.get_marker() in "osD"])
    return marks[np.argsort(marks[:, 0], kind="stable")].T


@pytest.mark.parametrize(("shape", "best_first"), [("logit", 1), ("traits", -1), ("identity", 1)])
def test_the_caterpillar_shows_the_table_best_first(shape, best_first):
    fit = fit_of(shape)
    table = fit.rates("hospital", "direct").query("stratum == 'g1'")
    figure = bp.plots.caterpillar(fit, "hospital", "direct", stratum="g1")
    assert_allclose(points(figure)[1], np.sort(table["mean"])[::best_first])
    assert ("lower" if best_first == 1 else "higher") in figure.axes[0].get_ylabel()


def test_the_rank_figure_shows_the_table():
    fit = fit_of("probit")
    assert_allclose(points(bp.plots.ranks(fit))[1], np.sort(fit.ranks(overall=True)["mean"]))


@pytest.mark.parametrize("shape", ["logit", "identity"])
@pytest.mark.parametrize("scale", [1, 100])
def test_funnel_colours_agree_with_the_drawn_limits_at_any_scale(shape, scale):
    figure = bp.plots.funnel(fit_of(shape), limits=0.4, min_cases=1, scale=scale)
    lower, upper = (
        line.get_xydata().T for line in figure.axes[0].lines if line.get_linestyle() == "--"
    )
    for label, side in (("Above", 1), ("Inside", 0), ("Below", -1)):
        x, y = points(figure, label)
        assert ((y > np.interp(x, *upper)) * 1 - (y < np.interp(x, *lower)) == side).all()


def test_volume_groups_pool_observed_over_expected():
    fit = fit_of("traits")
    table = fit.rates(overall=True)
    wanted = table["events"].sum() / (table["cases"] * table["expected"]).sum()
    assert points(bp.plots.effect_by_volume(fit, groups=1), "Observed")[1] == pytest.approx(wanted)


def test_correlation_posteriors_show_the_table(monkeypatch):
    fit = fit_of("probit")
    assert_allclose(
        points(bp.plots.correlation_posteriors(fit))[0], np.sort(fit.correlations()["mean"])
    )
    monkeypatch.setattr(import_module("bayesprov.plots.correlation_posteriors"), "_MOST_SHOWN", 4)
    assert "4 of 9" in bp.plots.correlation_posteriors(fit).get_suptitle()


def test_a_loaded_fit_draws_every_figure_and_labels_stay_text(tmp_path):
    table = cases.counts(strata=2, facilities=8)
    for name in ("facility", "indicator"):
        table[name] = "$\\no{" + table[name].astype(str) + "$"
    loaded = as_loaded(short_fit(cases.count_model(table)), tmp_path)
    for name in FIGURES:
        image = BytesIO()
        options = {} if name == FIGURES[-1] else {"stratum": "$\\no{1$"}
        getattr(bp.plots, name)(loaded, **options).savefig(image, format="svg")
        assert b"$\\no{1$" in image.getvalue()


@pytest.mark.parametrize("name", FIGURES)
def test_a_table_in_place_of_a_fit_is_refused(name):
    with pytest.raises(bp.DataError, match="needs"):
        getattr(bp.plots, name)(fit_of("logit").rates())


def test_equal_volumes_have_an_axis_of_some_width():
    visits, _ = bp.simulate.visits({"doctor": 32}, 90, sd=0.5, seed=1)
    fit = bp.ProviderModel(visits, "outcome ~ 1", levels="doctor").fit(seed=1)
    low, high = bp.plots.effect_by_volume(fit).axes[0].get_xlim()
    assert low < 89 and high > 91
