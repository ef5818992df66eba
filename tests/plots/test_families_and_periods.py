"""Figures in each family's own units, with names, their reference and their period."""

from functools import cache

import numpy as np
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose

import bayesprov as bp

QUICK = {"seed": 1, "draws": 60, "chains": 2, "warn": False}
YEARS = [2015, 2016, 2019]
KINDS = {
    "days": ("events ~ 1", {"exposure": "days"}, "rate per 1,000"),
    "expected": ("events ~ 1", {"expected_events": "predicted"}, "Standardised ratio"),
    "estimates": ("value ~ 1", {"se": "error"}, "Standardised value"),
}


def counts(years):
    table, _ = bp.simulate.indicators(12, 1, years=years, mean=-1.5, sd=0.5, seed=1)
    table["name"], table["predicted"] = "Oak " + table["facility"].str[-2:], table["eligible"] / 4
    return table.assign(days=100.0 * table["eligible"], value=table["events"] / 2, error=1.0)


@cache
def over_years():
    roles = {"levels": "facility", "trials": "eligible", "label": "name", "period": "year"}
    return bp.ProviderModel(counts(YEARS), "events ~ 1", **roles).fit(**QUICK)


def words(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in figure.findobj(Text))


def line(figure, label):
    return next(each for each in figure.axes[0].lines if each.get_label().startswith(label))


@pytest.mark.parametrize("kind", KINDS)
def test_each_family_is_drawn_in_its_own_units(kind):
    formula, roles, label = KINDS[kind]
    fit = bp.ProviderModel(counts(1), formula, levels="facility", label="name", **roles).fit(
        **QUICK
    )
    reference = "expected" if kind == "expected" else None
    figure, rates = bp.plots.caterpillar(fit, reference=reference), fit.rates(reference=reference)
    assert label in words(figure) and "Oak 07 (F00007)" in words(figure)
    assert ("Against the expected values" in words(figure)) == (kind == "expected")
    assert_allclose(figure.marks[0][1]["y"].sort_index(), rates["mean"])
    usual = (
        rates["mean"] - rates["difference"]
        if "difference" in rates
        else rates["mean"] / rates["ratio"]
    )
    assert line(figure, "Reference").get_ydata()[0] == pytest.approx(usual.median(), rel=0.03)
    assert figure.axes[0].yaxis.get_major_formatter()(0.002) == ("2" if kind == "days" else "0.002")
    assert len(bp.plots.funnel(fit, reference=reference).marks[0][1]) == 12


def test_a_course_runs_through_the_periods_at_their_distances_to_the_forecast():
    fit = over_years()
    figure, own = bp.plots.course(fit, "F00003"), fit.rates(period="all")[2::12]
    assert_allclose(line(figure, "Smoothed").get_xydata(), np.c_[[0, 1, 4], own["mean"]])
    assert_allclose(line(figure, "Observed").get_ydata(), own["observed"])  # no case mix to move
    assert_allclose(line(figure, "Forecast").get_xydata()[1], [5, fit.forecast()["mean"][2]])
    assert "Oak 03 (F00003)" in words(figure)


def test_changes_run_from_the_most_improved_and_other_figures_name_their_period():
    fit = over_years()
    figure = bp.plots.changes(fit, between=YEARS[1:])
    assert_allclose(figure.marks[0][1]["y"], np.sort(fit.trends(between=YEARS[1:])["mean"]))
    assert "from 2016 to 2019" in words(figure)
    figure = bp.plots.caterpillar(fit, period=2016)
    assert_allclose(figure.marks[0][1]["y"], np.sort(fit.rates(period=2016)["mean"]))
    assert "intervals: 2016" in words(figure)


def test_a_mixed_composite_over_time_draws_each_indicator_in_its_units():
    families = ["binomial", "poisson", "estimate", "exact_score"]
    table, _ = bp.simulate.indicators(12, 4, family=families, years=2, persistence=0.7, seed=1)
    roles = {"provider": "facility", "indicator": "indicator", "events": "events", "se": "se"}
    roles |= {"trials": "eligible", "expected_events": "expected_events", "estimate": "estimate"}
    fit = bp.CompositeModel(table, **roles, period="year").fit(**QUICK)
    ticks = [axes.xaxis.get_major_formatter()(0.5) for axes in bp.plots.shrinkage(fit).axes]
    assert ticks == ["50%", "0.5", "0.5", "0.5"]
    assert "SDs above the population" in words(bp.plots.shrinkage(fit, "F00001"))
    for period in (1, 2):
        cell = fit.rates(period=period).iloc[1]
        bars = bp.plots.pulls(fit, "F00001", "QI02", period=period).axes[1].patches
        ends = bars[0].get_x(), bars[-1].get_x() + bars[-1].get_width()
        assert ends == pytest.approx((cell["observed"], cell["mean"]))
    course = bp.plots.course(fit, "F00001", stratum="QI02")
    assert line(course, "Smoothed").get_ydata()[-1] == cell["mean"]
    changes = bp.plots.changes(fit, stratum="QI02").marks[0][1]["y"]
    assert_allclose(changes.sort_index(), fit.trends({"QI02": 1})["mean"])


@pytest.mark.parametrize(
    ("ids", "label", "said"),
    [
        ("Hospital ", None, "at Hospital 01"),
        ("H", None, "at hospital H01"),
        ("H", "name", "at Oak"),
    ],
)
def test_the_noun_stands_only_before_a_bare_id(ids, label, said):
    table = counts(2).assign(hospital=lambda table: ids + table["facility"].str[-2:])
    table["indicator"] = table["year"].map({1: "falls", 2: "sores"})
    roles = {"indicator": "indicator", "events": "events", "trials": "eligible", "label": label}
    fit = bp.CompositeModel(table, provider="hospital", **roles).fit(**QUICK)
    assert said in bp.plots.pulls(fit, f"{ids}01", "falls").get_suptitle()
    assert said in bp.plots.shrinkage(fit, f"{ids}01").get_suptitle()
