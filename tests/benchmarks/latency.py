"""What someone waits for most often: help, a mistake in a recipe, and one patient's risk. Usage: latency.py"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import KMM

import kmm
from kmm.features.preparation import PreparedFeatures
from kmm.network.batching import Batcher


def seconds(call, repeats):
    """The median, after a call that warms up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def starting(folder):
    def process(*command):
        return seconds(lambda: subprocess.run(list(map(str, command)), capture_output=True, check=False), 5)

    (folder / "syntax.yaml").write_text("inputs: {a: [1\n")
    (folder / "key.yaml").write_text("extends: must\ntrain: {epoch: 2}\n")
    keras = process(sys.executable, "-c", "import keras")
    for arguments in (["--help"], ["run", folder / "syntax.yaml"], ["run", folder / "key.yaml"]):
        ours = process(*KMM, *arguments)
        print(f"kmm {Path(arguments[-1]).name}: {ours:.3f} s, {ours / keras:.3f} of import keras ({keras:.2f} s)")


def one_patient(folder):
    data = kmm.simulate("smart", folder / "data", 1500)
    quick = {"train.epochs": 1, "evaluate": {"holdout": 0.2, "baselines": False, "explain": False}}
    model = kmm.run(kmm.Recipe.load("smart").override(quick), data, folder / "run").model
    patients = pd.read_csv(data / "patients.csv")
    row = patients[patients["hdl"].isna() & patients["report"].notna()].iloc[:1]  # with a gap to impute
    prepared = PreparedFeatures(model.preparation, model.read(row, "predict")).tokens()
    arrays, network = Batcher(prepared, np.arange(1), 1, False, 1).arrays(np.arange(1)), model.network
    ours, theirs = seconds(lambda: model.predict(row), 100), seconds(lambda: network.predict(arrays, verbose=0), 100)
    print(f"One patient: kmm {1e3 * ours:.1f} ms, keras.Model.predict {1e3 * theirs:.1f} ms, {theirs / ours:.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        starting(Path(scratch))
        one_patient(Path(scratch))
