import datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import kmm
from kmm.files.notation import Notation
from kmm.files.table import read_table

SEXES = {1: "Male", 2: "Female", 9: "Not stated"}


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "sex": [1.0, 2.0] * 6 + [9.0],
            "age": [*np.arange(50.0, 60.0), 90, 998, 999],
            "seen": [datetime.date(2024, 1, 31)] * 13,
            "note": ["fine"] * 13,
        }
    )


@pytest.fixture
def spss(tmp_path, frame):
    pyreadstat.write_sav(
        frame,
        tmp_path / "rows.sav",
        variable_value_labels={"sex": SEXES, "age": {90: "90 or older", 999: "Refused"}},
        missing_ranges={"sex": [9], "age": [{"lo": 997, "hi": np.inf}]},
    )
    return tmp_path / "rows.sav"


@pytest.mark.parametrize(
    ("writer", "options"),
    [
        ("sav", {}),
        ("sav", {"compress": True}),
        ("por", {}),
        ("dta", {}),
        ("dta", {"version": 11}),
        ("xport", {}),
        ("sas7bdat", {}),
    ],
)
def test_each_format_is_told_from_its_content(tmp_path, frame, writer, options):
    getattr(pyreadstat, f"write_{writer}")(frame, tmp_path / "rows", **options)
    table = read_table(tmp_path / "rows")
    np.testing.assert_array_equal(table["age"].numbers(), frame["age"])
    assert set(table["seen"].dates()) == {pd.Timestamp("2024-01-31")}
    assert set(table["note"].text()) == {"fine"}


def test_labels_make_categories_and_declared_missing_values_are_counted(spss):
    table = read_table(spss)
    assert (table["sex"].kind, table["age"].kind) == ("categories", "numbers")
    assert table["sex"].value_labels == {"1": "Male", "2": "Female"}
    assert table["sex"].categories().fillna("").tolist() == ["male", "female"] * 6 + [""]
    np.testing.assert_array_equal(table["age"].numbers()[-3:], [90, np.nan, np.nan])
    assert table.counts == {
        "sex: values that the file declares missing": 1,
        "age: values that the file declares missing": 2,
    }
    assert read_table(spss, missing={"sex": ["male"]})["sex"].categories().count() == 6


@pytest.mark.parametrize("rows", ["1,55\n2.0,998\n9,999\n", "Male,55\nfemale,Refused\nNot stated,\n"])
def test_an_export_of_codes_or_of_labels_reads_as_the_file(tmp_path, spss, rows):
    training = read_table(spss)
    training["sex"].categories(), training["age"].numbers()
    (tmp_path / "new.csv").write_text("sex,age\n" + rows)
    new = read_table(tmp_path / "new.csv", usual=Notation.model_validate_json(training.notation().model_dump_json()))
    assert new["sex"].categories().fillna("").tolist() == ["male", "female", ""]
    np.testing.assert_array_equal(new["age"].numbers(), [55, np.nan, np.nan])


def test_a_model_that_learned_codes_reads_codes(frame, spss):
    training = read_table(frame)
    training["sex"].categories()
    assert read_table(spss, usual=training.notation())["sex"].categories()[:2].tolist() == ["1", "2"]


def test_a_label_that_few_share_is_not_in_the_notation(tmp_path):
    frame = pd.DataFrame({"doctor": [1.0] * 5 + [2.0] * 4})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels={"doctor": {1: "Locum", 2: "secret"}})
    table = read_table(tmp_path / "a.sav")
    assert set(table["doctor"].categories()) == {"locum", "secret"}
    assert table.notation().columns["doctor"].value_labels == {"1": "Locum"}


def test_statas_lettered_missing_values_and_short_floats(tmp_path):
    frame = pd.DataFrame({"smoker": pd.Series([0, 1, "a"], dtype=object)})
    labels = {"smoker": {0: "Нет", 1: "Да", "a": "Refused"}}
    pyreadstat.write_dta(frame, tmp_path / "a.dta", variable_value_labels=labels, missing_user_values={"smoker": ["a"]})
    table = read_table(tmp_path / "a.dta")
    assert table["smoker"].categories().fillna("").tolist() == ["нет", "да", ""]
    assert table.counts == {"smoker: values that the file declares missing": 1}
    pd.DataFrame({"dose": np.float32([0.1])}).to_stata(tmp_path / "b.dta")
    assert read_table(tmp_path / "b.dta")["dose"].categories().tolist() == ["0.1"]


def test_a_labelled_value_far_from_the_rest_is_suspected(tmp_path):
    frame = pd.DataFrame({"age": [*np.arange(50.0, 80.0), -3, 80]})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels={"age": {-3: "Refused", 80: "80 or older"}})
    assert read_table(tmp_path / "a.sav")["age"].suspected_missing_codes() == [-3]


def test_a_file_cut_short_is_refused(spss):
    spss.write_bytes(spss.read_bytes()[:300])
    with pytest.raises(kmm.KmmError, match=r"rows\.sav is damaged"):
        read_table(spss)
