"""Whether 50 trials find signal where there is none, or spoil the calibration. All data are simulated.

Usage: python tests/benchmarks/tuning.py
"""

import numpy as np
import pandas as pd
from scipy.special import expit

import kmm
from kmm.base.snapshots import Snapshots
from kmm.base.terminal import Stopwatch
from kmm.evaluation.metrics import measure
from kmm.evaluation.observed import Observed
from kmm.jobs.executor import carry_out
from kmm.runs.checking import check
from kmm.runs.fits import fit_side
from kmm.runs.training import Training
from kmm.runs.tuning import tuned

TRAINING, HELD_OUT, COHORTS = 500, 10_000, 5
COLUMNS = [f"x{number}" for number in range(10)]
RECIPE = kmm.Recipe(
    outcome={"column": "event"},
    inputs={"clinical": kmm.Table(columns=COLUMNS)},
    learners=["lightgbm"],
    evaluate={"split": "side", "baselines": False, "explain": False},
)


def cohort(strength: float, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(TRAINING + HELD_OUT, len(COLUMNS))).round(2), columns=COLUMNS)
    risks = expit(-1 + strength * table[COLUMNS[:4]].sum(axis=1))
    return table.assign(event=rng.binomial(1, risks), side=np.where(table.index < TRAINING, "train", "test"))


def results(table: pd.DataFrame, trials: int) -> dict[str, float]:
    checked = check(RECIPE.override({"tune": {"trials": trials} if trials else None}), table)
    ready, _ = carry_out(tuned(Training(checked).ready(), 0, Snapshots(), Stopwatch()))
    state = fit_side(ready, 0, Snapshots(), {}).state
    risks = state["predictions"]["risk"]
    metrics = measure(Observed(checked.labels.take(state["rows"])), risks)
    return {name: metrics[name].value for name in ("auroc", "brier", "calibration_slope")} | {"sd": risks.std()}


if __name__ == "__main__":
    for name, strength in {"noise": 0, "signal": 0.4}.items():
        for trials in (0, 50):
            each = pd.DataFrame(results(cohort(strength, seed), trials) for seed in range(COHORTS))
            print(f"{name}, {trials} trials\n{each.agg(['mean', 'min', 'max']).round(4)}", flush=True)
