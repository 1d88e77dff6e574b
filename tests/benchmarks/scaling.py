"""How each command and each public Python call grows with its input.

python tests/benchmarks/scaling.py commands [PATIENTS]    every command on simulated patients, then on ten times as many
python tests/benchmarks/scaling.py calls [PATIENTS]       every Python call likewise, in one process that is warmed up
python tests/benchmarks/scaling.py memory [PATIENTS]      one epoch of must/ehr; 125,000 patients have 200,000 stays
python tests/benchmarks/scaling.py studies [WAY] [GROWS] [WORD]

`studies` times each kind of outcome, use of a model and source on an invented table of 2,000 rows and 30 columns.
WAY is `python`, for CPU seconds in one process that is warmed up, or `command`, for whole processes. GROWS is `rows` or
`columns`, of which there are then ten times as many. WORD keeps the lines that hold it, besides the first two.
"""

import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import omop
import pandas as pd
import yaml
from harness import KMM, measure
from wide import invented_table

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

OUTCOMES = {
    "binary": {"column": "died"},
    "survival": {"kind": "survival", "column": "died", "time": "days", "horizon": [365, 730]},
    "competing": {
        "kind": "survival",
        "column": "grade",
        "time": "days",
        "positive": 1,
        "competing": [2, 3],
        "horizon": 365,
    },
    "multiclass": {"kind": "multiclass", "column": "grade"},
    "ordinal": {"kind": "ordinal", "column": "grade", "order": [0, 1, 2, 3]},
    "multilabel": {"kind": "multilabel", "columns": ["died", "fell"]},
    "regression": {"kind": "regression", "column": "days"},
}
# A regression alone also prints its equation, and every run works out the sample size that it needed.
STUDIES = (
    "run binary.yaml --jobs 1 --out model",
    "run survival.yaml --jobs 1 --out survival",
    *(f"run {kind}.yaml --jobs 1 --out OUT" for kind in list(OUTCOMES)[2:]),
    "run binary.yaml --set evaluate.folds=3 --set evaluate.repeats=2 --jobs 1 --out OUT",
    "run binary.yaml --set evaluate.site=site --jobs 1 --out OUT",
    "run binary.yaml --set learners=[network] --set train.epochs=1 --jobs 1 --out network",
    "embed network --data table.csv --out OUT.parquet",
    "init table.csv --outcome died --follow-up days",
    "init table.csv --outcome grade --kind multiclass",
    "init table.csv --outcome days --kind regression",
    "validate survival.yaml",
    *(
        f"{use} {model} --data table.csv --out OUT"
        for use in ("predict", "evaluate", "update")
        for model in ("model", "survival")
    ),
    "evaluate --risk risk --outcome died --data table.csv --out OUT",
    "explain model --data table.csv --id 0 --out OUT.html",
    *(f"cohort {source}.yaml --out OUT" for source in ("events", "meds", "omop")),
)


def commands(folder, patients=10_000):
    patients = int(patients)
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
    sizes = (500, int(patients), 10 * int(patients))  # the first pays for the imports
    table = pd.DataFrame({size: seconds_of_calls(folder / str(size), size) for size in sizes}).iloc[:, 1:]
    print(table.assign(ratio=table.iloc[:, 1] / table.iloc[:, 0]).round(3))


def seconds_of_calls(folder, patients):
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
    print(f"must/ehr on {int(patients):,} simulated patients, baselines included: {run}\n{run.output}")
    print((folder / "run" / "run.json").read_text())


def studies(folder, way="python", grows="rows", word=""):
    lines = [*STUDIES[:2], *(line for line in STUDIES[2:] if word in line)]
    sizes = [(2000, 30), (20_000, 30) if grows == "rows" else (2000, 300)]
    places = [write_study(folder / str(size), *size) for size in ([(400, 10)] if way == "python" else []) + sizes]
    for number, line in enumerate(lines):
        arguments = line.replace("OUT", f"out-{number}").split(" ")
        *_, small, large = (cpu_seconds(place, arguments, way) for place in places)
        print(f"{small:6.2f} {large:6.2f} {large / small:4.1f}x  {line}", flush=True)


def cpu_seconds(folder, arguments, way):
    with contextlib.chdir(folder):
        if way == "command":
            return measure([*KMM, *arguments]).cpu
        from kmm.cli.main import main  # each command is one call of the Python API

        start = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            main(arguments)
        return time.process_time() - start


def write_study(folder, rows, columns):
    """Write the table, fifty events for each row in three layouts, and a recipe for each outcome and source."""
    rng, table = np.random.default_rng(0), invented_table(rows, columns)
    inputs, signal = {"clinical": {"kind": "table", "columns": list(table)[2:]}}, table.iloc[:, 6] - 4
    days, grade = np.exp(6.3 - signal / 2 + rng.normal(size=rows)), signal + rng.normal(size=rows)
    table = table.assign(days=days.round() + 1, grade=np.digitize(grade, [-1, 0, 1]), now="2020-02-01")
    table = table.assign(fell=(grade > 0.5) * 1, site=table["id"] % 5, risk=1 / (1 + np.exp(-signal)))
    events = pd.DataFrame({"id": table["id"].repeat(50), "value": rng.normal(size=50 * rows).round(2)})
    events["time"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, len(events)), "h")
    events["code"] = "lab" + rng.integers(0, columns, len(events)).astype(str).astype(object)
    for name in ("meds/data", "meds/labels", "omop"):
        (folder / name).mkdir(parents=True)
    table.to_csv(folder / "table.csv", index=False)
    events.to_csv(folder / "events.csv", index=False)
    events = events.rename(columns={"id": "subject_id", "value": "numeric_value"})
    events.sort_values(["subject_id", "time"]).to_parquet(folder / "meds/data/0.parquet", index=False)
    labels = {
        "subject_id": table["id"],
        "prediction_time": pd.Timestamp("2020-02-01"),
        "boolean_value": table["died"] > 0,
    }
    pd.DataFrame(labels).to_parquet(folder / "meds/labels/0.parquet")
    omop.generate(folder / "omop", 50 * rows, "parquet")

    data = {"samples": "table.csv", "id": "id"}
    usual = {"data": data, "inputs": inputs, "evaluate": {"holdout": 0.2, "baselines": False}}
    alone = {"survival": "cox", "competing": "cox", "regression": "linear"}
    recipes = {
        kind: usual | {"outcome": own, "learners": [alone.get(kind, "logistic")]} for kind, own in OUTCOMES.items()
    }
    long = {"labs": {"kind": "events", "file": "events.csv"}}
    recipes["events"] = {"data": data | {"time": "now"}, "outcome": OUTCOMES["binary"], "inputs": long}
    recipes["meds"] = {"data": {"source": "meds", "root": "meds"}, "outcome": {"column": "label"}}
    recipes["meds"]["inputs"] = {"labs": {"kind": "events"}}
    recipes["omop"] = omop.RECIPE | {"data": omop.RECIPE["data"] | {"folder": "omop"}}
    for name, recipe in recipes.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(recipe))
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        work = {"commands": commands, "calls": calls, "memory": memory, "studies": studies}[sys.argv[1]]
        work(Path(scratch), *sys.argv[2:])
