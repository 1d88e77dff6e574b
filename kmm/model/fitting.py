"""The whole procedure on one training side: prepare, train, fit the baselines, recalibrate, choose the threshold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kmm.base.cache import digest
from kmm.base.snapshots import Snapshots
from kmm.base.terminal import Stopwatch
from kmm.cohorts.cohort import Cohort, Labels
from kmm.cohorts.expectations import learn_expectations
from kmm.cohorts.profile import RECORDS, profile
from kmm.cohorts.splits import Split
from kmm.evaluation.threshold import choose_threshold
from kmm.features.extraction import for_baselines
from kmm.features.preparation import Memo, Preparation
from kmm.model.calibration import Calibration, blend_weights, calibrate
from kmm.model.model import Model, Rival
from kmm.network import devices
from kmm.network.loop import Trainer
from kmm.network.network import Network, Networks, layout_of
from kmm.recipe.component import plain
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe
from kmm.roles import Baseline, Outcome

_RARELY_ABSENT = 0.05


class Fitted(NamedTuple):
    """`epochs` has a row for each epoch of each bag: bag, epoch, training loss, validation loss, seconds."""

    model: Model
    epochs: list[list[float]]


@dataclass
class Procedure:
    """A resolved recipe's way of fitting. It keeps its compiled networks from one training side to the next."""

    recipe: Recipe
    checkpoints: Mapping[str, Mapping[str, str]]
    watch: Stopwatch = field(default_factory=Stopwatch)

    def __post_init__(self) -> None:
        self._networks = Networks(self.recipe)
        self._trainers: dict[tuple[Network, int], Trainer] = {}

    def fit(
        self, cohort: Cohort, labels: Labels, splits: Sequence[Split], saved: Snapshots, memo: Memo, compare: bool
    ) -> Fitted:
        """Fit on `cohort`, which holds no held-out sample. Baselines are fitted to `compare` with, or to blend."""
        recipe = self.recipe
        training = np.unique(np.concatenate([split.train for split in splits]))
        memo = memo.setdefault(digest([split.validation.tolist() for split in splits]), {})
        with self.watch.stage("prepare"):
            outcome = create(recipe.target)
            outcome.fit(labels.take(training))
            trained_on = cohort.take(training)
            preparation = Preparation.fit(recipe, trained_on, memo)
            draws = preparation.transform(cohort)
            layout = layout_of(draws[0])

        with self.watch.stage("train"):
            trainer = self._trainer(self._networks.get(layout, devices.current().mixed), outcome, len(splits[0].train))
            bags = [trainer.fit(draws, labels, split, n, saved.at(f"bag {n}")) for n, split in enumerate(splits)]
            network, own = self._networks.get(layout), []
            for bag, split in zip(bags, splits, strict=True):
                network.load(bag.weights)
                own.append(np.mean([network.scores(draw, split.validation) for draw in draws], axis=0))

        with self.watch.stage("baselines"):
            wanted = compare or recipe.train.blend
            baselines = self._baselines(cohort, labels, outcome, splits, memo) if wanted else []

        rows = np.unique(np.concatenate([split.validation for split in splits]))
        validation = labels.take(rows)
        scores = _pooled(own, splits, rows) - np.log(recipe.train.positive_weight)
        line = calibrate(outcome, validation, scores) if recipe.train.calibrate else Calibration()
        columns, rivals, comparators = [line(scores)], [], []
        for baseline, split_scores in baselines:
            pooled = _pooled(split_scores, splits, rows)
            rival = Rival(baseline, calibrate(outcome, validation, pooled))
            if baseline.comparator:
                comparators.append(rival)
            else:
                rivals.append(rival)
                columns.append(rival.calibration(pooled))
        blend, final = columns[0], Calibration()
        if recipe.train.blend and rivals:
            shares = [1, *(rival.baseline.steadiness for rival in rivals)]
            weights = blend_weights(outcome, validation, np.stack(columns, axis=1), shares)
            rivals = [rival._replace(weight=float(weight)) for rival, weight in zip(rivals, weights[1:], strict=True)]
            blend = np.stack(columns, axis=1) @ weights
            final = calibrate(outcome, validation, blend)

        described = profile(trained_on, recipe.inputs)
        model = Model(
            recipe=recipe,
            outcome=outcome,
            preparation=preparation,
            layout=layout,
            bags=[bag.weights for bag in bags],
            network_calibration=line._replace(intercept=float(line(-np.log(recipe.train.positive_weight)))),
            rivals=rivals + comparators,
            calibration=final,
            threshold=choose_threshold(validation, outcome.risk(final(blend))),
            profile=described,
            expectations=learn_expectations(recipe, cohort),
            usual_inputs=[name for name, found in described.items() if found[RECORDS]["missing"] < _RARELY_ABSENT],
            checkpoints=self.checkpoints,
            simulated=cohort.simulated,
            networks=self._networks,
        )
        return Fitted(model, [[n, e + 1, *row] for n, bag in enumerate(bags) for e, row in enumerate(bag.epochs)])

    def _trainer(self, network: Network, outcome: Outcome, samples: int) -> Trainer:
        # Only weight averaging depends on the steps in an epoch; rounding them lets folds share a compiled step.
        steps = 2 ** round(np.log2(max(samples / self.recipe.train.batch_size, 1))) if self.recipe.train.average else 1
        key = (network, 1 if network.whole_graph else steps)
        if key not in self._trainers:
            # A network has one optimiser at a time.
            self._trainers = {other: kept for other, kept in self._trainers.items() if other[0] is not network}
            self._trainers[key] = Trainer(network, outcome, key[1])
        return self._trainers[key]

    def _baselines(
        self, cohort: Cohort, labels: Labels, outcome: Outcome, splits: Sequence[Split], memo: Memo
    ) -> list[tuple[Baseline, list[np.ndarray]]]:
        simple = for_baselines(self.recipe, cohort)
        specs = {
            name: spec.to_plain()
            | {"prepare": None, "encode": plain(spec.encode[:1]) if spec.kind == "image" else None}  # type: ignore[index]
            for name, spec in self.recipe.inputs.items()
        }
        # Bags that share supplied validation samples differ only in their seed, which no baseline has.
        distinct = list({split.validation.tobytes(): split for split in splits}.values())
        found = []
        for component in self.recipe.evaluate.baselines or ():  # type: ignore[union-attr]
            if (key := digest([specs, plain(component)])) not in memo:
                baseline = create(component)
                memo[key] = baseline, baseline.fit(simple, labels, outcome, distinct)
            found.append(memo[key])
        return found


def _pooled(scores: Sequence[np.ndarray], splits: Sequence[Split], rows: np.ndarray) -> np.ndarray:
    """Each validation sample's mean score over the fits that did not train on it."""
    samples = np.concatenate([split.validation for split in splits[: len(scores)]])
    return np.bincount(samples, np.concatenate(scores))[rows] / np.bincount(samples)[rows]
