"""A fitted model: from raw files to risks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from kmm.base.terminal import log
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.expectations import Expectations
from kmm.cohorts.profile import Profile
from kmm.cohorts.screening import screen
from kmm.features.extraction import Extraction, for_baselines
from kmm.features.preparation import Preparation
from kmm.model.calibration import Calibration
from kmm.model.resolution import settled_by_state
from kmm.model.sourcing import Data, read_new
from kmm.recipe.recipe import Recipe
from kmm.roles import Baseline, Outcome

if TYPE_CHECKING:
    from kmm.network.network import Layout, Networks, Weights


class Rival(NamedTuple):
    """A fitted baseline with its recalibration, and its weight in the model's blend."""

    baseline: Baseline
    calibration: Calibration
    weight: float = 0.0


class Risks(NamedTuple):
    """The model's risks, the network's alone, their spread between imputations, and what preparing them counted."""

    model: np.ndarray
    network: np.ndarray
    spread: np.ndarray | None
    counts: dict[str, int]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A recipe with all that was fitted for it. `kmm.load` and `Run.model` return one.

    Attributes:
        recipe: The fully resolved recipe.
        threshold: The risk from which a sample counts as positive, chosen on validation patients.
        expectations: The levels and scales that new data are checked against.
        usual_inputs: Those that few training samples lacked. Only the network has learned to do without one, through
            input dropout, so it alone scores a sample that lacks one.
        simulated: Whether it was trained on invented data.
    """

    recipe: Recipe
    outcome: Outcome
    preparation: Preparation
    layout: Layout
    bags: Sequence[Weights]
    network_calibration: Calibration
    rivals: Sequence[Rival]
    calibration: Calibration
    threshold: float
    profile: Profile
    expectations: Expectations
    usual_inputs: Sequence[str]
    checkpoints: Mapping[str, Mapping[str, str]]
    simulated: bool
    networks: Networks = field(compare=False)

    def predict(self, data: Data) -> pd.DataFrame:
        """Score a file, a folder or a DataFrame laid out as the training data were. No outcome is needed.

        Args:
            data: The samples. Long files are sought in the folder, beside the file or, for a DataFrame, in the
                working directory.

        Returns:
            A row for each sample, in the data's order: `id`, `risk`, `spread` if the recipe makes several imputations,
            and `flags`, which names the columns in which the row lies outside what the model was trained on.
            Its `attrs["counts"]` says, by column, what was converted, filled, dropped or flagged.

        Raises:
            KmmError: If the data cannot be read, or a whole column is unlike the training data's.

        Example:
            >>> risks = model.predict("new_patients.csv")  # doctest: +SKIP
            >>> risks[risks["flags"] != ""]  # doctest: +SKIP
        """
        cohort = self.read(data, "predict")
        risks = self.risks(cohort)
        predictions = pd.DataFrame({"id": cohort.shown_ids, "risk": risks.model})
        if risks.spread is not None:
            predictions["spread"] = risks.spread
        predictions["flags"] = cohort.samples["flags"]
        late = {f"{name}: records after the prediction time, withheld": count for name, count in cohort.late.items()}
        counts = {what: count for what, count in {**cohort.counts, **late, **risks.counts}.items() if count}
        for what, count in counts.items():
            log.info("%s: %d", what, count)
        predictions.attrs["counts"] = counts
        return predictions

    def save(self, path: str | Path) -> None:
        """Write the model and, beside a graph model, its training samples' features, which are patient data."""
        from kmm.model.saved import save

        save(self, Path(path))

    @property
    def network(self) -> Any:
        """The trained `keras.Model`, from prepared arrays to scores before recalibration; with bags, the first."""
        model = self.networks.get(self.layout).fresh(self.recipe.train.seed)
        model.set_weights(self.bags[0])
        return model

    @property
    def blended(self) -> bool:
        return any(rival.weight for rival in self.rivals)

    def read(self, data: Data, purpose: str, only: str | None = None) -> Cohort:
        """Read new samples, or `only` the one with that id, check them, and run the frozen encoders over them.

        The whole file is checked, since one row cannot show another unit. Vectors are not cached when predicting.
        """
        cohort = screen(self.recipe, self.expectations, read_new(self._settled_recipe, data, purpose))
        if only is not None:
            cohort = cohort.take(np.flatnonzero(cohort.samples["id"] == only))
        if len(flagged := cohort.samples["flags"][cohort.samples["flags"] != ""]):
            columns = ", ".join(sorted(set("; ".join(flagged.unique()).split("; ")))[:20])
            log.warning("%d of %d samples lie outside the training data, in: %s", len(flagged), len(cohort), columns)
        return self._extraction(cohort, cache=purpose != "predict")

    def risks(self, cohort: Cohort) -> Risks:
        draws = self.preparation.transform(cohort)
        network, rows = self.networks.get(self.layout), np.arange(len(cohort))
        scores = np.zeros((len(draws), len(cohort)))
        for weights in self.bags:
            network.load(weights)
            scores += [network.scores(draw, rows) for draw in draws]
        scores = self.network_calibration(scores / len(self.bags))
        blend = scores * (1 - sum(rival.weight for rival in self.rivals))
        for rival in self.rivals:
            if rival.weight:
                blend += rival.weight * self.rival_scores(rival, cohort)
        unfamiliar = np.any([cohort.inputs[name].lengths == 0 for name in self.usual_inputs], axis=0)
        risks = self.outcome.risk(np.where(unfamiliar, scores, self.calibration(blend)))
        counts = {f"{name}: {what}": int(n) for name, found in draws[0].items() for what, n in found.counts.items()}
        if self.blended:
            counts["samples without a usual input, scored by the network alone"] = int(np.sum(unfamiliar))
        spread = risks.std(axis=0, ddof=1) if len(draws) > 1 else None
        return Risks(risks.mean(axis=0), self.outcome.risk(scores).mean(axis=0), spread, counts)

    def rival_scores(self, rival: Rival, cohort: Cohort) -> np.ndarray:
        return rival.calibration(rival.baseline.score(for_baselines(self.recipe, cohort)))

    def rival_risks(self, rival: Rival, cohort: Cohort) -> np.ndarray:
        """A baseline's own risks: recalibrated as the model's are, unless they were published as risks."""
        published = rival.baseline.published_risks(cohort)
        return self.outcome.risk(self.rival_scores(rival, cohort)) if published is None else published

    @cached_property
    def _settled_recipe(self) -> Recipe:
        return settled_by_state(self.recipe, self.preparation.preparers, self.profile)

    @cached_property
    def _extraction(self) -> Extraction:
        extraction = Extraction(self.recipe, baselines=bool(self.rivals))
        extraction.require(self.checkpoints)
        return extraction

    def __repr__(self) -> str:
        return f"<kmm.Model {self.recipe.name!r} on {', '.join(self.recipe.inputs)}>"
