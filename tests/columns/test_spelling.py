import pyarrow as pa
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bayesprov.columns.spelling import plain_number, plain_numbers

PIECES = [*"0179.,-+eE '\n%x", "000", "123", "\u2212", "\u00a0", "\u2019", "\uff11", "\u0663"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


@settings(max_examples=200)
@given(st.lists(TEXTS, max_size=20), st.sampled_from(".,"))
@example(["1,234.5", "1.234,5", "1\u00a0234", "\u22121e-3", "12,34", "1\n"], ",")
def test_a_column_of_numbers_is_read_as_its_cells_are(texts, decimal):
    found = plain_numbers(pa.array(texts, pa.string()), decimal).to_pylist()
    assert found == [plain_number(text, decimal) for text in texts]
