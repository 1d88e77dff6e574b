"""One question that an outcome's predictions answer."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from kmm.cohorts.cohort import Labels

# An outcome's columns of predictions, such as `risk`, each with a value for every sample.
Predictions = Mapping[str, np.ndarray]


class View(NamedTuple):
    """An event and its predicted risk: the pair that every metric and the report understand.

    A yes-or-no outcome has one view. An outcome with three classes has one for each class. A continuous
    outcome has one whose labels hold an `amount`, and whose column is the predicted value.

    Attributes:
        labels: Whether each sample had this view's event.
        columns: The columns of the predictions that add up to its risk.
        title: The event or the amount in words, without any horizon, such as `grade is moderate or higher`.
        interval: For an amount, the columns that bound its 90% prediction interval.
        centre: For an amount, what the predicted value is among patients who are alike.

    Example:
        >>> import kmm, numpy as np
        >>> not_home = kmm.View(kmm.Labels(np.array([1, 0])), ("p_ward", "p_died"))
        >>> not_home.risks({"p_ward": np.array([0.5, 0.25]), "p_died": np.array([0.25, 0.0])})
        array([0.75, 0.25])
    """

    labels: Labels
    columns: tuple[str, ...]
    title: str = ""
    interval: tuple[str, str] | None = None
    centre: Literal["mean", "median"] = "mean"

    def take(self, rows: np.ndarray) -> "View":
        """Return the view of these samples."""
        return self._replace(labels=self.labels.take(rows))

    def risks(self, predictions: Predictions) -> np.ndarray:
        """Return each sample's risk of the event, or its predicted amount."""
        return np.sum([predictions[column] for column in self.columns], axis=0)
