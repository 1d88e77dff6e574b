import html
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from invented_evidence import invent_evidence
from kmm.base.text import TEXT
from kmm.cohorts.cohort import Exclusion
from kmm.cohorts.records import Records
from kmm.report.description import missingness, table_one
from kmm.report.page import write_report

EVIDENCE = invent_evidence(600, repeats=2)


def publish(folder, evidence):
    """Return the metrics, the page, and the text of every file."""
    metrics = write_report(folder, evidence)
    json.dumps(metrics, allow_nan=False)
    assert all(list(entry) == ["value", "low", "high"] for entry in metrics.values())
    files = {path.name: path.read_text(encoding="utf-8") for path in folder.rglob("*.*")}
    assert not re.search(r"\b(nan|NaN|None|inf)\b|&lt;NA", files["report.html"])
    return metrics, files["report.html"], files


def with_table(evidence, table, owners=None):
    size = len(evidence.cohort)
    records = Records.of("table", table, np.arange(size) if owners is None else owners, size)
    return replace(evidence, cohort=replace(evidence.cohort, inputs={"clinical": records}), subgroups=())


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return folder, *publish(folder, EVIDENCE)


def test_metrics_are_pooled_with_folds_subsets_and_baselines_beside_them(report):
    folder, metrics, page, _ = report
    event, risks = EVIDENCE.labels.event, EVIDENCE.held_out.risks
    alive = EVIDENCE.cohort.attributes["survivors"] == 1
    assert metrics["auroc"]["value"] == pytest.approx(roc_auc_score(event, risks))
    assert metrics["auroc_survivors"]["value"] == pytest.approx(roc_auc_score(event[alive], risks[alive]))
    assert f"Among survivors: AUROC {metrics['auroc_survivors']['value']:.3f}" in page
    folds = [roc_auc_score(event[rows], risks[rows]) for rows in np.arange(5)[:, None] == EVIDENCE.held_out.folds]
    assert pd.read_csv(folder / "tables/folds.csv")["auroc"].tolist() == pytest.approx(folds, abs=1e-6)
    leads = [
        metrics["auroc"]["value"] - roc_auc_score(event, baseline) for baseline in EVIDENCE.held_out.baselines.values()
    ]
    assert pd.read_csv(folder / "tables/baselines.csv")["difference"].tolist() == pytest.approx(leads, abs=1e-6)


def test_page_is_self_contained_and_its_links_lead_somewhere(report):
    _, _, page, files = report
    assert not re.search(r"<script|<link|<img|https?:|@import", page)
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()([^")]+)', page)) <= {"model-card.html", *(f"#{name}" for name in ids)}
    assert page.count("<svg") == sum(name.endswith(".svg") for name in files) == 8


def test_page_has_its_sections_in_order_and_every_count(report):
    page = report[2]
    order = [
        "verdict",
        "flow",
        "table1",
        "missingness",
        "audit",
        "discrimination",
        "calibration",
        "threshold",
        "subgroups",
    ]
    assert re.findall(r'<section id="(\w+)"', page)[: len(order)] == order
    for expected in "737 samples", "Died in hospital: 137", "48 hours: 0", ">41<", ">29<", ">53<", "invented-bert":
        assert expected in page
    assert re.search(r'Funding</td><td>\s*<span class="blank">', page)
    assert "0.25, and 53 more in run.json" in page
    assert "complian" not in page.lower()
    assert "Simulated" not in page


def test_no_file_holds_an_id_or_a_patients_text(report):
    assert not re.search("visit-|person-|confidential", "".join(report[3].values()))


def test_shuffled_rows_give_the_same_files(report, tmp_path):
    rows, held = np.random.default_rng(0).permutation(600), EVIDENCE.held_out
    cohort, labels = EVIDENCE.cohort.take(rows), held.labels.take(rows)
    arrays = {name: getattr(held, name)[rows] for name in ("risks", "folds", "spread")}
    baselines = {name: risks[rows] for name, risks in held.baselines.items()}
    held = replace(held, labels=labels, patients=cohort.patients, baselines=baselines, **arrays)
    _, _, files = publish(tmp_path, replace(EVIDENCE, cohort=cohort, labels=labels, held_out=held))
    assert [name for name in files if files[name] != report[3][name]] == []


def test_names_stay_text_and_simulated_data_say_so_everywhere(tmp_path):
    names = ["<script>", "=1+1", "$x$", r"$\nope{$", "{{ 7*7 }}", "体重\x07"]
    table = pd.DataFrame({name: pd.array([name, "plain"] * 300, TEXT) for name in names})
    evidence = with_table(EVIDENCE, table)
    cohort = replace(
        evidence.cohort, attributes=table, flow=tuple(Exclusion(name, 1) for name in names), simulated=True
    )
    evidence = replace(
        evidence,
        name=names[0],
        recipe=f"</pre>{names[0]}",
        cohort=cohort,
        held_out=replace(evidence.held_out, baselines=dict.fromkeys(names, evidence.held_out.risks)),
        subgroups=names,
        subsets=names[:1],
        audit=pd.DataFrame({"check": names, "input": names, "finding": names}),
        importance=pd.DataFrame({"input": names, "variable": None, "drop": 0.1, "low": 0.0, "high": 0.2}),
    )
    _, page, files = publish(tmp_path, evidence)
    assert "<script" not in page
    assert all(html.escape(name) in page for name in names[:5])
    assert 'class="simulated"' in page
    drawn = {
        name: list(ElementTree.fromstring(text).itertext()) for name, text in files.items() if name.endswith(".svg")
    }
    assert set(names[:5]) <= set(drawn["subgroups.svg"])
    assert all("Simulated data" in texts for texts in drawn.values())
    assert not re.search(r'(^|,)"?=', "\n".join(text for name, text in files.items() if name.endswith(".csv")), re.M)
    assert "'=1+1" in files["table1.csv"]


def test_survival_in_an_outside_cohort(tmp_path):
    evidence = invent_evidence(500, survival=True)
    shift = {"input": "clinical", "variable": ["age"], "development": 60.0, "here": 64.0, "difference": 0.375}
    shift = pd.DataFrame(shift | {"missing_development": 0.0, "missing_here": np.nan})
    held_out = replace(evidence.held_out, folds=np.zeros(500, int), baselines={})
    metrics, page, files = publish(tmp_path, replace(evidence, held_out=held_out, shift=shift, curves=pd.DataFrame()))
    assert all(metrics[name]["low"] for name in ("c_index", "auroc", "brier", "c_index_survivors", "auroc_survivors"))
    assert "Kaplan-Meier risk" in files["calibration.svg"]
    assert "0.375" in page
    assert "learning_curves.svg" not in files


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("size", "survival", "event", "risk"),
    [
        (20, False, None, None),
        (20, True, None, None),
        (20, False, 0, 0.0),
        (20, True, 0, 1.0),
        (60, False, None, 0.3),
        (1, False, 1, None),
    ],
)
def test_degenerate_runs_still_get_a_report(tmp_path, size, survival, event, risk):
    evidence = invent_evidence(size, survival=survival, repeats=2)
    labels = evidence.labels if event is None else replace(evidence.labels, event=np.full(size, event, np.int8))
    risks = evidence.held_out.risks if risk is None else np.full(size, risk, np.float32)
    held_out = replace(evidence.held_out, labels=labels, risks=risks)
    metrics, page, _ = publish(tmp_path, replace(evidence, labels=labels, held_out=held_out, importance=pd.DataFrame()))
    assert (metrics["auroc"]["value"] is None) == (event is not None)
    assert re.search(r'answer bad">\s*<p>Are there enough patients', page)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("size", "survival"), [(8, False), (30, False), (30, True), (300, True)])
def test_two_small_sites_still_get_a_report(tmp_path, size, survival):
    evidence = invent_evidence(size, survival=survival)
    held_out = replace(evidence.held_out, folds=np.arange(size) % 2, sites=("North", "South"))
    metrics = write_report(tmp_path, replace(evidence, held_out=held_out))
    json.dumps(metrics, allow_nan=False)
    assert list(metrics["auroc"]["sites"]) == (["North", "South"] if size >= 10 else [])
    assert "needs three sites" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_table_one_reads_each_samples_newest_record():
    event = EVIDENCE.labels.event
    # The first 20 samples have no record, and the rest have an older one before their own.
    owners = np.arange(20, 600).repeat(2)
    weight = np.where(np.arange(len(owners)) % 2, 50.0 + 30 * event[owners] + owners % 9, -1)
    evidence = with_table(EVIDENCE, pd.DataFrame({"weight": weight}), owners)
    row = table_one(evidence).set_index("variable").loc["weight"]
    assert (row["no_event"].split()[0], row["event"].split()[0]) == ("54", "84")
    assert missingness(evidence)["missing"].tolist() == ["20 (3.3%)"] * 2


def test_small_cells_are_hidden_in_table_one_and_missingness():
    ward = np.array(["north"] * 400 + ["south"] * 186 + ["annex"] * 10 + ["isolation"] * 2 + [None] * 2)
    evidence = with_table(EVIDENCE, pd.DataFrame({"ward": pd.array(ward, TEXT)}))
    evidence = replace(evidence, labels=replace(evidence.labels, event=(np.arange(600) % 4 == 0).astype(np.int8)))
    rows = table_one(evidence).query("variable == 'ward'")[["level", "all", "no_event", "event"]]
    assert rows.to_numpy().tolist() == [
        ["annex", "10 (1.7%)", "suppressed", "suppressed"],
        ["north, and a few missing or other", "404 (67.3%)", "303 (67.3%)", "101 (67.3%)"],
        ["south", "186 (31.0%)", "suppressed", "suppressed"],
    ]
    assert missingness(evidence)["missing"].tolist() == ["0 (0.0%)", "fewer than 5 patients"]
