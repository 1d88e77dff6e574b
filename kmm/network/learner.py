"""The network as one learner among others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kmm.base.registry import register
from kmm.base.state import State
from kmm.cohorts.cohort import Labels
from kmm.cohorts.splits import Split
from kmm.network import devices
from kmm.network.base_devices import PlacedWeights
from kmm.network.encoder import keras
from kmm.network.loop import Trainer
from kmm.network.network import Network, Networks, Weights, layout_of
from kmm.network.vectors import Embedder
from kmm.recipe.recipe import Recipe
from kmm.roles.features import Features
from kmm.roles.learner import Learner
from kmm.roles.outcome import Outcome


class _PlacedBags(NamedTuple):
    """The `weights` of each bag in `state`, on the devices of `network`."""

    state: State
    network: Network
    weights: list[PlacedWeights]


@register("network")
class NetworkLearner(Learner):
    """The Keras network of the recipe's encoders and fusion, fitted as its `train` block says.

    Example:
        >>> import kmm
        >>> recipe = kmm.Recipe.load("recipe.yaml").override({"learners": ["network", "logistic"]})
        >>> [learner.name for learner in recipe.learners]
        ['network', 'logistic']
    """

    title = "Network alone"
    takes = "tokens"
    steadiness = 1.0

    def follow(self, recipe: Recipe) -> None:
        """The copies for all training sides share these networks, and so their compiled steps."""
        self._recipe = recipe
        self._networks = Networks(recipe)
        self._trainers: dict[Network, Trainer] = {}
        self._placed: _PlacedBags | None = None
        self._vectors: Embedder | None = None

    def rehearse(self, features: Features) -> None:
        self._networks.get(layout_of(features.tokens()))

    def fit(self, features: Features, labels: Labels, outcome: Outcome, splits: Sequence[Split]) -> list[np.ndarray]:
        imputations = [imputed.tokens() for imputed in features.imputations]
        layout = layout_of(imputations[0])
        trainer = self._trainer(self._networks.get(layout, devices.current().mixed), outcome)
        bags = [
            trainer.fit(imputations, labels, split, bag, self.snapshots.at(f"bag {bag}"))
            for bag, split in enumerate(splits)
        ]
        self.epochs = [epoch for bag in bags for epoch in bag.epochs]
        network, offset = self._networks.get(layout), -float(np.log(self._recipe.train.positive_weight))
        self.state = {"layout": layout, "bags": [bag.weights for bag in bags], "offset": offset}
        scores = []
        for bag, split in zip(bags, splits, strict=True):
            weights = network.devices.place(network.in_order(bag.weights))
            by_imputation = [network.scores([weights], tokens, split.validation) for tokens in imputations]
            scores.append(np.mean(by_imputation, axis=0) + offset)
        return scores

    def score(self, features: Features) -> np.ndarray:
        bags = self._placed_bags()
        return bags.network.scores(bags.weights, features.tokens(), np.arange(len(features))) + self.state["offset"]

    def embed(self, features: Features) -> dict[str, np.ndarray]:
        """Return the `fused` vector and each `input_NAME`, with a row for each sample and the bags side by side."""
        bags, vectors = self._placed_bags(), self._vectors
        if vectors is None or vectors.network is not bags.network:
            vectors = self._vectors = Embedder(bags.network)
        return vectors(bags.weights, features.tokens(), len(features))

    def check_state(self) -> None:
        self._placed_bags()

    def keras_model(self) -> keras.Model:
        """Return a new `keras.Model` with the first bag's weights."""
        network = self._networks.get(self.state["layout"])
        model = network.fresh(self._recipe.train.seed)
        model.set_weights(network.in_order(self.state["bags"][0]))
        return model

    def with_names(self, layout: Any, weights: Weights) -> dict[str, np.ndarray]:
        """Name weights that were stored by position."""
        return self._networks.get(layout).named(weights)

    def __getstate__(self) -> dict[str, Any]:
        remade = ("_networks", "_trainers", "_placed", "_vectors")
        return {name: value for name, value in vars(self).items() if name not in remade}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_recipe" in state:
            self.follow(self._recipe)

    def __copy__(self) -> NetworkLearner:
        copy = NetworkLearner()
        vars(copy).update(vars(self))
        return copy

    def _trainer(self, network: Network, outcome: Outcome) -> Trainer:
        if network not in self._trainers:
            self._trainers[network] = Trainer(network, outcome)
        self._trainers[network].outcome = outcome  # what it learned belongs to this training side
        return self._trainers[network]

    def _placed_bags(self) -> _PlacedBags:
        """Copying the weights takes longer than scoring one patient, so the copies are kept."""
        network, placed = self._networks.get(self.state["layout"]), self._placed
        if placed is None or placed.state is not self.state or placed.network is not network:
            weights = [network.devices.place(network.in_order(bag)) for bag in self.state["bags"]]
            placed = self._placed = _PlacedBags(self.state, network, weights)
        return placed
