"""What is predicted, and for whom it was measured, in words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kmm.cohorts.cohort import Cohort, Labels
from kmm.evaluation.amounts import COVERAGE
from kmm.evaluation.classes import large_classes
from kmm.evaluation.groups import count_patients
from kmm.evaluation.observed import happened
from kmm.evaluation.several_views import large_enough
from kmm.evaluation.view import View
from kmm.report.wording import counted, listed
from kmm.roles.outcome import Outcome

_MOST_NAMED = 12


def outcome_in_words(outcome: Outcome, labels: Labels, cohort: Cohort) -> str:
    """Say what the outcome is. Its classes or labels are named if they are few, and enough patients have each."""
    views = outcome.views(labels)
    if len(views) == 1 or outcome.first_view_leads:
        first, *further = views.values()
        return view_in_words(outcome, first, cohort.time_unit, further)
    if classes := list(outcome.class_columns):
        words = f"{outcome.title}, which is one of {len(classes)} {'ordered ' if outcome.ordered else ''}classes"
        names, named = classes, large_classes(outcome.class_columns, labels, cohort.patients)
    else:
        is_label = view_noun(outcome, len(views)) == "label"
        words = f"each of {len(views)} yes-or-no labels" if is_label else f"{outcome.title}, in {len(views)} parts"
        names, named = list(views), large_enough(views, cohort.patients)
    return f"{words}: {listed(names)}." if named == names and len(names) <= _MOST_NAMED else f"{words}."


def view_noun(outcome: Outcome, views: int) -> str:
    """What the report calls one of the outcome's several views."""
    if outcome.class_columns:
        return "cut-off" if outcome.ordered else "class"
    return "label" if len(outcome.columns) == views else "part"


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


def samples_in_words(patients: np.ndarray, labels: Labels | None = None) -> str:
    """Count the patients, their samples if some have several and, given the labels of one event, its events."""
    words = counted(count := count_patients(patients), "patient")
    if count < len(patients):
        words = f"{counted(len(patients), 'sample')} from {words}"
    if labels is None:
        return words
    return f"{words}, with {listed(event_counts(labels))}{'' if labels.time is None else ' by the horizon'}"
