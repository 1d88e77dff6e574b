"""Completing an input's chain of preparers and encoders, so that each step takes what the one before gives."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from kmm.base.errors import KmmError
from kmm.base.registry import lookup
from kmm.recipe.component import Component
from kmm.recipe.creation import create
from kmm.recipe.inputs import KINDS
from kmm.recipe.recipe import Recipe


@dataclass(frozen=True)
class Chain:
    """An input's way into the fusion: a `frozen` pretrained encoder, if any, the preparers, the trained encoders."""

    frozen: Component | None
    prepare: tuple[Component, ...]
    encode: tuple[Component, ...]
    needs: tuple[str, ...] = ()


def chains_of(recipe: Recipe) -> dict[str, Chain]:
    """Return each input's chain, in the order of their names, so that the recipe's order changes nothing."""
    return {
        name: complete(spec.kind, spec.prepare or (), spec.encode or ()) for name, spec in sorted(recipe.inputs.items())
    }


def complete(kind: str, prepare: Iterable[Any], encode: Iterable[Any]) -> Chain:
    """Return the chain with every missing step filled in: first from the encoder's own wishes, then by the bridges."""
    prepare, encode = [Component.of(step) for step in prepare], [Component.of(step) for step in encode]
    bridges = lookup("defaults").bridges
    preparers = [lookup(step.name, "preparer") for step in prepare]
    head = create(encode[0], "encoder") if encode else None
    frozen, form = None, kind

    if kind == "vectors" and hasattr(head, "reads"):  # its work was done elsewhere
        if head.trainable:  # type: ignore[union-attr]
            raise KmmError(f"{encode[0].name} cannot be fine-tuned on precomputed vectors.")
        return complete(kind, prepare, encode[1:])
    if head is not None and getattr(head, "reads", None) and not head.trainable:
        if head.reads != kind:
            raise KmmError(f"{encode[0].name} reads {head.reads}, but this input's kind is {kind}.")
        frozen, form = encode.pop(0), "vectors"
        head = create(encode[0], "encoder") if encode else None

    pending = list(zip(prepare, preparers, strict=True))
    wished = [Component.of(step) for step in (head.preparers() if head is not None else ())]
    wanted = "tokens" if head is None else head.accepts
    steps: list[Component] = []
    while pending or form != wanted:
        if pending and pending[0][1].takes == form:
            step = pending.pop(0)[0]
        elif fitting := [step for step in wished if lookup(step.name).takes == form and step not in steps]:
            step = fitting[0]
        elif form in bridges and lookup(bridges[form]).role == "preparer":
            step = Component(bridges[form])
        elif form in bridges and wanted == "tokens" and not (encode and encode[0].name == bridges[form]):
            # The bridge is an encoder, such as an embedding of words: it heads the chain instead.
            return complete(kind, prepare, [bridges[form], *encode])
        else:
            name, takes = (pending[0][0].name, pending[0][1].takes) if pending else (encode[0].name, wanted)
            raise KmmError(f"{name} takes {takes}, which nothing before it makes from an input of kind {kind}.")
        steps.append(step)
        form = lookup(step.name).gives

    for previous, step in pairwise(encode):
        encoder = create(step, "encoder")
        if encoder.needs:
            raise KmmError(
                f"{step.name} cannot follow {previous.name}: its neighbours' values are computed before training, so "
                "nothing trained may come in front of it. It has its own linear projection; put it first."
            )
        if encoder.accepts != "tokens":
            origin = "raw " if encoder.accepts in KINDS else ""
            raise KmmError(
                f"{step.name} takes {origin}{encoder.accepts}, so it must come first, not after {previous.name}."
            )
    return Chain(frozen, tuple(steps), tuple(encode), () if head is None else tuple(head.needs))
