"""The study `smart/table3` with `--jobs 2` on two cores, against `--jobs 1` on one core.

Both are whole processes, on the same simulated patients. There are fewer patients and epochs than in the paper, which
gives the time for starting and for the reports more weight; `jobs.py 5603 20` is the paper's size. It needs Linux, and
two cores that nothing else uses.
"""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import KMM, compare, measure

PATIENTS, EPOCHS = map(int, sys.argv[1:] or (3000, 5))


def study(folder: Path, jobs: int, cores: list[int]):
    os.sched_setaffinity(0, cores[:jobs])
    arguments = ["--data", folder / "data", "--set", f"train.epochs={EPOCHS}", "--out", folder / str(jobs)]
    return measure([*KMM, "run", "smart/table3", *arguments, "--jobs", jobs], KMM_CACHE=str(folder / f"cache-{jobs}"))


if __name__ == "__main__":
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure([*KMM, "simulate", "smart", "--patients", PATIENTS, "--out", folder / "data"])
        two, one = study(folder, 2, cores), study(folder, 1, cores)
        compare(f"smart/table3, {PATIENTS} simulated patients, {EPOCHS} epochs, --jobs 2", two, "--jobs 1", one)
        for path in sorted(folder.glob("1/*/predictions.csv")):
            risks = [pd.read_csv(folder / jobs / path.parent.name / path.name)["risk"] for jobs in "12"]
            print(f"  {path.parent.name}: the risks differ by at most {(risks[0] - risks[1]).abs().max():g}")
