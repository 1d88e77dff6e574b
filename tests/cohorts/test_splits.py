import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.cohorts.splits import UNUSED, hold_out, validation_splits


def cohort(patients, **attributes):
    samples = pd.DataFrame({"id": range(len(patients)), "patient": patients}).astype(str)
    return kmm.Cohort(samples, pd.DataFrame(attributes, index=samples.index), {})


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_patients_whole_and_events_even(seed):
    rng = np.random.default_rng(seed)
    found, labels = cohort(rng.integers(600, size=1000)), kmm.Labels((rng.random(1000) < 0.15).astype(int))
    folds = hold_out(found, labels, kmm.Evaluate(folds=5, seed=seed))
    assert pd.Series(folds.of).groupby(found.patients).nunique().max() == 1
    assert np.ptp(np.bincount(folds.of, labels.event)) <= 4
    assert np.ptp(np.bincount(folds.of)) <= 15
    rows = folds.development(0, found.patients)
    for bags in (1, 5):
        splits = validation_splits(
            found.patients[rows], labels.take(rows), kmm.Train(bags=bags), np.zeros(len(rows), bool)
        )
        for train, validation in splits:
            assert not set(found.patients[rows[train]]) & set(found.patients[rows[validation]])
    assert sorted(np.concatenate([split.validation for split in splits])) == list(range(len(rows)))


def test_the_papers_split_is_64_16_20():
    found, labels = cohort(range(1000)), kmm.Labels((np.arange(1000) % 5 == 0).astype(int))
    recipe = kmm.Recipe.load("must")
    folds = hold_out(found, labels, recipe.evaluate)
    rows = folds.development(0, found.patients)
    [split] = validation_splits(found.patients[rows], labels.take(rows), recipe.train, np.zeros(800, bool))
    assert [len(split.train), len(split.validation), len(folds.test(0))] == [640, 160, 200]
    assert labels.event[folds.test(0)].sum() == 40


@pytest.mark.parametrize(
    ("patients", "sides", "expected"),
    [
        ("abcdea", ["train"] * 4 + ["test"] * 2, "two sides"),
        ("abcaef", ["train"] * 3 + ["validation", "test", "test"], "two sides"),
        ("abcdef", ["train"] * 4 + ["test", "tset"], "sample 6.*train, validation or test"),
        ("abcdef", ["train"] * 4 + ["test", None], "lack one"),
        ("abcdef", ["train"] * 6, "both train and test"),
        ("abcdef", ["train"] * 5 + ["test"], "one class"),
    ],
)
def test_bad_supplied_splits_are_refused(patients, sides, expected):
    with pytest.raises(kmm.KmmError, match=expected):
        hold_out(cohort(list(patients), side=sides), kmm.Labels(np.arange(6) % 2), kmm.Evaluate(split="side"))


@pytest.mark.parametrize("cut", ["2020-01-01", "2020-01-01T00:00+01:00"])
def test_a_split_by_time_trains_on_the_past_and_tests_new_patients(cut):
    found = cohort(list("abacde"), day=pd.to_datetime(["2019-01-01"] * 2 + ["2020-06-01"] * 3 + ["2019-12-31"]))
    folds = hold_out(found, kmm.Labels(np.arange(6) % 2), kmm.Evaluate(time="day", test_from=cut))
    assert folds.of.tolist() == [-1, -1, UNUSED, 0, 0, -1]
    assert folds.development(0, found.patients).tolist() == [0, 1, 5]
    assert list(folds.counts.values()) == [1]


def test_a_held_out_sites_patients_are_not_trained_on_elsewhere():
    found = cohort(list("abcdea"), site=["X", "x", "x", "y", "y", "y"])
    folds = hold_out(found, kmm.Labels(np.arange(6) % 2), kmm.Evaluate(site="site"))
    assert [folds.development(fold, found.patients).tolist() for fold in (0, 1)] == [[3, 4], [1, 2]]
