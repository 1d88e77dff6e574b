"""Each kind of outcome, from a recipe to its metrics, files and pages."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from sklearn import metrics as sk

import kmm
from kmm.cli.main import main
from kmm_outcomes import Ordinal

GRADES = ["mild", "moderate", "severe"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Frailty drives every outcome. Noise drives none."""
    random, size = np.random.default_rng(0), 600
    frailty, noise = random.normal(size=(2, size))
    times = random.exponential([10 * np.exp(-frailty), np.full(size, 15), np.full(size, 30)])
    table = pd.DataFrame({"frailty": frailty, "noise": noise}).assign(
        sex=random.choice(["f", "m"], size),
        site=random.choice(list("ABC"), size),
        stay=np.exp(1.5 + 0.5 * frailty + 0.3 * random.normal(size=size)),
        grade=np.array(GRADES)[np.digitize(2 * frailty + random.logistic(size=size), [-1, 1])],
        fall=(frailty + random.logistic(size=size) > 0).astype(int),
        ulcer=np.where(random.random(size) < 0.3, np.nan, frailty + random.logistic(size=size) > 1),
        status=np.array(["relapse", "death", "alive"])[times.argmin(axis=0)],
        months=times.min(axis=0) + 0.01,
    )
    folder = tmp_path_factory.mktemp("data")
    table.round(3).to_csv(folder / "stays.csv", index=False)
    return folder


def recipe(outcome, learner="logistic", **evaluate):
    return {
        "name": "stays",
        "data": {"samples": "stays.csv", "time_unit": "months"},
        "outcome": outcome,
        "inputs": {"bedside": {"kind": "table", "columns": ["frailty", "noise"]}},
        "learners": [learner],
        "train": {"bags": 1},
        "evaluate": {"folds": 2, "baselines": False, "explain": False} | evaluate,
    }


def words(path):
    page = re.sub(r"<style>.*?</style>|<svg.*?</svg>|<pre>.*?</pre>", "", path.read_text(encoding="utf-8"), flags=re.S)
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())
    assert not re.search(r"\b(nan|None|inf)\b", text)
    return text


def table(run, name):
    return pd.read_csv(run.folder / "tables" / f"{name}.csv")


def test_an_amount_in_a_study_of_sites(data, tmp_path, capsys):
    document = recipe({"kind": "regression", "column": "stay"}, "linear", folds=None, site="site", explain=True)
    document["evaluate"]["subgroups"] = ["sex"]
    variants = {"full": {}, "blind": {"inputs": {"bedside": {"columns": ["noise"]}}}}
    study = kmm.run(document | {"variants": variants}, data, tmp_path)
    run = study.runs["full"]
    stays, metrics = run.predictions, run.metrics
    assert stays["label"].tolist() == pd.read_csv(data / "stays.csv")["stay"].tolist()
    assert metrics["mae"]["pooled"]["value"] == pytest.approx(sk.mean_absolute_error(stays["label"], stays["value"]))
    north = stays[stays["site"] == "A"]
    expected = sk.root_mean_squared_error(north["label"], north["value"])
    assert metrics["rmse"]["sites"]["A"]["value"] == pytest.approx(expected)
    assert metrics["r2"]["value"] == pytest.approx(sk.r2_score(stays["label"], stays["value"]))
    assert metrics["coverage"]["pooled"]["value"] == stays["label"].between(stays["low"], stays["high"]).mean()
    worth = table(run, "worth").set_index("variable")
    assert worth.loc["frailty", "low"] > 10 * abs(worth.loc["noise", "drop"])
    assert "Does it beat one value for all? Yes" in words(run.report)
    assert "Does it beat one value for all? Not shown" in words(study.runs["blind"].report)
    assert "The reference beats blind" in words(study.report)
    assert study.summary().set_index("variant").loc["full", "mae"] == pytest.approx(metrics["mae"]["value"])
    with pytest.raises(kmm.KmmError, match="no threshold"):
        _ = run.model.threshold
    main(["explain", str(run.folder / "model.kmm"), "--data", str(data), "--id", "3"])
    assert f"value {run.model.predict(data).set_index('id').loc[3, 'value']:.3f}, low" in capsys.readouterr().out


def test_ordered_classes_in_a_study(data, tmp_path):
    document = recipe({"kind": "ordinal", "column": "grade", "order": GRADES})
    study = kmm.run(document | {"variants": {"full": {}}}, data, tmp_path)
    run = study.runs["full"]
    for metric in "c_index", "log_loss":
        assert study.comparison[metric].item() == pytest.approx(run.metrics[metric]["value"])
    grades, chances = run.predictions["label"].map(GRADES.index), run.predictions.filter(like="p_").to_numpy()
    assert run.metrics["c_index"]["value"] == pytest.approx(concordance_index(grades, chances @ [0, 1, 2]))
    assert run.metrics["log_loss"]["value"] == pytest.approx(sk.log_loss(grades, chances))
    confusion = table(run, "confusion").set_index("observed").loc[GRADES, GRADES]
    assert confusion.to_numpy().tolist() == sk.confusion_matrix(grades, chances.argmax(axis=1)).tolist()
    assert "grade, which is one of 3 ordered classes: mild, moderate and severe." in words(run.report)
    assert "Outcome: grade is moderate or higher." in words(run.folder / "views/1-moderate-or-higher/report.html")


def test_the_cuts_of_a_scale_that_counts_down_say_so():
    views = Ordinal("triage", (3, 2, 1)).views(kmm.Labels(np.arange(3)))
    assert {name: view.labels.event.tolist() for name, view in views.items()} == {
        "2 or lower": [0, 1, 1],
        "1": [0, 0, 1],
    }


def test_labels_with_gaps(data, tmp_path):
    run = kmm.run(recipe({"kind": "multilabel", "columns": ["fall", "ulcer"]}), data, tmp_path / "run")
    known = run.predictions.dropna()
    assert len(known) == pd.read_csv(data / "stays.csv")["ulcer"].count()
    ulcer = sk.roc_auc_score(known["label_ulcer"], known["risk_ulcer"])
    fall = sk.roc_auc_score(run.predictions["label_fall"], run.predictions["risk_fall"])
    assert run.metrics["auroc"]["value"] == pytest.approx((fall + ulcer) / 2)
    assert run.metrics["views"]["ulcer"]["auroc"]["value"] == pytest.approx(ulcer)
    assert table(run, "confusion").set_index("view").sum(axis=1).to_dict() == {"fall": 600, "ulcer": len(known)}
    assert pd.read_csv(run.folder / "views/2-ulcer/tables/flow.csv")["remaining"].tolist() == [600, len(known)]
    assert "each of 2 yes-or-no labels: fall and ulcer." in words(run.report)
    outside = kmm.evaluate(run.model, pd.read_csv(data / "stays.csv").assign(ulcer=np.nan), tmp_path / "outside")
    assert outside.metrics["auroc"] == pytest.approx(outside.metrics["views"]["fall"]["auroc"])
    assert "Withheld for privacy: 1 label" in words(outside.report)


def test_competing_events_at_two_horizons(data, tmp_path, capsys):
    outcome = {"column": "status", "time": "months", "positive": "relapse", "competing": ["death"], "horizon": [12, 3]}
    document = recipe({"kind": "survival", **outcome}, "cox")
    run = kmm.run(document, data, tmp_path / "run")
    metrics = json.loads((run.folder / "metrics.json").read_bytes())
    assert list(views := metrics.pop("views")) == ["12", "3"]
    assert metrics == views["12"] != views["3"]
    assert list(run.predictions)[3:] == ["label", "risk", "risk_12", "risk_3", "time", "competing"]
    named = "status is relapse, within 12 months (and also within 3 months). Competing event: status is death."
    assert named in words(run.report)
    assert named in repr(run)
    assert "Harrell" not in words(run.report) + repr(run)
    assert "within 3 months." in words(run.folder / "views/2-3/report.html")

    kmm.Recipe.from_dict(document).save(tmp_path / "recipe.yaml")
    main(["validate", str(tmp_path / "recipe.yaml"), "--data", str(data)])
    counts = pd.read_csv(data / "stays.csv").query("months <= 12")["status"].value_counts()
    assert f"{counts['relapse']} events and {counts['death']} competing" in capsys.readouterr().out
