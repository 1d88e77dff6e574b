import numpy as np
import pyarrow as pa
import pytest

from kmm.files.grid import STRING
from kmm.files.plain import plain_numbers


@pytest.mark.parametrize(
    ("cells", "numbers", "described"),
    [
        (["1", None, "-2"], [1, np.nan, -2], (None, False, 0)),
        (["1.5", "NA", " . ", " 2"], [1.5, np.nan, np.nan, 2], (".", False, 0)),
        (["1,5", "#N/A", "2e3"], [1.5, np.nan, 2000], (",", False, 0)),
        (["1.234", "7", "n/a"], [1.234, 7, np.nan], (".", True, 0)),
        (["1,234"] * 30 + ["0,125"], [1.234] * 30 + [0.125], (",", False, 0)),
        (["07", "-01", "0", "?"], [7, -1, 0, np.nan], (None, False, 2)),
        (["NA"] * 3000 + ["1,5"], [np.nan] * 3000 + [1.5], (",", False, 0)),
    ],
)
def test_numbers_among_gaps_are_read_with_their_mark(cells, numbers, described):
    plain = plain_numbers(pa.array(cells, STRING))
    np.testing.assert_array_equal(plain.numbers, numbers)
    assert (plain.mark, plain.unclear, plain.padded) == described


@pytest.mark.parametrize("cells", [["1,5", "1.234"], ["1,234,567"], ["<1", "2"], ["1", "none"], ["-", "."], ["1 234"]])
def test_anything_more_is_left_to_the_full_reading(cells):
    assert plain_numbers(pa.array(cells, STRING)) is None
