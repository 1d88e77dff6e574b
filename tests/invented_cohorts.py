"""Invented samples with a planted truth, and small recipes for them."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd

import kmm

_FILLER = ["chest", "film", "lungs", "heart", "view", "today", "stable", "compared", "line", "bones"]


def visits(count=400, seed=0):
    """`marker` and the word "effusion" raise the risk; `noise` and `ward` do not. Most patients come twice."""
    rng = np.random.default_rng(seed)
    marker, effusion = rng.normal(size=count), rng.random(count) < 0.4
    risk = 1 / (1 + np.exp(2 - 1.6 * marker - 2.5 * effusion))
    notes = [
        " ".join(rng.permutation([*rng.choice(_FILLER, rng.integers(2, 9)), *["effusion"] * int(e)])) for e in effusion
    ]
    patients = np.arange(count) * 3 // 5
    frame = pd.DataFrame(
        {
            "visit": [f"v{number:05}" for number in range(count)],
            "patient": [f"p{number:05}" for number in patients],
            "marker": marker.round(3),
            "noise": rng.normal(size=count).round(3),
            "ward": rng.choice(["east", "west", "north"], count),
            "note": notes,
            "event": (rng.random(count) < risk).astype(int),
            "risk": risk,
            "side": np.where(patients % 4 == 0, "test", "train"),
        }
    )
    frame.loc[rng.random(count) < 0.05, "noise"] = np.nan
    frame.loc[rng.random(count) < 0.05, "note"] = None
    return frame


def small_recipe(**changes):
    """Keys of `changes` are dotted paths with double underscores for the dots."""
    recipe = kmm.Recipe(
        name="small",
        data={"id": "visit", "patient": "patient"},
        outcome={"column": "event"},
        inputs={
            "clinical": kmm.Table(columns=["marker", "noise", "ward"], encode=[]),
            "note": kmm.Text(column="note", encode=[{"embedding": {"width": 8}}, {"pool": {"how": "max"}}]),
        },
        fusion={"concat": {"units": [8], "dropout": 0.1}},
        train=kmm.Train(epochs=6, learning_rate=0.03, batch_size=32, bags=1, blend=False, average=None, l2=0),
        evaluate=kmm.Evaluate(split="side", baselines=False, explain=False),
    )
    return recipe.override({key.replace("__", "."): value for key, value in changes.items()})


def fitted(recipe, data):
    """The first fold's model and its test cohort, without a folder or a report."""

    fit, test = fitted_with_baselines(recipe, data)
    return fit.model, test


def fitted_with_baselines(recipe, data):
    from kmm.runs.checking import check
    from kmm.runs.training import Training

    training = Training(check(recipe, data))
    return training.fit(0), training.cohort.take(training.checked.folds.test(0))


def tuned_side(checked, saved=None):
    """The data under the first fold's best settings, and its trials."""
    from kmm.base.snapshots import Snapshots
    from kmm.base.terminal import Stopwatch
    from kmm.jobs.executor import carry_out
    from kmm.runs.training import Training
    from kmm.runs.tuning import tuned

    return carry_out(tuned(Training(checked).ready(), 0, saved or Snapshots(), Stopwatch()))


def start(*arguments, cwd=None, **environment):
    """Start Python in a new process."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *map(str, arguments)], cwd=cwd, env=os.environ | environment, **pipes)


def finish(process):
    """Wait for a process that should succeed, and return its two outputs."""
    try:
        out, err = process.communicate(timeout=500)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out, err


def command(*arguments, **options):
    return finish(start("-m", "kmm", *arguments, **options))
