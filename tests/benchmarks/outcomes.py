"""The defaults on public data with each kind of outcome, beside references that are fitted on the same folds.

python tests/benchmarks/outcomes.py PEERS_PYTHON FOLDER [NAME ...]

PEERS_PYTHON has autogluon.tabular, hazardous, lifelines, statsmodels and pyarrow. FOLDER keeps each side's predictions,
so an interrupted benchmark goes on. Every measure is computed here, by the same code for all, and lower is better.

TCGA, CRASH-2, MILK10k and PhysioNet hold out a third of the patients, and the others have three folds. The references
read text as TF-IDF, photographs as the same DenseNet vectors, and events as each code's summaries. Their regression is
multinomial, which beat proportional odds. SurvivalBoost (hazardous 0.2) has its defaults, and AutoGluon 1.6 its default
preset without neural networks or the photograph.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import measure, real_data
from lifelines import KaplanMeierFitter

import kmm
from kmm.runs.checking import check
from kmm.runs.training import Training

FOLDS, ONE_SPLIT = {"folds": 3}, {"holdout": 0.33}


def study(path, outcome, columns=None, patient=None, evaluate=FOLDS, **inputs):
    table = pd.read_csv(real_data() / path)
    columns = table.loc[:, columns].columns if columns else table.columns
    columns = [name for name in columns if name not in (patient, outcome["column"], outcome.get("time"))]
    columns = [name for name in columns if not any(name in own.column for own in inputs.values() if own.kind == "text")]
    data = {"id": "row", "patient": patient, "folder": str((real_data() / path).parent)}
    words = list(table[columns].select_dtypes(exclude="number"))
    inputs = {"clinical": kmm.Table(columns=columns, categories=words), **inputs}
    table = table[table[outcome["column"]].notna()].assign(row=lambda table: range(len(table)))
    return table, kmm.Recipe(data=data, outcome=outcome, inputs=inputs, evaluate=evaluate)


def competing(column, time, horizon, positive=1):
    events = {"positive": positive, "competing": [3 - positive]}
    return {"kind": "survival", "column": column, "time": time, "horizon": horizon, **events}


def physionet():
    outcome = {"kind": "regression", "column": "Length_of_stay"}
    events = kmm.Events(file="events.parquet", time="minute", code="variable", value="value")
    table, recipe = study("physionet2012/stays.csv.gz", outcome, slice("Age", "Weight"), None, ONE_SPLIT, vitals=events)
    changes = {"data.id": "RecordID", "data.time": "minute", "data.time_unit": "minutes"}
    return table[table["Length_of_stay"] >= 0], recipe.override(changes)


STUDIES = {
    "mgus2": lambda: study("clinical-tables/mgus2.csv.gz", competing("event", "months", [60, 120, 180]), patient="id"),
    "pbc": lambda: study("clinical-tables/pbc.csv.gz", competing("status", "time", [730, 1826, 2922], 2), patient="id"),
    "tcga": lambda: study(
        "tcga-reports/data.csv.gz",
        competing("cause", "OS.time", [365, 1096, 1826]),
        slice("cancer", "histological_grade"),
        evaluate=ONE_SPLIT,
        report=kmm.Text(column="report"),
    ),
    "crash2": lambda: study(
        "clinical-tables/crash2.csv.gz", {"kind": "multiclass", "column": "fate"}, evaluate=ONE_SPLIT
    ),
    "ctg": lambda: study("clinical-tables/ctg.csv.gz", {"kind": "ordinal", "column": "NSP"}, patient="FileName"),
    "ktas": lambda: study(
        "ktas/data.csv.gz",
        {"kind": "ordinal", "column": "KTAS_expert"},
        slice("Group", "Saturation"),
        complaint=kmm.Text(column="Chief_complain"),
    ),
    "milk10k": lambda: study(
        "milk10k/lesions.csv",
        {"kind": "multiclass", "column": "diagnosis"},
        slice("age_approx", "site"),
        evaluate=ONE_SPLIT,
        photo=kmm.Image(column="dermoscopy"),
    ),
    "warfarin": lambda: study(
        "clinical-tables/warfarin.csv.gz", {"kind": "regression", "column": "dose_mg_week"}, patient="subject"
    ),
    "physionet": physionet,
}


def for_references(recipe, training):
    """The same samples, folds and inputs, with events as each code's summaries and images as the frozen vectors."""
    cohort, labels = training.cohort, training.checked.labels
    table = pd.DataFrame({"fold": training.checked.folds.of, "patient": cohort.patients, "label": labels.event})
    if labels.time is not None:
        table = table.assign(label=labels.event + 2 * labels.competing, time=labels.time)
    if labels.amount is not None:
        table["label"] = labels.amount
    for records in cohort.inputs.values():
        frame = records.frame.set_axis(records.owners)
        if records.kind == "table":
            table = table.join(frame[list(recipe.inputs["clinical"].columns)].add_prefix("table "))
        elif records.kind == "text":
            table["text"] = frame["text"]
        elif records.kind == "events":
            by_code = frame.groupby([frame.index, "code"], observed=True)["value"]
            summaries = by_code.agg(["mean", "min", "max", "first", "last", "count"]).unstack()
            table = table.join(summaries.set_axis([f"many {n}" for n in range(summaries.shape[1])], axis=1))
        elif records.kind == "vectors":
            table = table.join(pd.DataFrame(records.matrix[frame["row"]], records.owners).add_prefix("many "))
    return table


def predict(recipe, table, folder):
    training = Training(check(recipe, table))
    for_references(recipe, training).to_parquet(folder / "samples.parquet")
    found = {}
    for fold in range(len(training.checked.folds)):
        model, rows = training.fit(fold).model, training.checked.folds.test(fold)
        scored = model.score(training.cohort.take(rows), model.blend.members)
        parts = {f"kmm's {member.learner.plugin_name}": own for member, own in scored.members.items()}
        for name, own in {"kmm": scored.predictions, **parts}.items():
            frame = pd.DataFrame(own, rows).drop(columns=["risk", "low", "high"], errors="ignore")
            found.setdefault(name, []).append(frame)
    for name, folds in found.items():
        pd.concat(folds).to_csv(folder / f"{name}.csv")


def losses(outcome, samples, predictions):
    """Each sample's part in the mean Brier score, log loss or absolute error."""
    label = samples["label"].to_numpy()
    if outcome["kind"] == "regression":
        return np.abs(predictions[:, 0] - label)
    if outcome["kind"] != "survival":
        return -np.log(predictions[np.arange(len(label)), label].clip(min=1e-6))
    time, horizons = samples["time"].to_numpy()[:, None], np.array(outcome["horizon"])
    staying = KaplanMeierFitter().fit(time[:, 0], label == 0).survival_function_at_times
    ended = (time <= horizons) & (label > 0)[:, None]
    weights = ended / staying(time[:, 0] - 1e-6).to_numpy()[:, None] + (time > horizons) / staying(horizons).to_numpy()
    return np.mean(weights * (predictions - (ended & (label == 1)[:, None])) ** 2, axis=1)


def compare(name, outcome, folder):
    """Print each side's measure, and return kmm's as a share of each reference's."""
    samples, own = pd.read_parquet(folder / "samples.parquet"), {}
    for path in sorted(folder.glob("*.csv")):
        predictions = pd.read_csv(path, index_col=0).sort_index()
        own[path.stem] = losses(outcome, samples.loc[predictions.index], predictions.to_numpy())
    table = pd.DataFrame(own, predictions.index)
    references = table.mean().filter(regex="^(?!kmm)")
    gap = table["kmm"] - table[references.idxmin()]
    margin = 1.96 * np.sqrt(np.sum((gap - gap.mean()).groupby(samples["patient"]).sum() ** 2)) / len(gap)
    print(name, table.mean().round(4).to_dict(), f"\n  kmm less the best: {gap.mean():+.4f} ± {margin:.4f}", flush=True)
    return table["kmm"].mean() / references.min()


def main(python, folder, *names):
    shares = []
    for name in names or STUDIES:
        (table, recipe), own = STUDIES[name](), Path(folder, name)
        own.mkdir(parents=True, exist_ok=True)
        if not (own / "kmm.csv").exists():
            predict(recipe, table, own)
        outcome = recipe.outcome
        measure(
            [python, Path(__file__).with_name("outcomes_peers.py"), own, outcome["kind"], *outcome.get("horizon", ())]
        )
        shares.append(compare(name, outcome, own))
    print(f"kmm's measure is on average {np.mean(shares):.3f} of that of each set's best reference")


if __name__ == "__main__":
    main(*sys.argv[1:])
