"""A cohort's outcomes, counted for `kmm cohort` and `kmm validate`."""

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.cohorts.private_summaries import shared_quantiles
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.groups import QUARTILES
from kmm.evaluation.observed import happened
from kmm.report.outcome_words import event_counts
from kmm.report.wording import counted, listed, parts
from kmm.runs.judging import Judging


def events_in_words(judging: Judging) -> str:
    """Return `12 positive`, an amount's median or, with several views, the count of each that may be shown."""
    views, labels = judging.views, next(iter(judging.views.values())).labels
    if labels.amount is not None:
        low, median, high = shared_quantiles(np.asarray(labels.amount, float), judging.cohort.patients, QUARTILES)
        middle, quartiles = parts(Estimate(median, low, high), "amount")
        return f"with a median of {middle} (quartiles {quartiles})"
    if judging.by_first_view and labels.time is not None:
        return f"with {listed(event_counts(labels))} by the {'first ' if len(views) > 1 else ''}horizon"
    if len(views) == 1:
        return f"{labels.event.sum()} positive"
    counts = [f"{name}: {_count(views[name].labels)}" for name in judging.shown]
    if judging.withheld:
        counts.append(f"{counted(len(judging.withheld), judging.noun)} of too few patients to show")
    return f"with these events: {'; '.join(counts)}"


def _count(labels: Labels) -> str:
    events = happened(labels).sum()
    return str(events) if labels.known is None else f"{events} of {labels.known.sum()} known"
