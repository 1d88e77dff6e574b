"""How each command and each public Python call grows with its input.

python tests/benchmarks/scaling.py commands [PATIENTS]    every command on simulated patients, then on ten times as many
python tests/benchmarks/scaling.py calls [PATIENTS]       every Python call likewise, in one process that is warmed up
python tests/benchmarks/scaling.py memory [PATIENTS]      one epoch of must/ehr; 125,000 patients have 200,000 stays
"""

import sys
import tempfile
import time
from pathlib import Path

from harness import KMM, measure

LINES = (
    "simulate smart --out {0}/data --patients {1}",
    "init {0}/data/patients.csv --outcome mace",
    "cohort smart --data {0}/data --out {0}/cohort",
    "validate smart --data {0}/data",
    "run {0}/recipe.yaml --data {0}/data --out {0}/run",
    "predict {0}/run --data {0}/data --out {0}/risks.csv",
    "evaluate {0}/run --data {0}/data --out {0}/outside",
    "explain {0}/run --data {0}/data --id {2}",
)
RECIPE = """
data: {samples: patients.csv, id: patient_id}
outcome: {column: mace}
inputs:
  clinical: {kind: table, columns: [age, sex, smoking, sbp, diabetes, hdl, cholesterol, mdrd, stroke, pad, aaa, chd]}
  report: {kind: text, column: report}
evaluate: {holdout: 0.2}
"""


def commands(folder, patients=10_000):
    for size in (patients, 10 * patients):
        (folder / str(size)).mkdir()
        (folder / str(size) / "recipe.yaml").write_text(RECIPE)

    def timed(line, size):
        truth = folder / str(size) / "data" / "truth.csv"
        first = truth.read_text().splitlines()[1].split(",")[0] if truth.exists() else None
        return measure([*KMM, *line.format(folder / str(size), size, first).split()], KMM_CACHE=str(folder / "cache"))

    for line in LINES:
        small, large = timed(line, patients), timed(line, 10 * patients)
        print(f"{line.split()[0]}: {small}; then {large}; {large.wall / small.wall:.1f}x", flush=True)
    for line in ("list", "show bilstm", "show must", "cache"):
        print(f"{line}: {measure([*KMM, *line.split()])}")


def calls(folder, patients=10_000):
    import pandas as pd

    sizes = (500, patients, 10 * patients)  # the first pays for the imports
    table = pd.DataFrame({size: seconds_of_calls(folder / str(size), size) for size in sizes}).iloc[:, 1:]
    print(table.assign(ratio=table.iloc[:, 1] / table.iloc[:, 0]).round(3))


def seconds_of_calls(folder, patients):
    import pandas as pd

    import kmm

    seconds = {}

    def timed(call, *arguments, **options):
        start = time.perf_counter()
        result = call(*arguments, **options)
        seconds[call.__qualname__] = time.perf_counter() - start
        return result

    data = timed(kmm.simulate, "smart", folder / "data", patients)
    rows = pd.read_csv(data / "patients.csv")
    recipe = timed(kmm.Recipe.from_yaml, RECIPE)
    timed(timed(timed(kmm.Recipe.load, "must").override, {"train.epochs": 2}).save, folder / "must.yaml")
    timed(kmm.init, data / "patients.csv", "mace")
    for call in (kmm.cohort, kmm.validate, kmm.assemble):
        timed(call, recipe, rows)
    timed(kmm.run, recipe, rows, folder / "run")
    model = timed(kmm.load, folder / "run" / "model.kmm")
    timed(model.predict, rows)
    timed(model.save, folder / "copy.kmm")
    timed(kmm.evaluate, model, rows, folder / "outside")
    timed(kmm.explain, model, rows, rows["patient_id"].iloc[0])
    timed(timed(kmm.Classifier(recipe).fit, rows, rows["mace"]).predict_proba, rows)
    return seconds


def memory(folder, patients=125_000):
    without = ["--set", "films=false", "--set", "notes=false"]
    measure([*KMM, "simulate", "mimic", "--out", folder / "data", "--patients", patients, *without])
    command = [*KMM, "run", "must/ehr", "--data", folder / "data", "--out", folder / "run", "--set", "train.epochs=1"]
    run = measure(command, KMM_CACHE=str(folder / "cache"))
    print(f"must/ehr on {patients:,} simulated patients, baselines included: {run}\n{run.output}")
    print((folder / "run" / "run.json").read_text())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"commands": commands, "calls": calls, "memory": memory}[sys.argv[1]](Path(scratch), *map(int, sys.argv[2:]))
