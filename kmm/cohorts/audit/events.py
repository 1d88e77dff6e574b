"""The yes-or-no events that an outcome of any kind is screened by."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kmm.cohorts.audit.counts import LabelledRows
from kmm.cohorts.cohort import Labels

# By name. The only one, or the one that a survival outcome predicts, has none.
Events = Mapping[str, LabelledRows]
# Only its copies are sought, since its other signs would repeat those of the events that it joins.
ANY_EVENT = "an event of any kind"


def screened_events(views: Mapping[str, Labels], patients: np.ndarray) -> Events:
    """Return the event of each view, and any competing event. An amount's event is a value in its upper half.

    Views that differ only in their horizon count once.
    """
    first = next(iter(views.values()))
    if all(labels.time is not None and np.array_equal(labels.event, first.event) for labels in views.values()):
        views = {"": first}
    events = {}
    for name, labels in views.items():
        if labels.amount is not None:
            middle = np.median(labels.amount)
            upper = labels.amount > middle if middle < labels.amount.max() else labels.amount == middle
            events[name or "an amount in the upper half"] = replace(labels, event=upper.astype(np.int8))
        else:
            events[name] = labels
        if labels.competing is not None and labels.competing.any():
            events["a competing event"] = Labels(labels.competing.astype(np.int8))
            events[ANY_EVENT] = Labels((labels.competing | (labels.event > 0)).astype(np.int8))
    return {name: LabelledRows(labels, patients) for name, labels in events.items() if _varies(labels)}


def _varies(labels: Labels) -> bool:
    return len(np.unique(labels.event if labels.known is None else labels.event[labels.known])) > 1
