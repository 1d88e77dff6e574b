"""Several yes-or-no outcomes of one sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit

import kmm
from kmm.toolkit.outcomes import LogOdds, Objective
from kmm.toolkit.printing import Formula
from kmm_outcomes.cells import categories
from kmm_outcomes.events import Spelling, event_title, read_events
from kmm_outcomes.likelihood import ByObjectives, softplus

# Splits spread the combinations of so many labels evenly.
_STRATIFIED = 12


@kmm.register("multilabel")
class Multilabel(ByObjectives):
    """Several events, of which a sample may have any number. A prediction has `risk_COLUMN` for each.

    An empty cell means that the label is not known. That sample then teaches, and is judged on, its other labels.

    Args:
        columns: The column of each event.
        positive: The value, or values, that mean it happened. Not needed for 0/1, yes/no or true/false.

    Example:
        >>> import numpy as np
        >>> Multilabel(("effusion", "oedema")).predict(np.array([[0.0, np.log(3)]]))
        {'risk_effusion': array([0.5]), 'risk_oedema': array([0.75])}
    """

    def __init__(self, columns: tuple[str, ...], positive: Spelling = None) -> None:
        if not columns or len(set(columns)) < len(columns):
            raise kmm.KmmError("outcome.columns must name the column of each label once.")
        self._columns, self.positive = columns, positive

    @property
    def columns(self) -> tuple[str, ...]:
        return self._columns

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def title(self) -> str:
        return ", ".join(self.columns)

    def settle(self, cohort: kmm.Cohort) -> Mapping[str, Any]:
        for column, values in zip(self.columns, _values(self.labels(cohort)).T, strict=True):
            if not (np.any(values == 0) and np.any(values == 1)):
                raise kmm.KmmError(
                    f"outcome.columns: {column!r} has {np.sum(values == 1)} samples with the event and "
                    f"{np.sum(values == 0)} without it, and needs both. An empty cell means that the label is not "
                    "known, so write 0 where the event did not happen. Otherwise check outcome.positive."
                )
        return {}

    def labels(self, cohort: kmm.Cohort) -> kmm.Labels:
        values = np.empty((len(cohort), self.width))
        counts: dict[str, int] = {}
        for number, column in enumerate(self.columns):
            unknown = categories(cohort, column).isna().to_numpy()
            own = read_events(cohort, column, self.positive, aside=unknown)
            values[:, number] = np.where(unknown, np.nan, own.event)
            counts |= own.counts
            if unknown.any():
                counts[f"{column}: samples without this label, left out for it alone"] = int(unknown.sum())
        first = values[:, :_STRATIFIED] == 1
        return kmm.Labels(first @ 2 ** np.arange(first.shape[1]), values=values, counts=counts)

    def label_columns(self, labels: kmm.Labels) -> Mapping[str, np.ndarray]:
        return {f"label_{column}": own for column, own in zip(self.columns, _values(labels).T, strict=True)}

    def targets(self, labels: kmm.Labels) -> np.ndarray:
        """Return each event, and then whether each is known."""
        values = _values(labels)
        return np.hstack([values == 1, ~np.isnan(values)]).astype(np.float32)

    def loss(self, targets: Any, scores: Any, ops: Any) -> Any:
        events, known = targets[:, : self.width], targets[:, self.width :]
        return ops.sum(known * softplus(scores, ops) - events * scores, axis=1, keepdims=True)

    def objectives(self, labels: kmm.Labels) -> list[Objective]:
        return [LogOdds(view.labels.event, view.labels.known) for view in self.views(labels).values()]

    def predict(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        return {f"risk_{column}": risks for column, risks in zip(self.columns, expit(scores).T, strict=True)}

    def formula(self, reference: np.ndarray) -> Formula:
        names = [f"lp_{column}" for column in self.columns]
        return Formula(
            dict(zip(names, np.eye(self.width), strict=True)),
            dict(zip(names, reference, strict=True)),
            [f"risk_{column} = 1 / (1 + exp(-lp_{column}))" for column in self.columns],
            {f"lp_{column}": f"Odds ratio, {column}" for column in self.columns},
        )

    def views(self, labels: kmm.Labels) -> Mapping[str, kmm.View]:
        views = {}
        for column, values in zip(self.columns, _values(labels).T, strict=True):
            known = ~np.isnan(values)
            own = kmm.Labels((values == 1).astype(np.int8), known=None if known.all() else known)
            views[column] = kmm.View(own, (f"risk_{column}",), event_title(column, self.positive))
        return views


def _values(labels: kmm.Labels) -> np.ndarray:
    assert labels.values is not None
    return labels.values
