"""Scoring held-out samples with a fitted model, and pooling the folds' scores."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from kmm.base.state import State
from kmm.base.terminal import progress
from kmm.cohorts.cohort import Cohort, Labels
from kmm.evaluation.comparison import paired_difference
from kmm.evaluation.held_out import BLENDED, FLAG_ALL, MAPPED, MODEL, NETWORK_ALONE, PUBLISHED, HeldOut
from kmm.model.model import Model, Rival
from kmm.runs import perturbation

# Importance is measured on at most this many held-out samples, over all folds.
IMPORTANCE_SAMPLES = 3000


def score(model: Model, cohort: Cohort, rows: np.ndarray, folds: int, first: State | None = None) -> State:
    """Return all that the report needs about these held-out rows, in a form that a snapshot can hold.

    Later folds measure the importance of the same variables as the `first`.
    """
    held = cohort.take(rows)
    risks = model.risks(held)
    rivals = {NETWORK_ALONE: risks.network} if model.blended else {}
    comparators = {}
    for rival in model.rivals:
        title = _distinct(rival.baseline.title, [MODEL, NETWORK_ALONE, FLAG_ALL, *rivals])
        rivals[title] = model.rival_risks(rival, held)
        if rival.baseline.comparator:
            lacking = held.attributes.reindex(columns=list(rival.baseline.columns)).isna().any(axis=1).to_numpy()
            rivals[title] = np.where(lacking, np.nan, rivals[title])
            risks.counts[f"{title}: missing, so left out of the comparison with it"] = int(lacking.sum())
            comparators[title] = _kind_of_comparator(rival, held)
    state: State = {"rows": rows, "risks": risks.model, "spread": risks.spread, "counts": risks.counts}
    state |= {"rivals": rivals, "comparators": comparators, "threshold": model.threshold, "importance": []}
    if model.recipe.evaluate.explain:
        rng = np.random.default_rng(model.recipe.evaluate.seed)
        chosen = np.sort(rng.permutation(len(rows))[: IMPORTANCE_SAMPLES // folds])
        sample = held.take(chosen)
        if first is None:
            questions = []
            for name in sorted(model.recipe.inputs):
                variables, count = perturbation.variables(sample, name, risks.model[chosen])
                questions += [(name, variable) for variable in ["", *variables]]
                state["counts"][f"{name}: variables whose importance was not measured"] = count - len(variables)
        else:
            questions = [(name, variable) for name, variable, _ in first["importance"]]
        state["counts"]["held-out samples left out in measuring importance"] = len(rows) - len(chosen)
        exchanged = _exchanged_risks(model, sample, risks.model[chosen], questions, rng.permutation(len(chosen)))
        state |= {"explained": chosen, "importance": exchanged}
    return state


def pool(
    scored: Sequence[State], cohort: Cohort, labels: Labels, sites: Sequence[str] = ()
) -> tuple[np.ndarray, HeldOut]:
    """Return the held-out rows of all folds, and their predictions. `sites` names the folds, if they are sites."""
    rows = np.concatenate([fold["rows"] for fold in scored])
    sizes = [len(fold["rows"]) for fold in scored]
    titles = dict.fromkeys(title for fold in scored for title in fold["rivals"])
    return rows, HeldOut(
        labels=labels.take(rows),
        risks=np.concatenate([fold["risks"] for fold in scored]),
        patients=cohort.patients[rows],
        folds=np.repeat(np.arange(len(scored)), sizes),
        thresholds=np.repeat([fold["threshold"] for fold in scored], sizes),
        # A fold whose blend gave the baselines no weight is its network alone.
        rivals={
            title: np.concatenate([fold["rivals"].get(title, fold["risks"]) for fold in scored]) for title in titles
        },
        spread=None if scored[0]["spread"] is None else np.concatenate([fold["spread"] for fold in scored]),
        comparators=scored[0]["comparators"],
        sites=sites,
    )


def counts(scored: Sequence[State]) -> dict[str, int]:
    return dict(sum((Counter(fold["counts"]) for fold in scored), Counter()))


def importance(scored: Sequence[State], cohort: Cohort, labels: Labels, seed: int) -> pd.DataFrame:
    """How far discrimination falls when an input's or a variable's values are exchanged between held-out samples."""
    by_fold = [{(name, variable): risks for name, variable, risks in fold["importance"]} for fold in scored]
    table = []
    for key in by_fold[0]:
        rows = np.concatenate([fold["rows"][fold["explained"]] for fold in scored])
        risks = np.concatenate([fold["risks"][fold["explained"]] for fold in scored])
        exchanged = np.concatenate([fold[key] for fold in by_fold])
        table.append((*key, *paired_difference(labels.take(rows), risks, exchanged, cohort.patients[rows], seed)))
    return pd.DataFrame(table, columns=["input", "variable", "drop", "low", "high"])


def predictions(cohort: Cohort, rows: np.ndarray, held_out: HeldOut, order: np.ndarray) -> pd.DataFrame:
    """The content of predictions.csv. `order` gives each of the cohort's samples its place in the data."""
    columns = {"fold": held_out.folds, "label": held_out.labels.event, "risk": held_out.risks}
    optional = {"time": held_out.labels.time, "spread": held_out.spread}
    optional["site"] = np.array(held_out.sites, object)[held_out.folds] if held_out.sites else None
    columns |= {name: values for name, values in optional.items() if values is not None}
    return cohort.samples[["id", "patient"]].take(rows).assign(**columns).take(np.argsort(order[rows]))


def _distinct(title: str, taken: Collection[str]) -> str:
    candidates = [title, *(f"{title} ({number})" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in taken)


def _kind_of_comparator(rival: Rival, cohort: Cohort) -> str:
    if rival.weight:  # Only a model saved by version 0.1.0 has one in its blend.
        return BLENDED
    return MAPPED if rival.baseline.published_risks(cohort) is None else PUBLISHED


def _exchanged_risks(
    model: Model, cohort: Cohort, risks: np.ndarray, questions: Sequence[tuple[str, str]], donors: np.ndarray
) -> list[list[object]]:
    """Only the samples that an exchange changes are scored again: most keep a rare code's absence, or a flag's 0."""
    before = {name: cohort.inputs[name].hashes() for name in {name for name, variable in questions if variable}}
    answers: list[list[object]] = []
    for name, variable in progress(questions, "explaining", unit="variable"):
        other, exchanged = perturbation.exchanged(cohort, name, variable, donors), risks.copy()
        rows = np.flatnonzero(other.inputs[name].hashes() != before[name]) if variable else np.arange(len(cohort))
        if len(rows):
            exchanged[rows] = model.risks(other.take(rows)).model
        answers.append([name, variable, exchanged])
    return answers
