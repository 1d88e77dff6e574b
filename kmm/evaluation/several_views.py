"""Results over all the views of an outcome that has several, such as one for each class."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kmm.base.privacy import FEW_PATIENTS
from kmm.evaluation import sites
from kmm.evaluation.discrimination import auprc, auroc, harrell_c
from kmm.evaluation.estimate import Estimate, Statistic
from kmm.evaluation.groups import count_patients
from kmm.evaluation.headline import Headline
from kmm.evaluation.held_out import HeldOut
from kmm.evaluation.observed import Observed, happened
from kmm.evaluation.view import Predictions, View

_Metric = Callable[[Observed, np.ndarray], Statistic]
_RANKINGS: dict[str, _Metric] = {"c_index": harrell_c, "auroc": auroc}
_LEAST_CHANCE = float(np.finfo(float).eps)


def large_enough(views: Mapping[str, View], patients: np.ndarray) -> list[str]:
    """Name the views that may be shown: enough patients had the event, and enough did not."""
    events = {name: happened(view.labels) for name, view in views.items()}
    return [
        name
        for name, event in events.items()
        if min(count_patients(patients[event]), count_patients(patients[~event])) >= FEW_PATIENTS
    ]


def shared_ranking(views: Sequence[HeldOut]) -> str:
    """The metric that models are compared by: Harrell's C if every view is a time to event, and else AUROC."""
    return "c_index" if views and all(view.labels.time is not None for view in views) else "auroc"


def judge_views(views: Sequence[HeldOut]) -> Headline:
    """Return the macro means: each view in which a metric is defined counts equally. All hold the same samples."""
    rankings = dict.fromkeys([shared_ranking(views), "auroc"])
    pooled = {name: _macro_mean(_RANKINGS[name], views).interval(0, 1) for name in rankings}
    pooled["auprc"] = _macro_mean(auprc, views).logit_interval()
    if not views or not views[0].sites:
        return Headline(pooled, {})
    by_site = _by_site(views)
    summaries = {name: sites.summarise_rankings(_site_points(_RANKINGS[name], by_site)) for name in rankings}
    return Headline(pooled, summaries)


def lead_over_views(views: Sequence[HeldOut], others: Sequence[np.ndarray]) -> Estimate:
    """Return the macro mean of AUROC, or Harrell's C, minus that of the `others`, which are risks for each view."""
    metric = _RANKINGS[shared_ranking(views)]
    theirs = [replace(view, risks=risks) for view, risks in zip(views, others, strict=True)]
    if not views or not views[0].sites:
        return (_macro_mean(metric, views) - _macro_mean(metric, theirs)).interval(-1, 1)
    pairs = zip(_by_site(views), _by_site(theirs), strict=True)
    differences = [_macro_mean(metric, own) - _macro_mean(metric, other) for own, other in pairs]
    return sites.summarise_differences(differences).average


def log_loss(views: Sequence[View], predictions: Predictions, patients: np.ndarray) -> Estimate:
    """Return the mean negative logarithm of the chance that was given to what happened.

    Where the predictions are shares among classes, that is the chance of the sample's own class. Otherwise each
    view's own loss is added up, as in `Outcome.log_likelihood`.
    """
    if (chances := _chances_of_own_class(views, predictions)) is not None:
        return Observed(views[0].labels, patients).mean(_surprise(chances)).interval(0)
    total = Statistic(0.0, 0.0)
    for view in views:
        observed, risks = Observed(view.labels, patients), view.risks(predictions)
        total += observed.mean(_surprise(np.where(observed.event, risks, 1 - risks)))
    return total.interval(0)


def _surprise(chances: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(chances, _LEAST_CHANCE))


def _chances_of_own_class(views: Sequence[View], predictions: Predictions) -> np.ndarray | None:
    """A sample's class is the column that belongs to just those views whose event it had. Without classes, `None`."""
    if any(view.labels.time is not None for view in views):
        return None
    events = np.column_stack([happened(view.labels) for view in views])
    viewed = [column for column in predictions if any(column in view.columns for view in views)]
    for classes in viewed, list(predictions):
        chances = np.column_stack([predictions[column] for column in classes])
        own = np.column_stack(
            [(events == [column in view.columns for view in views]).all(axis=1) for column in classes]
        )
        if np.allclose(chances.sum(axis=1), 1, atol=1e-4) and own.any(axis=1).all():
            return chances.sum(axis=1, where=own, dtype=float)
    return None


def _macro_mean(metric: _Metric, views: Sequence[HeldOut]) -> Statistic:
    """Each patient's influences are averaged too, so the interval allows for the views sharing their patients."""
    statistics = [metric(view.observed, view.risks) for view in views]
    defined = [statistic for statistic in statistics if not math.isnan(statistic.value)]
    return sum(defined, Statistic(0.0, 0.0)) / len(defined) if defined else Statistic()


def _by_site(views: Sequence[HeldOut]) -> list[list[HeldOut]]:
    """For each site that is large enough, its samples in those views that have enough events there."""
    parts = [[view.take(rows) for view in views] for rows, _ in sites.each_site(views[0])]
    return [[view for view in part if sites.enough_events(Observed(view.labels))] for part in parts]


def _site_points(metric: _Metric, by_site: Sequence[Sequence[HeldOut]]) -> list[tuple[Estimate, Observed]]:
    return [(_macro_mean(metric, part).interval(0, 1), Observed(part[0].labels)) for part in by_site if part]
