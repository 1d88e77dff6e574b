"""A whole `kmm predict` process, on a default model of a table and reports. Usage: cold_predict.py OTHER_PYTHON

OTHER_PYTHON has the version of kmm to compare with. Each version trains its own model on 1,000 simulated patients, and
then scores 100. The processes take turns; the figures are the medians of five, after one that fills the disk's cache.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import measure

import kmm

RECIPE = {
    "data": {"samples": "patients.csv", "id": "patient_id"},
    "outcome": {"column": "mace"},
    "inputs": {
        "clinical": {"kind": "table", "columns": ["age", "sex", "smoking", "sbp", "diabetes", "hdl", "mdrd"]},
        "report": {"kind": "text", "column": "report"},
    },
    "evaluate": {"holdout": 0.2, "explain": False},
}


def kmm_of(python, *arguments):
    return measure([python, "-P", "-m", "kmm", *arguments], PYTHONDONTWRITEBYTECODE="")


def main(other, folder):
    kmm.simulate("smart", folder, 1000)
    (folder / "recipe.yaml").write_text(json.dumps(RECIPE))
    pd.read_csv(folder / "patients.csv", nrows=100).to_csv(folder / "new.csv", index=False)
    for name, python in (("other", other), ("own", sys.executable)):
        kmm_of(python, "run", folder / "recipe.yaml", "--out", folder / name)
    print("kmm export:", kmm_of(sys.executable, "export", folder / "own", "--out", folder / "exported.kmm"))

    models = {"other": other, "own": sys.executable, "exported.kmm": sys.executable}
    runs = {model: [] for model in models}
    for _ in range(6):
        for model, python in models.items():
            files = ["--data", folder / "new.csv", "--out", folder / f"{model}.csv"]
            runs[model].append(kmm_of(python, "predict", folder / model, *files))
    walls = {model: statistics.median(run.wall for run in runs[model][1:]) for model in models}
    cpus = {model: statistics.median(run.cpu for run in runs[model][1:]) for model in models}
    for model in models:
        shares = f"{walls[model] / walls['other']:.2f} and {cpus[model] / cpus['other']:.2f} of the other's"
        print(f"{model}: {walls[model]:.2f} s, {cpus[model]:.2f} CPU s, {shares}; {runs[model][-1].megabytes:.0f} MB")
    own, exported = (pd.read_csv(folder / f"{model}.csv")["risk"] for model in ("own", "exported.kmm"))
    print(f"The exported model's risks differ from its original's by at most {(own - exported).abs().max():.1g}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
