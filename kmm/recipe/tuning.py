"""The `tune` block, and which settings it may search."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, FiniteFloat, StrictInt, ValidationError, model_validator

from kmm.base.errors import KmmError
from kmm.recipe.component import Block, Size, freeze, plain, validated_by
from kmm.recipe.messages import describe

# The settings of an input that change what is read for each sample.
READING = ("columns", "history", "last")

_SAME_PATIENTS = "it changes which patients judge a trial, so trials could not be compared"
_REFUSED = {
    "data": "it decides the samples",
    "outcome": "it decides the labels",
    "evaluate": "it decides how the model is judged",
    "graph.features": "it says what the data are",
    "train.seed": "a lucky seed is no better model; evaluate.repeats shows what seeds change",
    "train.validation": _SAME_PATIENTS,
    "train.bags": _SAME_PATIENTS,
    "train.blend": "the blend weighs the learners already",
}


class Span(Block):
    """The values that one setting may take: its `choices`, or the numbers from `low` to `high`."""

    low: StrictInt | FiniteFloat | None = None
    high: StrictInt | FiniteFloat | None = None
    log: bool = False
    choices: Annotated[tuple[Any, ...], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.choices is not None:
            if self.low is not None or self.high is not None or self.log:
                raise ValueError("has both choices and a range; keep one")
        elif self.low is None or self.high is None or self.low >= self.high:
            raise ValueError("needs low and a larger high, or choices")
        elif self.log and self.low <= 0:
            raise ValueError("has log: true, so low must be above 0")
        return self


def _space(written: Any) -> Mapping[str, Span]:
    if not isinstance(written, Mapping):
        raise ValueError("should be a map such as {train.learning_rate: {low: 0.0001, high: 0.01, log: true}}")
    space, problems = {}, []
    for place, values in plain(written).items():
        if values is None:
            continue
        where = f"tune.space.{place}"
        try:
            space[place] = span = Span.model_validate({"choices": values} if isinstance(values, list) else values)
        except ValidationError as error:
            problems += describe(error, where, Span.model_fields)
            continue
        if reason := next(filter(None, map(_refusal, _changed(str(place), span))), None):
            problems.append(f"{where}: cannot be tuned, since {reason}. Remove it, or compare its values in a study.")
    if problems:
        raise KmmError(*problems)
    return freeze(space)


def _changed(place: str, span: Span) -> list[str]:
    """The choices for a whole block, or a whole input, are maps of its settings."""
    whole = place in ("train", "graph") or (place.startswith("inputs.") and place.count(".") == 1)
    if whole and span.choices and all(isinstance(choice, Mapping) for choice in span.choices):
        return [f"{place}.{key}" for choice in span.choices for key in choice]
    return [place]


def _refusal(place: str) -> str | None:
    block, *rest = place.split(".")
    if reason := _REFUSED.get(block) or _REFUSED.get(".".join([block, *rest[:1]])):
        return reason
    if block == "learners":
        return None if len(rest) > 1 else _REFUSED["train.blend"]
    if block == "inputs":
        if len(rest) > 1 and rest[1] in ("prepare", "encode", *READING):
            return None
        return f"of an input only prepare, encode, {', '.join(READING[:-1])} and {READING[-1]} can"
    if block == "fusion" or (block in ("train", "graph") and rest):
        return None
    return "it is no setting under train, fusion, graph, inputs or learners"


class Tune(Block):
    """A search for the settings that validate best, made anew inside every training side.

    The first trial has the recipe's own values, a small space is tried in full, and a failed trial is counted and
    passed over. Tunable are `train`, `fusion`, `graph`, each learner's settings, and an input's `prepare`, `encode`,
    `history`, `last` and `columns`; the choices for `inputs.NAME` may change several together. `train.seed`,
    `validation`, `bags` and the list of learners are refused, since they change who judges a trial or repeat the
    blend's work.

    Args:
        trials: How many settings to try on each training side. A trial takes about as long as one fit of the model.
        space: Each setting, by its dotted key, with `{low, high}`, `{low, high, log: true}` or `{choices: [...]}`. By
            default, the settings that matter most to the recipe's learners. Those are the network's rates, `l2`,
            dropout and `units`; LightGBM's `leaves`, `min_leaf`, `feature_share` and `l2`; and a regression's
            `splines`.

    Example:
        >>> import kmm
        >>> tune = kmm.Tune(trials=20, space={"train.learning_rate": {"low": 0.0001, "high": 0.01, "log": True}})
        >>> kmm.Recipe.load("recipe.yaml").override({"tune": tune}).tune.trials
        20
    """

    trials: Annotated[Size, Field(le=10_000)] = 30
    space: Annotated[Mapping[str, Any], validated_by(_space)] = {}
