import csv
import datetime

import numpy as np
import pytest

import kmm
from kmm.files.notation import Notation
from kmm.files.table import read_table

NAMES = ["bnp", "ratio", "seen"]
NOTATIONS = [(separator, decimal) for separator in ",;\t" for decimal in ".,"]


def save(path, rows, separator):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path


def spelled(row, decimal, day="%d/%m/%Y"):
    marks = str.maketrans(".,", ",." if decimal == "," else ".,")
    return [f"{row[0]:,}".translate(marks), f"{row[1]:.3f}".translate(marks), row[2].strftime(day)]


def read(table):
    return list(zip(table["bnp"].numbers(), table["ratio"].numbers(), table["seen"].dates().dt.date, strict=True))


def notation_of(path, names):
    table = read_table(path, names)
    for name in names:
        table[name].times()
    return Notation.model_validate_json(table.notation().model_dump_json(exclude_defaults=True))


@pytest.mark.parametrize("day", ["%d/%m/%Y", "%m/%d/%Y"])
@pytest.mark.parametrize(("separator", "decimal"), NOTATIONS)
def test_a_row_alone_reads_as_in_its_batch(tmp_path, separator, decimal, day):
    random = np.random.default_rng(0)
    rows = [(1_250_000, 0.125, datetime.date(2024, 1, 31))]
    rows += [(int(random.integers(900, 9000)), random.integers(900, 9000) / 1000, datetime.date(2024, 2, 1))] * 2
    batch = save(tmp_path / "batch.csv", [NAMES, *(spelled(row, decimal, day) for row in rows)], separator)
    assert read(read_table(batch)) == rows
    usual = notation_of(batch, NAMES)
    for notation in NOTATIONS:
        if notation[0] != separator or notation[1] == decimal:
            alone = save(tmp_path / "alone.csv", [NAMES, spelled(rows[1], notation[1], day)], notation[0])
            assert read(read_table(alone, NAMES, usual=usual)) == rows[1:2], notation


def test_columns_that_differ_in_notation_keep_their_own(tmp_path):
    rows = [["a", "b"], ["1,5", "1.234"], ["2,5", "0.5"]]
    usual = notation_of(save(tmp_path / "batch.csv", rows, ";"), ["a", "b"])
    assert read_table(save(tmp_path / "alone.csv", rows[:2], ";"), usual=usual)["b"].numbers().tolist() == [1.234]


def test_a_files_own_evidence_beats_the_usual(tmp_path):
    usual = notation_of(save(tmp_path / "a.csv", [["x", "seen"], ["100,5", "31/01/2024"]], ";"), ["x", "seen"])
    rows = [["x", "seen", "y", "left"], ["1.234", "01/02/2024", "0.5", "01/31/2024"]]
    table = read_table(save(tmp_path / "b.csv", rows, ";"), usual=usual)
    assert (table["x"].numbers()[0], table["seen"].dates()[0].month) == (1.234, 1)


def test_a_file_of_one_column(tmp_path):
    (tmp_path / "batch.csv").write_text("x\n12,5\n1.234\n")
    assert read_table(tmp_path / "batch.csv", ["x"])["x"].numbers().tolist() == [12.5, 1234]
    (tmp_path / "alone.csv").write_text("x\n1.234\n")
    alone = read_table(tmp_path / "alone.csv", ["x"], usual=notation_of(tmp_path / "batch.csv", ["x"]))
    assert alone["x"].numbers().tolist() == [1234]


def test_a_point_beside_decimal_commas_is_thousands_or_refused(tmp_path):
    rows = [["bnp", "creatinine"], ["4.982", "1,14"], ["870", "2,05"]]
    assert read_table(save(tmp_path / "a.tsv", rows, "\t"))["bnp"].numbers().tolist() == [4982, 870]
    assert read_table(save(tmp_path / "a.csv", rows, ","), decimal=",")["bnp"].numbers().tolist() == [4982, 870]
    with pytest.raises(kmm.KmmError, match=r"row 2, column 'bnp'.*data\.decimal"):
        read_table(tmp_path / "a.csv")["bnp"].numbers()


def test_the_notation_holds_no_cell(tmp_path):
    rows = [["x"], *([f"{value}.25"] for value in range(4711, 4731)), ["secret"]]
    notation = notation_of(save(tmp_path / "a.csv", rows, ","), ["x"]).model_dump(exclude_defaults=True)
    assert notation["columns"] == {"x": {"decimal": ".", "size": "other", "words": True}}
