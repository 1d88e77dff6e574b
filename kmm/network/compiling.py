"""Giving a network its recipe's loss and optimiser."""

from __future__ import annotations

import math
from typing import Any

from kmm.network.encoder import keras
from kmm.network.network import Network
from kmm.network.optimiser import PacedAdam
from kmm.recipe.blocks import Train
from kmm.roles.outcome import Outcome


def compile_for_loop(network: Network, outcome: Outcome) -> None:
    """For kmm's own loop. The optimiser adds the penalty and averages, in fewer passes over the weights than Keras."""
    settings, adam = network.recipe.train, network.devices.adam or PacedAdam
    penalties = [0.0 if published else settings.l2 for published in _published(network)]
    _compile(network, outcome, adam, **_pace(network), penalties=penalties, averages=bool(settings.average))


def compile_for_fit(network: Network, outcome: Outcome, steps: int) -> None:
    """For Keras's `fit`, with `steps` batches an epoch. It is made of Keras's own parts wherever those will do."""
    settings, pace = network.recipe.train, _pace(network)
    for variable, published in zip(network.model.trainable_variables, _published(network), strict=True):
        if settings.l2 and not published:
            variable.regularizer = keras.regularizers.L2(settings.l2 / 2)
    adam = (network.devices.adam or PacedAdam) if pace else keras.optimizers.Adam
    _compile(network, outcome, adam, **pace, use_ema=bool(settings.average), ema_momentum=momentum(settings, steps))


def momentum(settings: Train, steps: int) -> float:
    """The part of the weights' moving average that outlasts one of an epoch's `steps`."""
    return math.exp(-1 / (steps * min(settings.average or 1, settings.epochs / 4)))


def _published(network: Network) -> list[bool]:
    """Mark the trainable variables of fine-tuned encoders. Decay would wear away what pretraining had learned."""
    pretrained = {id(weight) for layer in network.pretrained for weight in layer.trainable_weights}
    return [id(variable) in pretrained for variable in network.model.trainable_variables]


def _pace(network: Network) -> dict[str, Any]:
    settings, published = network.recipe.train, _published(network)
    if not (any(published) or settings.warmup or settings.clip):
        return {}
    share = (settings.pretrained_rate or settings.learning_rate) / settings.learning_rate
    return {"shares": [share if one else 1.0 for one in published], "warmup": settings.warmup, "clip": settings.clip}


def _compile(network: Network, outcome: Outcome, adam: Any, **options: Any) -> None:
    model, settings = network.model, network.recipe.train
    optimizer = adam(settings.learning_rate, weight_decay=settings.weight_decay or None, **options)
    pairs = zip(model.trainable_variables, _published(network), strict=True)
    optimizer.exclude_from_weight_decay([variable for variable, published in pairs if published])

    def loss(targets: Any, scores: Any) -> Any:
        return keras.ops.reshape(outcome.loss(targets, scores, keras.ops), (-1,))

    model.compile(optimizer, loss, jit_compile=False)
