"""The model card: what it says, what it withholds, and that it prints on one page."""

import html
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import kmm
from invented_evidence import invent_evidence
from kmm.base.text import TEXT
from kmm.cohorts.cohort import Exclusion
from kmm.cohorts.records import Records
from kmm.report.answer import Answer
from kmm.report.card import write_card
from kmm.report.description import missingness
from kmm.report.performance import Performance
from kmm.report.saved_model import SavedModel


def words(path):
    page = re.sub(r"<style>.*?</style>", "", path.read_text(encoding="utf-8"), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


@pytest.fixture(scope="module")
def patients():
    """One patient alone is 777 years old, lives in Zzyzx and has no weight. Two are children."""
    random, size = np.random.default_rng(0), 402
    table = pd.DataFrame(
        {
            "Age at entry": np.r_[777, np.linspace(40, 80, 399), 5, 6],
            "sex": random.choice(["f", "m"], size),
            "stage": random.integers(1, 3, size),
            "<b>town": ["Zzyzx", *random.choice(["Bath", "York"], size - 1)],
            "weight": np.r_[np.nan, random.normal(80, 10, size - 1)],
            "note": "seen in clinic",
        }
    )
    return table.assign(died=(random.random(size) < np.linspace(0.1, 0.6, size)).astype(int))


@pytest.fixture(scope="module")
def run(patients, tmp_path_factory):
    recipe = {
        "data": {"include": {"Age at entry": {"min": 18}}},
        "outcome": {"column": "died"},
        "inputs": {
            "clinical": {"kind": "table", "columns": list(patients)[:5]},
            "letter": {"kind": "text", "column": "note"},
        },
        "learners": ["logistic"],
        "train": {"bags": 1},
        "evaluate": {"folds": 2, "baselines": False, "explain": False, "threshold": 0.25},
    }
    return kmm.run(recipe, patients, tmp_path_factory.mktemp("run"))


def test_says_what_the_model_is_and_is_named_by_the_run(run, patients):
    card = words(run.card)
    said = [
        "This is a research tool.",
        "probability of: died.",
        f"400 patients, with {patients['died'][:400].sum()} events",
        "Age at entry 60 (42 to 78)",
        "stage 1 or 2",
        "letter free text, about 14 characters a sample",
        "a risk of 25% or more",
        "Are there enough patients? ",
    ]
    assert [sentence for sentence in said if sentence not in card] == []
    assert "imulated" not in card
    assert repr(run).endswith(f"Model card: {run.card}")
    assert 'href="model-card.html"' in run.report.read_text(encoding="utf-8")


def test_sex_and_age_are_the_subgroups_when_the_recipe_names_none(run, patients):
    women = run.predictions[(patients["sex"][:400] == "f").to_numpy()]
    auroc = roc_auc_score(women["label"], women["risk"])
    assert f"sex: f {len(women)} {women['label'].sum()} {auroc:.3f}" in words(run.card)
    assert pd.read_csv(run.folder / "tables/subgroups.csv")["column"].unique().tolist() == ["sex", "Age at entry"]


def test_holds_nothing_that_few_patients_share(run):
    card = words(run.card)
    assert not re.search("(?<![.0-9])777|zzyzx|seen in", card, re.IGNORECASE)
    assert "<b>town bath; york; rare others" in card
    assert re.search(r"weight [^a-z]+to[^a-z]+ missing: fewer than 5 patients", card)
    assert "below 18" not in card
    assert "a few by 1 rule that only the report names." in card


def test_an_updated_model_keeps_the_ranges_of_its_training(run, patients, tmp_path):
    older = patients[1:300].assign(**{"Age at entry": lambda table: table["Age at entry"] + 9})
    card = words(kmm.update(run.model, older, tmp_path).card)
    assert "recalibrated and tested on 299 patients" in card
    assert "Age at entry 60 (42 to 78)" in card


def test_a_run_of_an_earlier_version_has_none(run, tmp_path):
    shutil.copytree(run.folder, tmp_path / "run", ignore=shutil.ignore_patterns("model-card.html"))
    assert kmm.Run(tmp_path / "run").card is None
    assert repr(kmm.Run(tmp_path / "run")).endswith("report.html")


def crowded_card(folder: Path, sentence: str) -> Path:
    """Write a simulated cohort's card with 2,000 columns, 120 subgroups, and this sentence wherever one can stand."""
    evidence, random = invent_evidence(300), np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, 2000))).add_prefix(sentence[:80])
    groups = pd.DataFrame({name: pd.array(random.choice(list("abcdef"), 300), TEXT) for name in table.columns[:20]})
    cohort = replace(
        evidence.cohort,
        inputs={"clinical": Records.of("table", table, np.arange(300), 300)},
        attributes=groups,
        flow=(Exclusion(sentence, 10),),
        statements=(sentence,),
        simulated=True,
    )
    inputs = pd.DataFrame({"input": "clinical", "variable": ["", *table], "values": sentence})
    saved = SavedModel([{"learner": sentence, "weight": 1.0}], inputs, {"": 0.3}, has_graph=True)
    importance = pd.DataFrame({"input": "clinical", "variable": table.columns[-1:], "drop": 0.1})
    changes = {"cohort": cohort, "saved": saved, "importance": importance, "subgroups": list(groups), "subsets": ()}
    evidence = replace(evidence, name=sentence, outcome=sentence, **changes)
    views = pd.DataFrame({"view": [sentence], "auroc": 0.7, "auroc_low": 0.6, "auroc_high": 0.8})
    tables = {"inputs": inputs, "missingness": missingness(evidence), "views": views}
    write_card(folder, evidence, Performance(evidence), [Answer("Why?", "bad", sentence)] * 11, tables)
    return folder / "model-card.html"


def test_says_what_was_left_off_and_keeps_what_the_model_relies_on(tmp_path):
    path = crowded_card(tmp_path, "x")
    page, card = path.read_text(encoding="utf-8"), words(path)
    assert f"Left off: {2001 - page.count('<li'):,} more, which are in tables/inputs.csv." in card
    assert f"Left off: {122 - page.count('<tr')} more groups, in tables/subgroups.csv." in card
    assert "x1999" in card
    assert "Simulated data: it was trained or tested on invented" in card


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
@pytest.mark.parametrize("sentence", ["x", "WIDE WORDS 体重 " * 90], ids=["short", "long"])
def test_prints_on_one_page(tmp_path, sentence):
    """Chromium prints on US Letter, which is shorter than A4."""
    options = "--headless --no-sandbox --disable-background-networking --print-to-pdf=card.pdf --user-data-dir=profile"
    command = ["chromium", *options.split(), crowded_card(tmp_path, sentence).as_uri()]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "card.pdf").read_bytes())) == 1
