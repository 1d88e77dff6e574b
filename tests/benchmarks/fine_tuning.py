"""Fine-tuning a small sentence model on Open-i's reports, with nothing set but `trainable: true`.

python tests/benchmarks/fine_tuning.py FOLDER [SEED ...]

A finished run is not repeated, and an interrupted one goes on.
"""

import sys
import time
from pathlib import Path

import pandas as pd
from protocols import openi

import kmm

ENCODER = {"language_model": {"weights": "sentence-transformers/all-MiniLM-L6-v2", "trainable": True}}


def fine_tune(folder, seed):
    table, recipe = openi()
    changes = {"inputs.report.encode": [ENCODER], "train.seed": seed, "evaluate.explain": False}
    start = time.process_time()
    run = kmm.run(recipe.override(changes), table, folder / f"openi-{seed}", tensorboard=folder / f"logs-{seed}")
    print(run, f"{time.process_time() - start:.0f} CPU s", run.recipe.train, sep="\n")
    for name, index in (("baselines", "model"), ("learning_curves", "epoch")):
        print(pd.read_csv(run.folder / "tables" / f"{name}.csv", index_col=index).T.to_string(), flush=True)


if __name__ == "__main__":
    for seed in map(int, sys.argv[2:] or (0, 1, 2)):
        fine_tune(Path(sys.argv[1]), seed)
