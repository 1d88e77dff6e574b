"""Running a recipe's frozen encoders, which depend on no fold, over a cohort."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from kmm.base.errors import KmmError
from kmm.base.state import State
from kmm.cohorts.cohort import Cohort
from kmm.features.chain import chains_of
from kmm.features.needs import forms_taken
from kmm.features.vector_store import extract
from kmm.recipe.creation import create, restore
from kmm.recipe.recipe import Recipe
from kmm.roles.encoding import Extractor, described

# The name, hash and corpus of each input's published weights.
Checkpoints = Mapping[str, Mapping[str, str]]


def vectors_key(name: str) -> str:
    """Where a cohort holds an input's extracted vectors, beside its raw records."""
    return f"{name}:vectors"


class Extraction:
    """A recipe's frozen encoders. Only the network reads pixels, so a fine-tuned image encoder is also run frozen.

    Args:
        exported: In an exported model, the state of each input's encoder.
    """

    def __init__(self, recipe: Recipe, exported: Mapping[str, State] | None = None) -> None:
        self.encoders: dict[str, Extractor] = {}
        self._published: dict[str, Extractor] = {}
        self.fine_tunes = False
        beside_network = bool(forms_taken(recipe) - {"tokens"})
        for name, chain in chains_of(recipe).items():
            if chain.pretrained is None:
                continue
            if exported and name in exported:
                self._published[name] = restore(chain.pretrained, Extractor, exported[name])
            else:
                self._published[name] = create(chain.pretrained, Extractor)
            self.fine_tunes = self.fine_tunes or not chain.frozen
            if chain.frozen or (beside_network and recipe.inputs[name].kind == "image"):
                self.encoders[name] = self._published[name]

    def checkpoints(self) -> dict[str, dict[str, str]]:
        """The name, hash and corpus of each input's published weights."""
        return {name: described(encoder) for name, encoder in self._published.items()}

    def require(self, checkpoints: Checkpoints) -> None:
        """Refuse published files other than those that a model was trained on.

        A fine-tuned encoder brings only the weights that were trained, and reads all else from those files.
        """
        for name, encoder in self._published.items():
            if encoder.checkpoint()["sha256"] != checkpoints[name]["sha256"]:
                raise KmmError(
                    f"inputs.{name}: these are not the weights that the model was trained with, or a file beside them, "
                    f"such as config.json, has changed. Restore {checkpoints[name]['name']} as it was, with SHA-256 "
                    f"{checkpoints[name]['sha256']}."
                )

    def check(self, cohort: Cohort) -> None:
        """Refuse the first image that cannot be read, and a frozen encoder that fails on one note or image."""
        for name, encoder in self._published.items():
            if cohort.inputs[name].kind == "image":
                encoder.check(cohort.inputs[name].frame["path"].unique().tolist())
        for name, encoder in self.encoders.items():
            extract(encoder, cohort.take(cohort.inputs[name].owners[:1]).inputs[name], cache=False)

    def __call__(self, cohort: Cohort, cache: bool) -> Cohort:
        if not self.encoders:
            return cohort
        vectors = {vectors_key(name): extract(e, cohort.inputs[name], cache=cache) for name, e in self.encoders.items()}
        return replace(cohort, inputs={**cohort.inputs, **vectors})


def raw_inputs(recipe: Recipe, cohort: Cohort) -> Cohort:
    return replace(cohort, inputs={name: cohort.inputs[name] for name in recipe.inputs})


def with_images_as_vectors(cohort: Cohort, names: Iterable[str]) -> Cohort:
    """Return the cohort with these inputs alone: images as their vectors, all else raw."""
    keys = {name: vectors_key(name) if cohort.inputs[name].kind == "image" else name for name in sorted(names)}
    return replace(cohort, inputs={name: cohort.inputs[key] for name, key in keys.items() if key in cohort.inputs})
