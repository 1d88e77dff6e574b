"""Repeats and the studies that one word stands for, through whole runs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

import kmm
from invented_cohorts import fitted, small_recipe, visits

QUICK = {"inputs__note": None, "learners": ["logistic"], "inputs__clinical__columns": ["marker", "noise"]}
DATA = visits(400)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    recipe = small_recipe(**QUICK, evaluate={"folds": 2, "repeats": 3}, variants="without_each_column")
    return kmm.run(recipe, DATA, tmp_path_factory.mktemp("repeats"))


def each_repeat(run, measure):
    return np.array([measure(own["label"], own["risk"]) for _, own in run.predictions.groupby("repeat")])


def test_metrics_are_means_over_repeats_that_add_no_patients(study):
    run = study.runs["all"]
    assert run.predictions["id"].tolist() == DATA["visit"].tolist() * 3
    assert run.predictions.groupby(["repeat", "patient"])["fold"].nunique().max() == 1
    assert run.predictions.groupby("id")["fold"].nunique().mean() > 1.5
    values, auroc = each_repeat(run, roc_auc_score), run.metrics["auroc"]
    assert [auroc["value"], auroc["sd"], *auroc["repeats"]] == pytest.approx(
        [values.mean(), values.std(ddof=1), *values]
    )
    singles = pd.read_csv(study.folder / "tables/repeats.csv").query("variant == 'all'")
    assert 1 <= (auroc["high"] - auroc["low"]) / (singles["auroc_high"] - singles["auroc_low"]).mean() < 1.1
    assert "400 samples from 240 patients" in run.report.read_text(encoding="utf-8")


def test_the_report_says_how_far_a_risk_moves(study):
    run = study.runs["all"]
    risks = run.predictions.pivot(index="id", columns="repeat", values="risk").to_numpy()
    move = np.abs(risks - np.roll(risks, 1, axis=1)).mean()
    assert pd.read_csv(run.folder / "tables/instability.csv")["mean_move"].item() == pytest.approx(move, abs=1e-6)
    assert f"risk moves by {100 * move:.1f} percentage points" in run.report.read_text(encoding="utf-8")


def test_a_repeat_is_the_run_with_higher_seeds(study):
    model, test = fitted(small_recipe(**QUICK, evaluate={"folds": 2, "seed": 2}, train__seed=2), DATA)
    repeat = study.runs["all"].predictions.query("repeat == 2 and fold == 0").set_index("id")
    assert repeat.loc[test.samples["id"], "risk"].to_numpy() == pytest.approx(model.score(test).predictions["risk"])


def test_a_study_pairs_its_variants_within_each_repeat(study):
    rows = study.comparison.set_index("variant")
    assert list(rows.index) == ["all", "without_marker", "without_noise"]
    threshold, row = rows.loc["all", "threshold"], rows.loc["without_marker"]

    def benefit(label, risk):
        return np.mean((risk >= threshold) * (label - (1 - label) * threshold / (1 - threshold)))

    measures = {"difference": roc_auc_score, "brier_difference": brier_score_loss, "net_benefit_difference": benefit}
    for column, measure in measures.items():
        differences = each_repeat(study.runs["without_marker"], measure) - each_repeat(study.runs["all"], measure)
        assert row[column] == pytest.approx(differences.mean())
    assert row["difference_high"] < 0 < row["brier_difference_low"]
    assert row["net_benefit_difference_high"] < 0
    assert "By Brier score, the reference beats without_marker" in study.report.read_text(encoding="utf-8")


def test_one_word_leaves_out_each_input_with_its_part_of_the_search():
    space = {"train.l2": [0, 0.1], "inputs.note.encode.embedding.width": [4, 8]}
    study = small_recipe(tune={"space": space}, variants="without_each_input")
    variants = {name: study.variant(name) for name in study.variants}
    assert {name: (list(own.inputs), len(own.tune.space)) for name, own in variants.items()} == {
        "all": (["clinical", "note"], 2),
        "without_clinical": (["note"], 2),
        "without_note": (["clinical"], 1),
    }
    assert kmm.Recipe.from_yaml(study.to_yaml()) == study
    with pytest.raises(kmm.KmmError, match="Try without_each_column"):
        small_recipe(**QUICK, variants="without_each_input")


def test_any_column_names_make_distinct_folders():
    columns = ["BMI (kg/m2)", "bmi [kg/m2]", "../age"]
    study = small_recipe(inputs__clinical__columns=columns, variants="without_each_column")
    assert len({name.casefold() for name in study.variants}) == 5
    assert study.variant("without_age").inputs["clinical"].columns == tuple(columns[:2])
