import warnings
from itertools import combinations

import pymc as pm
import pytest

import bayesprov as bp
from bayesprov.plots.model_graph import parents_in


@pytest.fixture(scope="module")
def model():
    visits, _ = bp.simulate.visits({"hospital": 4, "doctor": 3}, patients=6, seed=1)
    return bp.ProviderModel(visits, "outcome ~ x1", levels=["hospital", "doctor"], strata="stratum")


def test_arrows_follow_the_equations(model):
    parents = {name: set(sources) for name, sources in parents_in(model.pymc).items()}
    assert parents["effect_doctor"] == {"sd_doctor", "partial_correlation_doctor"}
    effects = {"effect_hospital", "effect_doctor"}
    assert parents["outcome"] == {"intercept_at_means", "coefficient_per_sd", *effects}


def test_every_variable_has_a_box_of_its_own(model):
    figure = bp.plots.model_graph(model)
    figure.draw_without_rendering()
    labels = [text for text in figure.axes[0].texts if text.get_text()]
    assert {label.get_text().split("\n")[0] for label in labels} == set(model.pymc.named_vars)
    boxes = [label.get_bbox_patch().get_window_extent() for label in labels]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_anything_but_a_model_is_refused(model):
    with pytest.raises(bp.DataError, match="needs a model"):
        bp.plots.model_graph(model.pymc)


def test_drawing_from_the_prior_is_silent():
    counts = bp.datasets.surgical()
    model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pm.draw(model.pymc["effect_hospital"], random_seed=1)
    assert [str(warning.message) for warning in caught] == []
