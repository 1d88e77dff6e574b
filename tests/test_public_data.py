"""Real files, from `kmm init` or a shipped recipe to a result."""

import pandas as pd
import pytest

import kmm


def test_the_variables_network_with_mice_on_the_smart_extract(real_data, tmp_path):
    columns = list(kmm.Recipe.load("smart/extract").inputs["clinical"].columns)
    changes = {"data": {"id": None, "patient": None}, "outcome.column": "EVENT", "inputs.clinical.columns": columns}
    quick = {"train.epochs": 8, "evaluate": {"holdout": 0.3, "baselines": False, "explain": False}}
    run = kmm.run(kmm.Recipe.load("smart/v-nn").override(changes | quick), real_data / "smart" / "smarto.csv", tmp_path)
    assert run.metrics["auroc"]["value"] > 0.68


def test_init_then_run_on_reports(real_data, tmp_path):
    recipe = kmm.Recipe.from_yaml(kmm.init(real_data / "openi" / "indiana_reports.csv", "Problems", positive="normal"))
    run = kmm.run(recipe.override({"evaluate.holdout": 0.2, "train.bags": 2}), out=tmp_path)
    assert run.metrics["auroc"]["value"] > 0.97


@pytest.mark.download
def test_films_and_labs(real_data, tmp_path):
    file = real_data / "covid-hannover" / "data.csv"
    film = kmm.Image(column="image_id", pattern="jpg/{}.jpg", encode=[{"densenet": {"size": 96}}])
    recipe = kmm.Recipe(
        data={"id": "image_id", "patient": "patient_id"},
        outcome={"column": "projection", "positive": "pa"},
        inputs={"labs": kmm.Table(columns=[name for name in pd.read_csv(file) if name.endswith("_val")]), "film": film},
        evaluate=kmm.Evaluate(folds=2, baselines=["logistic"], explain=False),
    )
    run = kmm.run(recipe, file, tmp_path)
    assert run.metrics["auroc"]["value"] > 0.9
    assert "infinite" in run.report.read_text()


@pytest.mark.download
def test_validate_names_an_unreadable_film(tmp_path):
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8\xff\xe0 cut short")
    pd.DataFrame({"path": "cut.jpg", "event": [0, 1] * 20}).to_csv(tmp_path / "films.csv", index=False)
    with pytest.raises(kmm.KmmError, match=r"cut\.jpg"):
        kmm.validate(kmm.Recipe(outcome={"column": "event"}, inputs={"film": kmm.Image()}), tmp_path / "films.csv")
