"""The defaults on timed events, beside a plain LightGBM on each code's summaries.

python tests/benchmarks/series.py physionet [SPLIT ...]    PhysioNet 2012's five splits, as whole processes
python tests/benchmarks/series.py planted [NAME ...]       simulated series whose true risks are known
python tests/benchmarks/series.py codes [SAMPLES]          the preparers' time and memory with 5,000 codes

PhysioNet's splits are the Raindrop paper's, each with a tenth of the stays for validation and a tenth for testing. The
reference has each code's mean, least, most, first and last raw value, and its count. The defaults were chosen on the
7,033 stays that no split tests on, on the Mayo Clinic's trial in primary biliary cirrhosis, and on other draws of the
simulated series.
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from accuracy import scores_of
from harness import KMM, measure, real_data
from planted_series import PLANTED
from sklearn.metrics import roc_auc_score

import kmm
from kmm_temporal import Bins, Summaries


def reference(samples, events, side, outcome):
    """The test AUROC of LightGBM on the samples' columns and each code's mean, least, most, first, last and count."""
    by_code = events.sort_values("time", kind="stable").groupby(["id", "code"], observed=True)["value"]
    summaries = by_code.agg(["mean", "min", "max", "first", "last", "size"]).unstack().reindex(samples.index)
    rows, labels = np.hstack([samples, summaries], dtype=float), outcome.to_numpy()
    train, validation, test = (np.asarray(side == name) for name in ("train", "validation", "test"))
    settings = {"num_leaves": 16, "colsample_bytree": 0.3, "subsample": 0.8, "subsample_freq": 1, "reg_lambda": 10}
    trees = lightgbm.LGBMClassifier(n_estimators=3000, learning_rate=0.02, n_jobs=1, verbosity=-1, **settings)
    stopping = lightgbm.early_stopping(100, verbose=False)
    trees.fit(rows[train], labels[train], eval_set=[(rows[validation], labels[validation])], callbacks=[stopping])
    return roc_auc_score(labels[test], trees.booster_.predict(rows[test]))


def show(rows):
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(4).to_string(), flush=True)


def physionet(folder, *splits):
    data, rows = real_data() / "physionet2012", {}
    stays = pd.read_csv(data / "stays.csv.gz", index_col="RecordID")
    for split in (f"split{number}" for number in splits or range(1, 6)):
        changes = ["--set", f"evaluate.split={split}"]
        measured = measure([*KMM, "run", "physionet2012", "--data", data, "--out", folder / split, *changes])
        rows[split] = scores_of(kmm.Run(folder / split)) | {"CPU s": measured.cpu, "MB": measured.megabytes}
        print(split, rows[split], flush=True)
    events = pd.read_parquet(data / "events.parquet").set_axis(["id", "time", "code", "value"], axis=1)
    admission = stays[["Age", "Gender", "Height", "ICUType", "Weight"]]
    for split, row in rows.items():
        row["reference"] = reference(admission, events, stays[split], stays["In-hospital_death"])
    show(rows)


def planted(folder, *names):
    rows = {}
    for name in names or PLANTED:
        samples, events, unit = PLANTED[name](np.random.default_rng(0), 6000)
        samples["side"] = np.repeat(["train", "validation", "test"], [2400, 600, 3000])
        (data := folder / name).mkdir()
        samples.to_parquet(data / "samples.parquet")
        events.to_parquet(data / "events.parquet")
        recipe = kmm.Recipe(
            data={"samples": "samples.parquet", "id": "id", "time": "time", "time_unit": unit},
            outcome={"column": "died"},
            inputs={"record": kmm.Events(file="events.parquet")},
            evaluate={"split": "side", "explain": False},
        )
        test = samples.query("side == 'test'")
        rows[name] = scores_of(kmm.run(recipe, data, data / "run")) | {
            "reference": reference(samples[[]], events, samples["side"], samples["died"]),
            "truth": roc_auc_score(test["died"], test["truth"]),
        }
    show(rows)


def codes(_, samples=20_000):
    random, samples = np.random.default_rng(0), int(samples)
    size = 200 * samples
    code = (5000 ** random.random(size)).astype(int)
    hours = random.uniform(0, 87_660, size).astype(np.float32)
    value = np.where(code % 2, random.normal(size=size), np.nan).astype(np.float32)
    frame = pd.DataFrame({"day": hours // 24, "hours": hours, "code": pd.Categorical(code), "value": value})
    records = kmm.Records.of("events", frame, np.arange(size) // 200, samples)
    for preparer in (Summaries(most_codes=5000), Bins(most_codes=5000)):
        tracemalloc.start()
        start = time.process_time()
        preparer.fit(records, np.arange(samples))
        prepared = preparer.transform(records)
        seconds, (kept, peak) = time.process_time() - start, tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(f"{preparer.plugin_name} of {size:,} events, {prepared.arrays['tokens'].shape}: {seconds:.1f} CPU s")
        print(f"  its result {kept >> 20} MB, peak {peak >> 20} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"physionet": physionet, "planted": planted, "codes": codes}[sys.argv[1]](Path(scratch), *sys.argv[2:])
