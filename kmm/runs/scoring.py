"""Scoring held-out samples with a fitted model, and pooling the folds' scores."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from kmm.base.state import State
from kmm.cohorts.cohort import Cohort, Labels
from kmm.evaluation.held_out import BLENDED, FLAG_ALL, MAPPED, MODEL, PUBLISHED, HeldOut
from kmm.evaluation.view import Predictions, View
from kmm.features.preparation import PreparedFeatures
from kmm.model.blend import Member
from kmm.model.model import Model
from kmm.runs import importance
from kmm.runs.judging import Judging


def score(
    model: Model,
    baselines: Sequence[Member],
    cohort: Cohort,
    labels: Labels,
    rows: np.ndarray,
    folds: int,
) -> State:
    """Return all that the report needs about these held-out rows, in a form that a snapshot can hold.

    A blend's own learners are reported on beside the baselines.
    """
    held = cohort.take(rows)
    titles: dict[Member, str] = {}
    for member in (*model.blend.members, *baselines):
        titles[member] = _distinct(member.learner.title, [MODEL, FLAG_ALL, *titles.values()])
    compared = list(titles) if len(model.blend.members) > 1 else baselines
    features = PreparedFeatures(model.preparation, held)
    scored = model.score(features, compared)
    counts, comparators = dict(scored.counts), {}
    by_title = {titles[member]: scored.members[member] for member in compared}
    for member in compared:
        if member.learner.comparator:
            title, mapped = titles[member], scored.members[member]
            # A published risk is that of one event, so it cannot stand for several columns.
            published = member.learner.published_risks(held) if len(mapped) == 1 else None
            lacking = held.attributes.reindex(columns=list(member.learner.columns)).isna().any(axis=1).to_numpy()
            by_title[title] = {
                column: np.where(lacking, np.nan, risks if published is None else published)
                for column, risks in mapped.items()
            }
            counts[f"{title}: missing, so left out of the comparison with it"] = int(lacking.sum())
            # Only a model of format 1 has one in its blend.
            comparators[title] = BLENDED if member.weight else MAPPED if published is None else PUBLISHED
    state: State = {
        "rows": rows,
        "predictions": scored.predictions,
        "spread": scored.spread,
        "counts": counts,
        "learners": {titles[member]: member.weight for member in model.blend.members},
        "baselines": by_title,
        "comparators": comparators,
        "thresholds": model.thresholds,
        "importance": [],
    }
    if model.recipe.evaluate.explain:
        risks = next(iter(model.outcome.views(labels).values())).risks(scored.predictions)
        state |= importance.measure(model, held, features, scored.predictions, risks, folds)
    return state


def held_out_rows(scored: Sequence[State]) -> np.ndarray:
    return np.concatenate([fold["rows"] for fold in scored])


def held_out_folds(scored: Sequence[State]) -> np.ndarray:
    return np.repeat(np.arange(len(scored)), [len(fold["rows"]) for fold in scored])


def pool(scored: Sequence[State], cohort: Cohort, name: str, view: View, sites: Sequence[str] = ()) -> HeldOut:
    """Return one view of all folds' held-out rows. `sites` names the folds, if they are sites."""
    rows, folds = held_out_rows(scored), held_out_folds(scored)
    # The spread between imputations is that of the first column.
    has_spread = _has_spread(scored) and list(view.columns) == list(scored[0]["predictions"])[:1]
    return HeldOut(
        labels=view.labels.take(rows),
        risks=view.risks(pooled_predictions(scored)),
        patients=cohort.patients[rows],
        folds=folds,
        thresholds=np.array([fold["thresholds"][name] for fold in scored])[folds],
        baselines={title: view.risks(pooled_predictions(scored, title)) for title in scored[0]["baselines"]},
        spread=np.concatenate([fold["spread"] for fold in scored]) if has_spread else None,
        comparators=scored[0]["comparators"],
        sites=sites,
    )


def pooled_predictions(scored: Sequence[State], baseline: str | None = None) -> Predictions:
    """All folds' predictions: the model's, or those of the baseline with this title."""
    return _joined([fold["predictions"] if baseline is None else fold["baselines"][baseline] for fold in scored])


def learners(scored: Sequence[State]) -> dict[str, float]:
    """Each of the model's learners, by title, with its mean weight over the folds."""
    return {title: float(np.mean([fold["learners"][title] for fold in scored])) for title in scored[0]["learners"]}


def counts(scored: Sequence[State]) -> dict[str, int]:
    return dict(sum((Counter(fold["counts"]) for fold in scored), Counter()) + Counter(importance.left_out(scored)))


def predictions(scored: Sequence[State], judging: Judging, order: np.ndarray, sites: Sequence[str]) -> pd.DataFrame:
    """The content of predictions.csv. `order` gives each of the cohort's samples its place in the data."""
    cohort, rows, folds = judging.cohort, held_out_rows(scored), held_out_folds(scored)
    happenings = judging.outcome.label_columns(judging.labels.take(rows))
    labels = {name: column for name, column in happenings.items() if name.startswith("label")}
    columns = {"fold": folds, **labels, **pooled_predictions(scored), **happenings}
    if _has_spread(scored):
        columns["spread"] = np.concatenate([fold["spread"] for fold in scored])
    if sites:
        columns["site"] = np.array(sites, object)[folds]
    return cohort.samples[["id", "patient"]].take(rows).assign(**columns).take(np.argsort(order[rows]))


def _has_spread(scored: Sequence[State]) -> bool:
    return all(fold["spread"] is not None for fold in scored)


def _distinct(title: str, taken: Collection[str]) -> str:
    candidates = [title, *(f"{title} ({number})" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in taken)


def _joined(folds: Sequence[Predictions]) -> Predictions:
    return {column: np.concatenate([fold[column] for fold in folds]) for column in folds[0]}
