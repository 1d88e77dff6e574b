"""One set of defaults, which depends on the data's size and kinds and never on its name."""

from collections.abc import Mapping
from typing import Any, ClassVar

import kmm
from kmm.toolkit.settings import Defaults, create, has_network
from kmm_defaults.fine_tuning import fine_tuning
from kmm_defaults.spaces import default_space

_ENCODERS: dict[str, list[Any]] = {
    "table": [{"column_embedding": {"width": 4}}],
    # With more columns than samples, no more than a rough shape can be learned for each.
    "wide table": [{"column_embedding": {"width": 1, "pieces": 4}}],
    "image": ["densenet"],
    "events": ["decay_attention"],
    "vectors": [],
}
# The batch size for fewer training samples than each bound.
_BATCH_SIZES = {1000: 32, 5000: 64, 40_000: 256, float("inf"): 512}
_WIDE = 1000
_MOST_TO_BAG = 300_000
_MOST_COLUMNS_TO_HURRY, _STEADY_SAMPLES = 300, 10_000
_SHORT_TEXT, _LEAST_SCALE = 350, 0.05  # in letters, and for the bag of a longer one


@kmm.register("defaults")
class Standard(Defaults):
    """Chooses the encoders, fusion, learners, training settings and baselines that a recipe leaves out.

    Example:
        >>> Standard.bridges["table"]
        'scale'
    """

    bridges: ClassVar[Mapping[str, str]] = {
        "table": "scale",
        "columns": "one_hot",
        "text": "words",
        "words": "embedding",
        "events": "bins",
        "image": "densenet",
        "vectors": "stack",
    }

    row_bridges: ClassVar[Mapping[str, str]] = {
        "table": "scale",
        "text": "ngrams",
        "events": "summaries",
        "vectors": "stack",
    }

    image_reader = "pixels"

    def choose(self, recipe: kmm.Recipe, cohort: kmm.Cohort, labels: kmm.Labels) -> Mapping[str, Any]:
        baselines: list[Any] = ["logistic", "cox", "linear", "lightgbm"]
        baselines += [{"clinical_score": {"column": column, "title": title}} for title, column in cohort.scores.items()]
        concatenated = recipe.fusion is None or recipe.fusion.name == "concat"
        # Wide vectors drown a table or a bag of words. Shortened, they would be drowned by a deep encoder's tokens.
        shallow = concatenated and not any(map(_trains, recipe.inputs.values()))
        inputs = {name: {"prepare": _preparers(spec, shallow)} for name, spec in recipe.inputs.items()}
        for name, spec in recipe.inputs.items():
            if has_network(recipe):
                inputs[name]["encode"] = _encoders(spec, cohort.inputs[name])
            elif spec.kind == "image":
                inputs[name]["encode"] = _ENCODERS["image"]
        return {
            "inputs": inputs,
            "fusion": {"concat": {"units": [64], "dropout": 0.2}},
            "learners": ["network"],
            "train": _train(len(cohort)) | _brisk(recipe, cohort, concatenated) | fine_tuning(recipe, cohort),
            "evaluate": {"baselines": baselines},
        }

    def space(self, recipe: kmm.Recipe) -> Mapping[str, Any]:
        return default_space(recipe)


def _preparers(spec: Any, shallow: bool) -> list[Any] | None:
    gives_vectors = spec.kind in ("image", "vectors") or _beyond_pooling(spec)  # where none trains, that is frozen
    return [{"stack": {"unit_length": True}}] if shallow and gives_vectors else None


def _beyond_pooling(spec: Any) -> list[Any]:
    """The steps of the input's own `encode`, apart from those that only pool."""
    return [step for step in spec.encode or () if step.name not in ("pool", "summary")]


def _trains(spec: Any) -> bool:
    """Whether the recipe names an encoder with weights to train for this input."""
    encoders = [create(step, "encoder") for step in _beyond_pooling(spec)]
    return any(isinstance(encoder, kmm.Encoder) and encoder.trainable for encoder in encoders)


def _encoders(spec: Any, records: kmm.Records) -> list[Any]:
    if spec.kind == "text":
        # A preparer of the recipe's own may give words, which `bag` does not take.
        return [{"pool": {"how": "max"}}] if any(s.name != "ngrams" for s in spec.prepare or ()) else [_bag(records)]
    if spec.kind == "events":
        return [] if any(step.name == "summaries" for step in spec.prepare or ()) else _ENCODERS["events"]
    if spec.kind == "table" and any(step.name == "one_hot" for step in spec.prepare or ()):
        return ["summary"] if spec.history else []
    wide = spec.kind == "table" and records.frame.shape[1] > max(_WIDE, len(records))
    encoders = _ENCODERS["wide table" if wide else spec.kind]
    return [*encoders, "summary"] if records.lengths.max() > 1 else encoders


def _bag(records: kmm.Records) -> dict[str, Any]:
    """The more terms a text has, the sooner it is learned by heart, and training stops before the rest is learned."""
    letters = records.frame["text"].str.len().sum() / max((records.lengths > 0).sum(), 1)
    scale = max(_SHORT_TEXT / max(letters, _SHORT_TEXT), _LEAST_SCALE)
    return {"bag": {"width": 16, "dropout": 0.5, "scale": float(f"{scale:.1g}")}}


def _train(samples: int) -> dict[str, Any]:
    return {
        "average": 1,
        "input_dropout": 0.1,
        "batch_size": next(size for bound, size in _BATCH_SIZES.items() if samples < bound),
        "learning_rate": 0.003,
        "l2": float(f"{min(max(1 / samples, 1e-4), 3e-3):.1g}"),
        "bags": 5 if samples <= _MOST_TO_BAG else 1,
    }


def _brisk(recipe: kmm.Recipe, cohort: kmm.Cohort, concatenated: bool) -> dict[str, Any]:
    """Ordinary tables and texts are learned as well in fewer steps. No encoder changes this, so they compare fairly."""
    kinds = {spec.kind for spec in recipe.inputs.values()}
    columns = sum(part.frame.shape[1] for part in cohort.inputs.values())
    own_pace = recipe.train.to_plain().keys() & {"batch_size", "learning_rate"}
    if own_pace or kinds - {"table", "text"} or columns > _MOST_COLUMNS_TO_HURRY:
        return {}
    if "text" in kinds:
        return {"patience": 2}  # once a text is being learned by heart, the validation loss only rises
    if not concatenated:
        return {}  # attention learns worse at a high rate
    return {
        "batch_size": min(2 * _train(len(cohort))["batch_size"], 512),
        "learning_rate": 0.01,
        "patience": 3 if len(cohort) < _STEADY_SAMPLES else 2,
    }
