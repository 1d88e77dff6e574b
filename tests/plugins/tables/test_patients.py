"""Patients whom a recipe does not name stay on one side all the same."""

import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.model import sourcing


def stays(count=150, seed=0):
    """Four rows a patient, whose outcome is noise. `wer` is the patient."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "wer": rng.permutation(count) * 7 + 1000,
            "a": rng.integers(20, 90, count),
            "h": rng.normal(170, 9, count).round(1),
            "w": rng.normal(75, 12, count).round(1),
            "y": rng.integers(0, 2, count),
        }
    )
    rows = people.take(rng.permutation(np.repeat(np.arange(count), 4))).reset_index(drop=True)
    return rows.assign(p=rng.normal(130, 20, len(rows)).round(), besuch=np.arange(len(rows)))


def recipe_of(data=(), columns=("a", "h", "w", "p"), **evaluate):
    return kmm.Recipe(
        name="repeats",
        data=dict(data),
        outcome={"column": "y"},
        inputs={"clinical": kmm.Table(columns=list(columns))},
        train=kmm.Train(epochs=1, bags=1),
        evaluate=kmm.Evaluate(**{"folds": 2, "baselines": ["lightgbm"], "explain": False} | evaluate),
    )


def cohort_of(recipe, frame):
    return sourcing.read(sourcing.located(recipe, None), frame)


def same_groups(first, second):
    return (pd.factorize(np.asarray(first))[0] == pd.factorize(np.asarray(second))[0]).all()


@pytest.mark.parametrize(
    "recipe",
    [
        recipe_of(),
        recipe_of({"id": "besuch"}),
        recipe_of({"patient": "besuch"}),
        recipe_of(columns=["wer", "a", "p"]),
    ],
)
def test_a_column_of_patients_is_settled(recipe):
    cohort = cohort_of(recipe, frame := stays())
    assert cohort.settled["data.patient"] == "wer"
    assert cohort.samples["patient"].tolist() == frame["wer"].astype(str).tolist()
    assert cohort.counts["samples that share their patient by the column wer"] == 600


def test_a_column_with_gaps_groups_without_being_settled():
    frame = stays()
    cohort = cohort_of(recipe_of(), frame.assign(wer=frame["wer"].mask(frame.index < 20)))
    assert "data.patient" not in cohort.settled
    assert same_groups(cohort.patients, frame["wer"])


def test_one_person_under_two_ids_is_joined():
    frame = stays()
    renamed = frame.assign(wer=frame["wer"] + 5000 * (frame["besuch"] % 2))
    assert same_groups(cohort_of(recipe_of({"patient": "wer"}), renamed).patients, frame["wer"])


def test_a_user_may_say_that_rows_are_strangers():
    assert cohort_of(recipe_of({"strangers": True}), stays()).patients.max() == 599


@pytest.mark.parametrize("dropped", [[], ["wer"]])
def test_the_order_of_the_rows_changes_nothing(dropped):
    frame, recipe, orders = stays().drop(columns=dropped), recipe_of(), []
    for data in (frame, frame.sample(frac=1, random_state=0)):
        cohort = cohort_of(recipe, data)
        order = sourcing.canonical_order(recipe, cohort)
        orders.append(
            (data.iloc[order][["a", "h", "w", "p"]].to_numpy().tolist(), cohort.take(order).patients.tolist())
        )
    assert orders[0] == orders[1]


def test_a_supplied_split_that_parts_repeated_rows_is_refused():
    frame = stays().drop(columns="wer").assign(side=["train", "test"] * 300)
    with pytest.raises(kmm.KmmError, match=r"two sides of the split.*data\.strangers"):
        kmm.validate(recipe_of(folds=None, split="side"), frame)


@pytest.mark.parametrize("dropped", [[], ["wer"]])
def test_noise_scores_as_noise(dropped, tmp_path):
    frame = stays()
    frame.drop(columns=dropped).to_csv(tmp_path / "stays.csv", index=False)
    run = kmm.run(recipe_of(), tmp_path / "stays.csv", tmp_path / "run")
    predictions = pd.read_csv(tmp_path / "run/predictions.csv")
    assert (predictions["fold"].groupby(frame["wer"]).nunique() == 1).all()
    assert run.metrics["auroc"]["value"] < 0.63
    assert "is both trained and tested on" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert kmm.Recipe.load(tmp_path / "run/recipe.yaml").data["patient"] == (None if dropped else "wer")

    outside = stays(seed=1)
    kmm.evaluate(tmp_path / "run/model.kmm", outside.drop(columns="wer"), tmp_path / "outside")
    assert same_groups(pd.read_csv(tmp_path / "outside/predictions.csv")["patient"], outside["wer"])
