"""The roles that learn to score samples."""

from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from kmm.base.plugin import Plugin
from kmm.base.snapshots import Snapshots
from kmm.base.state import State
from kmm.cohorts.cohort import Cohort, Labels
from kmm.cohorts.splits import Split
from kmm.recipe.recipe import Recipe
from kmm.roles.features import FeatureBlock, Features
from kmm.roles.outcome import Outcome
from kmm.roles.printing import Coefficients


class Scorer(Plugin):
    """What learners and baselines share. Either can be named in `learners` and in `evaluate.baselines`.

    Attributes:
        takes: The form of the features that it reads: `rows`, the network's `tokens`, or raw `records`.
        steadiness: Its share in a blend, beside the network's 1, unless the validation samples speak for another.
        comparator: Whether it is only reported on, as a clinical score is, and may never be part of the model.
        state: All that `fit` learned, as JSON values and numeric arrays. It is saved in the model.
    """

    role = "learner"
    takes: ClassVar[Literal["rows", "tokens", "records"]]
    steadiness: ClassVar[float] = 0.5
    comparator: ClassVar[bool] = False
    state: State

    @property
    def title(self) -> str:
        """Its name in the report."""
        return self.plugin_name

    @property
    def columns(self) -> tuple[str, ...]:
        """The attributes that it reads beside the inputs."""
        return ()

    def check(self, cohort: Cohort) -> None:
        """Raise `KmmError` before anything is trained if its `columns` cannot be used."""

    def check_state(self) -> None:
        """Raise an error, as a model is loaded, if the saved `state` does not fit this version of the plugin."""

    def for_export(self) -> Self:
        """Return what takes its place in an exported model: itself, or a copy whose `state` needs fewer libraries."""
        return self

    def curve_parameters(self, columns: Sequence[pd.Series]) -> int | None:
        """For a regression, how many parameters it has for the tables' `columns` beyond a straight line for each.

        `None` says that the criteria of sample size do not cover this learner, and the report repeats that.
        """
        return None

    def published_risks(self, cohort: Cohort) -> np.ndarray | None:
        """For a comparator that is a risk already, those risks. They are judged as they stand."""
        return None


class Learner(Scorer):
    """Learns from the features to give each sample the outcome's scores. A model is a blend of learners.

    Scores are on the outcome's scale, such as log-odds. kmm calibrates them afterwards.

    Keep an estimator's numbers in `state`, never the estimator: a linear model's arrays, or
    `kmm.toolkit.forests.forest_state`. Nearest neighbours and kernel machines are patients' rows, which a model may not
    hold; fit a linear model on random features instead. Other learners read the same features, so never change them.

    Attributes:
        is_regression: Whether it has `coefficients`. The report then prints a model that is this learner alone.
        snapshots: During `fit`, where a slow learner may keep its progress, so that a killed run goes on from there.
        epochs: After `fit`, the losses of a learner that trains in epochs, for the report's learning curves.

    Example:
        >>> import kmm, numpy as np
        >>> from sklearn.linear_model import LogisticRegression
        >>> @kmm.register("plain")
        ... class Plain(kmm.Learner):
        ...     def fit(self, features, labels, outcome, splits):
        ...         rows = features.matrix()
        ...         fits = [LogisticRegression().fit(rows[split.train], labels.event[split.train]) for split in splits]
        ...         self.state = {"slopes": np.mean([fit.coef_.T for fit in fits], axis=0)}
        ...         return [rows[split.validation] @ fit.coef_.T for fit, split in zip(fits, splits)]
        ...     def score(self, features):
        ...         return features.matrix() @ self.state["slopes"]
        >>> kmm.testing.check_learner(Plain)
    """

    other_roles = ("baseline",)
    takes: ClassVar[Literal["rows", "tokens", "records"]] = "rows"
    is_regression: ClassVar[bool] = False
    snapshots: Snapshots = Snapshots()
    epochs: Sequence["Epoch"] = ()

    def suits(self, outcome: Outcome, labels: Labels) -> bool:
        """Whether it can be fitted to this kind of outcome."""
        return True

    def follow(self, recipe: Recipe) -> None:
        """Take what it needs from the resolved recipe. Each training side then fits a shallow copy of this learner."""

    def rehearse(self, features: Features) -> None:
        """Raise `KmmError`, given a few samples, for what would stop `fit` later. `kmm validate` calls this."""

    def fit(self, features: Features, labels: Labels, outcome: Outcome, splits: Sequence[Split]) -> list[np.ndarray]:
        """Fit once on each split's `train` rows, and keep all that is learned in `self.state`.

        Args:
            features: All samples of the training side.
            labels: Their labels.
            outcome: The fitted outcome, whose `log_likelihood` can compare settings.
            splits: The rows of each fit. Its `validation` rows may choose a setting, but are never trained on.

        Returns:
            For each split, its own fit's `(validation samples, outcome.width)` scores.

        Raises:
            KmmError: If these data cannot be fitted, for a reason that the user can mend.
        """
        raise NotImplementedError

    def score(self, features: Features) -> np.ndarray:
        """Return the mean `(samples, width)` scores of the fits. It reads only `self.state`, and changes nothing."""
        raise NotImplementedError

    def coefficients(self, blocks: Sequence[FeatureBlock]) -> Coefficients:
        """For a regression, return its scores as a sum over the features, which these blocks show the layout of."""
        raise NotImplementedError


class Epoch(NamedTuple):
    """One pass over the training samples of one split, which is numbered from 0 as `bag`."""

    bag: int
    epoch: int
    train: float
    validation: float
    seconds: float


class Baseline(Scorer):
    """A learner of one score that reads the raw cohort, such as a column that holds a clinical score.

    Scores are log-odds or, for time to event, log hazard ratios.

    Example:
        >>> import kmm
        >>> @kmm.register("points")
        ... class Points(kmm.Baseline):
        ...     columns = ("score",)
        ...     def fit(self, cohort, labels, outcome, splits):
        ...         self.state = {}
        ...         return [self.score(cohort)[split.validation] for split in splits]
        ...     def score(self, cohort):
        ...         return cohort.attributes["score"].to_numpy() - 10
        >>> kmm.testing.check_learner(Points)
    """

    role, other_roles = "baseline", ("learner",)
    takes: ClassVar[Literal["rows", "tokens", "records"]] = "records"

    def suits(self, labels: Labels) -> bool:
        """Whether it can be fitted to this kind of outcome."""
        return True

    def fit(self, cohort: Cohort, labels: Labels, outcome: Outcome, splits: Sequence[Split]) -> list[np.ndarray]:
        """Fit once for each split, and keep all that is learned in `self.state`.

        Args:
            cohort: All samples of the training side, with its `columns` among their attributes.
            labels, outcome, splits: As for `Learner.fit`.

        Returns:
            For each split, its own fit's `(validation samples,)` scores.
        """
        raise NotImplementedError

    def score(self, cohort: Cohort) -> np.ndarray:
        """Return the mean `(samples,)` score of the fits."""
        raise NotImplementedError
