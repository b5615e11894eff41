import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from evoloom.io.writers import csv_text

TEXT = st.text('ab ,"\né')
KINDS = {
    float: st.floats(),
    np.float32: st.floats(width=32),
    np.int64: st.integers(-(2**62), 2**62),
    bool: st.booleans(),
    str: TEXT,
    object: TEXT | st.floats() | st.integers(-9, 9) | st.sampled_from([None, pd.NA, True]),
}


@given(st.data(), st.lists(st.sampled_from([*KINDS]), min_size=1), st.integers(0, 4), st.booleans())
def test_tables_are_written_as_pandas_writes_them(data, kinds, rows, header):
    table = {
        f"a,{place}": np.array([data.draw(KINDS[kind]) for _ in range(rows)], kind)
        for place, kind in enumerate(kinds)
    }
    expected = pd.DataFrame(table).to_csv(index=False, header=header, lineterminator="\n")
    assert csv_text(table, header) == expected
