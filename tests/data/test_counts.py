import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from bayesprov import DataError
from bayesprov.data.encoding import encode
from tests.encoded import encode_counts

pytestmark = pytest.mark.filterwarnings("error")


def table_of(*cells):
    """Return two ordinary providers, followed by one for each (events, trials) pair."""
    events, trials = zip((20, 100), (30, 300), *cells, strict=True)
    return pd.DataFrame(
        {"site": range(len(events)), "kind": "falls", "n events": events, "n": trials}
    )


def as_providers(table, **options):
    return encode(table, "`n events` ~ 1", trials="n", levels=["site"], **options)


def as_composite(table, **options):
    columns = {"provider": "site", "indicator": "kind", "events": "n events", "trials": "n"}
    return encode_counts(table, **columns, **options)


def added_cells(encoded):
    design = encoded.design
    return np.c_[design.outcome, design.outcome_upper, design.trials][2:].tolist()


@pytest.mark.parametrize("encoder", [as_providers, as_composite])
class TestBothEncoders:
    def test_rounding_error_and_empty_cells(self, encoder):
        encoded = encoder(table_of((43.999999, 50), (0, 0), (0, 9), ("1,200", "1,500")))
        assert added_cells(encoded) == [[44, 44, 50], [0, 0, 0], [0, 0, 9], [1200, 1200, 1500]]

    @pytest.mark.parametrize(
        ("cell", "cause"),
        [
            ((0.25, 10), "not a whole number"),
            ((2, 10.5), "'n' is not a whole number"),
            ((2, np.inf), "not a whole number"),
            ((-1, 10), "negative"),
            ((11, 10), "above 'n'"),
            (("about 3", 10), "not a count"),
            (("#DIV/0!", 10), "not a count"),
        ],
    )
    def test_impossible_counts(self, encoder, cell, cause):
        with pytest.raises(DataError, match=rf"{cause} in 1 row: .*\(row 2\)"):
            encoder(table_of(cell))

    @pytest.mark.parametrize("marker", ["Too Few to Report", "<11", "*", "1-10"])
    def test_a_marker_needs_the_threshold_even_when_dropping(self, encoder, marker):
        with pytest.raises(DataError, match="suppressed_below=11") as raised:
            encoder(table_of((marker, 40)), missing="drop")
        assert marker in str(raised.value)

    @pytest.mark.parametrize("marker", ["Too Few to Report", "< 11", "<=10", "*", None])
    def test_hidden_counts_are_censored_and_capped(self, encoder, marker):
        hidden = [(marker, 40), (marker, 6), (marker, 0), (0, 0)]
        encoded = encoder(table_of(*hidden), suppressed_below=11)
        assert added_cells(encoded) == [[0, 10, 40], [0, 6, 6], [0, 0, 0], [0, 0, 0]]
        assert "2 hidden counts" in encoded.notes[0]
        with_zeros = encoder(table_of(*hidden[:2], (0, 25)), suppressed_below=11)
        assert added_cells(with_zeros) == [[1, 10, 40], [1, 6, 6], [0, 0, 25]]

    @pytest.mark.parametrize("cell", [(10, 40), ("<5", 40), ("<20", 40)])
    def test_a_threshold_that_the_table_contradicts(self, encoder, cell):
        with pytest.raises(DataError, match="contradicts suppressed_below=11"):
            encoder(table_of(cell), suppressed_below=11)

    @pytest.mark.parametrize("threshold", [None, 11])
    def test_cells_hidden_with_their_denominator_stay_in(self, encoder, threshold):
        table = table_of(("Too Few to Report", "Not Available"), (None, None), ("*", "*"))
        table["risk"] = [0.1, 0.2, 0.3, None, "Not Available"]
        encoded = encoder(table, expected="risk", suppressed_below=threshold)
        assert added_cells(encoded) == [[0, 0, 0]] * 3
        assert encoded.design.levels[0].size == 5
        assert "3 cells hidden or missing along with the denominator" in encoded.notes[0]
        assert_allclose(expit(encoded.design.offset), [0.1, 0.2, 0.3, 0.175, 0.175])

    def test_a_cell_with_cases_needs_its_expected_rate(self, encoder):
        with pytest.raises(DataError, match="1 in 'risk'"):
            encoder(table_of((3, 9)).assign(risk=[0.1, 0.2, None]), expected="risk")

    def test_nothing_published(self, encoder):
        with pytest.raises(DataError, match="Every count"):
            encoder(table_of().assign(**{"n events": "*", "n": "*"}))


@pytest.mark.parametrize("encoder", [as_providers, as_composite])
def test_a_blank_count_beside_a_known_denominator_needs_the_users_word(encoder):
    table = table_of((None, 40))
    with pytest.raises(DataError, match=r"1 in 'n events'.*missing=\"drop\".*suppressed_below="):
        encoder(table)
    assert encoder(table, missing="drop").kept.tolist() == [True, True, False]
    assert added_cells(encoder(table, suppressed_below=11)) == [[0, 10, 40]]


def test_events_without_a_denominator_are_empty_for_a_composite_and_missing_otherwise():
    table = table_of((3, None))
    assert added_cells(as_composite(table)) == [[0, 0, 0]]
    with pytest.raises(DataError, match="1 in 'n'"):
        as_providers(table)


def test_two_years_in_one_file_are_shown():
    with pytest.raises(DataError, match=r"2 pairs.*\(0, 'falls'\), \(1, 'falls'\).*years"):
        as_composite(pd.concat([table_of(), table_of().assign(kind="Falls ").head(2), table_of()]))


def test_identity_keeps_counts_and_cannot_censor():
    assert added_cells(as_providers(table_of((3, 9)), link="identity")) == [[3, 3, 9]]
    with pytest.raises(DataError, match="identity"):
        as_providers(table_of(), link="identity", suppressed_below=11)


def test_the_denominator_may_be_a_covariate():
    design = encode(table_of((3, 9)), "`n events` ~ log(n)", trials="n").design
    assert_allclose(design.covariates[:, 0], np.log([100, 300, 9]))


def test_a_marker_that_starts_at_one_rules_out_zero():
    encoded = as_providers(table_of(("1-10", 40)), suppressed_below=11)
    assert added_cells(encoded) == [[1, 10, 40]]
