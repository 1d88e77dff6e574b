import numpy as np
import pandas as pd
import pytest

import kmm


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": rng.normal(60, 9, 200), "crp": rng.gamma(2, 9, 200), "sex": rng.choice([*"fm"], 200)})
    died = rows["age"] + 8 * (rows["sex"] == "m") + rng.normal(0, 6, 200) > 64
    rows.loc[::7, "crp"] = np.nan
    inputs = {"clinical": kmm.Table(columns=list(rows))}
    recipe = kmm.Recipe(outcome={"column": "died"}, inputs=inputs, learners=["logistic"])
    return kmm.Classifier(recipe).fit(rows, died).model_, rows


def test_predictions_in_parts_are_those_of_the_whole(fitted, monkeypatch):
    model, rows = fitted
    whole = model.predict(rows)
    monkeypatch.setattr("kmm.model.model._SAMPLES_AT_ONCE", 64)
    parts = model.predict(rows)
    pd.testing.assert_frame_equal(parts, whole)
    assert parts.attrs == whole.attrs
    assert parts.attrs["counts"]["clinical: crp: missing numbers set to the median"] == 29


def test_an_explanation_in_batches_matches_predictions_on_changed_rows(fitted, monkeypatch):
    model, rows = fitted
    monkeypatch.setattr("kmm.runs.explanation._CELLS_AT_ONCE", 12)
    without = kmm.explain(model, rows, 1).set_index("part")["without"]
    sexes = model.predict(rows.loc[[1, 1]].assign(sex=["f", "m"]))["risk"]
    assert without["sex"] == pytest.approx(np.average(sexes, weights=rows["sex"].value_counts().sort_index()))
    ages = model.profile["clinical"]["age"]["typical"]
    assert without["age"] == pytest.approx(model.predict(rows.loc[[1] * 5].assign(age=ages))["risk"].mean())


def test_of_too_many_columns_those_of_the_strongest_group_are_explained(fitted, monkeypatch):
    model, rows = fitted
    oldest = rows["age"].idxmax()
    whole = kmm.explain(model, rows, oldest).set_index("part")["effect"]
    monkeypatch.setattr("kmm.runs.explanation._WIDE", 2)  # the groups are age with sex, and crp
    monkeypatch.setattr("kmm.runs.explanation._MOST_PARTS", 1)
    some = kmm.explain(model, rows, oldest).set_index("part")["effect"]
    pd.testing.assert_series_equal(some, whole.drop("crp"))


def test_a_recipe_may_list_thirty_thousand_columns():
    columns = [f"expression of gene {number} in the tumour" for number in range(30_000)]
    recipe = kmm.Recipe(outcome={"column": "died"}, inputs={"genes": kmm.Table(columns=columns, numbers=columns)})
    assert kmm.Recipe.from_yaml(recipe.to_yaml()) == recipe
