"""Training one network, epoch by epoch. This is the only fit path, on every backend and any number of devices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from kmm.base.errors import KmmError
from kmm.base.snapshots import Snapshots
from kmm.base.state import State
from kmm.base.terminal import Stopwatch, progress
from kmm.cohorts.cohort import Labels
from kmm.cohorts.splits import Split
from kmm.network.base_devices import TrainingBatch
from kmm.network.batching import Batcher, input_key
from kmm.network.callbacks import batch_by_batch, callbacks_of_fit
from kmm.network.compiling import compile_for_loop, momentum
from kmm.network.network import Inputs, Network, Weights, read
from kmm.network.watching import watchers
from kmm.roles.learner import Epoch
from kmm.roles.outcome import Outcome

# Writing a snapshot takes longer than a small epoch, so one is written only after this much unsaved work.
_UNSAVED_SECONDS = 1.0


class Trained(NamedTuple):
    """The weights that were kept, as they are stored, and the losses of each epoch."""

    weights: dict[str, np.ndarray]
    epochs: list[Epoch]


class Trainer:
    """Holds a network's optimiser and compiled step, and resets both for each fit."""

    def __init__(self, network: Network, outcome: Outcome) -> None:
        self._network, self.outcome, self._settings = network, outcome, network.recipe.train
        model = network.model
        with network.devices.scope():
            compile_for_loop(network, outcome)
            model.optimizer.build(model.trainable_variables)
        self._run_epoch = network.devices.trainer(model)
        self._variables = [*model.variables, *model.optimizer.variables]
        weights = {id(weight) for weight in model.weights}
        self._beside_weights = [variable for variable in self._variables if id(variable) not in weights]
        # Nearly all of these are zeros, which need no memory.
        self._unused_optimizer = [
            value if value.any() else np.broadcast_to(value.dtype.type(0), value.shape)
            for value in read(model.optimizer.variables)
        ]
        averages = {id(pair.latest): pair.average for pair in model.optimizer.averaged}
        self._candidate = [averages.get(id(weight), weight) for weight in model.weights]
        self._starts: dict[int, Weights] = {}
        self._unsaved = Stopwatch()

    def fit(self, draws: Sequence[Inputs], labels: Labels, split: Split, bag: int, saved: Snapshots) -> Trained:
        """Train from the bag's own start, or from the last epoch in `saved`. Epochs take the imputations in turn."""
        settings, network = self._settings, self._network
        trained_on, targets = labels.take(split.train), self.outcome.targets(labels)
        state = saved.read() or {"best": {}, "epochs": []}
        best, epochs = state["best"], [Epoch(**epoch) for epoch in state["epochs"]]
        if not epochs:
            self._write(self._variables, self._start(bag, trained_on))
        elif "latest" in state:
            self._write(network.model.weights, network.in_order(state.pop("latest")))
            self._write(self._beside_weights, state.pop("beside_weights"))
        else:  # this fit had finished
            return Trained(best, epochs)
        network.untrained = False
        weights = np.where(targets[:, 0] > 0, settings.positive_weight, 1).astype(np.float32)
        size = len(split.train) if network.whole_graph else settings.batch_size
        batchers = [Batcher(draw, split.train, size, network.devices.static, network.devices.total) for draw in draws]
        steps, step_size = len(batchers[0].plan()), network.step_size(draws[0], split.train, size)
        run_epoch, model = self._run_epoch, network.model
        if settings.average:
            self._write([model.optimizer.momentum], [np.float32(momentum(settings, steps))])

        with (
            progress(None, ", ".join(saved.place) or "training", settings.epochs, "epoch") as bar,
            callbacks_of_fit(network, saved.place, steps) as callbacks,
        ):
            if watchers().callbacks:
                run_epoch = batch_by_batch(run_epoch, callbacks)
            bar.update(len(epochs))
            callbacks.on_train_begin()
            while True:
                epoch, watch = len(epochs), Stopwatch()
                rng = np.random.default_rng([settings.seed, bag, epoch])
                self._schedule(epoch)
                callbacks.on_epoch_begin(epoch)
                if self.outcome.depends_on_scores and epoch:
                    scores = self._scores(read(model.weights), draws[0], split.train)
                    targets = self.outcome.targets_given(labels, trained_on, scores).astype(np.float32)
                batches = _batches(batchers[epoch % len(draws)], targets, weights, settings.input_dropout, rng)
                loss = run_epoch(batches, int(rng.integers(2**31)), step_size)
                if not np.isfinite(loss):
                    raise KmmError(f"The loss is not finite in epoch {epoch + 1}. Lower train.learning_rate.")
                validation_loss, candidate = self._validate(draws[0], targets, weights, split.validation)
                if not (settings.keeps_best and epochs) or validation_loss < min(past.validation for past in epochs):
                    best = network.named(candidate)
                epochs.append(Epoch(bag, epoch + 1, loss, validation_loss, watch.seconds))
                rate = float(read([model.optimizer.learning_rate])[0])
                logs = {"loss": loss, "val_loss": validation_loss, "learning_rate": rate}
                callbacks.on_epoch_end(epoch, logs)
                bar.set_postfix_str(f"loss {loss:.4f}, validation {validation_loss:.4f}", refresh=False)
                bar.update()
                if model.stop_training or self._finished(epochs):
                    break
                if self._is_time_to_save():
                    latest, beside = network.named(read(model.weights)), read(self._beside_weights)
                    saved.write(_snapshot(best, epochs) | {"latest": latest, "beside_weights": beside})
            if watchers().callbacks:  # they see the weights that are kept, and may put others in their place
                self._write(model.weights, network.in_order(best))
                callbacks.on_train_end(logs)
                best = network.named(read(model.weights))
        if self._is_time_to_save():
            saved.write(_snapshot(best, epochs))
        return Trained(best, epochs)

    def _is_time_to_save(self) -> bool:
        if self._unsaved.seconds < _UNSAVED_SECONDS:
            return False
        self._unsaved = Stopwatch()
        return True

    def _finished(self, epochs: list[Epoch]) -> bool:
        since_best = len(epochs) - 1 - int(np.argmin([epoch.validation for epoch in epochs]))
        return len(epochs) >= self._settings.epochs or since_best >= (self._settings.patience or np.inf)

    def _schedule(self, epoch: int) -> None:
        if self._settings.schedule == "cosine":
            rate = self._settings.learning_rate * (1 + np.cos(np.pi * epoch / self._settings.epochs)) / 2
            self._write([self._network.model.optimizer.learning_rate], [np.float32(rate)])

    def _validate(
        self, inputs: Inputs, targets: np.ndarray, weights: np.ndarray, rows: np.ndarray
    ) -> tuple[float, Weights]:
        """Return the validation loss and the weights that gave it: the averaged ones, if the recipe averages."""
        candidate = read(self._candidate)
        losses = self.outcome.loss(targets[rows], self._scores(candidate, inputs, rows), np).ravel()
        return float(np.mean(losses * weights[rows])), candidate

    def _scores(self, weights: Weights, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        return self._network.scores([self._network.devices.place(weights)], inputs, rows)

    def _start(self, bag: int, labels: Labels) -> Weights:
        """The bag's random weights, with the output's bias where it predicts the training samples' mean risk."""
        if bag not in self._starts:
            own = read(self._network.initialised(self._settings.seed + 1009 * bag).variables)
            self._starts[bag] = own + self._unused_optimizer
        bias = self._network.model.get_layer("score").bias
        zeros = np.zeros((len(labels), self.outcome.width))
        level = self.outcome.calibrate(labels, zeros)(zeros[0]).astype(np.float32)
        return [level if own is bias else value for own, value in zip(self._variables, self._starts[bag], strict=True)]

    def _write(self, variables: Sequence[Any], values: Sequence[Any]) -> None:
        with self._network.devices.scope():
            for variable, value in zip(variables, values, strict=True):
                variable.assign(np.array(value))


def _snapshot(best: dict[str, np.ndarray], epochs: list[Epoch]) -> State:
    return {"epoch": len(epochs), "best": best, "epochs": [epoch._asdict() for epoch in epochs]}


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
