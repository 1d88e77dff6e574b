"""Sites and comparators, through whole runs."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import kmm
from invented_cohorts import small_recipe, visits

TABLE = {"inputs__note": None}


def test_sites_are_named_and_summarised_in_a_study(tmp_path):
    data = visits(900)
    data["ward"] = data["patient"].str[-3:].astype(int).mod(3).map({0: "Île", 1: "=North", 2: "NA 2"})
    data.loc[data["patient"] == "p00000", "ward"] = "Hermitage"
    variants = {"both": {}, "noise": {"inputs": {"clinical": {"columns": ["noise"]}}}}
    changes = {"inputs__clinical__columns": ["marker"], "evaluate": {"site": "ward"}, "train__epochs": 3}
    study = kmm.run(small_recipe(**TABLE, **changes, variants=variants, lead="both"), data, tmp_path)
    run = study.runs["both"]
    assert run.predictions["site"].tolist() == data["ward"].tolist()
    each = {site: roc_auc_score(own["label"], own["risk"]) for site, own in run.predictions[2:].groupby("site")}
    auroc = run.metrics["auroc"]
    assert {site: entry["value"] for site, entry in auroc["sites"].items()} == pytest.approx(each)
    assert auroc["pooled"]["value"] == pytest.approx(roc_auc_score(data["event"], run.predictions["risk"]))
    assert auroc["prediction_low"] < auroc["low"] < min(each.values()) + 0.05
    assert "AUROC, average site" in repr(run)
    row = study.summary().set_index("variant").loc["both"]
    assert [row["auroc"], row["auroc_prediction_low"]] == pytest.approx([auroc["value"], auroc["prediction_low"]])
    shared = [run.report, run.folder / "metrics.json", *run.folder.glob("tables/*"), *run.folder.glob("figures/*")]
    assert [path.name for path in shared if "Hermitage" in path.read_text(encoding="utf-8")] == []
    assert set(pd.read_csv(run.folder / "tables/sides.csv")["site"]) == {"Île", "'=North", "NA 2"}


def test_comparators_are_judged_as_they_stand_and_never_change_the_model(tmp_path):
    data = visits(900)
    too_high = expit(logit(data["risk"]) + 1)
    data = data.assign(risk=too_high.mask(data.index % 7 == 0), percent=100 * too_high, points=(10 * too_high).round())
    settings = [{"column": "risk"}, {"column": "percent", "scale": "percent"}, {"column": "points"}]
    scores = [{"clinical_score": {"title": "Score", **own}} for own in settings]
    recipe = small_recipe(**TABLE, train__blend=True, train__epochs=2, evaluate__baselines=["logistic"])
    alone = kmm.run(recipe, data, tmp_path / "alone")
    run = kmm.run(recipe.override({"evaluate.baselines": ["logistic", *scores]}), data, tmp_path / "compared")
    assert run.predictions.equals(alone.predictions)
    assert run.model.predict(data[["visit", "patient", "marker", "noise", "ward"]]).equals(alone.model.predict(data))

    held = data[data["side"] == "test"].assign(model=run.predictions["risk"].to_numpy())
    known = held.dropna(subset="risk")
    rows = pd.read_csv(run.folder / "tables/baselines.csv", index_col="model").loc[["Score", "Score (2)", "Score (3)"]]
    assert rows["comparator"].tolist() == ["published risk", "published risk", "points mapped to a risk"]
    assert rows["missing"].tolist() == [len(held) - len(known), 0, 0]
    ratios = [known["event"].mean() / known["risk"].mean(), 100 * held["event"].mean() / held["percent"].mean()]
    assert rows["observed_expected"].tolist()[:2] == pytest.approx(ratios, abs=1e-5)
    assert abs(np.log(rows["observed_expected"].iloc[2])) < abs(np.log(ratios[1]))
    lead = roc_auc_score(known["event"], known["model"]) - roc_auc_score(known["event"], known["risk"])
    assert rows["difference"].iloc[0] == pytest.approx(lead, abs=1e-5)
    page = run.report.read_text(encoding="utf-8")
    assert all(words in page for words in ("judged as it stands", "a score in points", "It is missing for"))


def test_a_c_index_from_before_it_stopped_at_the_horizon_keeps_its_meaning(tmp_path):
    (tmp_path / "run.json").write_text("{}")
    (tmp_path / "metrics.json").write_text(json.dumps({"c_index": {"value": 0.7, "low": 0.6, "high": None}}))
    assert kmm.Run(tmp_path).summary()["metric"].tolist() == ["Harrell's C over all follow-up"]
