import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayesprov import DataError
from bayesprov.columns.periods import periods
from bayesprov.data.encoding import encode
from tests.encoded import encode_counts


def yearly(years):
    rng = np.random.default_rng(5)
    table = pd.DataFrame(
        [(site, year) for site in "ABCD" for year in years], columns=["site", "when"]
    )
    return table.assign(kind="falls", n=rng.integers(50, 500, len(table)), y=9)


def pooled(table, **options):
    return encode(table, "y ~ 1", levels="site", trials="n", **options)


@pytest.mark.parametrize(
    ("labels", "times"),
    [
        ([2016, 2017, 2019], [0, 1, 3]),
        ([2016, 2019], [0, 3]),
        (["FY2019", "FY2020"], [0, 1]),
        (["2019Q3", "2019Q4", "2020Q2"], [0, 1, 3]),
        (["Q4 2019", "Q1 2020"], [0, 1]),
        (["2010-11", "2011-12", "2013-14"], [0, 1, 3]),
        (["2010-11", "2010-12", "2011-02"], [0, 1, 3]),
        (["2019/20 Q4", "2020/21 Q1"], [0, 1]),
        ([201911, 201912, 202002], [0, 1, 3]),
        (["Nov 2019", "January 2020", "Feb 2020"], [0, 2, 3]),
        (["2010-2012", "2013-2015"], [0, 3]),
        (pd.to_datetime(["2019-01-01", "2019-04-01", "2019-10-01"]), [0, 1, 3]),
        (pd.to_datetime(["2019-01-01", "2019-01-08", "2019-01-22"]), [0, 1, 3]),
        (["31/12/2019", "31/12/2020", "31/12/2022"], [0, 1, 3]),
        (["07/01/2019", "07/01/2020", "07/01/2022"], [0, 1, 3]),
        (["07/01/2015 - 06/30/2016", "07/01/2016 - 06/30/2017"], [0, 1]),
        (pd.period_range("2019", periods=3, freq="Q"), [0, 1, 2]),
        (pd.period_range("2019", periods=3, freq="W"), [0, 1, 2]),
        (["wave 1", "wave 2", "wave 10"], [0, 1, 9]),
        ([0, 90, 270], [0, 1, 3]),
        (pd.Categorical(["pre", "post"], ["pre", "during", "post"], ordered=True), [0, 2]),
    ],
)
def test_periods_are_put_in_order_at_their_distances(labels, times):
    found = periods(pd.Series(labels)[::-1])
    assert found.codes.tolist() == list(range(len(times)))[::-1]
    assert_allclose(found.times, times)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["2012-2014", "2013-2015", "2014-2016", "2016-2018"], "of '2013-2015', '2016-2018'\\."),
        (["2017", "2018", "2017-2018"], "rows of '2017', '2018'\\."),
        (["2013-2014", "2014-2015"], "2013/14"),
        (["07/01/2015 - 06/30/2018", "07/01/2016 - 06/30/2019"], "overlap"),
        (["before", "after"], "ordered categorical"),
        (["2019Q1", "Q1 2019"], "one period"),
        ([2019], "Leave out period="),
        (pd.date_range("2019", periods=200), "Group them"),
    ],
)
def test_refusals(labels, cause):
    with pytest.raises(DataError, match=cause):
        pooled(yearly(labels), period="when")


def test_the_design_holds_the_periods():
    design = pooled(yearly(["2019", "2016", "2017"]), period="when").design
    assert (design.periods, design.times) == ((2016, 2017, 2019), (0, 1, 3))
    assert design.period[:3].tolist() == [2, 0, 1]


@pytest.mark.parametrize("options", [{}, {"strata": "when"}, {"strata": "kind"}])
def test_overlapping_windows_are_refused_as_strata_and_when_pooled(options):
    with pytest.raises(DataError, match="windows that overlap"):
        pooled(yearly(["2013-2015", "2014-2016"]), **options)
    assert pooled(yearly(["2013-2015", "2016-2018"]), **options).kept.all()


def test_start_and_end_dates_show_an_overlap_that_the_years_do_not():
    def dated(years):
        table = yearly(years)
        start, end = (
            (table.when - 4).astype(str) + "-07-01",
            (table.when - 1).astype(str) + "-06-30",
        )
        return table.assign(**{"Start Date": start, "End Date": end})

    with pytest.raises(DataError, match=r"'Start Date'.*overlap.*'2012-07-01', '2015-07-01'"):
        pooled(dated([2016, 2017, 2019]), period="when")
    assert pooled(dated([2016, 2019]), period="when").kept.all()


def test_patients_own_stays_may_overlap():
    table = yearly(range(10))
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.index, "D")
    table = table.assign(start=start, end=start + pd.to_timedelta(table.n, "D"))
    assert encode(table, "y ~ 1", levels="site", exposure="n").kept.all()


def test_patients_may_be_followed_from_a_few_dates_to_one():
    table = yearly(range(30)).assign(y=[0, 0, 1] * 40, end_date="2022-12-31")
    table["start_date"] = ["2020-01-01", "2020-02-01"] * 60
    assert encode(table, "y ~ 1", levels="site", exposure="n").kept.all()


@pytest.mark.parametrize("known_by", [{}, {"Patient ID": range(120), "age": np.arange(120) // 4}])
def test_patients_with_several_events_may_be_followed_from_a_few_dates(known_by):
    table = yearly(range(30)).drop(columns="when").assign(y=[0, 3, 1] * 40, end_date="2022-12-31")
    table = table.assign(start_date=["2020-01-01", "2020-02-01"] * 60, **known_by)
    assert encode(table, "y ~ 1", levels="site", exposure="n").kept.all()


def test_wards_counts_in_windows_that_overlap_are_not_taken_for_patients():
    table = yearly(["2013-2015", "2014-2016"] * 100)
    with pytest.raises(DataError, match=r"overlap.*If each row is one patient"):
        encode(table.assign(ward=table.index // 2), "y ~ 1", levels="site", exposure="n")


def test_a_repeated_cell_beside_a_year_suggests_period():
    names = {"provider": "site", "indicator": "kind", "events": "y", "trials": "n"}
    with pytest.raises(DataError, match='pass period="when"'):
        encode_counts(yearly([2018, 2019]), **names)
    with pytest.raises(DataError, match=r"4 combinations.*\('A', 'falls', 2019\).*share a name"):
        encode_counts(yearly([2018, 2019, 2019]), **names, period="when")


@pytest.mark.parametrize(
    ("labels", "plainly"),
    [
        ([2018, 2019], True),
        (["2019Q1", "2019Q2"], True),
        ([1, 2], False),
        (["65-74", "75-84"], False),
    ],
)
def test_strata_that_are_plainly_years(labels, plainly):
    assert pooled(yearly(labels), strata="when").roles.strata_are_periods is plainly
