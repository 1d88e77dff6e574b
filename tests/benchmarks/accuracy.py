"""The defaults on public data, with no tuning.

python tests/benchmarks/accuracy.py scores [NAME ...]     three seeds of each protocol, as whole processes
python tests/benchmarks/accuracy.py tables                three folds of seven small clinical tables
python tests/benchmarks/accuracy.py small [DRAWS]         300 training rows: discrimination, and the slope on fresh rows
python tests/benchmarks/accuracy.py absent                a third of the texts, or of simulated films, absent
python tests/benchmarks/accuracy.py paper [EPOCHS]        the SMART paper's MI-BiLSTM on the clothing reviews
python tests/benchmarks/accuracy.py peer {autogluon,ludwig} PYTHON NAME      beside a peer in its own environment

protocols.py has the splits. diabetes130 is without deaths and hospice, and the reviews without their rating. `small`
gives medians of 15 draws, scored on up to 5,000 fresh rows. Peers get flat tables with a binary outcome, on one core:
AutoGluon 1.6.3 with `medium_quality` for up to 240 s, and Ludwig 0.17.10 with `concat` and batches of 128.

In SMART, patients at low risk leave follow-up sooner, which raises the Kaplan-Meier risk that counts as observed. Taken
within fifths of risk, observed/expected is 1.01.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import KMM, compare, measure
from protocols import PROTOCOLS, clinical_tables, gusto
from sklearn.metrics import roc_auc_score

import kmm
from kmm.evaluation.comparison import paired_difference
from kmm.runs.perturbation import forms, with_records

SEEDS = (0, 1, 2)


def scores_of(run):
    """The model's, the network's and each baseline's discrimination. With folds, the model's mean over them too."""
    # The reference scores for time to event cover all follow-up.
    metric = "c_index_all_follow_up" if "c_index" in run.metrics else "auroc"
    found = {"kmm": run.metrics[metric]["value"], "slope": run.metrics["calibration_slope"]["value"]}
    if run.predictions["fold"].max():
        found["kmm, mean of folds"] = pd.read_csv(run.folder / "tables" / "folds.csv")[metric].mean()
    return found | pd.read_csv(run.folder / "tables" / "baselines.csv", index_col="model")[metric].to_dict()


def run_command(name, folder, seed):
    table, recipe = PROTOCOLS[name]()
    table.to_csv(folder / "data.csv", index=False)
    recipe.override({"train.seed": seed, "evaluate.seed": seed}).save(folder / "recipe.yaml")
    out = folder / f"{name}-{seed}"
    return measure([*KMM, "run", folder / "recipe.yaml", "--data", folder / "data.csv", "--out", out]), kmm.Run(out)


def show(title, rows):
    table = pd.DataFrame(rows, index=SEEDS)
    print(title, pd.concat([table, table.mean().to_frame("mean").T]).round(4).to_string(), sep="\n", flush=True)


def scores(folder, *names):
    for name in names or PROTOCOLS:
        runs = [run_command(name, folder, seed) for seed in SEEDS]
        show(name, [scores_of(run) | {"CPU s": measured.cpu} for measured, run in runs])


def tables(folder):
    rows = {name: scores_of(kmm.run(recipe, table, folder / name)) for name, table, recipe in clinical_tables()}
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(4).to_string(), flush=True)


def small(folder, draws=15):
    for name in ("womens-clothing", "openi", "gusto", "diabetes130"):
        table, recipe = (PROTOCOLS | {"gusto": gusto})[name]()
        recipe, fresh, rows = recipe.override({"evaluate.explain": False}), table.query("side == 'test'")[:5000], []
        for seed in range(int(draws)):
            data = pd.concat([table.query("side == 'train'").sample(300, random_state=seed), fresh])
            rows.append(scores_of(kmm.run(recipe.override({"train.seed": seed}), data, folder / f"{name}-{seed}")))
        quartiles = pd.DataFrame(rows).quantile([0.25, 0.5, 0.75]).round(3)
        print(f"{name}, quartiles of {draws} draws of 300 training rows", quartiles.to_string(), sep="\n", flush=True)


def absent(folder):
    table, recipe = PROTOCOLS["womens-clothing"]()
    without_a_third(folder, recipe, "review", table, table.query("side == 'test'"))
    cohorts = [kmm.simulate("mimic", folder / f"stays-{seed}", 1200, seed, notes=False) for seed in (1, 2)]
    inputs = {"ehr": kmm.Events(last=9), "films": kmm.Image(last=1)}
    source = {"source": "mimic_iv", "view": "retrospective", "health_record": "daily"}
    recipe = kmm.Recipe(data=source, outcome={"column": "readmitted"}, inputs=inputs)
    without_a_third(folder, recipe.override({"evaluate.holdout": 0.1}), "films", *cohorts)


def without_a_third(folder, recipe, name, training, new):
    """Hide an input from every third new sample, and compare with a model that never had it."""
    recipe = recipe.override({"evaluate.explain": False})
    whole = kmm.run(recipe, training, folder / name).model
    blind = kmm.run(recipe.override({f"inputs.{name}": None}), training, folder / f"no-{name}").model
    cohort = whole.read(new, "evaluate")
    labels, gone = whole.outcome.labels(cohort), np.arange(len(cohort)) % 3 == 0
    hidden = {key: records.where(~gone[records.owners]) for key, records in forms(cohort, name).items()}
    risks = whole.score(with_records(cohort, hidden)).predictions["risk"]
    other = blind.score(blind.read(new, "evaluate")).predictions["risk"]
    for who, rows in (("all", np.arange(len(cohort))), ("those without it", np.flatnonzero(gone))):
        ours, theirs = (roc_auc_score(labels.event[rows], found[rows]) for found in (risks, other))
        _, low, high = paired_difference(labels.take(rows), risks[rows], other[rows], cohort.patients[rows])
        scores = f"AUROC {ours:.3f}, trained without {theirs:.3f}; difference {low:+.3f} to {high:+.3f}"
        print(f"{name}, {who} ({len(rows)}): {scores}", flush=True)


def paper(folder, epochs=20):
    """The SMART paper's models, with its settings, where real files have their inputs."""
    table, recipe = PROTOCOLS["womens-clothing"]()
    changes = {
        "data": {"id": None, "patient": None},
        "train.epochs": int(epochs),
        "outcome.column": recipe.outcome["column"],
        "inputs.clinical.columns": recipe.inputs["table"].columns,
        "inputs.report.column": recipe.inputs["review"].column,
        "inputs.report.prepare.words.language": "english",
        "evaluate": {"split": "side", "baselines": False, "explain": False},
    }
    print(kmm.run(kmm.Recipe.load("smart").override(changes), table, folder / "reviews"), flush=True)


def peer(folder, rival, python, name):
    ours, run = run_command(name, folder, 0)
    spec = run.recipe.inputs
    columns = {key: [c for s in spec.values() for c in getattr(s, key, ())] for key in ("numbers", "categories")}
    columns["text"] = [column for found in spec.values() if found.kind == "text" for column in found.column]
    table = PROTOCOLS[name]()[0]
    cohort = kmm.cohort(run.recipe)
    table = table.iloc[cohort.samples["row"] - 2].assign(label=cohort.samples["label"].to_numpy())
    if "validation" not in set(table["side"]):
        table["side"] = table["side"].mask((table["side"] == "train") & (cohort.patients % 8 == 0), "validation")
    table[[*columns["numbers"], *columns["categories"], *columns["text"], "label", "side"]].to_csv(
        folder / "peer.csv", index=False
    )
    theirs = measure([python, Path(__file__).with_name("accuracy_peers.py"), rival, folder, json.dumps(columns)])
    compare(name, ours, rival, theirs)
    print(f"  AUROC: kmm {run.metrics['auroc']['value']:.4f}, {rival} {theirs.result:.4f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"scores": scores, "tables": tables, "small": small, "absent": absent, "paper": paper, "peer": peer}[
            sys.argv[1]
        ](Path(scratch), *sys.argv[2:])
