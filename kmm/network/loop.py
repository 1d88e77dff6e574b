"""Training one network, epoch by epoch. This is the only fit path, on every backend and any number of devices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from kmm.base.errors import KmmError
from kmm.base.snapshots import Snapshots
from kmm.base.terminal import Stopwatch, progress
from kmm.cohorts.cohort import Labels
from kmm.cohorts.splits import Split
from kmm.network.base_devices import TrainingBatch
from kmm.network.batching import Batcher, input_key
from kmm.network.encoder import keras
from kmm.network.network import Inputs, Network, Weights
from kmm.roles.learner import Epoch
from kmm.roles.outcome import Outcome


class Trained(NamedTuple):
    """The weights that were kept, and the losses of each epoch."""

    weights: Weights
    epochs: list[Epoch]


def compile_model(model: Any, network: Network, outcome: Outcome, steps: int, adam: Any = None) -> None:
    """Give `model` the recipe's loss and optimiser, by default Keras's Adam. An epoch has `steps` batches."""
    settings = network.recipe.train
    for variable in model.trainable_weights if settings.l2 else ():
        variable.regularizer = keras.regularizers.L2(settings.l2 / 2)
    optimizer = (adam or keras.optimizers.Adam)(
        settings.learning_rate,
        weight_decay=settings.weight_decay or None,
        use_ema=settings.average is not None,
        ema_momentum=float(np.exp(-1 / (steps * min(settings.average or 1, settings.epochs / 4)))),
    )

    def loss(targets: Any, scores: Any) -> Any:
        return keras.ops.reshape(outcome.loss(targets, scores, keras.ops), (-1,))

    model.compile(optimizer, loss, jit_compile=False)


class Trainer:
    """Holds a network's optimiser and compiled step, and resets both for each fit."""

    def __init__(self, network: Network, outcome: Outcome, steps: int) -> None:
        self._network, self.outcome, self._settings = network, outcome, network.recipe.train
        self.steps, model = steps, network.model
        with network.devices.scope():
            compile_model(model, network, outcome, steps, network.devices.adam)
            model.optimizer.build(model.trainable_variables)
        self._run_epoch = network.devices.trainer(model)
        self._variables = [*model.variables, *model.optimizer.variables]
        # Nearly all of these are zeros, which need no memory.
        self._unused_optimizer = [
            value if value.any() else np.broadcast_to(value.dtype.type(0), value.shape)
            for value in _read(model.optimizer.variables)
        ]
        self._starts: dict[int, Weights] = {}

    def fit(self, draws: Sequence[Inputs], labels: Labels, split: Split, bag: int, saved: Snapshots) -> Trained:
        """Train from the bag's own start, or from the last epoch in `saved`. Epochs take the imputations in turn."""
        settings, network = self._settings, self._network
        trained_on, targets = labels.take(split.train), self.outcome.targets(labels)
        state = saved.read() or {"variables": self._start(bag, trained_on), "best": None, "epochs": []}
        best, epochs = state["best"], [Epoch(**epoch) for epoch in state["epochs"]]
        if "variables" not in state:
            return Trained(best, epochs)
        network.untrained = False
        self._write(self._variables, state.pop("variables"))
        weights = np.where(targets[:, 0] > 0, settings.positive_weight, 1).astype(np.float32)
        size = len(split.train) if network.whole_graph else settings.batch_size
        batchers = [Batcher(draw, split.train, size, network.devices.static, network.devices.total) for draw in draws]
        small = network.is_small(size * sum(prepared.lengths[split.train].mean() for prepared in draws[0].values()))

        with progress(None, ", ".join(saved.place) or "training", settings.epochs, "epoch") as bar:
            bar.update(len(epochs))
            while not self._finished(epochs):
                epoch, watch = len(epochs), Stopwatch()
                rng = np.random.default_rng([settings.seed, bag, epoch])
                self._schedule(epoch)
                if self.outcome.depends_on_scores and epoch:
                    scores = self._scores(_read(network.model.weights), draws[0], split.train)
                    targets = self.outcome.targets_given(labels, trained_on, scores).astype(np.float32)
                batches = _batches(batchers[epoch % len(draws)], targets, weights, settings.input_dropout, rng)
                loss = self._run_epoch(batches, int(rng.integers(2**31)), small)
                if not np.isfinite(loss):
                    raise KmmError(f"The loss is not finite in epoch {epoch + 1}. Lower train.learning_rate.")
                validation_loss, candidate = self._validate(draws[0], targets, weights, split.validation)
                if not (settings.keeps_best and epochs) or validation_loss < min(past.validation for past in epochs):
                    best = candidate
                epochs.append(Epoch(bag, epoch + 1, loss, validation_loss, watch.seconds))
                self._save(saved, best, epochs)
                bar.set_postfix_str(f"loss {loss:.4f}, validation {validation_loss:.4f}", refresh=False)
                bar.update()
        return Trained(best, epochs)

    def _save(self, saved: Snapshots, best: Weights, epochs: list[Epoch]) -> None:
        unfinished = {} if self._finished(epochs) else {"variables": _read(self._variables)}
        history = [epoch._asdict() for epoch in epochs]
        saved.write({"epoch": len(epochs), "best": best, "epochs": history, **unfinished})

    def _finished(self, epochs: list[Epoch]) -> bool:
        since_best = len(epochs) - 1 - int(np.argmin([epoch.validation for epoch in epochs])) if epochs else 0
        return len(epochs) >= self._settings.epochs or since_best >= (self._settings.patience or np.inf)

    def _schedule(self, epoch: int) -> None:
        if self._settings.schedule == "cosine":
            rate = self._settings.learning_rate * (1 + np.cos(np.pi * epoch / self._settings.epochs)) / 2
            self._write([self._network.model.optimizer.learning_rate], [np.float32(rate)])

    def _validate(
        self, inputs: Inputs, targets: np.ndarray, weights: np.ndarray, rows: np.ndarray
    ) -> tuple[float, Weights]:
        """Return the validation loss and the weights that gave it: the averaged ones, if the recipe averages."""
        model = self._network.model
        if self._settings.average:
            latest = _read(model.variables)
            with self._network.devices.scope():
                model.optimizer.finalize_variable_values(model.trainable_variables)
        candidate = _read(model.weights)
        losses = self.outcome.loss(targets[rows], self._scores(candidate, inputs, rows), np).ravel()
        if self._settings.average:
            self._write(model.variables, latest)
        return float(np.mean(losses * weights[rows])), candidate

    def _scores(self, weights: Weights, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        return self._network.scores([self._network.devices.place(weights)], inputs, rows)

    def _start(self, bag: int, labels: Labels) -> Weights:
        """The bag's random weights, with the output's bias where it predicts the training samples' mean risk."""
        if bag not in self._starts:
            own = _read(self._network.initialised(self._settings.seed + 1009 * bag).variables)
            self._starts[bag] = own + self._unused_optimizer
        bias = self._network.model.get_layer("score").bias
        zeros = np.zeros((len(labels), self.outcome.width))
        level = self.outcome.calibrate(labels, zeros)(zeros[0]).astype(np.float32)
        return [level if own is bias else value for own, value in zip(self._variables, self._starts[bag], strict=True)]

    def _write(self, variables: Sequence[Any], values: Sequence[Any]) -> None:
        with self._network.devices.scope():
            for variable, value in zip(variables, values, strict=True):
                variable.assign(np.array(value))


def _read(variables: Sequence[Any]) -> Weights:
    return [np.array(keras.ops.convert_to_numpy(variable)) for variable in variables]


def _batches(
    batcher: Batcher, targets: np.ndarray, weights: np.ndarray, dropout: float, rng: np.random.Generator
) -> Iterator[TrainingBatch]:
    """Rows that only fill a batch get no weight, and the real ones more, so that the step is the unpadded batch's."""
    for rows in batcher.plan(rng):
        padded = batcher.padded(rows)
        shares = np.zeros(len(padded), np.float32)
        shares[: len(rows)] = weights[rows] * len(padded) / len(rows)
        arrays = batcher.arrays(padded)
        if dropout and len(batcher.names) > 1:
            dropped = np.where(rng.random(len(rows)) < dropout, rng.integers(len(batcher.names), size=len(rows)), -1)
            for position, name in enumerate(batcher.names):
                arrays[input_key(name, "mask")][np.flatnonzero(dropped == position)] = False
        yield TrainingBatch(arrays, targets[padded], shares)
