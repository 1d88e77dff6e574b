"""What the criteria of sample size need to know of a run, all of which is known before training."""

from __future__ import annotations

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.cohort import Labels
from kmm.cohorts.private_summaries import patients_by_code
from kmm.evaluation.groups import count_patients
from kmm.evaluation.held_out import NETWORK_ALONE
from kmm.evaluation.observed import Observed
from kmm.evaluation.sample_size import Development
from kmm.recipe.creation import create
from kmm.report.answer import Answer
from kmm.report.several_reports import worst_size
from kmm.report.size_verdict import Sizes
from kmm.roles.learner import Scorer
from kmm.runs.checking import Checked


def developments(checked: Checked) -> dict[str, Development]:
    """Describe the saved model's training side, for each view that may be shown."""
    recipe, cohort, judging, folds = checked.recipe, checked.cohort, checked.judging, checked.folds
    rows = np.arange(len(cohort)) if len(folds) > 1 else folds.development(0, cohort.patients)
    columns, parameters, uncounted = [], 0, []
    for name in recipe.inputs:
        if (records := cohort.inputs[name]).kind != "table":
            uncounted.append(f"the {records.kind} input {name}")
            continue
        positions, offsets = records.positions(rows)
        patients = np.repeat(cohort.patients[rows], np.diff(offsets))
        own = [values for _, values in records.frame.take(positions).items()]
        parameters += sum(_parameters(values, patients) for values in own)
        columns += own
    learners = [create(component, Scorer) for component in recipe.learners or ()]
    curves = {learner.title: learner.curve_parameters(columns) for learner in learners}
    views = {name: judging.views[name].labels for name in judging.shown}
    shares = []
    if judging.outcome.class_columns and not judging.outcome.ordered:
        counts = np.array([count for labels in views.values() if (count := labels.event[rows].sum())])
        shares = list(counts / counts.sum()) if len(counts) > 2 else []
    return {
        name: Development(
            Observed(labels.take(known := _known(labels, rows)), cohort.patients[known]),
            parameters,
            max((count or 0 for count in curves.values()), default=0),
            uncounted,
            ["the network" if title == NETWORK_ALONE else title for title, count in curves.items() if count is None],
            shares,
        )
        for name, labels in views.items()
    }


def size_before_training(checked: Checked) -> Answer:
    """Give the verdict's answer on the cohort's size. Of samples that are only held out, it reads just the number."""
    judging, held_out, sizes = checked.judging, np.flatnonzero(checked.folds.of >= 0), {}
    for name, development in developments(checked).items():
        patients = count_patients(checked.cohort.patients[_known(judging.views[name].labels, held_out)])
        sizes[name] = Sizes.of(development, development.to_validate(patients))
    return next(iter(sizes.values())).answer() if judging.by_first_view else worst_size(sizes, judging.noun)


def _known(labels: Labels, rows: np.ndarray) -> np.ndarray:
    return rows if labels.known is None else rows[labels.known[rows]]


def _parameters(values: pd.Series, patients: np.ndarray) -> int:
    """One for a number that varies. For a category, one less than its levels, of which the rare ones are pooled."""
    if values.dtype.kind == "f":
        return int(values.min() < values.max())
    codes, levels = pd.factorize(values)
    holders = patients_by_code(codes, patients, len(levels))
    return max(int((holders >= FEW_PATIENTS).sum() + (holders < FEW_PATIENTS).any()) - 1, 0)
