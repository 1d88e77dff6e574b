from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.files.missing_codes import suspected_codes
from kmm.files.table import read_table

LAB = [f"{value:.1f}" for value in np.linspace(1.1, 9.9, 30)]
AGES = [str(age) for age in range(30, 90)]


def column(cells, name="x", **options):
    return read_table(pd.DataFrame({name: cells}), **options)[name]


def trained_on(cells, name="x"):
    table = read_table(pd.DataFrame({name: cells}))
    table[name].numbers()
    return table.notation()


@pytest.mark.parametrize(
    ("cell", "value", "counted"),
    [
        *[(cell, 0.02, "limit") for cell in ["<0.02", "< .02", "≤0.02", "<=0.02", "\uff1c0.02"]],
        *[(cell, 90, "limit") for cell in ["> 90", "≥90"]],
        *[(cell, 5.2, "flag") for cell in ["5.2 H", "5.2L", "5.2*", "5.2 (H)", "5.2 HH", "5.2 ↑", "5.2 High"]],
        *[(cell, np.nan, "no result") for cell in ["Not done", "hemolysed", "nie wykonano", "未检测", "#BOŞ!", "??"]],
        ("07", 7, "leading zero"),
    ],
)
def test_a_reported_value_is_a_number_in_its_batch_and_alone(cell, value, counted):
    batch = column([*LAB, cell])
    assert batch.kind == "numbers"
    np.testing.assert_array_equal(batch.numbers(), [*map(float, LAB), value])
    [(what, count)] = batch.origin.counts.items()
    assert (what[:3], counted in what, count) == ("x: ", True, 1)
    np.testing.assert_array_equal(column([cell], usual=batch.origin.notation()).numbers(), [value])


@pytest.mark.parametrize(
    "unit",
    [" mmol/L", "%", " °C", " ℃", "kg", " mL/min/1.73m2", " x10^9/L", " 10*3/uL", " mm Hg", " ммоль/л", " 次/分"],
)
def test_one_unit_throughout_is_dropped(unit):
    cells = column([f"5,2{unit}", f"<1{unit}", f"7,5{unit} H", "3"])
    assert cells.kind == "numbers"
    assert cells.numbers().tolist() == [5.2, 1, 7.5, 3]


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        *[
            ([*LAB, cell], "not a number")
            for cell in ["1O.5", "l", "4+", "120/80", "1.2.3", "5-7", "3 months", "x", "(mg/dL)"]
        ],
        ([*(f"{cell} mg/dL" for cell in LAB), "88.4 umol/L"], "unit"),
        ([*(f"{cell} mL" for cell in LAB), "2.5 L"], "unit"),
    ],
)
def test_typos_and_mixed_units_are_refused(cells, problem):
    assert column(cells).kind == "mostly numbers"
    with pytest.raises(kmm.KmmError, match=f"row 31, column 'x'.*{problem}"):
        column(cells).numbers()
    with pytest.raises(kmm.KmmError, match="row 1, column 'x'"):
        column(cells[-1:], usual=trained_on(cells[:-1])).numbers()


def test_a_unit_is_that_of_training_in_any_spelling_or_that_of_the_columns_name():
    usual = trained_on(["80 µmol/L", "95 µmol/L"])
    assert column(["70 umol/l", "60"], usual=usual).numbers().tolist() == [70, 60]
    assert column(["70 kg"], "Weight (kg)", usual=trained_on(AGES, "Weight (kg)")).numbers().tolist() == [70]


def test_typed_numbers_have_no_notation():
    usual = trained_on(["1,5", "1.234"])
    for cells in ([1.234], [Decimal("1.234")], pd.Categorical([1.234])):
        assert column(cells, usual=usual).numbers().tolist() == [pytest.approx(1.234)]


def test_a_column_that_turned_into_words_is_not_all_missing():
    for training, new in [(LAB, ["raised"]), ([*LAB, "nie wykonano"], ["raised", "normal"] * 3)]:
        with pytest.raises(kmm.KmmError, match="not a number"):
            column(new, usual=trained_on(training)).numbers()


def test_a_shifted_row_is_refused_but_a_word_that_two_columns_share_is_not():
    frame = pd.DataFrame({"age": AGES, "sex": ["man", "vrouw", "onbekend"] * 20})
    frame.loc[[1, 2], "age"] = "onbekend"
    assert np.isnan(read_table(frame)["age"].numbers()).sum() == 2
    frame.loc[6] = ["man", "128"]
    with pytest.raises(kmm.KmmError, match=r"row 7, column 'age'.*shifted"):
        read_table(frame)["age"].numbers()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([*AGES, "07"], True),
        (["07", "08", "09", "5", "12"], True),
        ([*LAB, *["<0.02"] * 200], True),
        ([*LAB, *["niet bepaald"] * 60], True),
        (["02134", "10001", "94110"], False),
        (["00409", "00338", "00904", "51079", "0", "7"], False),
        (["038", "038.9", "428", "008", "250.83"], False),
        ([f"{month:02}" for month in range(1, 13)], False),
        (["1", "2", "3", "4+"] * 9, False),
        (["1", "2", "3", ">3"] * 9, False),
        (["none", "1", "2", "3"] * 9, False),
        (["1", "2", "3a", "3b", "4"] * 9, False),
        (["<30", ">30", "NO"] * 9, False),
        ([f"{age} Main St" if int(age) % 2 else f"{age} High Rd" for age in AGES], False),
    ],
)
def test_codes_and_grades_are_not_measurements(cells, numbers):
    assert (column(cells).kind == "numbers") == numbers


def test_declared_codes_are_missing_in_every_reading_and_counted():
    missing = {"X": [-1, "Unknown", 9999, "1900-01-01"]}
    cells = column(["-1.0", "-1,0", "UNKNOWN", "\N{MINUS SIGN}1", "5"], missing=missing)
    for read in (cells.numbers, cells.categories, cells.text, cells.ids, cells.cells):
        assert pd.isna(read()).tolist() == [True, True, True, True, False]
    assert cells.origin.counts == {"x: declared codes for missing, read as missing": 4}
    np.testing.assert_array_equal(column([-1.0, np.nan, 2.0], missing=missing).numbers(), [np.nan, np.nan, 2])
    np.testing.assert_array_equal(column(["9.999", "1,5"], missing=missing).numbers(), [np.nan, 1.5])
    np.testing.assert_array_equal(column(["9.999", "1.5"], missing=missing).numbers(), [9.999, 1.5])
    assert column(pd.to_datetime(["1900-01-01", "2024-01-31"]), missing=missing).dates().count() == 1


@pytest.mark.parametrize("seed", range(10))
def test_planted_codes_are_suspected_and_real_values_are_not(seed):
    random = np.random.default_rng(seed)
    real = {
        "sofa": random.integers(0, 20, 500),
        "base excess": random.normal(-2, 5, 500).round(),
        "z": random.normal(0, 1, 500).round(1),
        "saturation": 100 - random.poisson(2, 500),
        "change": random.integers(-1, 2, 500),
        "age": random.integers(18, 100, 500),
        "bnp": random.lognormal(6, 1, 500).round(),
        "sedation": random.integers(-5, 5, 500),
    }
    assert {name: codes for name, values in real.items() if (codes := suspected_codes(values))} == {}
    for name, codes in [("sofa", [-1, 99]), ("base excess", [-99]), ("age", [998, 999]), ("bnp", [-9, 999])]:
        assert suspected_codes(np.append(real[name], codes * 20)) == codes
