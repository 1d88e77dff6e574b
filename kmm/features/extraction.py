"""Running a recipe's frozen encoders, which depend on no fold, over a cohort."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from kmm.base.errors import KmmError
from kmm.base.registry import lookup
from kmm.cohorts.cohort import Cohort
from kmm.features.chain import chains_of
from kmm.recipe.component import Component
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe

if TYPE_CHECKING:
    from kmm.network.encoder import Pretrained


def vectors_key(name: str) -> str:
    """Where a cohort holds an input's extracted vectors, beside its raw records."""
    return f"{name}:vectors"


class Extraction:
    """A recipe's frozen encoders. Baselines cannot read pixels, so a fine-tuned image encoder is also run frozen."""

    def __init__(self, recipe: Recipe, baselines: bool) -> None:
        self._encoders: dict[str, Pretrained] = {}
        self._published: dict[str, Pretrained] = {}
        self.fine_tunes = False
        for name, chain in chains_of(recipe).items():
            head = chain.frozen or next(iter(chain.encode), None)
            if head is None or not hasattr(lookup(head.name), "reads"):
                continue
            self._published[name] = create(Component(head.name, **{**head.settings, "trainable": False}))
            self.fine_tunes = self.fine_tunes or not chain.frozen
            if chain.frozen or (baselines and recipe.inputs[name].kind == "image"):
                self._encoders[name] = self._published[name]

    def checkpoints(self) -> dict[str, dict[str, str]]:
        """The name, hash and corpus of each input's published weights."""
        return {name: encoder.checkpoint() for name, encoder in self._published.items()}

    def require(self, checkpoints: Mapping[str, Mapping[str, str]]) -> None:
        """Refuse published files other than those that a model was trained on.

        A fine-tuned encoder brings its own weights, but reads its configuration and vocabulary from those files.
        """
        for name, encoder in self._published.items():
            if encoder.checkpoint()["sha256"] != checkpoints[name]["sha256"]:
                raise KmmError(
                    f"inputs.{name}: these are not the weights that the model was trained with, or a file beside them, "
                    f"such as config.json, has changed. Restore {checkpoints[name]['name']} as it was, with SHA-256 "
                    f"{checkpoints[name]['sha256']}."
                )

    def check(self, cohort: Cohort) -> None:
        """Refuse the first image that cannot be read."""
        for name, encoder in self._published.items():
            if cohort.inputs[name].kind == "image":
                encoder.check(cohort.inputs[name].frame["path"].unique().tolist())

    def __call__(self, cohort: Cohort, cache: bool) -> Cohort:
        if not self._encoders:
            return cohort
        from kmm.features.vector_store import extract

        vectors = {
            vectors_key(name): extract(e, cohort.inputs[name], cache=cache) for name, e in self._encoders.items()
        }
        return replace(cohort, inputs={**cohort.inputs, **vectors})


def raw_inputs(recipe: Recipe, cohort: Cohort) -> Cohort:
    return replace(cohort, inputs={name: cohort.inputs[name] for name in recipe.inputs})


def for_baselines(recipe: Recipe, cohort: Cohort) -> Cohort:
    """The inputs as simple models take them: images as their vectors, all else raw."""
    keys = {name: vectors_key(name) if spec.kind == "image" else name for name, spec in sorted(recipe.inputs.items())}
    return replace(cohort, inputs={name: cohort.inputs[key] for name, key in keys.items() if key in cohort.inputs})
