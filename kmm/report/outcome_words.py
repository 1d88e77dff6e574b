"""What is predicted, and for whom it was measured, in words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation.amounts import COVERAGE
from kmm.evaluation.groups import count_patients
from kmm.evaluation.observed import happened
from kmm.evaluation.view import View
from kmm.report.wording import counted, listed
from kmm.roles.outcome import Outcome


def outcome_in_words(outcome: Outcome, labels: Labels, unit: str | None) -> str:
    """Say what the outcome is. No class or label is named, since too few patients may have it."""
    views = list(outcome.views(labels).values())
    if len(views) == 1 or outcome.first_view_leads:
        return view_in_words(outcome, views[0], unit, further=views[1:])
    if classes := len(outcome.class_columns):
        return f"{outcome.title}, which is one of {classes} {'ordered ' if outcome.ordered else ''}classes."
    if view_noun(outcome, len(views)) == "label":
        return f"{len(views)} labels, of which a sample may have any."
    return f"{outcome.title}, in {len(views)} views."


def view_noun(outcome: Outcome, views: int) -> str:
    """What the report calls one of the outcome's several views."""
    if outcome.class_columns:
        return "cut" if outcome.ordered else "class"
    return "label" if len(outcome.columns) == views else "view"


def view_in_words(outcome: Outcome, view: View, unit: str | None, further: Sequence[View] = ()) -> str:
    """Say what one view's event or amount is. The horizons of `further` views are named too."""
    title, labels = view.title or outcome.title, view.labels
    if labels.amount is not None:
        interval = f", with a {COVERAGE:.0%} prediction interval" if view.interval else ""
        return f"{title}. The model predicts its {view.centre}{interval}."
    if labels.horizon is None:
        return f"{title}."
    horizons = [span(own.labels.horizon, unit) for own in further if own.labels.horizon is not None]
    words = f"{title}, within {span(labels.horizon, unit)}"
    words += f" (and also within {listed(horizons)})" if horizons else ""
    words += "." if unit else ", in the unit of the follow-up time."
    if labels.competing is not None:
        words += f" Competing event: {outcome.competing_title or 'any that rules this one out'}."
    if labels.entry is not None:
        words += " A patient is at risk only from their time of entry."
    return words


def span(time: float, unit: str | None) -> str:
    """Write a horizon, as in `1,826 days`."""
    return f"{time:,.10g} {(unit or '').removesuffix('s' if time == 1 else '')}".strip()


def event_counts(labels: Labels) -> list[str]:
    """Count the events and any competing ones; for time to event, by the horizon."""
    competing = labels.until_horizon().competing
    events = counted(happened(labels).sum(), "event")
    return [events] if competing is None else [events, f"{competing.sum():,} competing"]


def held_out_in_words(patients: np.ndarray, labels: Labels | None) -> str:
    """Count the held-out samples and, given the labels of one event, its events."""
    words = f"{counted(len(patients), 'sample')} from {counted(count_patients(patients), 'patient')}"
    if labels is None:
        return words
    return f"{words}, with {listed(event_counts(labels))}{'' if labels.time is None else ' by the horizon'}"
