"""Crossed levels. The brute-force tests of each table cover them too."""

from dataclasses import replace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import bayesprov as bp
from tests.report_cards import drawn_fit, fit_of


@pytest.mark.parametrize("level", ["hospital", "surgeon"])
def test_surgeons_with_one_site_each_get_the_nested_models_tables(level):
    rows, _ = bp.simulate.visits({"hospital": 5, "surgeon": 3}, 30, sd=0.4, seed=0)
    rows["surgeon"] = rows["hospital"].astype(str) + rows["surgeon"].astype(str)
    arguments = ({"levels": ["hospital", "surgeon"]}, {"levels": "hospital", "crossed": "surgeon"})
    nested, crossed = (
        drawn_fit(bp.ProviderModel(rows, "outcome ~ x1", strata="stratum", **each))
        for each in arguments
    )
    assert np.array_equal(nested.draws("effect_surgeon"), crossed.draws("effect_surgeon"))
    for table in (
        lambda fit: fit.rates(level),
        lambda fit: fit.rates(level, "direct", overall=True),
        lambda fit: fit.ranks(level),
        lambda fit: fit.reliability(level),
        lambda fit: fit.funnel(level),
        lambda fit: fit.funnel(level, overdispersed=True),
        lambda fit: fit.gaps(level),
        lambda fit: fit.predictive_check(level, effects="new"),
    ):
        found = table(crossed)
        assert_frame_equal(found, table(nested)[found.columns])


def test_a_surgeon_has_one_row_and_owes_nothing_to_the_hospitals():
    fit = fit_of("crossed")
    table = fit.rates("surgeon", overall=True)
    assert table["surgeon"].is_unique
    assert "hospital" not in table
    # With no effects of their own, surgeons equal the reference at hospitals however different.
    idata = fit.idata.copy(deep=True)
    idata["posterior"]["effect_surgeon"].to_numpy()[:] = 0
    for method in ("indirect", "direct"):
        ratios = replace(fit, idata=idata).ratio_draws("surgeon", method)
        assert np.abs(ratios - 1).max() < 1e-6
