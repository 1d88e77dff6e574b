"""What the report says of a model that has no network."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import kmm
from invented_classes import invent_discharges


@pytest.mark.parametrize(
    ("learners", "said", "unsaid"),
    [
        (
            ["logistic"],
            ["The model uses one method: logistic regression."],
            ["weighted average"],
        ),
        (
            ["logistic", "lightgbm"],
            ["a weighted average of 2 methods: logistic regression (", "LightGBM, which is part of this model"],
            ["one method"],
        ),
    ],
)
def test_says_what_the_model_is_made_of(tmp_path, learners, said, unsaid):
    stays = invent_discharges(300, ("no", "no", "yes"))
    recipe = {
        "outcome": {"column": "went"},
        "inputs": {"bedside": {"kind": "table", "columns": ["frailty", "lactate"]}},
        "learners": learners,
        "evaluate": {"holdout": 0.3, "explain": False},
    }
    page = kmm.run(recipe, stays, tmp_path).report.read_text(encoding="utf-8")
    sentences = html.unescape(
        re.sub(r"<pre>.*?</pre>|<section id=\"provenance\">.*?</section>", "", page, flags=re.DOTALL)
    )
    assert [sentence for sentence in said if sentence not in sentences] == []
    assert [word for word in ["etwork", "epoch", *unsaid] if word in sentences] == []
    prose = re.sub(r"<style>.*?</style>|<svg.*?</svg>|<code>.*?</code>|<[^>]*>", " ", sentences, flags=re.DOTALL)
    assert re.findall(r"\b(?:bag|side|chain|bridge|token|view|learner|blend|baselines)s?\b", prose) == []


def test_the_report_and_the_card_give_the_saved_models_weights(tmp_path):
    """On this outcome, the folds choose other weights than the model of all samples."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    recipe = {
        "outcome": {"column": "went"},
        "inputs": {"bedside": {"kind": "table", "columns": ["a", "b"]}},
        "learners": ["logistic", "lightgbm"],
        "evaluate": {"folds": 2, "explain": False},
    }
    run = kmm.run(recipe, table.assign(went=table["a"] * table["b"] > 0), tmp_path)
    sentence = f"2 methods: logistic regression ({run.model.blend.members[0].weight:.0%})"
    assert sentence in run.report.read_text(encoding="utf-8")
    assert sentence in run.card.read_text(encoding="utf-8")
