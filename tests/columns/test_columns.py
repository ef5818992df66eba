from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bayesprov import DataError
from bayesprov.columns import values as columns


def cells(*values, dtype=None):
    return pd.Series(values, dtype=dtype, name="x")


class TestLookup:
    frame = pd.DataFrame({"Length of Stay ": [1], "age": [2], "AGE": [3]})

    def test_another_case_or_spacing_is_found_under_the_name_asked_for(self):
        found = columns.column(self.frame, "length_of_stay")
        assert (found.name, found[0]) == ("length_of_stay", 1)

    def test_an_exact_name_wins_and_a_tie_is_refused(self):
        assert columns.column(self.frame, "AGE")[0] == 3
        with pytest.raises(DataError, match="2 columns could be 'Age'"):
            columns.column(self.frame, "Age")

    def test_a_miss_gives_a_hint(self):
        with pytest.raises(DataError, match="Did you mean 'Length of Stay '"):
            columns.column(self.frame, "lenght_of_stay")
        with pytest.raises(DataError, match="reset_index"):
            columns.column(self.frame.rename_axis("hospital"), "hospital")


def test_na_is_missing_among_numbers_but_may_be_a_label_among_words():
    assert columns.missing_mask(cells("1", "NA", " ", None)).tolist() == [0, 1, 1, 1]
    assert columns.missing_mask(cells("White", "NA", "None", "")).tolist() == [0, 0, 0, 1]


def test_numbers_are_read_however_they_are_held():
    values = cells(" 1.5", "1,234", "\u22122", "\uff13", "1E+2", Decimal("0.25"), True, "n/a", None)
    assert_array_equal(columns.numbers(values), [1.5, 1234, -2, 3, 100, 0.25, 1, np.nan, np.nan])


@pytest.mark.parametrize("bad", ["about 3", "12,5", "#DIV/0!", "inf", np.inf, "1_0"])
def test_what_is_no_number_is_shown_with_its_row(bad):
    with pytest.raises(DataError, match=r"'x' is not a finite number in 1 row: .* \(row 1\)"):
        columns.numbers(cells(1.0, bad))


@pytest.mark.parametrize(
    "pair", [("Yes", "NO"), ("TRUE", "false"), ("1", "0"), (" y", "n "), (True, False), (1.0, 0)]
)
def test_yes_and_no_are_read_as_meant(pair):
    assert_array_equal(columns.binary(cells(*pair, None)), [1, 0, np.nan])
    assert_array_equal(columns.binary(cells(*pair), event=False), [0, 1])


def test_other_outcome_labels_need_the_event():
    with pytest.raises(DataError, match="event="):
        columns.binary(cells(1, 2))
    assert columns.binary(cells(1, 2), event="2").tolist() == [0, 1]
    assert columns.binary(cells("DIED", "alive", "died "), event="Died").tolist() == [1, 0, 1]
    with pytest.raises(DataError, match="never occurs"):
        columns.binary(cells("died", "alive"), event="dead")


def test_an_unknown_outcome_never_counts_as_no_event():
    outcomes = cells("died", "alive", "unknown", "Home")
    with pytest.raises(DataError, match=r"'alive', 'Home', 'unknown'.*no_event="):
        columns.binary(outcomes, event="died")
    assert_array_equal(columns.binary(outcomes, "died", "alive"), [1, 0, np.nan, np.nan])
    assert_array_equal(columns.binary(outcomes, "died", ["alive", "home"]), [1, 0, np.nan, 0])
    for no_event, cause in [("alvie", "never occurs"), ("died", "both")]:
        with pytest.raises(DataError, match=cause):
            columns.binary(outcomes, "died", no_event)


def test_words_for_no_value_are_missing_among_numbers():
    values = cells("1.5", "Not Available", "--", "N.A.", "Too Few to Report")
    assert columns.no_value(values).tolist() == [0, 1, 1, 1, 1]
    assert_array_equal(columns.numbers(values), [1.5, *[np.nan] * 4])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((900, 5, 7), [5, 7, 900]),
        ((5.0, 900.0), [5, 900]),
        (("10001", "01014F", "010001"), ["010001", "01014F", "10001"]),
        (("900", "5", " 5 "), ["5", "900"]),
        ((5, "5", 5.0, "a"), ["5", "a"]),
        (("H1", "H\u200b1", "\ufeffH1\u00a0", "H1\u200e", "H\u00ad1"), ["H1"]),
        (("Jos\u00e9", "Jose\u0301"), ["Jos\u00e9"]),
    ],
)
def test_labels_keep_the_users_values(values, expected):
    found = columns.labels(cells(*values)).values.tolist()
    assert found == expected
    assert type(found[0]) is type(expected[0])


@given(st.lists(st.text("ab01", min_size=1, max_size=3), min_size=1))
def test_labels_give_back_the_column(values):
    codes, distinct = columns.labels(cells(*values))
    assert distinct[codes].tolist() == values
    assert distinct.equals(columns.labels(cells(*values[::-1])).values)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (("Mercy", "MERCY"), "letter case"),
        (("1.23E+11", "7"), "spreadsheet has rounded"),
        ((1e17, 2.0), "too long"),
        (([1], [2]), "one plain value"),
    ],
)
def test_ids_that_might_merge_or_split_providers_are_refused(values, cause):
    with pytest.raises(DataError, match=cause):
        columns.labels(cells(*values))


def test_categories_merge_under_the_commonest_spelling():
    codes, kinds = columns.categories(cells("MALE", "male", "Female", " male", "male."))
    assert (codes.tolist(), kinds.tolist()) == ([1, 1, 0, 1, 1], ["Female", "male"])


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y"),
        *("%d %b %Y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%MZ"),
    ],
)
def test_date_spellings(spelling):
    days = pd.to_datetime(["2024-01-02", "2024-03-31", "1999-12-05", None])
    assert_array_equal(columns.dates(pd.Series(days.strftime(spelling))), days.to_numpy())


def test_offsets_are_the_same_instant():
    found = columns.dates(cells("2024-01-02T12:00:00+05:30", "2024-01-02 01:30-05:00"))
    assert (found == np.datetime64("2024-01-02T06:30")).all()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (("01/02/2024", "03/04/2024"), "day or the month first"),
        (("13/02/2024", "03/14/2024"), "with the day first"),
        ((45000, 45001), "Day numbers"),
        (("2024-02-30", "2024-01-01"), "is not a date"),
        (("2024-13-01", "2024-01-01"), "is not a date"),
        (("March", "2024-01-01"), "is not a date"),
        (("2024-01-02 10:00Z", "2024-01-02 10:00"), "UTC offset"),
    ],
)
def test_dates_are_never_guessed(values, cause):
    with pytest.raises(DataError, match=cause):
        columns.dates(cells(*values))


@pytest.mark.parametrize("spelling", ["13/01/{}", "13-Jan-{}", "13JAN{}", "13 January {} 00:00"])
def test_a_two_digit_year_has_one_century_however_the_month_is_spelled(spelling):
    found = columns.dates(cells(spelling.format(68), spelling.format(69)))
    assert_array_equal(found, np.array(["2068-01-13", "1969-01-13"], "datetime64[us]"))


def test_ids_match_across_types_and_strays_are_counted():
    found, notes = columns.match_ids(cells(7, 5, 9, 7), pd.Index(["5", "7"]))
    assert found.tolist() == [1, 0, -1, 1]
    assert "1 of 3 ids in 'x' found no partner" in notes[0]


@pytest.mark.parametrize("swap", [1, -1])
def test_lost_leading_zeros_are_named(swap):
    tables = [cells(10001, 10005, 450010), cells("010001", "010005", "450010")][::swap]
    with pytest.raises(DataError, match=r"2 of 3 ids.*leading zeros"):
        columns.match_ids(*tables)


@pytest.mark.parametrize("ordered", [True, False])
def test_a_categorical_keeps_its_own_order(ordered):
    dtype = pd.CategoricalDtype(["unused", "low", "mid", "high", "Low "], ordered)
    codes, kinds = columns.categories(cells("high", None, "Low ", "mid", "low", "low", dtype=dtype))
    assert (kinds.tolist(), codes.tolist()) == (["low", "mid", "high"], [2, -1, 0, 1, 0, 0])


@pytest.mark.parametrize("values", [("10", "2"), ("B", "a"), (None, None)])
def test_a_plain_conversion_to_categories_changes_no_order(values):
    converted, plain = (columns.categories(cells(*values, dtype=d)) for d in ("category", object))
    assert converted.values.tolist() == plain.values.tolist()


def test_two_letters_are_two_codes():
    assert columns.binary(cells("F", "N", "f"), event="F").tolist() == [1, 0, 1]
