from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kmm
from invented_records import fitted, restored, saved, table


def invent(rows, seed):
    """`y` is `x` plus noise of deviation 0.5, `sign` follows `x`, and `noise` follows nothing."""
    random = np.random.default_rng(seed)
    x, error, noise = random.normal(size=(3, rows))
    return table(x=x, y=x + error / 2, noise=noise, sign=np.where(x > 0, "up", "down"), **{"a, b: [c]": x**2})


def hide(records, seed):
    hidden = np.random.default_rng(seed).random(records.frame.shape) < [0, 0.2, 0.2, 0.2, 0.2]
    return replace(records, frame=records.frame.mask(hidden))


def blank(records, name):
    return replace(records, frame=records.frame.assign(**{name: np.nan}))


@pytest.fixture(scope="module")
def training():
    return hide(invent(900, 0), 0)


@pytest.fixture(scope="module")
def mice(training):
    return fitted({"mice": {"imputations": 20}}, training)


@pytest.mark.parametrize(("name", "share"), [("y", 0.56), ("x", 0.3), ("noise", 1.03)])
def test_error_on_new_rows_against_the_medians(mice, training, name, share):
    truth = invent(500, 1)
    filled = mice.transform(blank(truth, name))
    ours, medians = (np.mean((v - truth.frame[name]) ** 2) for v in (filled.frame[name], training.frame[name].median()))
    assert np.sqrt(ours / medians) < share
    assert filled.counts == {f"{name}: missing values imputed by MICE": 500}


def test_categories_are_filled_and_given_cells_kept(mice):
    truth = invent(300, 2)
    new = hide(truth, 2)
    new.frame.loc[0, "sign"] = "unseen"
    before = new.frame.copy()
    filled = mice.transform(new).frame
    pd.testing.assert_frame_equal(new.frame, before)
    pd.testing.assert_frame_equal(filled.mask(before.isna()), before)
    assert filled.notna().all().all()
    assert (filled["sign"] == truth.frame["sign"])[before["sign"].isna()].mean() > 0.9


@pytest.mark.parametrize("draw", [None, 3])
def test_batch_order_and_saving_change_nothing(mice, draw):
    first, second = (m if draw is None else m.draws()[draw] for m in (mice, restored(mice)))
    new = hide(invent(40, 3), 3)
    whole = first.transform(new)
    for rows in (np.arange(40)[::-1], *np.arange(10)[:, None]):
        pd.testing.assert_frame_equal(second.transform(new.take(rows)).frame, whole.take(rows).frame, check_exact=True)


def test_draws_spread_like_the_planted_noise(mice):
    truth = invent(200, 4)
    drawn = np.array([draw.transform(blank(truth, "y")).frame["y"] for draw in mice.draws()])
    assert drawn.std(axis=0, ddof=1).mean() == pytest.approx(0.5, abs=0.1)
    assert np.corrcoef(drawn.mean(axis=0), truth.frame["x"])[0, 1] > 0.95


def test_drawn_categories_follow_their_shares():
    mice = fitted({"mice": {"imputations": 2}}, table(ward=["a"] * 14 + ["b"] * 6, age=np.arange(20)))
    filled = mice.draws()[0].transform(table(ward=[None] * 2000, age=np.arange(2000))).frame
    assert (filled["ward"] == "a").mean() == pytest.approx(0.7, abs=0.04)


def test_the_fit_ignores_the_order_of_rows_and_columns(mice, training):
    shuffled = training.take(np.random.default_rng(0).permutation(len(training)))
    assert saved(fitted("mice", replace(shuffled, frame=shuffled.frame.iloc[:, ::-1]))) == saved(mice)


def test_no_extreme_value_or_rare_category_is_saved():
    records = invent(200, 5)
    records.frame.loc[:3, "sign"] = "private"
    text = saved(fitted("mice", records))
    assert "Tree=0" in text and "private" not in text
    for name in ("x", "y"):
        assert not any(str(value)[:8] in text for value in np.sort(records.frame[name])[[0, 1, -2, -1]])


@pytest.mark.parametrize("rows", [0, 3, 30, 120])
def test_degenerate_tables(rows):
    random = np.random.default_rng(6)
    half = np.arange(120) % 2 == 0
    records = table(
        empty=[np.nan] * 120,
        same=np.where(half, 1, np.nan),
        left=np.where(half, random.normal(size=120), np.nan),
        right=np.where(half, np.nan, random.normal(size=120)),
        many=[None if row % 17 == 0 else f"level {row % 15}" for row in range(120)],
    )
    mice = fitted("mice", records.take(np.arange(rows)))
    filled = mice.transform(records).frame
    assert filled["empty"].isna().all() and filled["same"].isna().sum() == 60
    assert filled["left"].notna().all() == (rows >= 30)
    assert filled["many"].notna().all() == (rows == 120)
    assert len(mice.transform(kmm.Records.of("table", pd.DataFrame(), [], 2))) == 2


def test_a_very_wide_table_is_refused():
    with pytest.raises(kmm.KmmError, match="301 columns, and the most is 300"):
        fitted("mice", table(**{f"c{number}": [1.0] for number in range(301)}))
