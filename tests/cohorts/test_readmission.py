import numpy as np
import pandas as pd
import pytest

from kmm.cohorts.readmission import overlapping, readmitted


def times(*texts):
    return pd.to_datetime(list(texts), format="ISO8601")


@pytest.mark.parametrize(
    ("back", "expected"),
    [("2024-02-20", True), ("2024-03-11 12:00", True), ("2024-03-11 12:01", False), ("2024-02-10 12:00", False)],
)
def test_the_clock_runs_from_discharge_for_30_times_24_hours(back, expected):
    label = readmitted(["a", "a"], times(back, "2024-01-01"), times("2024-04-01", "2024-02-10 12:00"))
    assert label.tolist() == [False, expected]


def test_a_stay_inside_another_is_no_readmission_and_hides_none():
    admitted = times("2024-03-01", "2024-03-08", "2024-03-20")
    discharged = times("2024-03-10", "2024-03-09", None)
    assert readmitted([1, 1, 2], admitted, discharged).tolist() == [False, False, False]
    assert readmitted([1, 1, 1], admitted, discharged).tolist() == [True, True, False]
    assert overlapping([1, 1, 1], admitted, discharged).tolist() == [True, True, False]


@pytest.mark.parametrize("stays", [0, 1, 300])
def test_agrees_with_comparing_every_pair(stays):
    rng = np.random.default_rng(stays)
    patient, returns = rng.integers(0, 40, stays), rng.random(stays) < 0.7
    start = np.datetime64("2024-01-01") + rng.integers(0, 200, stays)
    end = start + rng.integers(0, 15, stays)
    same = (patient[:, None] == patient) & ~np.eye(stays, dtype=bool)
    gap = (start - end[:, None]).astype(int)
    expected = (same & returns & (gap > 0) & (gap <= 7)).any(axis=1)
    np.testing.assert_array_equal(readmitted(patient, start, end, days=7, returns=returns), expected)
    np.testing.assert_array_equal(overlapping(patient, start, end), (same & (gap <= 0) & (gap.T <= 0)).any(axis=1))
