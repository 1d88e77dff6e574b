"""Invented held-out risks, and the evidence of a whole run around them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from kmm.base.text import TEXT
from kmm.cohorts.cohort import Cohort, Exclusion, Labels
from kmm.cohorts.records import Records
from kmm.evaluation.held_out import NETWORK_ALONE, HeldOut
from kmm.report.evidence import Evidence


def invent_held_out(size, survival=False, repeats=1, seed=0):
    """The risks are the true ones. A patient's samples share most of their risk and, half the time, their luck."""
    random = np.random.default_rng(seed)
    patients = np.arange(size) // repeats
    risks = expit(random.normal(size=size)[patients] + 0.5 * random.normal(size=size) - 1.2)
    luck = np.where(random.random(size)[patients] < 0.5, random.random(size)[patients], random.random(size))
    labels = Labels((luck < risks).astype(np.int8))
    if survival:
        onset, leaving = 5 * np.log1p(-luck) / np.log1p(-risks), random.exponential(10, size)[patients]
        labels = Labels((onset <= leaving).astype(np.int8), np.minimum(onset, leaving), 5.0)
    baselines = {
        "Logistic regression": expit(0.6 * (logit(risks) + random.normal(size=size)) - 0.4),
        "LightGBM": expit(logit(risks) + 0.1 * random.normal(size=size)),
    }
    return HeldOut(labels, risks, patients, patients % 5, np.full(size, 0.3), baselines)


def invent_sites(shifts, size=800):
    """Each site's true log-odds are those of the risks plus its shift."""
    held_out = invent_held_out(size * len(shifts))
    folds = np.arange(len(held_out.risks)) // size
    truth = expit(logit(held_out.risks) + np.array(shifts)[folds])
    labels = Labels((np.random.default_rng(2).random(len(truth)) < truth).astype(np.int8))
    return replace(held_out, labels=labels, folds=folds, sites=tuple("ABCDEFGH"[: len(shifts)]))


def invent_evidence(size, **settings):
    held_out = invent_held_out(size, **settings)
    random = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "age": (64 + 4 * logit(held_out.risks) + random.normal(0, 9, size)).round(),
            "sex": pd.array(random.choice(["female", "male"], size), TEXT),
            "creatinine": np.where(random.random(size) < 0.1, np.nan, random.lognormal(0, 0.3, size)),
            "smoking": pd.array(random.choice(["never", "former", "current", None], size), TEXT),
        }
    )
    writers = np.flatnonzero(random.random(size) < 0.8)
    notes = pd.DataFrame({"text": pd.array(["a confidential remark"] * len(writers), TEXT)})
    cohort = Cohort(
        pd.DataFrame(
            {"id": [f"visit-{row}" for row in range(size)], "patient": [f"person-{p}" for p in held_out.patients]}
        ),
        table[["age", "sex"]].assign(survivors=(random.random(size) < 0.9).astype(float)),
        {
            "clinical": Records.of("table", table, np.arange(size), size),
            "notes": Records.of("text", notes, writers, size),
        },
        flow=(Exclusion("Died in hospital", 137), Exclusion("Stayed for less than 48 hours", 0)),
        counts={"notes: blank": 41},
        late={"notes": 29},
        statements=("A note counts as available once it is stored.",),
    )
    epochs = [(fold, 0, epoch) for fold in range(5) for epoch in range(1, 12 + fold)]
    curves = pd.DataFrame(epochs, columns=["fold", "bag", "epoch"])
    loss = 0.48 + 0.2 / curves["epoch"] + 0.003 * curves["fold"]
    importance = [
        ("clinical", "", 0.12, 0.1, 0.14),
        ("notes", "", 0.004, -0.002, 0.01),
        ("clinical", "age", 0.08, 0.06, 0.1),
    ]
    return Evidence(
        name="readmission",
        recipe="name: readmission\noutcome: {column: readmitted}\n",
        cohort=cohort,
        labels=held_out.labels,
        rows=np.arange(size),
        held_out=replace(held_out, spread=0.05 * held_out.risks),
        learners={NETWORK_ALONE: 1.0},
        design=["Five folds of patients."],
        counts={"clinical: values filled": 53},
        curves=curves.assign(train=loss, validation=loss + 0.002 * curves["epoch"]),
        importance=pd.DataFrame(importance, columns=["input", "variable", "drop", "low", "high"]),
        subgroups=("sex", "age"),
        subsets=("survivors",),
        checkpoints=[{"input": "notes", "name": "invented-bert", "sha256": "0f" * 32, "corpus": "Invented notes"}],
        provenance={"versions": {"kmm": "0.1.0"}, "epoch_seconds": [0.25] * 65, "resumed_from": None},
    )
