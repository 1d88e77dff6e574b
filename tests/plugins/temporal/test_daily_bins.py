import math
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

import kmm
from kmm_temporal import codebook
from kmm_temporal.daily_bins import DailyBins

NAN = float("nan")


def records(samples):
    """Make records of a list of (day, code, value) for each sample."""
    rows = [(owner, *event) for owner, events in enumerate(samples) for event in events]
    frame = pd.DataFrame(rows, columns=["owner", "day", "code", "value"])
    frame = frame.astype({"day": "float32", "code": "category", "value": "float32"})
    return kmm.Records.of("events", frame.drop(columns="owner"), frame["owner"], len(samples))


def fitted(samples, patients=None, **settings):
    bins = DailyBins(**settings)
    bins.fit(records(samples), np.arange(len(samples)) if patients is None else np.array(patients))
    return bins


def tokens(bins, samples):
    prepared = bins.transform(records(samples))
    return np.split(prepared.arrays["tokens"].toarray(), prepared.offsets[1:-1])


def invented(seed, samples=40):
    rng = np.random.default_rng(seed)
    values = {"flag": lambda: NAN, "doses": lambda: rng.integers(1, 4), "sodium": lambda: rng.normal(140, 4)}
    return [
        [
            (rng.choice([NAN, 0, 1, 2, 4, 5, 400]), code, values[code]() if rng.random() < 0.9 else NAN)
            for code in map(str, rng.choice(list(values), rng.integers(0, 14)))
        ]
        for _ in range(samples)
    ]


TRAINING = [[(NAN, "age", age), (0, "doses", 1), (1, "flag", NAN)] for age in (40, 40, 40, 60, 60, 60)]


def test_a_sample_by_hand():
    bins = fitted(TRAINING, days=3)
    sample = [(NAN, "age", 70), (90, "flag", NAN), (3, "flag", NAN), (2, "doses", 3), (0, "flag", NAN)]
    [found] = tokens(bins, [sample])
    one, two, three = np.log([2, 3, 4])
    assert bins.state["codes"] == ["age", "doses", "flag"]
    assert found.shape == (4, 32)
    assert found.dtype == np.float32
    expected = [[one, 0, two, 2, 1], [one, three, 0, 2, 0], [one, 0, 0, 2, 0], [one, 0, one, 2, 0]]
    np.testing.assert_allclose(found, np.pad(expected, [(0, 0), (0, 27)]), atol=1e-6)


def test_steps():
    samples = [[], [(NAN, "age", 50)], [(500, "flag", NAN)], [(8, "flag", NAN)], [(9, "x", NAN), (0, "x", NAN)], []]
    assert fitted(TRAINING).transform(records(samples)).lengths.tolist() == [0, 1, 1, 9, 2, 0]


@pytest.mark.parametrize("seed", range(3))
def test_equals_plain_loops_in_blocks_of_any_size(seed, monkeypatch):
    monkeypatch.setattr(codebook, "_BLOCK_EVENTS", 7 + 90 * seed)
    samples = invented(seed)
    bins = fitted(samples, days=5)
    assert bins.state["codes"] == ["doses", "flag", "sodium"]
    [mean], [scale] = bins.state["mean"], bins.state["scale"]
    assert (mean, scale) == pytest.approx((140, 4), abs=1.5)
    for events, found in zip(samples, tokens(bins, samples), strict=True):
        recent = [int(day) for day, _, _ in events if day < 5]
        steps = [5] * any(day >= 5 for day, _, _ in events) + list(range(max(recent, default=-1), -1, -1))
        expected = []
        for step in steps or [0] * bool(events):
            values = defaultdict(list)
            for day, code, value in events:
                if math.isnan(day) or min(day, 5) == step:
                    values[code].append(value)
            doses = np.nan_to_num(values["doses"], nan=1).mean() if values["doses"] else 0
            sodium = [(value - mean) / scale for value in values["sodium"] if not math.isnan(value)] or [0]
            counts = np.log1p([doses, len(values["flag"]), len(values["sodium"])])
            expected.append([*counts, np.mean(sodium), step == 5])
        np.testing.assert_allclose(found[:, :5], np.reshape(expected, (-1, 5)), atol=1e-5)


def test_order_and_company_change_nothing():
    samples = invented(3)
    bins, reversed_bins = fitted(samples), fitted([events[::-1] for events in samples[::-1]])
    np.testing.assert_equal(bins.state, reversed_bins.state)
    for events, together in zip(samples[:12], tokens(bins, samples), strict=False):
        np.testing.assert_array_equal(tokens(bins, [events[::-1]])[0], together)


def test_the_vocabulary_counts_training_patients():
    samples = [[(0, "everyone", NAN), (0, "one patient" if n < 6 else "five", NAN)] * 3 for n in range(11)]
    patients = [0] * 6 + [1, 2, 3, 4, 5]
    assert fitted(samples, patients).state["codes"] == ["everyone", "five"]
    assert fitted(samples, patients, most_codes=1).state["codes"] == ["everyone"]

    bins = DailyBins()
    bins.fit(records(samples + [[(0, "held out", 2.5)]] * 9).take(np.arange(11)), np.array(patients))
    np.testing.assert_equal(bins.state, fitted(samples, patients).state)


def test_the_values_of_few_patients_are_not_learned():
    bins = fitted([[(0, "test", 3.7 if n < 4 else NAN)] for n in range(8)])
    assert bins.state["codes"] == ["test"]
    assert bins.state["mean"].size == 0


def test_a_slip_does_not_flatten_a_measurement():
    bins = fitted([[(0, "weight", 60 + n % 21)] for n in range(63)] + [[(0, "weight", 99999)]])
    assert (bins.state["mean"][0], bins.state["scale"][0]) == pytest.approx((70, 6), abs=0.5)


def test_what_is_left_out_is_counted():
    sample = [(NAN, "age", 1e30), (20, "flag", NAN), (0, "new", 1), (0, None, 1), (0, "flag", 4), (0, "age", np.inf)]
    prepared = fitted(TRAINING).transform(records([[*sample, (-1, "flag", NAN)]]))
    assert prepared.counts == {
        "events with a rare or unknown code": 2,
        "events over 9 days old, merged into one step": 1,
        "events after the prediction day": 1,
        "values left out: infinite, or of a code with few values in training": 2,
        "extreme values brought into range": 1,
    }
    assert prepared.arrays["tokens"].max() == 6


@pytest.mark.parametrize("samples", [[], [[], []], [[(1, "rare", 2.5)]]])
def test_nothing_to_learn_from(samples):
    prepared = fitted(samples).transform(records(samples))
    assert len(prepared) == len(samples)
    assert prepared.arrays["tokens"].shape == (2 * (len(samples) == 1), 32)
    assert prepared.arrays["tokens"].nnz == 0
