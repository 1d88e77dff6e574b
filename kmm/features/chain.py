"""Completing an input's chain of preparers and encoders, so that each step takes what the one before gives."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from kmm.base.errors import KmmError
from kmm.base.registry import lookup
from kmm.features.needs import has_network, is_exported
from kmm.recipe.component import Component
from kmm.recipe.creation import create
from kmm.recipe.inputs import KINDS, Input
from kmm.recipe.recipe import Recipe
from kmm.roles.defaults import Defaults
from kmm.roles.encoding import EncodingStep, Extractor, is_fine_tuned
from kmm.roles.preparer import Preparer


@dataclass(frozen=True)
class Chain:
    """An input's way to the learners: a pretrained encoder, if any, the preparers, and the encoders that train.

    Attributes:
        pretrained: The encoder with published weights that heads it, frozen or not.
        frozen: The same if it runs before the preparers; otherwise it is the first of `encode`.
        needs: What its first trained encoder takes from the graph.
    """

    frozen: Component | None
    prepare: tuple[Component, ...]
    encode: tuple[Component, ...]
    needs: tuple[str, ...] = ()
    pretrained: Component | None = None


def chains_of(recipe: Recipe) -> dict[str, Chain]:
    """Return each input's chain, in the order of their names, so that the recipe's order changes nothing."""
    if is_exported(recipe):
        return {name: _as_exported(spec) for name, spec in sorted(recipe.inputs.items())}
    way = complete if has_network(recipe) else complete_for_rows
    return {name: way(spec.kind, spec.prepare or (), spec.encode or ()) for name, spec in sorted(recipe.inputs.items())}


def _as_exported(spec: Input) -> Chain:
    """An export keeps all preparers, and no encoder but a pretrained one. That is frozen if they take its vectors."""
    prepare, pretrained = tuple(spec.prepare or ()), next(iter(spec.encode or ()), None)
    from_records = bool(prepare) and lookup(prepare[0].name, Preparer).takes == spec.kind
    return Chain(None if from_records else pretrained, prepare, (), pretrained=pretrained)


def complete_for_rows(kind: str, prepare: Iterable[Any], encode: Iterable[Any]) -> Chain:
    """Return the chain of a model without a network, in which only a frozen encoder has a part."""
    steps, encode = [Component.of(step) for step in prepare], [Component.of(step) for step in encode]
    frozen = None
    if encode and kind != "vectors" and isinstance(head := create(encode[0], EncodingStep), Extractor):
        if is_fine_tuned(head):
            raise KmmError(f"only the network can fine-tune {encode[0].name}. Freeze it, or add network to learners.")
        frozen = encode[0]
    if not steps and (bridge := lookup("defaults", Defaults).row_bridges.get("vectors" if frozen else kind)):
        steps = [Component(bridge)]
    return complete(kind, steps, [frozen] if frozen else [], to_tokens=False)


def complete(kind: str, prepare: Iterable[Any], encode: Iterable[Any], to_tokens: bool = True) -> Chain:
    """Return the chain with every missing step filled in: first from the encoder's own wishes, then by the bridges.

    Without `to_tokens`, it ends with the last of `prepare`.
    """
    prepare, encode = [Component.of(step) for step in prepare], [Component.of(step) for step in encode]
    bridges = lookup("defaults", Defaults).bridges
    preparers = [lookup(step.name, Preparer) for step in prepare]
    head = create(encode[0], EncodingStep) if encode else None
    pretrained, frozen, form = None, None, kind

    if isinstance(head, Extractor):
        if kind == "vectors":  # its work was done elsewhere
            if is_fine_tuned(head):
                raise KmmError(f"{encode[0].name} cannot be fine-tuned on precomputed vectors.")
            return complete(kind, prepare, encode[1:])
        pretrained = encode[0]
        if not is_fine_tuned(head):
            if head.reads != kind:
                raise KmmError(f"{encode[0].name} reads {head.reads or 'nothing'}, but this input's kind is {kind}.")
            frozen, form = encode.pop(0), "vectors"
            head = create(encode[0], EncodingStep) if encode else None

    pending = list(zip(prepare, preparers, strict=True))
    wished = [Component.of(step) for step in (head.preparers() if head is not None else ())]
    wanted = "tokens" if head is None else head.accepts
    steps: list[Component] = []
    while pending or (to_tokens and form != wanted):
        if pending and pending[0][1].takes == form:
            step = pending.pop(0)[0]
        elif fitting := [step for step in wished if lookup(step.name, Preparer).takes == form and step not in steps]:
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
        form = lookup(step.name, Preparer).gives

    for previous, step in pairwise(encode):
        encoder = create(step, EncodingStep)
        if encoder.needs:
            raise KmmError(
                f"{step.name} cannot follow {previous.name}: its neighbours' values are computed before training, so "
                "nothing trained may come in front of it. It has its own linear projection; put it first."
            )
        if isinstance(encoder, Extractor):
            raise KmmError(f"{step.name} takes raw {encoder.reads}, so it must come first, not after {previous.name}.")
        if encoder.accepts != "tokens":
            origin = "raw " if encoder.accepts in KINDS else ""
            raise KmmError(
                f"{step.name} takes {origin}{encoder.accepts}, so it must come first, not after {previous.name}."
            )
    return Chain(frozen, tuple(steps), tuple(encode), () if head is None else tuple(head.needs), pretrained)
