from io import BytesIO

import numpy as np
import pytest

import bayesprov as bp
from tests.composite_cases import awkward_fit, model, plain_fit, two_years


def line(axes, label):
    return next(each for each in axes.lines if each.get_label() == label)


def test_the_overview_draws_each_cell_and_picks_out_the_nontypical():
    panel = bp.plots.shrinkage(plain_fit()).axes[1]
    cells = plain_fit().rates().query("indicator == 'QI02'")
    for drawn, mark in zip(panel.lines, ("typical", "nontypical"), strict=False):
        marked = cells[cells["shrinkage"] == mark]
        np.testing.assert_allclose(drawn.get_xydata(), marked[["observed", "mean"]])
    assert len(bp.plots.shrinkage(plain_fit(), indicator="QI02").axes) == 1


def test_one_providers_figure_shows_its_imputed_cell():
    axes = bp.plots.shrinkage(awkward_fit(), "F00002").axes[0]
    cells = awkward_fit().rates().query("facility == 'F00002'")
    np.testing.assert_allclose(line(axes, "Imputed").get_xydata(), [[cells["mean"].iloc[0], 0]])
    np.testing.assert_allclose(line(axes, "Population").get_xdata(), cells["population"])


@pytest.mark.parametrize("most", [1, 8])
def test_the_pulls_run_from_the_observed_to_the_shrunken_rate(most):
    balance, path = bp.plots.pulls(plain_fit(), "F00001", "QI02", most=most).axes
    cell, bars = plain_fit().rates().iloc[1], path.patches
    assert balance.patches[0].get_width() == plain_fit().explain("F00001", "QI02")["pull"][1]
    assert bars[0].get_x() == pytest.approx(cell["observed"])
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(cell["mean"])


def test_each_square_of_the_map_lies_under_its_own_labels():
    axes = bp.plots.correlation_map(plain_fit()).axes[0]
    means = plain_fit().correlations().set_index(["first", "second"])["mean"]
    squares = axes.images[0].get_array()
    for row, column in zip(*np.tril_indices(2), strict=True):
        pair = sorted(
            [axes.get_yticklabels()[row].get_text(), axes.get_xticklabels()[column].get_text()]
        )
        assert squares[row, column] == pytest.approx(means[tuple(pair)])


@pytest.mark.parametrize("weights", ["equal", "standardised", {"QI03": 1}])
def test_scores_and_tiers_start_with_the_best(weights):
    fit = awkward_fit()
    means = fit.composite(weights)["mean"].dropna().sort_values()
    ((axes, marks),) = bp.plots.composite(fit, weights).marks
    np.testing.assert_allclose(marks["y"], means)
    assert "lower is better" in axes.get_ylabel()
    axes = bp.plots.tiers(fit, weights, cuts=(0.2, 0.9)).axes[0]
    best = fit.tiers(weights, cuts=(0.2, 0.9))["p_best"][means.index].dropna()
    np.testing.assert_allclose(axes.patches[0].get_data().values, best)


def test_labels_with_dollar_signs_stay_text():
    counts = two_years()[0].head(30).replace({"F00001": r"$\bad{$", "QI01": r"$\worse{$"})
    fit = model(counts).fit(seed=1)
    figures = [bp.plots.pulls(fit, r"$\bad{$", "QI02"), bp.plots.correlation_map(fit)]
    for figure in [*figures, bp.plots.shrinkage(fit), bp.plots.composite(fit), bp.plots.tiers(fit)]:
        image = BytesIO()
        figure.savefig(image, format="svg")
        assert rb"$\bad{$" in image.getvalue() or rb"$\worse{$" in image.getvalue()


def test_a_table_in_place_of_the_fit_is_refused():
    with pytest.raises(bp.DataError, match="fit of a CompositeModel, not DataFrame"):
        bp.plots.shrinkage(plain_fit().rates())
