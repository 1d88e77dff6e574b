"""A MuST epoch on invented, precomputed vectors.

python tests/benchmarks/must_epoch.py spektral [ADMISSIONS]   width 128, against Spektral on the whole graph
python tests/benchmarks/must_epoch.py paper [ADMISSIONS]      the paper's widths, against a tenth of the admissions

An epoch is the median of seven after the first, with validation and without the snapshot for resuming. Spektral takes
one step an epoch where kmm takes 60, and its transformers have the size of kmm's.
"""

import argparse
import importlib.util
import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from harness import KMM, compare, measure

PAPER_WIDTHS = {"ehr": 384, "films": 1024, "notes": 768}
AS_IN_MUST = {
    "learning_rate": 0.001,
    "l2": 0,
    "batch_size": 64,
    "input_dropout": 0,
    "average": None,
    "keep": "best",
    "bags": 1,
    "blend": False,
}


def write_data(folder, admissions, widths):
    """Write the admissions and a long file for each input. The risk is planted in every input's vectors."""
    random = np.random.default_rng(0)
    patients = random.integers(2 * admissions, size=admissions)
    causes = random.normal(size=(len(widths), admissions))

    def by_patient(choices, shares=None):
        return random.choice(choices, 2 * admissions, p=shares)[patients]

    samples = {
        "id": np.arange(admissions),
        "patient": patients,
        "age": by_patient(np.arange(25, 92)),
        "gender": by_patient(["f", "m"]),
        "ethnicity": by_patient(list("abcde"), [0.65, 0.15, 0.1, 0.06, 0.04]),
        "split": by_patient(["train", "validation", "test"], [0.64, 0.16, 0.2]),
        "readmitted": (causes.sum(axis=0) + random.logistic(size=admissions) > 2.3).astype(int),
    }
    pd.DataFrame(samples).to_csv(folder / "admissions.csv", index=False)
    lengths = {
        "ehr": np.minimum(2 + random.geometric(0.15, admissions), 9),
        "films": np.minimum(1 + random.geometric(0.2, admissions), 9),
        "notes": np.clip(random.lognormal(1.9, 0.5, admissions).astype(int), 1, 25),
    }
    for cause, (name, width) in zip(causes, widths.items(), strict=True):
        owners = np.repeat(np.arange(admissions), lengths[name])
        schema = pa.schema({"id": pa.int64(), "vector": pa.list_(pa.float32(), width)})
        with pq.ParquetWriter(folder / f"{name}.parquet", schema, use_dictionary=False) as writer:
            for ids in np.array_split(owners, 1 + len(owners) // 4096):
                vectors = random.standard_normal((len(ids), width), np.float32)
                vectors[:, :16] += 0.5 * cause[ids, None]
                column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), width)
                writer.write_table(pa.table([ids, column], schema=schema))


def write_recipe(folder, width, epochs):
    steps = [{"graphsage": {"width": width}}, {"temporal_transformer": {"width": width}}]
    recipe = {
        "name": "must-epoch",
        "data": {"samples": "admissions.csv", "id": "id", "patient": "patient"},
        "outcome": {"column": "readmitted"},
        "graph": {"features": ["age", "gender", "ethnicity"], "top_share": 0.01},
        "inputs": {
            name: {"kind": "vectors", "file": f"{name}.parquet", "encode": [] if name == "notes" else steps}
            for name in PAPER_WIDTHS
        },
        "fusion": {"transformer": {"width": width}},
        "train": {"epochs": epochs, "patience": None} | AS_IN_MUST,
        "evaluate": {"split": "split", "baselines": False, "explain": False},
    }
    (folder / "recipe.yaml").write_text(json.dumps(recipe))


def run_kmm(folder, width, epochs, backend="tensorflow", precision="auto"):
    write_recipe(folder, width, epochs)
    out = folder / f"{backend}-{precision}"
    command = [*KMM, "run", folder / "recipe.yaml", "--out", out, "--backend", backend, "--precision", precision]
    run = measure(command, KMM_CACHE=str(folder / "cache"))
    seconds = json.loads((out / "run.json").read_text())["epoch_seconds"]
    auroc = json.loads((out / "metrics.json").read_text())["auroc"]["value"]
    return run, {"epoch_seconds": seconds, "auroc": auroc}


def epoch(name, result):
    """Print and return the median epoch after the first, which compiles."""
    seconds = statistics.median(result["epoch_seconds"][1:])
    print(f"  {name}: {seconds:.2f} s an epoch, AUROC {result['auroc']:.3f}")
    return seconds


def against_spektral(folder, admissions, epochs):
    write_data(folder, admissions, dict.fromkeys(PAPER_WIDTHS, 128))
    script = [sys.executable, Path(__file__).with_name("must_epoch_spektral.py"), folder, 128, epochs]
    rivals = {f"Spektral, {form}": measure([*script, form]) for form in ("whole", "trimmed")}
    ways = [("tensorflow", "auto"), ("tensorflow", "mixed")] + [("jax", "auto")] * bool(importlib.util.find_spec("jax"))
    for backend, precision in ways:
        ours, result = run_kmm(folder, 128, epochs, backend, precision)
        work = f"MuST, {admissions} invented admissions, {epochs} epochs, {backend}, precision {precision}"
        for rival, theirs in rivals.items():
            compare(work, ours, rival, theirs)
            ratio = epoch(f"{rival}, one update an epoch", theirs.result) / epoch("kmm", result)
            print(f"  {ratio:.1f}x an epoch, in {ours.megabytes / theirs.megabytes:.3f} of the memory")


def at_paper_widths(folder, admissions, epochs):
    seconds, walls = [], []
    for size in (admissions // 10, admissions):
        (folder / str(size)).mkdir()
        write_data(folder / str(size), size, PAPER_WIDTHS)
        run, result = run_kmm(folder / str(size), 256, epochs)
        print(f"MuST at the paper's widths, {size} invented admissions, {epochs} epochs\n  kmm: {run}")
        seconds.append(epoch("kmm", result))
        walls.append(run.wall)
    print(f"Ten times the admissions: {seconds[1] / seconds[0]:.1f}x an epoch, {walls[1] / walls[0]:.1f}x in all")


if __name__ == "__main__":
    rows = {"spektral": (against_spektral, 6000), "paper": (at_paper_widths, 13763)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("row", choices=rows)
    parser.add_argument("admissions", type=int, nargs="?")
    parser.add_argument("--epochs", type=int, default=8, help="at least 2")
    arguments = parser.parse_args()
    benchmark, usual = rows[arguments.row]
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(Path(scratch), arguments.admissions or usual, arguments.epochs)
