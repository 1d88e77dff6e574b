"""An outcome with several views, from the recipe to the pages."""

import re
import sys
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import kmm
from invented_classes import invent_discharges
from kmm.cli.main import main

CLASSES = ["home", "../Ward <b>", "умер"]
COLUMNS = [f"p_{name}" for name in CLASSES]


def recipe(classes=CLASSES, **evaluate):
    return {
        "name": "discharge",
        "data": {"samples": "stays.csv"},
        "outcome": {"kind": "reported_classes", "column": "went", "classes": classes},
        "inputs": {"bedside": {"kind": "table", "columns": ["frailty", "lactate"]}},
        "learners": ["reported_softmax"],
        "train": {"bags": 1},
        "evaluate": {"folds": 3, "baselines": [{"reported_softmax": {"strength": 1.0e-6}}]} | evaluate,
    }


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    invent_discharges(600, CLASSES).to_csv(folder / "stays.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    return kmm.run(recipe(subgroups=["sex"]), data, tmp_path_factory.mktemp("run"))


def test_the_metrics_are_those_of_scikit_learn(run):
    labels, chances = run.predictions["label"], run.predictions[COLUMNS]
    assert run.metrics["auroc"]["value"] == pytest.approx(roc_auc_score(labels, chances, multi_class="ovr"))
    assert run.metrics["log_loss"]["value"] == pytest.approx(log_loss(labels, chances))
    for number, name in enumerate(CLASSES):
        expected = roc_auc_score(labels == number, chances[f"p_{name}"])
        assert run.metrics["views"][name]["auroc"]["value"] == pytest.approx(expected)
    assert re.search(r"Mean AUROC +0\.\d+.*Log loss.*умер: AUROC", repr(kmm.Run(run.folder)), re.DOTALL)


def test_the_page_links_to_each_views_own(run):
    page = run.report.read_text(encoding="utf-8")
    links = [unquote(link) for link in re.findall(r'href="(views/.*?)"', page)]
    assert links == [f"views/{name}/report.html" for name in ("1-home", "2-Ward-b", "3-умер")]
    assert "Ward <b>" not in page
    for link in links:
        assert "sex" in (run.folder / link).read_text(encoding="utf-8")
    assert set(links) < set(run.provenance["files"])


def test_the_lead_over_a_baseline_is_that_in_the_mean(run):
    [row] = pd.read_csv(run.folder / "tables/baselines.csv").to_dict("records")
    leads = [pd.read_csv(path)["difference"].item() for path in run.folder.glob("views/*/tables/baselines.csv")]
    assert row["difference"] == pytest.approx(np.mean(leads), abs=1e-5)
    assert row["difference"] == pytest.approx(run.metrics["auroc"]["value"] - row["auroc"], abs=1e-5)


def test_explains_each_column(run, data, capsys):
    effects = kmm.explain(run.model, data, id=3)
    predicted = run.model.predict(data).set_index("id").loc[3, COLUMNS]
    assert effects.groupby("column")["risk"].first().to_dict() == pytest.approx(predicted.to_dict(), abs=1e-6)
    assert effects.groupby("part")["effect"].sum().tolist() == pytest.approx([0] * 3, abs=1e-6)
    main(["explain", str(run.folder / "model.kmm"), "--data", str(data), "--id", "3"])
    assert f"p_умер {predicted['p_умер']:.3f}. Below" in capsys.readouterr().out


def test_evaluates_an_outside_cohort_and_replaces_only_its_own_files(run, tmp_path):
    everyone = invent_discharges(300, CLASSES, seed=1)
    outside = kmm.evaluate(run.model, everyone, tmp_path)
    expected = log_loss(everyone["went"].map(CLASSES.index), run.model.predict(everyone)[COLUMNS])
    assert outside.metrics["log_loss"]["value"] == pytest.approx(expected)
    (tmp_path / "views/1-home/notes.txt").write_text("mine")
    again = kmm.evaluate(run.model, everyone[everyone["went"] != "home"], tmp_path, overwrite=True)
    assert list(again.metrics["views"]) == CLASSES[1:]
    assert sorted(path.name for path in tmp_path.glob("views/*")) == ["1-Ward-b", "1-home", "2-умер"]
    assert [path.name for path in tmp_path.glob("views/1-home/*")] == ["notes.txt"]


def test_a_study_of_sites_compares_the_means(data, tmp_path):
    variants = {"frailty": {"inputs": {"bedside": {"columns": ["frailty"]}}}, "full": {}}
    document = recipe(folds=None, site="site", baselines=False, explain=False) | {"variants": variants, "lead": "full"}
    study = kmm.run(document, data, tmp_path)
    comparison = study.comparison.set_index("variant")
    for name, own in study.runs.items():
        sites = own.predictions.groupby("site")
        areas = [roc_auc_score(site["label"], site[COLUMNS], multi_class="ovr") for _, site in sites]
        assert own.metrics["auroc"]["value"] == pytest.approx(np.mean(areas), abs=0.01)
        assert own.metrics["auroc"]["prediction_low"] < own.metrics["auroc"]["low"]
        for metric in "auroc", "log_loss":
            assert comparison.loc[name, metric] == pytest.approx(own.metrics[metric]["value"])
    assert comparison.loc["frailty", "difference_high"] < 0
    by_view = pd.read_csv(tmp_path / "tables/views.csv").set_index(["variant", "view"])
    own = study.runs["full"].metrics["views"]["умер"]
    assert by_view.loc[("full", "умер"), "f1"] == pytest.approx(own["f1"]["value"], abs=1e-5)
    assert "The reference beats</p><div><b>frailty</b>" in study.report.read_text(encoding="utf-8")


def test_a_class_of_four_patients_is_named_only_in_private_files(tmp_path, capsys):
    stays = invent_discharges(300, CLASSES)
    stays.loc[:3, "went"] = "Kuruhospice"
    stays.to_csv(tmp_path / "stays.csv", index=False)
    document = recipe([*CLASSES, "Kuruhospice"], explain=False, subgroups=["sex"])
    run = kmm.run(document, tmp_path, tmp_path / "run")
    files = [path for path in run.folder.rglob("*") if path.is_file() and path.suffix != ".kmm"]
    naming = [path for path in files if b"Kuruhospice" in path.read_bytes() + bytes(path.relative_to(run.folder))]
    assert sorted(path.name for path in naming) == ["predictions.csv", "recipe.yaml"]
    assert sys.platform == "win32" or {path.stat().st_mode & 0o777 for path in naming} == {0o600}
    areas = [own["auroc"]["value"] for own in run.metrics["views"].values()]
    assert (len(areas), run.metrics["auroc"]["value"]) == (3, pytest.approx(np.mean(areas)))
    for table, column in ("subgroups", "events"), ("table1", "event"):
        by_view = [pd.read_csv(path).tail(2)[column] for path in sorted(run.folder.glob(f"views/*/tables/{table}.csv"))]
        assert [(own.isna() | (own == "suppressed")).all() for own in by_view] == [False, True, True]
    assert "Withheld for privacy: 1 part" in run.report.read_text(encoding="utf-8")

    kmm.Recipe.from_dict(document).save(tmp_path / "recipe.yaml")
    main(["cohort", str(tmp_path / "recipe.yaml"), "--data", str(tmp_path), "--out", str(tmp_path / "cohort")])
    counts = "; ".join(f"{name}: {(stays['went'] == name).sum()}" for name in CLASSES)
    assert f"{counts}; 1 part of too few patients to show" in capsys.readouterr().out
