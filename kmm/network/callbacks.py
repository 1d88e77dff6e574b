"""Calling Keras callbacks from kmm's own training loop."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from kmm.base.writing import writing
from kmm.network.base_devices import EpochRunner, StepSize, TrainingBatch
from kmm.network.encoder import keras
from kmm.network.network import Network
from kmm.network.watching import watchers


class _Scalars(keras.callbacks.Callback):
    """Writes each epoch's logs for TensorBoard. Keras's own callback would need TensorFlow on every backend."""

    def __init__(self, folder: Path) -> None:
        from tensorboard.summary import Writer

        super().__init__()
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        self.writer = Writer(str(folder))

    def on_epoch_end(self, epoch: int, logs: Mapping[str, float]) -> None:
        for name in ("loss", "val_loss", "learning_rate"):
            self.writer.add_scalar(name, logs[name], epoch + 1)
        self.writer.flush()


@contextmanager
def callbacks_of_fit(network: Network, place: tuple[str, ...], steps: int) -> Iterator[keras.callbacks.CallbackList]:
    """Yield the run's callbacks, set up for the fit that `place` names, such as `("fold 0", "bag 1")`."""
    callbacks, tensorboard = list(watchers().callbacks), watchers().tensorboard
    with ExitStack() as afterwards:
        # Keras keeps `best` from one fit to the next, so one fold's validation patients would stop another's training.
        for callback in callbacks:
            if hasattr(callback, "monitor") and hasattr(callback, "best"):
                afterwards.callback(setattr, callback, "best", callback.best)
        if tensorboard and network.devices.chief:
            parts = [re.sub(r"\W+", "-", part) for part in (network.recipe.name, *place)]
            callbacks.append(scalars := _Scalars(tensorboard.joinpath(*parts)))
            afterwards.enter_context(closing(scalars.writer))
        network.model.stop_training = False
        params = {"epochs": network.recipe.train.epochs, "steps": steps, "verbose": 0, "fit": ", ".join(place)}
        yield keras.callbacks.CallbackList(callbacks, model=network.model, **params)


def batch_by_batch(run_epoch: EpochRunner, callbacks: Any) -> EpochRunner:
    """Return a runner that takes the same steps, but stops after each for the callbacks to see the model."""

    def run(batches: Iterable[TrainingBatch], seed: int, size: StepSize) -> float:
        total, samples = 0.0, 0
        for number, batch in enumerate(batches):
            callbacks.on_train_batch_begin(number)
            total += run_epoch([batch], seed + number, size) * len(batch.targets)
            samples += len(batch.targets)
            callbacks.on_train_batch_end(number, {"loss": total / samples})
            if callbacks.model.stop_training:
                break
        return total / samples

    return run
