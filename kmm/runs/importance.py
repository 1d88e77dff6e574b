"""Permutation importance: how much worse a model predicts when values are exchanged between held-out samples."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.base.state import State
from kmm.base.terminal import progress
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.records import Records
from kmm.evaluation.comparison import paired_difference
from kmm.evaluation.view import Predictions, View
from kmm.features.preparation import PreparedFeatures, ReusedFeatures
from kmm.model.model import Model
from kmm.runs.exchanges import changed, exchanged
from kmm.runs.judging import Judging
from kmm.runs.perturbation import forms, with_records

# Importance is measured on at most this many held-out samples, over all folds.
MOST_SAMPLES = 3000
MOST_VARIABLES, MOST_CODES = 100, 25
# Each exchange scores whole rows, so a table with more columns than this gets only as many as events do.
_WIDE = 1000
_SAMPLES_AT_ONCE, _CELLS_AT_ONCE = 1 << 14, 1 << 23

# An input's name, and one of its variables or "" for all of it.
Question = tuple[str, str]


def measure(
    model: Model, held: Cohort, features: PreparedFeatures, predictions: Predictions, risks: np.ndarray, folds: int
) -> State:
    """Return one fold's predictions under each exchange. `risks` are those of the first view."""
    rng = np.random.default_rng(model.recipe.evaluate.seed)
    chosen = np.sort(rng.permutation(len(held))[: MOST_SAMPLES // folds])
    donors, sample = rng.permutation(len(chosen)), held.take(chosen)
    answers: list[State] = []

    def predict(rows: np.ndarray, given: dict[str, Records], lenders: dict[str, np.ndarray]) -> Predictions:
        unchanged = {name: chosen[rows] for name in model.recipe.inputs if name not in given}
        cohort = with_records(sample.take(rows), given)
        return model.score(ReusedFeatures(features, cohort, unchanged | lenders)).predictions

    for name in sorted(model.recipe.inputs):
        records = sample.inputs[name]
        variables, count = _variables(records, sample.patients, risks[chosen])
        lent = {key: form.take(donors) for key, form in forms(sample, name).items()}
        whole = predict(np.arange(len(sample)), lent, {name: chosen[donors]})
        answers.append({"input": name, "variable": "", "predictions": whole, "variables": count})
        after = {column: np.tile(values[chosen], (len(variables), 1)) for column, values in predictions.items()}
        for rows, places in progress(_batches(records, variables, donors), "explaining", unit="batch"):
            other = exchanged(records, variables, donors, rows, places)
            for column, values in predict(rows, {name: other}, {}).items():
                after[column][places, rows] = values
        for place, variable in enumerate(variables):
            answers.append({"input": name, "variable": variable, "predictions": _take(after, place)})
    return {"explained": chosen, "donors": donors, "importance": answers}


def questions(scored: Sequence[State]) -> list[Question]:
    """All that any fold measured."""
    return sorted({(answer["input"], answer["variable"]) for fold in scored for answer in fold["importance"]})


def pooled(scored: Sequence[State], question: Question | None = None) -> Predictions:
    """All folds' predictions after an exchange, or before any. A fold that did not choose a variable keeps its own."""
    folds = []
    for fold in scored:
        answers = [answer for answer in fold["importance"] if (answer["input"], answer["variable"]) == question]
        folds.append(answers[0]["predictions"] if answers else _take(fold["predictions"], fold["explained"]))
    return {column: np.concatenate([fold[column] for fold in folds]) for column in folds[0]}


def left_out(scored: Sequence[State]) -> dict[str, int]:
    """Count the samples and the variables that importance was not measured on."""
    if not (asked := questions(scored)):
        return {}
    counts = {}
    for name in sorted({name for name, _ in asked}):
        known = max(own.get("variables", 0) for fold in scored for own in fold["importance"] if own["input"] == name)
        measured = sum(bool(variable) for source, variable in asked if source == name)
        counts[f"{name}: variables whose importance was not measured"] = known - measured
    samples = sum(len(fold["rows"]) - len(fold["explained"]) for fold in scored)
    return counts | {"held-out samples left out in measuring importance": samples}


def importance(scored: Sequence[State], judging: Judging, view: View | None, seed: int) -> pd.DataFrame:
    """How much worse one view, or with `None` the whole, is predicted after each exchange, in `questions`' order."""
    table = []
    if asked := questions(scored):
        rows, own = np.concatenate([fold["rows"][fold["explained"]] for fold in scored]), pooled(scored)
        whole = judging.whole(rows, own, np.zeros(len(rows), int))
    for name, variable in asked:
        other = pooled(scored, (name, variable))
        if view is None:
            drop = whole.lead_over(other)
        else:
            drop = paired_difference(view.labels.take(rows), view.risks(own), view.risks(other), whole.patients, seed)
        table.append([name, judging.cohort.name_of(variable), *drop])
    return pd.DataFrame(table, columns=["input", "variable", "drop", "low", "high"])


def _take(predictions: Predictions, rows: np.ndarray | int) -> dict[str, np.ndarray]:
    return {column: values[rows] for column, values in predictions.items()}


def _batches(records: Records, variables: Sequence[str], donors: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each batch's samples and variables' places.

    A sample's exchanges stay together, since trees score a run of similar rows more than twice as fast.
    """
    rows, places = np.nonzero(changed(records, variables, donors))
    size = min(_SAMPLES_AT_ONCE, _CELLS_AT_ONCE * len(records) // max(records.frame.size, 1) + 1)
    return [(rows[start : start + size], places[start : start + size]) for start in range(0, len(rows), size)]


def _variables(records: Records, patients: np.ndarray, risks: np.ndarray) -> tuple[list[str], int]:
    """Return a table's columns or the codes of events, and how many there are in all.

    Of too many, those are returned whose values go most with the model's risks. The outcome plays no part.
    """
    frame, centred = records.frame, (risks - risks.mean())[records.owners]
    if records.kind == "table":
        numbers = frame.select_dtypes("floating")
        groups = dict(zip(numbers, _quarters(numbers).T, strict=True))
        groups |= {column: frame[column].array.factorize()[0] + 1 for column in frame if column not in groups}
        strengths = {column: _spread(centred, groups[column]) for column in frame}
        return _strongest(strengths, MOST_VARIABLES if len(strengths) <= _WIDE else MOST_CODES), len(strengths)
    if records.kind != "events":
        return [], 0
    by_code, owners = frame.groupby("code", observed=True).indices, patients[records.owners]
    strengths = {
        str(code): _spread(centred[own], _quarters(frame["value"].take(own)))
        for code, own in by_code.items()
        if len(np.unique(owners[own])) >= FEW_PATIENTS
    }
    return _strongest(strengths, MOST_CODES), len(by_code)


def _quarters(numbers: pd.DataFrame | pd.Series) -> np.ndarray:
    """Each number's quarter of its column, from 1. A missing number has 0."""
    return np.nan_to_num(np.ceil(numbers.rank(pct=True).to_numpy() * 4)).astype(int)


def _spread(centred: np.ndarray, groups: np.ndarray) -> float:
    """The sum of squares that the groups' means explain."""
    return float(np.sum(np.bincount(groups, centred) ** 2 / np.bincount(groups).clip(min=1)))


def _strongest(strengths: dict[str, float], most: int) -> list[str]:
    return sorted(sorted(strengths, key=lambda variable: (-strengths[variable], variable))[:most])
