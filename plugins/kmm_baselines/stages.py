"""Dividing an outcome's scores into the parts that are fitted one after another."""

from collections.abc import Iterator, Sequence

import numpy as np

import kmm
from kmm.toolkit.outcomes import Objective
from kmm.toolkit.settings import Split


class Stage(Objective):
    """The `columns` of an objective. The others stay as in `held`, which has a row for each sample or one for all."""

    def __init__(self, whole: Objective, columns: slice, held: np.ndarray) -> None:
        self._whole, self._columns, self._held = whole, columns, held
        self.start = whole.start[columns]

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slopes = self._whole.loss(self._with_held(scores))
        return loss, slopes[:, self._columns]

    def curvatures(self, scores: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        whole = self._with_held(scores)
        return self._whole.curvatures(whole, self._whole.loss(whole)[1])[:, self._columns]

    def _with_held(self, scores: np.ndarray) -> np.ndarray:
        whole = np.broadcast_to(self._held, (len(scores), self._whole.width)).copy()
        whole[:, self._columns] = scores
        return whole


def without_departures(objective: Objective, start: np.ndarray) -> Objective:
    """Return the objective of its main scores, with its departures held where `start` has them."""
    if not objective.departures:
        return objective
    return Stage(objective, slice(objective.width - objective.departures), start)


def objectives_by_split(
    outcome: kmm.Outcome, labels: kmm.Labels, splits: Sequence[Split]
) -> Iterator[tuple[Sequence[Objective], Sequence[Objective]]]:
    """For each of the outcome's objectives, yield it on every split's training rows, and on their validation rows."""
    training = zip(*(outcome.objectives(labels.take(split.train)) for split in splits), strict=True)
    validation = zip(*(outcome.objectives(labels.take(split.validation)) for split in splits), strict=True)
    return zip(training, validation, strict=True)
