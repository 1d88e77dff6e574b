"""One question that an outcome's predictions answer."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kmm.cohorts.cohort import Labels

# An outcome's columns of predictions, such as `risk`, each with a value for every sample.
Predictions = Mapping[str, np.ndarray]


class View(NamedTuple):
    """An event and its predicted risk: the pair that every metric and the report understand.

    A yes-or-no outcome has one view. An outcome with three classes has one for each class.

    Attributes:
        labels: Whether each sample had this view's event.
        columns: The columns of the predictions that add up to its risk.

    Example:
        >>> import kmm, numpy as np
        >>> not_home = kmm.View(kmm.Labels(np.array([1, 0])), ("p_ward", "p_died"))
        >>> not_home.risks({"p_ward": np.array([0.5, 0.25]), "p_died": np.array([0.25, 0.0])})
        array([0.75, 0.25])
    """

    labels: Labels
    columns: tuple[str, ...]

    def take(self, rows: np.ndarray) -> "View":
        """Return the view of these samples."""
        return View(self.labels.take(rows), self.columns)

    def risks(self, predictions: Predictions) -> np.ndarray:
        """Return each sample's risk of the event."""
        return np.sum([predictions[column] for column in self.columns], axis=0)
