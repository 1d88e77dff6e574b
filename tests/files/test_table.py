import csv
import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

import kmm
from kmm.files import delimited
from kmm.files.table import read_table, table_digest

CLEAN = 'id,seen,sbp,sex,note\n007,2024-01-31,120.5,male,"Café, ""mild""\npain"\n08,2024-02-01,,female,Fine\n'
DUTCH = 'id;seen;sbp;sex;note\n007;31-01-2024;120,5;male;"Café, ""mild""\npain"\n08;1-2-2024;;female;Fine\n'
NAMES = ["id", "seen", "sbp", "sex", "note"]
SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "separate accents": CLEAN.replace("é", "e\N{COMBINING ACUTE ACCENT}").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "dutch": DUTCH.encode(),
    "tabs": DUTCH.replace(";", "\t").encode(),
    "title": ("sep=;\nWard 3, export\n\n" + DUTCH).encode(),
    "empty rows": (CLEAN.replace("\n08", "\n\n,,,,\n  \n08") + "\n\n").encode(),
    "header": CLEAN.replace("id,seen,sbp", " ID ,Seen, SBP").encode(),
    "labels": CLEAN.replace(",male,", ", MALE ,").replace("female", "Female.").encode(),
    "spaces": DUTCH.replace(";", "; ").encode(),
    "trailing separator": CLEAN.replace('pain"', 'pain",').replace("Fine", "Fine,").encode(),
    **{f"missing {word}": CLEAN.replace(",,", f",{word},").encode() for word in ["NA", "?", "n/a", ".", "-inf"]},
}


def write(folder, content, name="rows.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_clean(table):
    assert table["id"].ids().tolist() == ["007", "08"]
    assert table["seen"].dates().tolist() == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")]
    np.testing.assert_array_equal(table["sbp"].numbers(), [120.5, np.nan])
    assert table["sex"].categories().tolist() == ["male", "female"]
    assert table["note"].text().tolist() == ['Café, "mild"\npain', "Fine"]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "id": ["007", "08"],
            "seen": [datetime.date(2024, 1, 31), datetime.date(2024, 2, 1)],
            "sbp": pd.array([120.5, None], "Float64"),
            "sex": pd.Categorical(["Male", "female"]),
            "note": ['Café, "mild"\r\npain', "Fine"],
        }
    )


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("expected", [NAMES, []])
def test_files_as_people_save_them_read_as_the_clean_one(tmp_path, saved, expected):
    assert_clean(read_table(write(tmp_path, SAVED[saved]), expected))


def test_utf8_wins_however_odd_the_text_looks(tmp_path):
    note = "℃µ㎡№ ✅ ±§¶ 滑酬 Гоба"
    assert read_table(write(tmp_path, f"note\n{note}\n"))["note"].text().tolist() == [note]


def test_parquet_and_frames_read_alike_and_the_frame_is_untouched(tmp_path, frame):
    frame = frame.set_index("id")
    before = frame.copy(deep=True)
    frame.to_parquet(tmp_path / "rows.parquet")
    assert_clean(read_table(frame))
    assert_clean(read_table(tmp_path / "rows.parquet"))
    pd.testing.assert_frame_equal(frame, before)


def test_a_frames_own_types():
    table = read_table(
        pd.DataFrame(
            {
                "flag": pd.array([True, None], "boolean"),
                "mixed": [1.0, "a"],
                "band": pd.cut([5, 15], [0, 10, 20]),
                "stay": pd.to_timedelta([36, None], unit="h"),
                "code": pd.Categorical([1, 2]),
                7: pd.array([2**60 + 1, None], "Int64"),
            },
            index=[9, 9],
        )
    )
    np.testing.assert_array_equal(table["flag"].numbers(), [1, np.nan])
    np.testing.assert_array_equal(table["stay"].numbers(), [1.5, np.nan])
    assert table["mixed"].categories().tolist() == ["1", "a"]
    assert table["band"].categories().tolist() == ["(0, 10]", "(10, 20]"]
    assert table["code"].kind == "categories"
    assert table["7"].ids()[0] == str(2**60 + 1)


def test_a_frames_digest_follows_its_content(frame):
    frame["vector"] = [np.zeros(2000), np.ones(2000)]
    changed = frame.assign(vector=[np.eye(2000)[1000], np.ones(2000)])
    assert table_digest(frame) == table_digest(frame.copy()) != table_digest(changed)


def test_the_sheet_with_the_columns_is_found_and_twins_need_a_name(tmp_path, frame):
    rows = [["Export"], [], NAMES, *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]
    assert_clean(read_table(workbook(tmp_path / "a.xlsx", about=[["Read me"]], rows=rows), NAMES))
    twins = workbook(tmp_path / "b.xlsx", old=[NAMES], new=rows)
    assert_clean(read_table(twins, NAMES, sheet="New", decimal=","))
    with pytest.raises(kmm.KmmError, match=r"data\.sheet"):
        read_table(twins, NAMES)
    with pytest.raises(kmm.KmmError, match="Did you mean 'new'"):
        read_table(twins, NAMES, sheet="neww")


def test_a_sheet_that_reaches_too_far_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", "stray"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(kmm.KmmError, match="over 100,000,000 cells"):
        read_table(tmp_path / "a.xlsx", ["a"])


def test_rows_are_numbered_as_in_a_spreadsheet_and_what_is_skipped_is_counted(tmp_path):
    table = read_table(write(tmp_path, 'Title\n\na,b,c\n1,"x\ny",inf\n\n2,z,3\n'))
    table["c"].numbers()
    assert table.rows.tolist() == [4, 6]
    assert table.counts == {
        "rows.csv: rows above the header": 2,
        "rows.csv: empty rows": 1,
        "c: infinite values, read as missing": 1,
    }


def test_a_quoted_empty_cell_in_a_single_column_is_a_row(tmp_path):
    assert read_table(write(tmp_path, 'note\nFine\n""\n\nWell\n')).rows.tolist() == [2, 3, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\nsecret\n", "row 3 has 1 cells"),
        ("a,b\n1,2\n3,4\n1,secret,5\n", "row 4 has 3 cells"),
        ('a,b\n1,"secret\n2,x\n', "row 2: a cell starts with a quote"),
        ('a,b\n1,"secret\n2,"x\n3,y\n', "row 2: a cell starts with a quote"),
        ("a,b,a\n1,2,3\n", "columns 1 and 3 are both named"),
        ("id,a,b\n1,2,secret\n2,2,x\nTotal,4,\n", "row 4: this is a row of totals"),
        ("sex,a,b\nf,2,1.5\nm,2,3\nTotal,4,4.5\n", "row 4: this is a row of totals"),
        ("1,secret,70\n2,other,60\n", "no column 'a'. Check that the table has a header"),
        ("\n \n", "is empty"),
        (gzip.compress(b"a,b\n1,2\n" * 100, mtime=0)[:-12], "truncated or damaged gzip"),
        (b"PAR1 cut short", "truncated or damaged"),
        (b"PK\x03\x04 cut short", "not an Excel workbook"),
        (b"\x81\x8d\xff\x90", "Save it as CSV"),
    ],
)
def test_damage_is_named_without_showing_cells(tmp_path, content, message):
    with pytest.raises(kmm.KmmError, match=message) as caught:
        read_table(write(tmp_path, content), ["a"])["a"]
    assert "rows.csv" in str(caught.value)
    assert "secret" not in str(caught.value).replace(str(tmp_path), "")


def test_a_missing_file_a_folder_and_an_oversized_archive_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MOST_BYTES", 1000)
    large = write(tmp_path, gzip.compress(b"a\n" * 1000))
    for path, message in [(tmp_path / "none.csv", "no file"), (tmp_path, "Cannot read"), (large, "as Parquet")]:
        with pytest.raises(kmm.KmmError, match=message):
            read_table(path)


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1252", "patiënt"), ("windows-1251", "сепсис"), ("gbk", "肺炎"), ("Shift-JIS", "糖尿病"), ("cp1250", "mąż")],
)
def test_another_encoding_is_named_and_never_guessed(tmp_path, encoding, word):
    text = f"a;b\n1;x\n2;{word}\n"
    path = write(tmp_path, text.encode(encoding))
    with pytest.raises(kmm.KmmError, match=r"rows\.csv, line 3.*data\.encoding"):
        read_table(path)
    training = read_table(path, encoding=encoding)
    assert training["b"].text()[1] == word
    for later in (encoding, "utf-8", "utf-8-sig", "utf-16"):
        new = read_table(write(tmp_path, text.encode(later)), encoding=encoding, usual=training.notation())
        assert new["b"].text()[1] == word


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "latin1", "mac_roman", "cp850"])
def test_a_named_encoding_is_used(tmp_path, encoding):
    assert_clean(read_table(write(tmp_path, CLEAN.encode(encoding)), encoding=encoding))


def test_a_stray_byte_and_an_unknown_encoding_are_refused(tmp_path):
    path = write(tmp_path, "a\npatiënt\n37 ".encode() + b"\xb0C\n")
    with pytest.raises(kmm.KmmError, match="line 3"):
        read_table(path)
    with pytest.raises(kmm.KmmError, match=r"data\.encoding: 'ansii'"):
        read_table(path, encoding="ansii")


def test_a_long_cell_leaves_the_csv_modules_limit_alone(tmp_path):
    limit = csv.field_size_limit()
    assert len(read_table(write(tmp_path, f"a,b\n1,{'x' * 200_000},\n"))["b"].text()[0]) == 200_000
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    "rows",
    [
        ["secret,male,mild,Utrecht", "other,female,severe,Leiden"],
        ["secret,male,mild,ward,no,no,no,no,no,no,70", "other,female,severe,icu,yes,yes,yes,yes,yes,yes,60"],
        ["secret,ages,70", "other,x,60"],
        ["secret,NA", "other,60"],
        ["secret,male,70"],
    ],
)
def test_a_file_without_a_header_shows_no_cell(tmp_path, rows):
    with pytest.raises(kmm.KmmError, match="has a header row") as caught:
        read_table(write(tmp_path, "\n".join(rows)), ["age"]).require(["age", "outcome"])
    assert "secret" not in str(caught.value)


def test_a_header_is_offered(tmp_path):
    with pytest.raises(kmm.KmmError, match="Choose from: died, sex"):
        read_table(write(tmp_path, "sex,died\nmale,1\n"))["outcome"]
