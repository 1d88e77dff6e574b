"""A pulse that rises is told from one that falls, over a day or over years, and the explanation says so."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import kmm
from invented_cohorts import fitted

COUNT, READINGS = 300, 12


@pytest.mark.parametrize(
    ("unit", "learner", "newest"),
    [("hours", "logistic", "0 to 1 hours before"), ("years", "lightgbm", "0 to 1 months before")],
)
def test_a_planted_trend_is_learned_and_named(tmp_path, unit, learner, newest):
    random, rising = np.random.default_rng(0), np.arange(COUNT) % 2 == 0
    time = np.linspace(0, 9.99, READINGS)
    pulse = random.normal(80, 10, (COUNT, 1)) + np.outer(np.where(rising, 2, -2), time - 5)
    values = np.stack([pulse, np.full(pulse.shape, 37)], axis=-1) + random.normal(size=(COUNT, READINGS, 2))
    values[1:][random.random(values[1:].shape) < 0.01] = 9999
    index = pd.MultiIndex.from_product([range(COUNT), time, ["pulse", "temperature"]], names=["id", "time", "code"])
    pd.DataFrame({"value": values.ravel()}, index).reset_index().to_parquet(tmp_path / "vitals.parquet")
    died = rising ^ (random.random(COUNT) < 0.05)
    pd.DataFrame({"id": range(COUNT), "time": 10, "died": died}).to_csv(tmp_path / "stays.csv", index=False)
    recipe = kmm.Recipe(
        data={"samples": "stays.csv", "id": "id", "time": "time", "time_unit": unit},
        outcome={"column": "died"},
        inputs={"vitals": kmm.Events(file="vitals.parquet")},
        learners=[learner],
        train={"bags": 1},
        evaluate={"holdout": 0.3, "baselines": False},
    )
    model, held = fitted(recipe, tmp_path)
    assert roc_auc_score(rising[held.samples["id"].astype(int)], model.score(held).predictions["risk"]) > 0.95

    effects = kmm.explain(model, tmp_path, 0).set_index(["level", "part"])["effect"]
    assert effects["summary"].idxmax() == "pulse: trend" and effects["summary"].max() > 0.2
    assert {part.removeprefix("pulse: ") for part in effects["summary"].index if part.startswith("pulse")} == {
        "usual level", "first value", "last value", "lowest value", "highest value", "trend", "number of records",
    }  # fmt: skip
    assert effects["period"].index[0] == newest
