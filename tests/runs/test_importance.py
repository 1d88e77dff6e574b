from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kmm
from invented_cohorts import fitted, small_recipe, visits
from kmm.base.text import TEXT
from kmm.features.preparation import PreparedFeatures
from kmm.runs import importance
from kmm.runs.exchanges import changed, exchanged


def by_sample(records):
    rows = records.frame.astype(object).fillna("gap").to_numpy().tolist()
    return [rows[start:end] for start, end in zip(records.offsets, records.offsets[1:], strict=False)]


def test_a_donor_lends_its_history_from_the_newest_row():
    frame = pd.DataFrame({"age": [1.0, 2, 3, 7, 8], "ward": pd.array(["a", "a", None, "b", None], TEXT)})
    records, donors = kmm.Records.of("table", frame, [0, 0, 0, 1, 3], samples=4), np.array([1, 2, 3, 0])
    places, rows = np.nonzero(changed(records, ["age", "ward"], donors).T)
    assert (places.tolist(), rows.tolist()) == ([0, 0, 0, 1, 1], [0, 1, 3, 0, 1])
    assert by_sample(exchanged(records, ["age", "ward"], donors, rows, places)) == [
        [[7, "a"], [7, "a"], [7, "gap"]],
        [["gap", "b"]],
        [[3, "gap"]],
        [[1, "b"], [2, "b"], [3, "b"]],
        [[7, "gap"]],
    ]


def test_a_donor_lends_all_its_events_of_one_code():
    frame = pd.DataFrame({"code": pd.Categorical(["hb", "na", "hb", "hb", "k"]), "value": [1.0, 2, 3, 4, 5]})
    records, donors = kmm.Records.of("events", frame, [0, 0, 1, 1, 2], samples=4), np.array([1, 0, 3, 2])
    rows, places = np.nonzero(changed(records, ["hb", "k"], donors))
    assert by_sample(exchanged(records, ["hb", "k"], donors, rows, places)) == [
        [["na", 2], ["hb", 3], ["hb", 4]],
        [["hb", 1]],
        [],
        [["k", 5]],
    ]


@pytest.mark.parametrize("at_once", [25, 10_000])
def test_batches_predict_as_each_exchange_does_by_itself(at_once, monkeypatch):
    monkeypatch.setattr(importance, "_SAMPLES_AT_ONCE", at_once)
    monkeypatch.setattr(importance, "MOST_SAMPLES", 40)
    inputs = {
        "clinical": kmm.Table(columns=["marker", "noise", "ward"], prepare=[{"mice": {"imputations": 2}}, "scale"]),
        "note": kmm.Text(column="note"),
    }
    model, held = fitted(small_recipe(learners=["logistic"], inputs=inputs, fusion=None), visits(200))
    own = model.score(held).predictions
    state = importance.measure(model, held, PreparedFeatures(model.preparation, held), own, own["risk"], folds=1)
    assert len(state["importance"]) == 5
    held = held.take(state["explained"])
    for answer in state["importance"]:
        name, variable = answer["input"], answer["variable"]
        records = held.inputs[name].take(state["donors"])
        if variable:
            records = replace(records, frame=held.inputs[name].frame.assign(**{variable: records.frame[variable]}))
        expected = model.score(replace(held, inputs={**held.inputs, name: records})).predictions["risk"]
        np.testing.assert_allclose(answer["predictions"]["risk"], expected, atol=1e-6)


def test_each_fold_chooses_its_own_variables_among_too_many(tmp_path, monkeypatch):
    monkeypatch.setattr(importance, "MOST_VARIABLES", 2)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 12))).add_prefix("noise")
    recipe = kmm.Recipe(
        outcome={"column": "event"},
        inputs={"clinical": kmm.Table(columns=["marker", *noise])},
        learners=["logistic"],
        evaluate=kmm.Evaluate(folds=3, baselines=False, explain=True),
    )
    run = kmm.run(recipe, visits(300).join(noise).drop(columns="patient"), tmp_path)
    worth = pd.read_csv(tmp_path / "tables" / "worth.csv").dropna(subset="variable").set_index("variable")
    assert 2 < len(worth) <= 4
    assert worth.loc["marker", "low"] > 0.1 > worth["drop"].drop("marker").abs().max()
    counts = pd.read_csv(run.folder / "tables" / "counts.csv").set_index("what")["count"]
    assert counts["clinical: variables whose importance was not measured"] == 13 - len(worth)
