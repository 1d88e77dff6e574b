"""Choosing which of a published network's weights are trained."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from kmm.base.errors import KmmError

# LoRA's weights need about ten times the backbone's learning rate. Magnifying their effect spares a third rate.
_LORA_SCALE = 32


def _known(value: Any) -> Any:
    named = isinstance(value, dict) and value and value.keys() <= {"last_layers", "lora"}
    if not (isinstance(value, bool) or (named and all(type(size) is int and size > 0 for size in value.values()))):
        raise ValueError("should be true, false, or such as {last_layers: 2} or {lora: 8}")
    return value


Trainable = Annotated[bool | dict[str, int], BeforeValidator(_known)]
"""A setting that is `false`, `true`, `{last_layers: 2}`, `{lora: 8}`, or the last two in one."""


def train_only(part: Trainable, network: Any, blocks: Sequence[Sequence[Any]], attentions: Sequence[Any] = ()) -> None:
    """Fix all of a built network's weights that `part` leaves out. `True` leaves out none.

    Args:
        part: The encoder's `trainable` setting.
        network: The layer that holds them all.
        blocks: The layers of each block, from the input to the output.
        attentions: Each block's `MultiHeadAttention`. LoRA (Hu et al. 2022) updates its queries and values.

    Raises:
        KmmError: If there are too few blocks, or LoRA finds no attention.

    Example:
        >>> from kmm.toolkit.layers import keras
        >>> network = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3), keras.layers.Dense(2)])
        >>> train_only({"last_layers": 1}, network, [[layer] for layer in network.layers])
        >>> [tuple(weight.shape) for weight in network.trainable_weights]
        [(3, 2), (2,)]
    """
    if isinstance(part, bool):
        return
    last = part.get("last_layers", len(blocks))
    if last > len(blocks):
        raise KmmError(f"trainable.last_layers is {last}, but this model has {len(blocks)}. Lower it.")
    if "lora" not in part:
        chosen = [weight for block in blocks[-last:] for layer in block for weight in layer.trainable_weights]
    elif not attentions:
        raise KmmError("LoRA updates attention, which this model lacks. Use trainable: {last_layers: 2} instead.")
    else:
        chosen = []
        for attention in attentions[-last:]:
            for projection in (attention.query_dense, attention.value_dense):
                projection.enable_lora(part["lora"], lora_alpha=_LORA_SCALE * part["lora"])
                chosen += [projection.lora_kernel_a, projection.lora_kernel_b]
    trained = set(map(id, chosen))
    for weight in network.weights:
        weight.trainable = id(weight) in trained
