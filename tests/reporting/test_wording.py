import pytest

from bayesprov.reporting.wording import number_of


@pytest.mark.parametrize(
    ("column", "one", "several"),
    [
        ("Hospital ID", "Hospital", "Hospitals"),
        ("facility_code", "facility", "facilities"),
        ("id", "id", "ids"),
        ("grid", "grid", "grids"),
    ],
)
def test_providers_are_named_for_what_their_ids_identify(column, one, several):
    assert (number_of(1, column), number_of(2, column)) == (f"1 {one}", f"2 {several}")
