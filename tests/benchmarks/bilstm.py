"""The SMART paper's BiLSTM on the Open-i reports, against plain Keras.

It gives the median time and mean AUROC of three seeds. Both sides are scored with their last step's weights, as in the
paper.
"""

import argparse
import importlib.util
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from harness import KMM, compare, measure, real_data

import kmm
from kmm.toolkit.settings import create


def read_reports(count):
    reports = pd.read_csv(real_data() / "openi" / "indiana_reports.csv", nrows=count)
    return pd.DataFrame(
        {
            "patient_id": reports["uid"],
            "report": (reports["findings"].fillna("") + " " + reports["impression"].fillna("")).str.strip(),
            "normal": (reports["Problems"] == "normal").astype(int),
            "side": np.select([reports["uid"] % 5 == 0, reports["uid"] % 25 < 5], ["test", "validation"], "train"),
        }
    )


def write_tokens(reports, path):
    """Give plain Keras kmm's own tokens, ready made, with 0 for padding."""
    written, rows = reports["report"] != "", np.arange(len(reports))
    records = kmm.Records.of(
        "text", reports.loc[written, ["report"]].set_axis(["text"], axis=1), rows[written], len(rows)
    )
    words, learning = create("words"), rows[reports["side"] != "test"]
    words.fit(records.take(learning), learning)
    prepared = words.transform(records)
    padded = prepared.batch(rows, prepared.lengths.max())
    tokens = (padded["words"] + 1) * padded["mask"]
    np.savez(path, tokens=tokens, labels=reports["normal"].to_numpy(), side=np.array(reports["side"].tolist()))


def write_run(folder, reports, epochs):
    reports.to_csv(folder / "patients.csv", index=False)
    recipe = {
        "extends": "smart/t-bilstm",
        "outcome": {"column": "normal"},
        "inputs": {"report": {"prepare": [{"words": {"language": "english"}}]}},
        "train": {"epochs": epochs, "average": None, "keep": "last"},  # as in the paper, and in plain Keras
        "evaluate": {"split": "side", "baselines": False, "explain": False},
    }
    (folder / "recipe.yaml").write_text(json.dumps(recipe))


def main(count, epochs, seeds):
    with tempfile.TemporaryDirectory() as name:
        folder, reports = Path(name), read_reports(count)
        write_run(folder, reports, epochs)
        write_tokens(reports, folder / "tokens.npz")
        script = Path(__file__).with_name("bilstm_plain.py")
        aurocs = defaultdict(list)
        for seed in range(seeds):
            plain = measure([sys.executable, script, folder / "tokens.npz", epochs, seed], KERAS_BACKEND="tensorflow")
            aurocs["plain Keras on tensorflow"].append(plain.result["auroc"])
            for backend in filter(importlib.util.find_spec, ("tensorflow", "jax")):
                out = folder / f"{backend}-{seed}"
                command = [*KMM, "run", folder / "recipe.yaml", "--data", folder, "--out", out, "--backend", backend]
                ours = measure([*command, "--set", f"train.seed={seed}"], KMM_CACHE=f"{out}-cache")
                work = f"BiLSTM, {len(reports):,} reports, {epochs} epochs, seed {seed}, {backend}"
                compare(work, ours, "plain Keras", plain)
                aurocs[f"kmm on {backend}"].append(json.loads((out / "metrics.json").read_text())["auroc"]["value"])
        for side, values in aurocs.items():
            listed = ", ".join(f"{value:.4f}" for value in values)
            print(f"AUROC of {side}: {np.mean(values):.4f}, the mean of {listed}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=int, nargs="?", help="all of them by default")
    parser.add_argument("epochs", type=int, nargs="?", default=20)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    main(arguments.reports, arguments.epochs, arguments.seeds)
