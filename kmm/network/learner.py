"""The network as one learner among others."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kmm.base.registry import register
from kmm.cohorts.cohort import Labels
from kmm.cohorts.splits import Split
from kmm.network import devices
from kmm.network.encoder import keras
from kmm.network.loop import Trainer
from kmm.network.network import Network, Networks, Weights, layout_of
from kmm.recipe.recipe import Recipe
from kmm.roles.features import Features
from kmm.roles.learner import Epoch, Learner
from kmm.roles.outcome import Outcome

_SCORING = threading.Lock()


@register("network")
class NetworkLearner(Learner):
    """The Keras network of the recipe's encoders and fusion, fitted as its `train` block says."""

    title = "Network alone"
    takes = "tokens"
    steadiness = 1.0

    def follow(self, recipe: Recipe) -> None:
        """The copies for all training sides share these networks, and so their compiled steps."""
        self._recipe = recipe
        self._networks = Networks(recipe)
        self._trainers: dict[Network, tuple[int, Trainer]] = {}

    def rehearse(self, features: Features) -> None:
        self._networks.get(layout_of(features.tokens()))

    def fit(self, features: Features, labels: Labels, outcome: Outcome, splits: Sequence[Split]) -> list[np.ndarray]:
        imputations = [imputed.tokens() for imputed in features.imputations]
        layout = layout_of(imputations[0])
        trainer = self._trainer(self._networks.get(layout, devices.current().mixed), outcome, len(splits[0].train))
        bags = [
            trainer.fit(imputations, labels, split, bag, self.snapshots.at(f"bag {bag}"))
            for bag, split in enumerate(splits)
        ]
        self.epochs = [
            Epoch(bag, number, *losses)
            for bag, trained in enumerate(bags)
            for number, losses in enumerate(trained.epochs, 1)
        ]
        network, offset = self._networks.get(layout), -float(np.log(self._recipe.train.positive_weight))
        self.state = {"layout": layout, "bags": [_named(network, bag.weights) for bag in bags], "offset": offset}
        scores = []
        for bag, split in zip(bags, splits, strict=True):
            network.load(bag.weights)
            by_imputation = [network.scores(tokens, split.validation) for tokens in imputations]
            scores.append(np.mean(by_imputation, axis=0) + offset)
        return scores

    def score(self, features: Features) -> np.ndarray:
        tokens, scores = features.tokens(), []
        with _SCORING:
            network = self._networks.get(self.state["layout"])
            for bag in self.state["bags"]:
                network.load(_in_order(network, bag))
                scores.append(network.scores(tokens, np.arange(len(features))))
        return np.mean(scores, axis=0) + self.state["offset"]

    def check_state(self) -> None:
        network = self._networks.get(self.state["layout"])
        network.load(_in_order(network, self.state["bags"][0]))

    def keras_model(self) -> keras.Model:
        """Return a new `keras.Model` with the first bag's weights."""
        network = self._networks.get(self.state["layout"])
        model = network.fresh(self._recipe.train.seed)
        model.set_weights(_in_order(network, self.state["bags"][0]))
        return model

    def with_names(self, layout: Any, weights: Weights) -> dict[str, np.ndarray]:
        """Name weights that were stored by position."""
        return _named(self._networks.get(layout), weights)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_networks", "_trainers")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_recipe" in state:
            self.follow(self._recipe)

    def __copy__(self) -> NetworkLearner:
        copy = NetworkLearner()
        vars(copy).update(vars(self))
        return copy

    def _trainer(self, network: Network, outcome: Outcome, samples: int) -> Trainer:
        """A network has one optimiser at a time."""
        train, steps = self._recipe.train, 1
        if train.average and not network.whole_graph:
            # Only weight averaging depends on the steps in an epoch; rounding them lets folds share a compiled step.
            steps = 2 ** round(np.log2(max(samples / train.batch_size, 1)))
        if network not in self._trainers or self._trainers[network][0] != steps:
            self._trainers.pop(network, None)
            self._trainers[network] = steps, Trainer(network, outcome, steps)
        return self._trainers[network][1]


def _named(network: Network, weights: Weights) -> dict[str, np.ndarray]:
    return dict(zip(network.weight_names, weights, strict=True))


def _in_order(network: Network, weights: Mapping[str, np.ndarray]) -> Weights:
    return [weights[name] for name in network.weight_names]
