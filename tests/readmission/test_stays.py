import pandas as pd
import pytest

from bayesprov import DataError
from bayesprov.readmission.stays import Stays


@pytest.mark.parametrize(
    "when",
    [
        [10, 2, 5, 3],
        [10.5, 2.5, 5, 3],
        ["10", "2", "5", "3"],
        pd.array([2**60 + 10, 2**60 + 2, 5, 2**60 + 3], dtype="Int64"),
        ["13/01/2024", "20/12/2023", "01/01/2020", "02/01/2024"],
        pd.to_datetime(["2024-10-01", "2024-02-01", "2024-05-01", "2024-03-01"]),
        pd.Categorical(["late", "early", "mid", "mid"], ["early", "mid", "late"], ordered=True),
    ],
)
def test_stays_are_ordered_by_meaning_and_not_by_spelling(when):
    stays = Stays.of(pd.DataFrame({"id": list("aaba"), "when": when}), "id", "when")
    assert stays.earlier.tolist() == [2, 0, 0, 1]
    assert stays.weights("first").tolist() == [0, 1, 1, 0]
    assert stays.weights("patient") == pytest.approx([1 / 3, 1 / 3, 1, 1 / 3])


def test_stays_that_cannot_be_ordered_are_refused():
    frame = pd.DataFrame({"id": list("aab"), "when": [1, 1, 1]})
    with pytest.raises(DataError, match="second stay with the same 'when' in 1 row: 'a'"):
        Stays.of(frame, "id", "when")
    with pytest.raises(DataError, match="order="):
        Stays.of(frame, "id", None).weights("first")
