"""This kmm against another version of it, in turns: the BiLSTM, a MuST epoch, a default run and one patient's risk."""

import argparse
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import bilstm
import must_epoch
from harness import measure

import kmm

ONE_PATIENT = """
import sys, timeit, statistics, kmm, pandas as pd
model, row = kmm.load(sys.argv[1]), pd.read_csv(sys.argv[2], nrows=1)
print(1e3 * statistics.median(timeit.repeat(lambda: model.predict(row), number=1, repeat=100)))
"""


def prepare(work, folder, options):
    """Write the data and recipe.yaml, in a form that both versions read alike."""
    if work == "bilstm":
        bilstm.write_run(folder, bilstm.read_reports(None), options.bilstm_epochs)
    elif work == "must":
        must_epoch.write_data(folder, options.admissions, dict.fromkeys(must_epoch.PAPER_WIDTHS, 128))
        must_epoch.write_recipe(folder, 128, options.must_epochs)
    else:
        kmm.simulate("smart", folder / "data", 3000)
        inputs = {
            "clinical": {"kind": "table", "columns": ["age", "sex", "smoking", "sbp", "diabetes", "hdl", "mdrd"]},
            "report": {"kind": "text", "column": "report"},
        }
        recipe = {
            "data": {"samples": "data/patients.csv", "patient": "patient_id"},
            "outcome": {"column": "mace"},
            "inputs": inputs,
            "evaluate": {"holdout": 0.2, "explain": False},
        }
        (folder / "recipe.yaml").write_text(json.dumps(recipe))


def figures(work, folder, python):
    with tempfile.TemporaryDirectory() as scratch:
        out, environment = Path(scratch) / "run", {"KMM_CACHE": f"{scratch}/cache", "KERAS_BACKEND": "tensorflow"}
        # -P keeps a kmm in the working directory from standing in for the one that this Python has.
        run = measure([python, "-P", "-m", "kmm", "run", folder / "recipe.yaml", "--out", out], **environment)
        results = {"seconds": run.wall, "CPU seconds": run.cpu, "MB": run.megabytes}
        if work == "must":
            epochs = json.loads((out / "run.json").read_text())["epoch_seconds"]
            results["seconds an epoch"] = statistics.median(epochs[1:])
        else:
            data = next(folder.rglob("patients.csv"))
            quiet = environment | {"TF_CPP_MIN_LOG_LEVEL": "3"}
            results["ms for one patient"] = measure([python, "-P", "-c", ONE_PATIENT, out, data], **quiet).result
        return results


def main(options):
    for work in options.only:
        before, after = defaultdict(list), defaultdict(list)
        with tempfile.TemporaryDirectory() as scratch:
            prepare(work, Path(scratch), options)
            for _ in range(options.turns):
                for python, side in ((options.before, before), (sys.executable, after)):
                    for name, value in figures(work, Path(scratch), python).items():
                        side[name].append(value)
        for name in before:
            old, new = statistics.median(before[name]), statistics.median(after[name])
            print(f"{work}, {name}: {old:.2f} before, {new:.2f} now, {new / old - 1:+.0%}", flush=True)


if __name__ == "__main__":
    works = ["bilstm", "must", "default"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", help="the Python of an environment that has the other version")
    parser.add_argument("--only", nargs="+", choices=works, default=works)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--bilstm-epochs", type=int, default=20)
    parser.add_argument("--must-epochs", type=int, default=8)
    parser.add_argument("--admissions", type=int, default=6000)
    main(parser.parse_args())
