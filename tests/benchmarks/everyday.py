"""The default run as a whole process, with three folds, its report and importance, beside another kmm and AutoGluon.

AutoGluon fits its default preset on kmm's three folds, all in one process for each set. It fits no final model, and
makes no report. Each AUROC is that of the pooled held-out samples.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import measure
from protocols import clinical_tables, tcga_reports

import kmm


def with_kmm(python, folder, out):
    # -P keeps a kmm in the working directory from standing in for the one that this Python has.
    command = [python, "-P", "-m", "kmm", "run", folder / "recipe.yaml", "--data", folder / "data.csv", "--out", out]
    measured = measure(command, KMM_CACHE=f"{out}-cache")
    metrics = json.loads((out / "metrics.json").read_text())
    return measured, (metrics.get("c_index") or metrics["auroc"])["value"]


def with_autogluon(python, folder, table, run):
    held = run.predictions[["label", "fold"]]
    assert len(held) == len(table)
    pd.concat([table[list(run.recipe.inputs["clinical"].columns)], held], axis=1).to_csv(
        folder / "peer.csv", index=False
    )
    measured = measure([python, Path(__file__).with_name("accuracy_peers.py"), "autogluon-folds", folder])
    return measured, measured.result


def main(options, scratch):
    rows = {}
    for name, table, recipe in [("tcga", *tcga_reports())] if options.tcga else clinical_tables():
        (folder := scratch / name).mkdir()
        table.to_csv(folder / "data.csv", index=False)
        recipe.override({"evaluate.explain": True}).save(folder / "recipe.yaml")
        results = {"kmm": with_kmm(sys.executable, folder, folder / "now")}
        if options.before:
            results["before"] = with_kmm(options.before, folder, folder / "before")
        if options.autogluon:
            results["AutoGluon"] = with_autogluon(options.autogluon, folder, table, kmm.Run(folder / "now"))
        for who, (measured, score) in results.items():
            rows[who, name] = {"seconds": measured.wall, "CPU seconds": measured.cpu, "AUROC or C": score}
            print(f"{name}, {who}: {measured}, {score:.4f}", flush=True)
    by_rival = pd.DataFrame(rows).T.groupby(level=0).agg({"seconds": "sum", "CPU seconds": "sum", "AUROC or C": "mean"})
    ratios = (by_rival / by_rival.loc["kmm"])[["seconds", "CPU seconds"]].add_suffix(" / kmm's")
    print(by_rival.join(ratios).round(4).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", help="the Python of an environment that has another version of kmm")
    parser.add_argument("--autogluon", help="the Python of an environment that has AutoGluon")
    parser.add_argument("--tcga", action="store_true", help="tcga-reports, in place of the seven binary tables")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
