"""One set of defaults, which depends on the data's size and kinds and never on its name."""

from collections.abc import Mapping
from typing import Any, ClassVar

import kmm
from kmm.toolkit.settings import Defaults

_ENCODERS = {
    "table": [],
    "text": ["bag"],
    "image": ["densenet"],
    "events": ["temporal_transformer"],
    "vectors": [],
}


@kmm.register("defaults")
class Standard(Defaults):
    """Chooses the encoders, fusion, training settings and baselines that a recipe leaves out."""

    bridges: ClassVar[Mapping[str, str]] = {
        "table": "scale",
        "columns": "one_hot",
        "text": "words",
        "words": "embedding",
        "events": "daily_bins",
        "image": "densenet",
        "vectors": "stack",
    }

    def choose(self, recipe: kmm.Recipe, cohort: kmm.Cohort, labels: kmm.Labels) -> Mapping[str, Any]:
        baselines: list[Any] = ["logistic" if labels.time is None else "cox", "lightgbm"]
        baselines += [{"clinical_score": {"column": column, "title": title}} for title, column in cohort.scores.items()]
        return {
            "inputs": {name: {"encode": _ENCODERS[spec.kind]} for name, spec in recipe.inputs.items()},
            "fusion": "concat",
            "train": {},
            "evaluate": {"baselines": baselines},
        }
