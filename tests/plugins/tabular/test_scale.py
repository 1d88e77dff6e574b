import numpy as np
import pandas as pd
import pytest
from scipy.stats import skew

import kmm
from invented_records import fitted, restored, saved, table
from kmm.toolkit.files import gather
from kmm.toolkit.settings import create

AGES = np.arange(41.0, 50)


def test_numbers_match_a_hand_calculation():
    prepared = fitted("scale", table(age=AGES)).transform(table(age=[45, 49, 1e300, np.nan, np.inf]))
    assert prepared.arrays["numbers"][:, 0] == pytest.approx([0, 2 * np.arcsinh(1.349 / 2), 6, 0, 0])
    assert prepared.counts == {"age: missing numbers set to the median": 2, "age: extreme numbers capped": 1}


def test_an_outlier_moves_nobody_else_and_skew_shrinks():
    values = np.sort(np.random.default_rng(0).lognormal(size=500))
    clean, spoilt = (fitted("scale", table(x=x)).transform(table(x=values)) for x in (values, [*values[:-1], 1e12]))
    np.testing.assert_array_equal(clean.arrays["numbers"], spoilt.arrays["numbers"])
    assert skew(clean.arrays["numbers"][:, 0]) < skew(values) / 2


def test_a_rare_flag_stays_small_and_gaps_get_an_indicator():
    records = table(flag=[1] * 5 + [0] * 94 + [np.nan])
    numbers = fitted("scale", records).transform(records).arrays["numbers"]
    np.testing.assert_allclose(numbers[[0, 50, 99]], [[2 * np.arcsinh(0.5), 0], [0, 0], [0, 1]], rtol=1e-6)


def test_rarity_counts_patients_not_rows():
    records = table(ward=["common"] * 5 + ["private"] * 20, dose=[0] * 5 + [7.25] * 20)
    scale = fitted("scale", records, [1, 2, 3, 4, 5] + [6] * 20)
    assert "private" not in saved(scale) and "7.25" not in saved(scale)
    prepared = scale.transform(table(ward=["common", "private", "unseen", None], dose=[0] * 4))
    assert prepared.arrays["categories"][:, 0].tolist() == [2, 1, 1, 0]
    assert prepared.counts["ward: rare or unseen categories pooled"] == 2


def test_column_order_batch_and_saving_change_nothing():
    random = np.random.default_rng(1)
    columns = {"b": random.normal(size=40), "a": random.choice(["x", "y"], 40), "c": random.choice(["u", "v"], 40)}
    records, scale = table(**columns), fitted("scale", table(**columns))
    reordered = table(**dict(reversed(columns.items()))).take(np.array([7, 3]))
    for name, array in restored(scale).transform(reordered).arrays.items():
        np.testing.assert_array_equal(array, scale.transform(records).arrays[name][[7, 3]])


@pytest.mark.parametrize("rows", [0, 9])
def test_empty_and_constant_columns_give_zeros(rows):
    training = table(empty=[np.nan] * 9, same=[3] * 9, blank=[None] * 9).take(np.arange(rows))
    prepared = fitted("scale", training).transform(table(empty=[5], same=[4], blank=["new"]))
    assert not prepared.arrays["numbers"].any()
    ignored = "numbers ignored because the column hardly varied in training"
    assert prepared.counts[f"empty: {ignored}"] == prepared.counts[f"same: {ignored}"] == 1


def test_an_absent_table_keeps_its_shapes():
    scale = fitted("scale", table(age=AGES, sex=["f"] * 9))
    prepared = create("one_hot").transform(scale.transform(kmm.Records.of("table", pd.DataFrame(), [], 2)))
    assert prepared.batch(np.arange(2), 1)["tokens"].shape == (2, 1, 5)


def test_a_column_whose_type_changes():
    scale = fitted("scale", table(age=AGES, code=["250"] * 9))
    assert scale.transform(table(age=[45, 45], code=[250, np.nan])).arrays["categories"].tolist() == [[2], [0]]
    with pytest.raises(kmm.KmmError, match="'age' held numbers") as error:
        scale.transform(table(age=["Jansen"], code=["250"]))
    assert "Jansen" not in str(error.value)


@pytest.mark.parametrize("rows", [50, 20_000])
def test_one_hot_marks_one_level_of_each_category(rows):
    random = np.random.default_rng(2)
    codes, numbers = random.integers(0, [4, 600], (rows, 2)), random.normal(size=(rows, 1)).astype("f4")
    columns = kmm.Prepared(np.arange(rows + 1), {"numbers": numbers, "categories": codes}, {"levels": [4, 600]})
    tokens, some = create("one_hot").transform(columns).arrays["tokens"], np.array([9, 2, 9])
    assert isinstance(tokens, np.ndarray) == (rows == 50)
    expected = np.hstack([numbers[some], np.eye(4)[codes[some, 0]], np.eye(600)[codes[some, 1]]])
    np.testing.assert_array_equal(gather(tokens, some), expected)
