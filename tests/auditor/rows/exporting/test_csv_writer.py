import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from auditor.rows.format.csv_writer import needs_guard, write_csv

TEXTS = st.text(',"\r\n é;a').filter(lambda text: not needs_guard(text))
CELLS = TEXTS | st.none() | st.integers() | st.floats()


@given(st.lists(st.lists(CELLS, min_size=3, max_size=3)), st.integers(1, 3))
def test_it_writes_what_the_csv_module_would(rows, width):
    columns, ours, theirs = ["a", "b,", "c"][:width], io.BytesIO(), io.StringIO(newline="")
    write_csv((dict(zip(columns, row, strict=False)) for row in rows), columns, ours)
    csv.writer(theirs).writerows([columns, *(row[:width] for row in rows)])
    assert ours.getvalue() == theirs.getvalue().encode("utf-8-sig")
