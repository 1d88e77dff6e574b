"""An outcome with several views, from the recipe to the pages."""

import re
from urllib.parse import unquote

import pytest
from sklearn.metrics import log_loss, roc_auc_score

import kmm
from invented_classes import invent_discharges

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
