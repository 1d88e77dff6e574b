"""The whole report, and its AUROC interval against a patient bootstrap of scikit-learn's score.

Usage: python tests/benchmarks/report.py [SAMPLES]
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import compare, measure

sys.path.insert(0, str(Path(__file__).parents[1]))

from invented_evidence import invent_evidence


def report(size, survival=False):
    from kmm.report.page import write_report

    evidence = invent_evidence(size, survival=survival, repeats=2)
    baselines = {**evidence.held_out.baselines, "Clinical score": evidence.held_out.risks.round(1)}
    with tempfile.TemporaryDirectory() as folder:
        return write_report(Path(folder), replace(evidence, held_out=replace(evidence.held_out, baselines=baselines)))[
            "auroc"
        ]


def survival_report(size):
    return report(size, survival=True)


def scikit_learn(size):
    from sklearn.metrics import roc_auc_score

    held_out = invent_evidence(size, repeats=2).held_out
    event, risks, count = held_out.labels.event, held_out.risks, held_out.patients.max() + 1
    draws = (
        np.bincount(np.random.default_rng(seed).integers(count, size=count), minlength=count) for seed in range(1000)
    )
    replicates = [roc_auc_score(event, risks, sample_weight=draw[held_out.patients]) for draw in draws]
    low, high = np.percentile(replicates, [2.5, 97.5])
    return {"value": roc_auc_score(event, risks), "low": low, "high": high}


def main(size):
    runs = {job: measure([sys.executable, __file__, size, job]) for job in JOBS}
    compare(
        f"The whole report on {size:,} simulated samples, two a patient, with three baselines",
        runs["report"],
        "scikit-learn, one AUROC interval from 1,000 resamples",
        runs["scikit_learn"],
    )
    for job in "report", "scikit_learn":
        print("  {}: AUROC {value:.4f} ({low:.4f} to {high:.4f})".format(job, **runs[job].result))
    print(f"The same report for time to event\n  kmm: {runs['survival_report']}")


JOBS = {job.__name__: job for job in (report, survival_report, scikit_learn)}

if __name__ == "__main__":
    if len(sys.argv) > 2:
        print(json.dumps(JOBS[sys.argv[2]](int(sys.argv[1]))))
    else:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
