"""The role that says what is predicted."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from kmm.base.plugin import Plugin
from kmm.base.state import State
from kmm.cohorts.cohort import Cohort, Labels
from kmm.evaluation.observed import Observed
from kmm.evaluation.view import Predictions, View
from kmm.roles.calibration import Calibration, fit_calibration, fit_level
from kmm.roles.hazards import LogHazards, RiskSets
from kmm.roles.objective import Differenced, LogOdds, Objective
from kmm.roles.printing import Formula

_LEAST_RISK = 1e-12


class Outcome(Plugin):
    """Reads the labels, and owns all that depends on their kind: the scores' width, the loss and the predictions.

    Every learner gives each sample `width` scores. An outcome of one event implements `columns`, `labels`, `targets`,
    `loss` and `risk`. A wider one implements `width`, `predict` and `views` in place of `risk`.

    Attributes:
        depends_on_scores: Whether `targets_given` differs from `targets`. Training then calls it before each epoch.
        takes_class_weight: Whether a weight on the events shifts the best score by its logarithm, as for log-odds.
            Only an outcome of width 1 can take one.
        ordered: Whether its `class_columns` go from the lowest class to the highest.
        first_view_leads: Whether a run is judged by the first of several views, and not by their mean.
        first_score_ranks: Whether, of several scores, the first says how high a sample stands and the others only
            refine that. A baseline, which gives one score, then suits it.
        state: All that `fit` learned, as JSON values and numeric arrays.

    Example:
        >>> import kmm, numpy as np
        >>> from scipy.special import expit
        >>> class Brier(kmm.Outcome):
        ...     columns = ("died",)
        ...     def labels(self, cohort):
        ...         return kmm.Labels(cohort.attributes["died"].to_numpy(int))
        ...     def targets(self, labels):
        ...         return labels.event[:, None].astype(np.float32)
        ...     def loss(self, targets, scores, ops):
        ...         return (targets - 1 / (1 + ops.exp(-scores))) ** 2
        ...     def risk(self, scores):
        ...         return expit(scores)
        >>> Brier().predict(np.array([[0.0], [np.log(3)]]))
        {'risk': array([0.5 , 0.75])}
    """

    role = "outcome"
    depends_on_scores: ClassVar[bool] = False
    takes_class_weight: ClassVar[bool] = True
    ordered: ClassVar[bool] = False
    first_view_leads: ClassVar[bool] = False
    first_score_ranks: ClassVar[bool] = False
    state: State

    @property
    def width(self) -> int:
        """How many scores a sample has. It follows from the settings."""
        return 1

    @property
    def columns(self) -> tuple[str, ...]:
        """The attributes that hold the outcome."""
        raise NotImplementedError

    @property
    def prediction_columns(self) -> list[str]:
        """The columns that `predict` gives, once fitted."""
        return list(self.predict(np.zeros((1, self.width))))

    @property
    def class_columns(self) -> Mapping[str, str]:
        """If each sample is in one class, each class's name with the column of its probability, by class number."""
        return {}

    @property
    def title(self) -> str:
        """What is predicted, in words, without any horizon."""
        return self.columns[0]

    @property
    def competing_title(self) -> str:
        """The events that rule this one out, in words, if its labels have any."""
        return ""

    def settle(self, cohort: Cohort) -> Mapping[str, Any]:
        """Return the settings that the recipe left open, such as the classes. kmm writes them into it.

        The outcome is then made anew with them. Before that, only `columns` is used.

        Args:
            cohort: All samples, held-out ones too. So settle names here, and learn statistics in `fit`.

        Returns:
            Arguments of the constructor, as JSON values. Those that the recipe gives are kept.
        """
        return {}

    def labels(self, cohort: Cohort) -> Labels:
        """Read each sample's outcome, whatever the other samples are.

        Args:
            cohort: The samples, with `columns` in their `attributes`.

        Returns:
            Labels whose `event` is 0 or 1, or the class's number from 0.

        Raises:
            KmmError: For a value that is missing or is no outcome. `cohort.place` names its cell.
        """
        raise NotImplementedError

    def label_columns(self, labels: Labels) -> Mapping[str, np.ndarray]:
        """Return what happened to each sample, as the columns that `predictions.csv` holds."""
        columns = {
            "label": labels.event if labels.amount is None else labels.amount,
            "time": labels.time,
            "competing": None if labels.competing is None else labels.competing.astype(np.int8),
            "entry": labels.entry,
        }
        return {name: column for name, column in columns.items() if column is not None}

    def fit(self, labels: Labels) -> None:
        """Put what is learned from the training labels into `self.state`."""
        self.state = {}

    def targets(self, labels: Labels) -> np.ndarray:
        """Return the float32 array, with a row for each sample, that `loss` compares scores with.

        For an outcome that takes a class weight, column 0 is the event.
        """
        raise NotImplementedError

    def targets_given(self, labels: Labels, scored: Labels, scores: np.ndarray) -> np.ndarray:
        """As `targets`, with any part that depends on the model, such as a baseline hazard, fitted to `scored`."""
        return self.targets(labels)

    def loss(self, targets: Any, scores: Any, ops: Any) -> Any:
        """Return the `(samples, 1)` loss that trains the network.

        It need not be a likelihood, since risks are calibrated by `log_likelihood`.

        Args:
            targets: Some rows of what `targets` returned.
            scores: Those samples' `(samples, width)` scores.
            ops: `keras.ops` or NumPy, whichever the arrays belong to. Use only functions that both have.
        """
        raise NotImplementedError

    def objectives(self, labels: Labels) -> list[Objective]:
        """Return what regression and LightGBM minimise. Each is fitted alone, and takes the next of the scores.

        By default, one score of an event has the logistic likelihood, or Cox's. Any other outcome has its `loss`.
        """
        if self.width > 1 or labels.amount is not None or labels.event.max(initial=0) > 1:
            targets = self.targets(labels).astype(float)
            return [Differenced(lambda scores: self.loss(targets, scores, np), len(labels), self.width)]
        if labels.time is None:
            return [LogOdds(labels.event, labels.known)]
        return [LogHazards([RiskSets(labels, -np.inf, labels.horizon or np.inf)], np.ones((1, 1)))]

    def risk(self, scores: np.ndarray) -> np.ndarray:
        """For an outcome of width 1, return the probability that each of the `(samples,)` scores stands for."""
        raise NotImplementedError

    def predict(self, scores: np.ndarray) -> Predictions:
        """Return the columns of a prediction, by name, for `(samples, width)` scores."""
        return {"risk": self.risk(scores[:, 0])}

    def formula(self, reference: np.ndarray) -> Formula | None:
        """Write `predict` down for a regression's report, given the reference patient's `(width,)` scores."""
        return None

    def views(self, labels: Labels) -> Mapping[str, View]:
        """Return, by name, each event that the predictions are judged on. A sole view needs no name."""
        return {"": View(labels, ("risk",), self.title)}

    def log_likelihood(self, labels: Labels, scores: np.ndarray) -> float:
        """Return how well `(samples, width)` scores fit these labels, in all. Calibration and the blend maximise it.

        By default it adds up each view's own, which is greatest for the true risks whatever the outcome is. For an
        amount, it goes by the `loss`.
        """
        if labels.amount is not None:
            return -float(self.loss(self.targets(labels), scores, np).sum())
        predictions, total = self.predict(scores), 0.0
        for view in self.views(labels).values():
            observed, risks = Observed(view.labels), view.risks(predictions).clip(_LEAST_RISK, 1 - _LEAST_RISK)
            total += observed.cases @ np.log(risks) + observed.controls @ np.log1p(-risks)
        return float(total)

    def calibrate(self, labels: Labels, scores: np.ndarray) -> Calibration:
        """Return the line under which these `(samples, width)` scores fit the labels best."""
        if not self.rarer_class_size(labels):
            return Calibration()
        return fit_calibration(partial(self.log_likelihood, labels), scores)

    def relevel(self, labels: Labels, scores: np.ndarray) -> Calibration:
        """As `calibrate`, with the slope held at 1. `kmm update` calls this where events are few."""
        return fit_level(partial(self.log_likelihood, labels), scores)

    def finish(self, labels: Labels, scores: np.ndarray) -> None:
        """Add to `self.state` what is learned from the model's own scores of the validation samples."""

    def rarer_class_size(self, labels: Labels) -> int:
        """The size of the rarer class, in the view where that is largest. Censored samples count as having no event.

        Every sample of an amount counts.
        """
        if labels.amount is not None:
            return len(labels)
        events = [int(view.labels.until_horizon().event.sum()) for view in self.views(labels).values()]
        return max(min(count, len(labels) - count) for count in events)

    def caution(self) -> str | None:
        """What the user of a saved model should be told about its `state`, if anything."""
        return None
