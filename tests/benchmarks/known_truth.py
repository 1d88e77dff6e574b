"""The papers' models on simulated cohorts whose true risk is known.

python tests/benchmarks/known_truth.py {smart,must,rows,deaths} FOLDER [SEED ...]

`smart` and `must` run the lead model, its ablations, an added noise input and shuffled labels for each seed. `rows` is
one short run of every table, and `deaths` compares the two labels on the notes alone. A finished run is not repeated.

Each seed gives a new cohort, split and initialisation: 5,603 patients or about 6,500 admissions, with a fifth held out,
or half for shuffled labels. The recipes are the shipped ones, but `must` reads its notes with
google/bert_uncased_L-2_H-128_A-2 and its films at 64 pixels. `rows` is too short to rank the models: another seed moves
a row by as much as 0.12.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import kmm
from kmm_outcomes.binary import Binary

SMALL = {
    "inputs.notes.encode.bert.weights": "google/bert_uncased_L-2_H-128_A-2",
    "inputs.films.encode.densenet.size": 64,
}
ONE_SPLIT = {"evaluate": {"holdout": 0.2, "baselines": False, "explain": False}}


@kmm.register("shuffled")
class Shuffled(Binary):
    def labels(self, cohort):
        return kmm.Labels(np.random.default_rng(0).permutation(super().labels(cohort).event))


def simulated(paper, folder, seed):
    data = folder / f"{paper}-data-{seed}"
    if not (data / "truth.csv").exists():
        kmm.simulate({"must": "mimic", "smart": "smart"}[paper], data, seed=seed)
    return data


def shortened(name, seed):
    recipe = kmm.Recipe.load(name).override(ONE_SPLIT | {"train.seed": seed, "evaluate.seed": seed})
    return recipe.override({key: value for key, value in SMALL.items() if key.split(".")[1] in recipe.inputs})


def noise_input(recipe, data):
    """A second report, or four vectors for each admission, independent of everything."""
    if "report" in recipe.inputs:
        return recipe.inputs["report"].to_plain() | {"column": "noise_report"}
    ids = np.repeat(pd.read_csv(data / "truth.csv")["id"].to_numpy(), 4)
    vectors = pd.DataFrame(np.random.default_rng(0).normal(size=(len(ids), 128)).astype(np.float32)).add_prefix("v")
    vectors.assign(hadm_id=ids).to_parquet(data / "noise.parquet")
    return {"kind": "vectors", "file": "noise.parquet", "encode": []}


def lead(paper, folder, seeds):
    rows = []
    for seed in seeds:
        data, recipe = simulated(paper, folder, seed), shortened(paper, seed)
        variants = {paper: {"evaluate": {"explain": True}}} | {f"no-{n}": {"inputs": {n: None}} for n in recipe.inputs}
        if paper == "must":
            ablated = shortened("must/no-temporal", seed).to_dict()
            variants["no-temporal"] = {key: ablated[key] for key in ("inputs", "fusion")}
        variants["noise"] = {"inputs": {"noise": noise_input(recipe, data)}}
        study = kmm.run(recipe.override({"variants": variants}), data, folder / f"{paper}-{seed}")
        # Half are held out, so that chance moves the AUROC less.
        changes = {"outcome.kind": "shuffled", "evaluate.holdout": 0.5}
        shuffled = kmm.run(recipe.override(changes), data, folder / f"{paper}-shuffled-{seed}")
        held = study.runs[paper].predictions.merge(pd.read_csv(data / "truth.csv"), on="id", suffixes=("", "_true"))
        truth, auroc = (roc_auc_score(held["label"], held[column]) for column in ("risk_true", "risk"))
        row = {"seed": seed, "truth": truth, paper: auroc, "gap": truth - auroc}
        row |= study.comparison.set_index("variant")["difference"].drop(paper).to_dict()
        rows.append(row | {"shuffled": shuffled.metrics["auroc"]["value"]})
        worth = pd.read_csv(study.runs[paper].folder / "tables" / "worth.csv")
        print(study, "Relied on:", worth[worth["low"] > 0].round(3).to_string(index=False), sep="\n", flush=True)
    table = pd.DataFrame(rows).set_index("seed")
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(4))


def other_rows(folder, seed):
    for name, epochs in (("smart/table3", 5), ("must/table2", 3), ("must/table1", 3)):
        recipe = shortened(name, seed).override({"train.epochs": epochs})
        for variant in (variant for variant in recipe.variants if "stgnn" in variant):  # one step an epoch
            layer = {"train": {"epochs": 20, "learning_rate": 0.01}, "inputs": {}}
            for key, spec in recipe.variant(variant).inputs.items():
                layer["inputs"][key] = {"encode": [*spec.encode[:-1], {"graph_gru": {"width": 32}}]}
            if "coatt" in variant:
                layer["fusion"] = {"co_attention": {"width": 32}}
            recipe = recipe.override({f"variants.{variant}": layer})
        print(kmm.run(recipe, simulated(name.split("/")[0], folder, seed), folder / name), flush=True)


def deaths(folder, seed):
    for name, changes in (
        ("survivors", {}),
        ("published", {"data.label": "published", "evaluate.subsets": "survivors"}),
    ):
        recipe = shortened("must/cn-transformer", seed).override(changes | {"name": f"notes alone, {name} label"})
        run = kmm.run(recipe, simulated("must", folder, seed), folder / f"deaths-{name}")
        print(run, f"Accuracy {run.metrics['accuracy']['value']:.3f}", sep="\n", flush=True)


if __name__ == "__main__":
    part, folder, seeds = sys.argv[1], Path(sys.argv[2]), list(map(int, sys.argv[3:])) or [1, 2, 3]
    if part in ("smart", "must"):
        lead(part, folder, seeds)
    else:
        {"rows": other_rows, "deaths": deaths}[part](folder, seeds[0])
