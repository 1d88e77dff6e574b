"""The roles that need no Keras. Encoders and fusions are in `kmm.network.encoder`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from kmm.base.plugin import Plugin
from kmm.base.state import State

if TYPE_CHECKING:
    import numpy as np

    from kmm.cohorts.cohort import Cohort, Labels, Request
    from kmm.cohorts.splits import Split
    from kmm.recipe.recipe import Recipe


class Source(Plugin):
    """Reads files into a cohort. Its settings are the recipe's `data` block."""

    role = "source"

    def read(self, request: Request) -> Cohort:
        """Return the samples and their inputs. For training, put every guess that was made into `Cohort.settled`."""
        raise NotImplementedError

    @staticmethod
    def saved_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings that a model keeps: all but those true only of its training data, such as their end.

        It runs on saving and again on loading, so a second call must change nothing.
        """
        return dict(settings)


class Preparer(Plugin):
    """Learns from training samples only, then turns any samples into another form, each independently of the rest.

    `takes` and `gives` name forms. An input's kind is a form, held as `Records`; the others are held as `Prepared`.
    """

    role = "preparer"
    takes: ClassVar[str]
    gives: ClassVar[str]
    state: State

    def fit(self, data: Any, patients: np.ndarray) -> None:
        """Put all that is learned into `self.state`. `patients` holds a number for each sample's patient."""
        self.state = {}

    def transform(self, data: Any) -> Any:
        raise NotImplementedError

    def implied_settings(self) -> Mapping[str, Any]:
        """The settings of its input that its `state` reveals. They fill the gaps in an older model's recipe."""
        return {}

    def draws(self) -> Sequence[Preparer]:
        """The fitted preparer once for each imputation. A prediction is the mean over them."""
        return [self]


class Outcome(Plugin):
    """Reads the labels, and links the network's score to a loss and a risk.

    Attributes:
        depends_on_scores: Whether `targets_given` differs from `targets`. Training then calls it before each epoch.
        takes_class_weight: Whether a weight on the events shifts the best score by its logarithm, as for log-odds.
    """

    role = "outcome"
    depends_on_scores: ClassVar[bool] = False
    takes_class_weight: ClassVar[bool] = True
    state: State

    @property
    def columns(self) -> tuple[str, ...]:
        """The attributes that hold the outcome."""
        raise NotImplementedError

    def labels(self, cohort: Cohort) -> Labels:
        raise NotImplementedError

    def fit(self, labels: Labels) -> None:
        """Put what is learned from the training labels into `self.state`."""
        self.state = {}

    def targets(self, labels: Labels) -> np.ndarray:
        """Return the float32 `(samples, k)` array that `loss` compares scores with. Column 0 is the event."""
        raise NotImplementedError

    def targets_given(self, labels: Labels, scored: Labels, scores: np.ndarray) -> np.ndarray:
        """As `targets`, with any part that depends on the model, such as a baseline hazard, fitted to `scored`."""
        return self.targets(labels)

    def loss(self, targets: Any, scores: Any, ops: Any) -> Any:
        """Return the negative log-likelihood of the `(samples, 1)` scores. `ops` is `keras.ops` or NumPy."""
        raise NotImplementedError

    def risk(self, scores: np.ndarray) -> np.ndarray:
        """Return the probability that each score stands for."""
        raise NotImplementedError

    def total_loss(self, labels: Labels, scores: np.ndarray) -> float:
        """The loss of these samples' scores together, by which recalibration and blending choose."""
        import numpy as np  # not above, so that a mistake in a recipe is reported at once

        return float(self.loss(self.targets_given(labels, labels, scores), scores[:, None], np).sum())

    def caution(self) -> str | None:
        """What the user of a saved model should be told about its `state`, if anything."""
        return None


class Baseline(Plugin):
    """A simple model on the network's inputs. Scores are log-odds or, for time to event, log hazard ratios.

    `steadiness` is its share in a blend, beside the network's 1, until there are enough events to choose the shares.
    A `comparator`, such as a clinical score, is only reported on: it never joins the blend.
    """

    role = "baseline"
    comparator: ClassVar[bool] = False
    steadiness: ClassVar[float] = 0.5
    state: State

    @property
    def title(self) -> str:
        """Its name in the report."""
        return self.plugin_name

    @property
    def columns(self) -> tuple[str, ...]:
        """The attributes that it reads beside the inputs."""
        return ()

    def suits(self, labels: Labels) -> bool:
        """Whether it can be fitted to this kind of outcome."""
        return True

    def check(self, cohort: Cohort) -> None:
        """Raise `KmmError` before anything is trained if its `columns` cannot be used."""

    def published_risks(self, cohort: Cohort) -> np.ndarray | None:
        """For a comparator that is a risk already, those risks. They are judged as they stand."""
        return None

    def fit(self, cohort: Cohort, labels: Labels, outcome: Outcome, splits: Sequence[Split]) -> list[np.ndarray]:
        """Fit once for each split, keep the result in `self.state`, and return each split's validation scores."""
        raise NotImplementedError

    def score(self, cohort: Cohort) -> np.ndarray:
        """Return the mean score of the fits."""
        raise NotImplementedError


class Simulator(Plugin):
    """Writes an invented cohort in a real layout, with every sample's true risk in `truth.csv`.

    `demo` holds the recipe, the number of patients and the overrides with which `kmm demo` shows it.
    """

    role = "simulator"
    patients: ClassVar[int]
    demo: ClassVar[tuple[str, int, Mapping[str, Any]] | None] = None

    def write(self, folder: Path, patients: int, seed: int) -> None:
        raise NotImplementedError


class Defaults(Plugin):
    """Fills the gaps in a recipe, so that the core need know no plugin by name.

    `bridges` names the preparer or encoder that leads on from each form when a chain does not say.
    """

    role = "defaults"
    bridges: ClassVar[Mapping[str, str]]

    def choose(self, recipe: Recipe, cohort: Cohort, labels: Labels) -> Mapping[str, Any]:
        """Return a recipe's worth of values, of which only those that `recipe` leaves out are used."""
        raise NotImplementedError
