import numpy as np
import pandas as pd
import pytest

import kmm
from invented_records import fitted, restored
from kmm.features.chain import chains_of
from kmm.features.preparation import Preparation, PreparedFeatures
from kmm.toolkit.files import gather
from kmm_baselines.boosting import Growth, shapes_for
from kmm_temporal import Bins, Summaries, codebook

NAN = float("nan")


def records(samples):
    """Make records of a list of (hours before, code, value) for each sample."""
    rows = [(owner, *event) for owner, events in enumerate(samples) for event in events]
    frame = pd.DataFrame(rows, columns=["owner", "hours", "code", "value"]).assign(day=lambda own: own["hours"] // 24)
    frame = frame.astype({"day": "float32", "hours": "float32", "code": "category", "value": "float32"})
    return kmm.Records.of("events", frame.drop(columns="owner"), frame["owner"], len(samples))


def tokens(preparer, samples):
    prepared = preparer.transform(records(samples))
    return np.split(gather(prepared.arrays["tokens"], np.arange(prepared.offsets[-1])), prepared.offsets[1:-1])


def invented(seed, span=48):
    random = np.random.default_rng(seed)
    values = {"flag": lambda: NAN, "pulse": lambda: random.normal(80, 15), "urea": lambda: random.lognormal(2)}
    return [
        [(random.integers(span * 2) / 2, code, values[code]()) for code in random.choice(list(values), size)]
        for size in random.integers(0, 25, 30)
    ]


# The pulse's median is 80, its quartiles are 20 apart, and its events are 8 hours old.
TRAINING = records([[(8, "pulse", pulse), (8, "flag", NAN)] for pulse in (70, 80, 90) * 5])


def score(pulse):
    return 2 * np.arcsinh((np.asarray(pulse) - 80) / (20 / 1.349) / 2)


def test_summaries_by_hand():
    sample = [(16, "pulse", 70), (8, "pulse", 120), (4, "flag", NAN), (4, "pulse", NAN), (0, "pulse", 95)]
    [[row], nothing] = tokens(fitted(Summaries(), TRAINING), [sample, []])
    first, highest, last = score([70, 120, 95])
    trend = (last - first) / 3 / (2 / 3 + 1 / 16)
    expected = [first, last, first, highest, (first + highest + last) / 3, trend, 1, np.log(5), np.log(2), 1, 0.5]
    np.testing.assert_allclose(row, np.pad(expected, (0, 21)), atol=1e-6)
    assert not len(nothing)


def test_bins_by_hand():
    sample = [(13, "flag", NAN), (7, "pulse", 70), (6, "pulse", 120), (1, "flag", NAN), (NAN, "flag", NAN)]
    [steps] = tokens(fitted(Bins(hours=2), TRAINING), [sample])
    pulse = score([70, 120]).mean()
    expected = [[0, np.log(2), 0, np.log(3)], [pulse, 0, 1, np.log(2)], [pulse, np.log(3), 0.5, 0]]
    np.testing.assert_allclose(steps, np.pad(expected, [(0, 0), (0, 28)]), atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_bins_equal_a_pivot_that_is_filled_forward(seed):
    samples = invented(seed)
    bins = fitted(Bins(hours=4, steps=6), records(samples))
    codes = bins.state["codes"]
    for sample, steps in zip(samples, tokens(bins, samples), strict=True):
        events = pd.DataFrame(sample, columns=["hours", "code", "value"])
        back = sorted(set(events["hours"] // 4))[:6][::-1]
        assert len(steps) == len(back)
        events["back"] = (events["hours"] // 4).clip(upper=max(back, default=0))
        for place, code in enumerate(codes[:2]):
            own = events[events["code"] == code]
            spreads = (own["value"].astype(float) - bins.state["centre"][place]) * bins.state["factor"][place]
            values = (2 * np.arcsinh(spreads / 2)).clip(-6, 6).groupby(own["back"]).mean().reindex(back)
            since = pd.Series(back, back, float).where(values.notna()).ffill() - back
            np.testing.assert_allclose(steps[:, place], values.ffill().fillna(0), atol=1e-5)
            np.testing.assert_allclose(steps[:, 3 + place], (3 / (3 + since.astype(float))).fillna(0), atol=1e-6)


@pytest.mark.parametrize(("span", "hours"), [(20, 1), (60, 3), (24 * 20, 24), (24 * 365 * 10, 730.5 * 6)])
def test_the_width_suits_the_training_events(span, hours):
    assert fitted(Bins(), records(invented(0, span))).state["hours"] == hours


@pytest.mark.parametrize("preparer", [Bins, Summaries])
def test_neither_order_nor_blocks_nor_saving_changes_the_tokens(preparer, monkeypatch):
    samples = invented(4, span=6)
    learned = fitted(preparer(), records(samples))
    expected = np.vstack(tokens(learned, samples))
    monkeypatch.setattr(codebook, "_BLOCK_EVENTS", 7)
    again = tokens(restored(learned), [sample[::-1] for sample in samples])
    np.testing.assert_allclose(np.vstack(again), expected, atol=1e-6)


@pytest.mark.parametrize("preparer", [Bins, Summaries])
def test_slips_are_capped_and_all_that_is_left_out_is_counted(preparer):
    sample = [(3, "pulse", 9e9), (2, "pulse", np.inf), (2, "flag", 3), (1, "new", NAN), (-1, "pulse", 60)]
    learned = fitted(preparer(), TRAINING)
    assert tokens(learned, [sample])[0].max() == 6
    assert (
        learned.transform(records([sample])).counts.items()
        >= {
            "pulse: extreme values capped": 1,
            "values left out: infinite, or of a code whose values hardly varied in training": 2,
            "events with a rare or unknown code": 1,
            "events after the prediction time": 1,
        }.items()
    )


@pytest.mark.parametrize("preparer", [Bins, Summaries])
@pytest.mark.parametrize("training", [[[(1, f"code {n}", 1)] for n in range(9)], [[(NAN, "flag", NAN)]] * 9])
def test_events_that_teach_nothing_still_give_finite_tokens(preparer, training):
    learned = fitted(preparer(), records(training))
    assert all(np.isfinite(own).all() for own in tokens(learned, [*training, [(5, "other", 2)], []]))


@pytest.mark.parametrize(
    ("prepare", "for_rows"),
    [(None, "summaries"), ([{"bins": {"hours": 1}}], "summaries"), (["daily_bins"], "daily_bins")],
)
def test_regression_gets_summaries_where_the_network_gets_bins(prepare, for_rows):
    inputs = {"x": kmm.Events(file="x.csv", prepare=prepare, encode=[])}
    recipe = kmm.Recipe(outcome={"column": "y"}, inputs=inputs, learners=["network", "logistic"])
    ids = pd.DataFrame({"id": np.arange(len(TRAINING))})
    cohort = kmm.Cohort(ids.assign(patient=ids["id"]).astype("string"), ids, {"x": TRAINING})
    preparation = Preparation.fit(recipe, cohort, {})
    assert chains_of(recipe)["x"].prepare[0].name == for_rows.replace("summaries", "bins")
    assert [preparer.plugin_name for preparer in preparation.rows[0].preparers] == [for_rows]
    if for_rows == "summaries":
        numbers = PreparedFeatures(preparation, cohort).blocks()[1].matrix
        np.testing.assert_allclose(numbers[:3, 2:7], np.tile(score([[70], [80], [90]]), 5), atol=1e-6)


def test_trees_grow_slowly_only_where_summaries_are_many():
    def block(name, kind, width):
        return kmm.FeatureBlock(name, kind, np.zeros((1, width)))

    series = [block("labs", "numbers", 62), block("labs", "many", 40)]
    usual = Growth(None, None, None, None, None)
    assert shapes_for(series, 1000, usual)[-1]["learning_rate"] == 0.03
    for blocks in ([block("table", "numbers", 102)], [*series, block("note", "terms", 1500)]):
        shapes = shapes_for(blocks, 1000, usual)
        assert all(shape.get("learning_rate") != 0.03 for shape in shapes)
