import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.cohorts import timeline
from kmm.toolkit.sources import ALWAYS, Timeline


@pytest.mark.parametrize("delay", [0, 4])
@pytest.mark.parametrize("limit", [{}, {"last": 3}, {"last_days": 5}])
def test_pairing_agrees_with_a_plain_loop(monkeypatch, delay, limit):
    monkeypatch.setattr(timeline, "_PAIRS_AT_ONCE", 20)
    rng = np.random.default_rng(0)
    keys, made = rng.integers(0, 5, 200), rng.integers(0, 60, 200) / 2
    stored = made + rng.integers(-delay, delay + 1, 200)
    owners, cutoffs = rng.integers(0, 6, 30), rng.integers(0, 60, 30) / 2
    seen = Timeline(keys, made, stored).visible(owners, cutoffs, **limit)
    for sample, (owner, cutoff) in enumerate(zip(owners, cutoffs, strict=True)):
        recent = int(cutoff) - made.astype(int) < limit.get("last_days", np.inf)
        expected = np.flatnonzero((keys == owner) & (made <= cutoff) & (stored <= cutoff) & recent)
        expected = sorted(expected, key=lambda record: made[record])[-limit.get("last", 0) :]
        own = seen.samples == sample
        assert seen.records[own].tolist() == expected
        assert seen.hours[own].tolist() == [24 * (cutoff - made[record]) for record in expected]
        assert seen.day[own].tolist() == [int(cutoff) - int(made[record]) for record in expected]


def test_a_missing_time_lets_nothing_in():
    made, stored = np.array([np.nan, np.nan, np.nan, 1]), np.array([np.nan, ALWAYS, 9, np.nan])
    seen = Timeline(np.zeros(4, int), made, stored).visible(np.zeros(2, int), np.array([2, np.nan]))
    assert (seen.samples.tolist(), seen.records.tolist(), seen.undated) == ([0, 0, 1], [3, 1, 1], 1)
    np.testing.assert_array_equal(seen.hours, [24, np.nan, np.nan])


def test_too_many_pairs_are_refused_before_they_are_made():
    zeros = np.zeros(20_000, int)
    with pytest.raises(kmm.KmmError, match="last"):
        Timeline(zeros, zeros).visible(zeros, zeros)


def test_events_with_only_days_have_hours():
    frame = pd.DataFrame({"day": np.float32([2, 0, np.nan]), "code": pd.Categorical(["a"] * 3), "value": 1.0})
    np.testing.assert_array_equal(kmm.Records.of("events", frame, [0, 0, 0], 1).hours, [48, 0, np.nan])
