import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.files.column import MOST_CHARACTERS
from kmm.files.table import read_table


@pytest.fixture
def column(tmp_path):
    def make(*cells, beside="a", separator=";", **notation):
        rows = [f"x{separator}other", *(f'"{cell}"{separator}"{beside}"' for cell in cells)]
        (tmp_path / "rows.csv").write_text("\n".join(rows), encoding="utf-8")
        return read_table(tmp_path / "rows.csv", ["x"], **notation)["x"]

    return make


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,5", "1.234"], {}, [1.5, 1234]),
        (["1.5", "1,234"], {}, [1.5, 1234]),
        (["1.234,5", "1\xa0234,5", "0,125"], {}, [1234.5, 1234.5, 0.125]),
        (["\N{MINUS SIGN}2", "+3", "1E+03", ".5", "5.", "1e999"], {}, [-2, 3, 1000, 0.5, 5, np.nan]),
        (["TRUE", "false"], {}, [1, 0]),
        (["1.234"], {"beside": "7,5"}, [1234]),
        (["1,234"], {"beside": "7,5"}, [1.234]),
        (["1.234"], {"decimal": "."}, [1.234]),
        (["1.234"], {"decimal": ","}, [1234]),
        (["1.234", "NA"], {"separator": ",", "decimal": ","}, [1234, np.nan]),
        (["1.234"], {"separator": "\t"}, [1.234]),
    ],
)
def test_numbers(column, cells, options, expected):
    np.testing.assert_array_equal(column(*cells, **options).numbers(), expected)


@pytest.mark.parametrize(
    ("cell", "options", "expected"),
    [
        ("2024-02-01T13:05", {}, "2024-02-01 13:05"),
        ("2024/2/1 1:05 PM", {}, "2024-02-01 13:05"),
        ("Feb 1, 2024 12:05 am", {}, "2024-02-01 00:05"),
        ("1 maart 2024", {}, "2024-03-01"),
        ("01FEB2024:13:05:30", {}, "2024-02-01 13:05:30"),
        ("20240201", {}, "2024-02-01"),
        ("02/02/2024", {}, "2024-02-02"),
        ("2024-02-01T13:05:00.5-01:30", {}, "2024-02-01 14:35:00.5Z"),
        ("01/02/2024", {"beside": "13/02/2024"}, "2024-02-01"),
        ("01/02/2024", {"beside": "2/13/2024"}, "2024-01-02"),
        ("01/02/24 13:05", {"date_format": "%d/%m/%y"}, "2024-02-01 13:05"),
        ("01/02/2024", {"date_format": "%m/%d/%Y %H:%M"}, "2024-01-02"),
        ("01/02/2024 13.05", {"date_format": "%d/%m/%Y %H.%M"}, "2024-02-01 13:05"),
        ("2024-02-01", {"date_format": "%d/%m/%Y"}, "2024-02-01"),
    ],
)
def test_dates(column, cell, options, expected):
    dates = column(cell, "NA", **options).dates()
    assert dates[0] == pd.Timestamp(expected)
    assert pd.isna(dates[1])


@pytest.mark.parametrize(
    ("cells", "read", "message"),
    [
        (["7", "1.234"], "numbers", r"row 3, column 'x'.*data\.decimal"),
        (["1.5", "2.5", "3,5"], "numbers", "row 4, column 'x'.*decimal mark"),
        (["1", "secret"], "numbers", "row 3, column 'x'.*not a number"),
        (["01/02/2024"], "dates", r"row 2, column 'x'.*data\.date_format"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "dates", "row 4.*order"),
        (["2024-02-30"], "dates", "row 2.*not a date"),
        (["31/01/24"], "dates", "row 2.*not a date"),
        (["2024-01-01 10:00", "2024-01-01 11:00", "2024-01-01 10:00Z"], "dates", "row 4.*time zone"),
        (["12", "1,23457E+15"], "ids", "row 3.*rounded"),
        (["secret" + "x" * MOST_CHARACTERS], "text", "row 2.*characters"),
    ],
)
def test_what_is_unclear_names_its_cell(column, cells, read, message):
    with pytest.raises(kmm.KmmError, match=rf"rows\.csv, {message}") as caught:
        getattr(column(*cells), read)()
    assert "secret" not in str(caught.value).split("rows.csv")[1]


def test_a_category_has_one_spelling_wherever_it_comes_from(column):
    expected = ["1", "2.5", "none", "007"]
    assert column("1.0", "2,50", " None", "007").categories().tolist() == expected
    for dtype in ("float32", "float64"):
        frame = pd.DataFrame({"x": np.array([1, 0.1, 12345678848], dtype)})
        assert read_table(frame)["x"].categories().tolist() == ["1", "0.1", "12345678848"]
    assert column("NA", "?").categories().isna().all()
    assert column("NA").categories(missing=False).tolist() == ["na"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "2,5", "?", "-"], "numbers"),
        (["", ""], "numbers"),
        (["250.83", "276", "428", "V27", "E909"], "categories"),
        (["0123", "4567"], "categories"),
        ([">7", "None", "Norm"], "categories"),
        (["+", "-"], "categories"),
        (["120", "130", "high"], "mostly numbers"),
        (["0.7", "0.9", "<0.5"], "numbers"),
        (["70 kg", "81.5 kg"], "numbers"),
        (["31 Jan 2024", "1/2/24"], "dates"),
    ],
)
def test_recognition(column, cells, kind):
    assert column(*cells).kind == kind
