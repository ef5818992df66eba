import pytest

from bayesprov.reporting.wording import number_of, probability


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


def test_a_probability_never_reads_as_certain():
    chances = [0, 0.005, 0.0099, 0.01, 0.5, 0.99, 0.9949, 1]
    assert " ".join(map(probability, chances)) == "<1% <1% <1% 1% 50% 99% >99% >99%"
