"""A fitted model: from raw files to risks."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.base.state import State
from kmm.base.terminal import log
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.expectations import Expectations
from kmm.cohorts.profile import Profile
from kmm.cohorts.screening import screen
from kmm.evaluation.view import Predictions
from kmm.features.extraction import Checkpoints, Extraction
from kmm.features.preparation import Preparation, PreparedFeatures
from kmm.model.blend import Blend, Member
from kmm.model.exporting import export_on_tensorflow, exported_parts, is_on_another_backend, require_replaceable
from kmm.model.sourcing import Data, read_new
from kmm.model.storing import write_model
from kmm.recipe.recipe import Recipe
from kmm.roles.outcome import Outcome

_SAMPLES_AT_ONCE = 1 << 16


class Scored(NamedTuple):
    """A model's answers for some samples.

    Attributes:
        predictions: The outcome's columns, as means over the imputations.
        members: The same from each learner that was asked for, by itself.
        spread: The standard deviation of the first column between imputations, if there are several.
        counts: What preparing and scoring the samples dropped, filled or cut short.
        scores: The blend's `(samples, width)` scores, as means over the imputations.
    """

    predictions: Predictions
    members: Mapping[Member, Predictions]
    spread: np.ndarray | None
    counts: dict[str, int]
    scores: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A recipe with all that was fitted for it. `kmm.load` and `Run.model` return one.

    Scoring changes nothing in it, so threads may share one. It can be pickled and copied, but is stored with `save`.

    Attributes:
        recipe: The fully resolved recipe.
        outcome: The fitted outcome, which turns scores into predictions.
        preparation: The fitted preparers and graph.
        blend: The fitted learners, with their weights and calibrations.
        thresholds: For each view of an event, the risk from which a sample counts as positive.
        profile: A summary of the training inputs, to measure shift and to explain.
        expectations: The levels and scales that new data are checked against.
        checkpoints: The name, hash and corpus of each input's published weights.
        simulated: Whether it was trained on invented data.
        descent: What each `kmm.update` since its training refitted, and from which model, the earliest first. An entry
            has `parent`, `parent_sha256`, `refitted`, the `intercept` and `slope` applied, `samples`, `patients`,
            `data_sha256` and the version of `kmm`.
        exported: If `export` wrote it, the frozen encoders that it carries, by input; otherwise `None`.
        file: Where it was loaded from.

    Example:
        >>> import kmm
        >>> model = kmm.load("runs/example/model.kmm")
        >>> model.predict("patients.csv").columns.tolist()
        ['id', 'risk', 'flags']
    """

    recipe: Recipe
    outcome: Outcome
    preparation: Preparation
    blend: Blend
    thresholds: Mapping[str, float]
    profile: Profile
    expectations: Expectations
    checkpoints: Checkpoints
    simulated: bool
    descent: Sequence[Mapping[str, Any]] = ()
    exported: Mapping[str, State] | None = None
    file: Path | None = None

    def predict(self, data: Data) -> pd.DataFrame:
        """Score a file, a folder or a DataFrame laid out as the training data were. No outcome is needed.

        A row is flagged for a level that fewer than five training patients had, or a number that is beyond training's
        extremes by half their range, negative where none was, or under a third of the least where all were positive. A
        column is refused if most of it is so, in five patients or more. From ten patients, so is one of two values of
        which one is new, or one whose median suggests another unit: beyond training's 1st to 99th percentile and 1.5
        times its median, or beyond the 5th to 95th and 5 times. A column that fewer than 20 training patients had is
        not checked.

        Args:
            data: The samples. Long files are sought in the folder, beside the file or, for a DataFrame, in the
                working directory. A mapping such as `{"samples": stays, "labs": labs}` holds them all, each under its
                input's or its file's name, and then no other table is read.

        Returns:
            A row for each sample, in the data's order: `id`, the outcome's columns such as `risk`, `spread` if the
            recipe makes several imputations, and `flags`, which names the columns in which the row lies outside what
            the model was trained on. Its `attrs["counts"]` says, by column, what was converted, filled or dropped.

        Raises:
            KmmError: If the data cannot be read, or a whole column is unlike the training data's.

        Example:
            >>> import kmm, pandas as pd
            >>> new = pd.DataFrame({"patient_id": [1, 2], "age": [70, 700], "sex": "F", "creatinine": 1.1})
            >>> kmm.load("runs/example").predict(new)["flags"].tolist()
            ['', 'age']
        """
        cohort = self.read(data, "predict")
        scored = self._score_in_parts(cohort)
        predictions = pd.DataFrame({"id": cohort.shown_ids, **scored.predictions})
        if scored.spread is not None:
            predictions["spread"] = scored.spread
        predictions["flags"] = cohort.samples["flags"]
        counts = all_counts(cohort, scored)
        for what, count in counts.items():
            log.info("%s: %d", what, count)
        predictions.attrs["counts"] = counts
        return predictions

    def embed(self, data: Data) -> pd.DataFrame:
        """Return the vectors that the network makes of each sample, for clustering, plots or another model.

        They are patient data. With bags, the bags' vectors stand side by side; with several imputations, each is the
        mean over them. The other learners have no part in them.

        Vectors of two models cannot be compared. Those of the training samples were fitted to their outcomes, so judge
        what you build on them with other patients.

        Args:
            data: The samples, as for `predict`.

        Returns:
            A row for each sample, in the data's order: `id`; `fused_0`, `fused_1` and so on, from which the network's
            last layer computes its score; and for each input `input_NAME_0` and so on, the mean of the tokens that it
            brings to the fusion, or zeros if the sample lacks it.

        Raises:
            KmmError: As `predict` does, or if the model has no network.

        Example:
            >>> import kmm
            >>> recipe = kmm.Recipe.load("recipe.yaml").override({"learners": ["network"], "train.bags": 1})
            >>> model = kmm.run(recipe.override({"train.epochs": 1}), out="runs/embedding").model
            >>> model.embed("patients.csv").filter(like="fused").shape
            (300, 64)
        """
        learner, cohort = self._network_learner(), self.read(data, "predict")
        imputed = [learner.embed(features) for features in PreparedFeatures(self.preparation, cohort).imputations]
        vectors = [pd.DataFrame(values).add_prefix(f"{name}_") for name, values in _mean(imputed).items()]
        return pd.concat([pd.DataFrame({"id": cohort.shown_ids}), *vectors], axis=1)

    def save(self, path: str | Path) -> None:
        """Write the model and, beside a graph model, its training samples' features, which are patient data.

        Args:
            path: The file, which is replaced if it exists.

        Raises:
            KmmError: If the file cannot be written, or a plugin's state holds more than JSON values and arrays.

        Example:
            >>> import kmm
            >>> kmm.load("runs/example").save("copy.kmm")
            >>> kmm.load("copy.kmm")
            <kmm.Model 'example' on clinical>
        """
        members = [
            {"state": member.learner.state, "calibration": member.calibration, "weight": member.weight}
            for member in self.blend.members
        ]
        preparation = self.preparation
        if all(member.learner.takes != "rows" for member in self.blend.members):  # then they were for baselines alone
            preparation = replace(preparation, rows=())
        fitted = {
            "outcome": self.outcome.state,
            "preparation": preparation.state,
            "blend": vars(self.blend) | {"members": members},
            "thresholds": self.thresholds,
            "profile": self.profile,
            "expectations": self.expectations,
            "checkpoints": self.checkpoints,
            "simulated": self.simulated,
            "descent": self.descent,
            "exported": self.exported,
        }
        write_model(Path(path).expanduser(), self.recipe, self.preparation.graph, fitted)

    def export(self, path: str | Path) -> None:
        """Write a model that predicts without Keras or a backend: its network and frozen encoders run on ONNX Runtime.

        `kmm.load` opens it like any other. As with `save`, a graph model has a second file, which is patient data.
        Exporting needs TensorFlow, whichever backend trained the model. Each converted part is first compared with
        its original on invented samples. Only rounding then differs, but that can carry a frozen encoder's vector
        across a split of LightGBM's, as it can between two machines.

        It refuses `graph_gru`, `spektral_graphsage`, published encoders that run on PyTorch, a network of more than
        2 GB, and an encoder of your own whose operations ONNX lacks.

        Args:
            path: The file. Only an earlier export is replaced.

        Raises:
            KmmError: If a part of the model cannot be exported, which is named, or the file cannot be written.

        Example:
            >>> import kmm
            >>> kmm.load("runs/example").export("exported.kmm")
            >>> len(kmm.load("exported.kmm").predict("patients.csv"))
            300
        """
        require_replaceable(path := Path(path).expanduser(), has_graph=self.preparation.graph is not None)
        if self.exported is not None:
            self.save(path)
        elif is_on_another_backend(self.recipe):
            export_on_tensorflow(self.save, path)
        else:
            replace(self, **exported_parts(self.recipe, self.blend, self.preparation, self.extraction)).save(path)

    @property
    def threshold(self) -> float:
        """The risk from which a sample counts as positive, as `evaluate.threshold` set it; with several, the first."""
        if not self.thresholds:
            raise KmmError("This model predicts an amount, so it has no threshold.")
        return next(iter(self.thresholds.values()))

    @property
    def network(self) -> Any:
        """The trained `keras.Model`, from prepared arrays to scores before recalibration; with bags, the first."""
        return self._network_learner().keras_model()

    def read(self, data: Data, purpose: str, only: str | None = None) -> Cohort:
        """Read new samples, check them, and run the frozen encoders over them. `predict` does this first.

        Args:
            data: The samples, as for `predict`.
            purpose: `predict`, or `evaluate`, which also reads the outcome and keeps the vectors in the cache.
            only: The id of the one sample to keep. The whole file is checked, since one row cannot show another unit.

        Returns:
            The cohort, with `flags` among the columns of its `samples`.

        Raises:
            KmmError: As `predict` does.

        Example:
            >>> import kmm
            >>> len(kmm.load("runs/example").read("patients.csv", "predict", only="7"))
            1
        """
        cohort = screen(self.recipe, self.expectations, read_new(self.recipe, data, purpose))
        if only is not None:
            cohort = cohort.take(np.flatnonzero(cohort.samples["id"] == only))
        if len(flagged := cohort.samples["flags"][cohort.samples["flags"] != ""]):
            columns = ", ".join(sorted(set("; ".join(flagged.unique()).split("; ")))[:20])
            log.warning("%d of %d samples lie outside the training data, in: %s", len(flagged), len(cohort), columns)
        return self.extraction(cohort, cache=purpose != "predict")

    def score(self, cohort: Cohort | PreparedFeatures, members: Sequence[Member] = ()) -> Scored:
        """Score a cohort that `read` returned.

        Args:
            cohort: The samples, or their features if they have been prepared already.
            members: Learners whose own predictions are wanted too: the blend's, or baselines fitted beside it.

        Returns:
            The `predictions` by column, the same for each of the `members`, their `spread`, `counts` and `scores`.

        Example:
            >>> import kmm
            >>> model = kmm.load("runs/example")
            >>> model.score(model.read("patients.csv", "predict")).predictions["risk"].shape
            (300,)
        """
        blend = self.blend
        features = PreparedFeatures(self.preparation, cohort) if isinstance(cohort, Cohort) else cohort
        needed = [member for member in blend.members if member.weight or member is blend.network]
        lacking = blend.lacking(features)
        scores = []
        own: dict[Member, list[Predictions]] = {member: [] for member in members}
        for imputed in features.imputations:
            wanted = dict.fromkeys([*needed, *members])
            raw_scores = {member: member.raw_scores(imputed, self.outcome.width) for member in wanted}
            scores.append(blend.scores(raw_scores, lacking))
            for member in members:
                own[member].append(self.outcome.predict(member.calibration(raw_scores[member])))
        blended = [self.outcome.predict(imputed) for imputed in scores]
        first = next(iter(blended[0]))
        spread = np.std([imputed[first] for imputed in blended], axis=0, ddof=1) if len(blended) > 1 else None
        counts = features.counts() | {"samples without a usual input, scored by the network alone": int(lacking.sum())}
        by_member = {member: _mean(own[member]) for member in members}
        return Scored(_mean(blended), by_member, spread, counts, np.mean(scores, axis=0))

    def _score_in_parts(self, cohort: Cohort) -> Scored:
        """Very many samples' features would take several times the memory of their records."""
        if len(cohort) <= _SAMPLES_AT_ONCE:
            return self.score(cohort)
        divided = np.array_split(np.arange(len(cohort)), math.ceil(len(cohort) / _SAMPLES_AT_ONCE))
        parts = [self.score(cohort.take(rows)) for rows in divided]
        return Scored(
            {column: np.concatenate([part.predictions[column] for part in parts]) for column in parts[0].predictions},
            {},
            None if parts[0].spread is None else np.concatenate([np.asarray(part.spread) for part in parts]),
            sum((Counter(part.counts) for part in parts), Counter()),
            np.concatenate([part.scores for part in parts]),
        )

    def _network_learner(self) -> Any:
        if self.blend.network is None:
            raise KmmError("This model has no network. Add network to the recipe's learners, and train it again.")
        if self.exported is not None:
            raise KmmError(
                "An exported model's network gives only its scores. Use the model.kmm that it was made from."
            )
        return self.blend.network.learner

    @cached_property
    def extraction(self) -> Extraction:
        """The frozen encoders, which `read` runs. They are loaded once."""
        extraction = Extraction(self.recipe, self.exported)
        extraction.require(self.checkpoints)
        return extraction

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "extraction"}

    def __repr__(self) -> str:
        return f"<kmm.Model {self.recipe.name!r} on {', '.join(self.recipe.inputs)}>"


def all_counts(cohort: Cohort, scored: Scored) -> dict[str, int]:
    """What reading and scoring these samples converted, withheld, filled or cut short."""
    late = {f"{name}: records after the prediction time, withheld": count for name, count in cohort.late.items()}
    return {what: count for what, count in {**cohort.counts, **late, **scored.counts}.items() if count}


def _mean(imputations: Sequence[Predictions]) -> Predictions:
    return {column: np.mean([imputed[column] for imputed in imputations], axis=0) for column in imputations[0]}
