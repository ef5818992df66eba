import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata

import bayesprov as bp
from bayesprov.results.cards.comparisons import chosen_units
from tests.report_cards import BruteForce, fit_of, levels_of


def badness(fit, depth, method, overall):
    own, average = BruteForce(fit).rates(depth, method, overall)
    score = own - average if not fit.about.family.by_ratio else own / average
    return -score if fit.higher_is_better else score


@pytest.mark.parametrize(("shape", "depth"), levels_of("identity", "traits", "counts"))
@pytest.mark.parametrize(("method", "overall"), [("direct", False), ("indirect", True)])
def test_ranks_match_brute_force(shape, depth, method, overall):
    fit = fit_of(shape)
    scores = badness(fit, depth, method, overall)
    cases = fit.cells(fit.about.levels[depth])["cases"].to_numpy().reshape(scores.shape[1], -1)
    ranks = rankdata(scores[:, cases.any(axis=1)], axis=1)
    providers, ranks = ranks.shape[1], ranks.reshape(len(ranks), -1)
    table = fit.ranks(fit.about.levels[depth], method, overall=overall, tiers=3)
    table = table.dropna(subset="mean").reset_index()
    assert_allclose(table["mean"], ranks.mean(axis=0), atol=0.011)  # one near tie may swap
    assert_allclose(table["lower"], np.floor(np.quantile(ranks, 0.025, axis=0)))
    assert_allclose(table["p_best"], (ranks - 0.5 < providers / 3).mean(axis=0), atol=0.011)
    assert_allclose(table.filter(like="p_tier").sum(axis=1), 1)
    assert ("highest" if shape == "traits" else "lowest") in table["direction"][0]


def test_head_to_head_matches_brute_force():
    fit = fit_of("traits")
    score, ids = badness(fit, 0, "direct", False), fit.units("hospital")["hospital"].tolist()
    table = fit.compare([ids[4], ids[0], ids[2]], "hospital")
    assert len(table) == 12
    for row in table.itertuples():
        first, second = (
            score[:, ids.index(i), fit.strata.get_loc(row.stratum)] for i in (row.first, row.second)
        )
        assert row.p_better == pytest.approx((first < second).mean())


def test_a_recurring_id_needs_its_path():
    units = pd.DataFrame({"hospital": ["A", "A", "B", "B"], "doctor": ["1", "2", "1", "3"]})
    assert chosen_units([("B", 1), ("A", "2")], units).tolist() == [2, 1]
    assert chosen_units([3, 2], units).tolist() == [3, 1]
    for named, message in (([1, 2], "path"), ([2, 9], "no doctor '9'"), ("23", "at least two")):
        with pytest.raises(bp.DataError, match=message):
            chosen_units(named, units)


def test_three_providers_have_three_tiers():
    assert fit_of("probit").ranks("region").filter(like="p_tier").shape[1] == 3
    with pytest.raises(bp.DataError, match="tiers"):
        fit_of("probit").ranks("region", tiers=5)


def test_a_provider_with_no_data_takes_no_rank_and_crowds_nobody_into_an_end_tier():
    blank = pd.DataFrame({"hospital": list("MNOPQRST"), "deaths": 0, "operations": 0})
    counts = pd.concat([bp.datasets.surgical(), blank], ignore_index=True)
    fit = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations").fit(seed=1)
    table = fit.ranks(tiers=4)
    assert table["tier"].isna().tolist() == (counts["operations"] == 0).tolist()
    assert table["tier"].value_counts().tolist() == [3] * 4
