"""Conformance checks for sources. Only its author knows a source's files, so they are given."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmm.base.cache import file_digest
from kmm.base.text import TEXT
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.records import Records
from kmm.model import sourcing
from kmm.recipe.component import plain
from kmm.recipe.creation import create
from kmm.recipe.inputs import Table
from kmm.recipe.recipe import Recipe
from kmm.roles.source import Source
from kmm.testing.assertions import check, contents, fresh, refusal, require, same

_COLUMNS = {"events": {"day", "code", "value"}, "text": {"text"}, "image": {"path"}, "vectors": {"row", "item"}}


def check_source(
    source: type[Source] | Source,
    data: str | Path | pd.DataFrame,
    /,
    inputs: Mapping[str, Any],
    outcome: str,
    **settings: Any,
) -> None:
    """Check a source's shapes, prediction time, repeatability, saved settings, and reading for a saved model.

    It must be registered, since a recipe names it. Whether it withholds the right records is for its own tests to show.

    Args:
        source: The class, or an instance whose settings are copied.
        data: A small folder of its files. A source with a setting `samples` may be given a DataFrame instead, whose
            rows are then also read alone and in reverse.
        inputs: A recipe's `inputs` block.
        outcome: The column that holds an outcome.
        **settings: Its constructor's arguments.

    Raises:
        AssertionError: A check failed. The message names it.

    Example:
        >>> import kmm, kmm_tables, pandas as pd
        >>> stays = pd.DataFrame({"stay": ["a", "b", "c"], "age": [71, 58, 64], "died": [1, 0, 0]})
        >>> inputs = {"clinical": {"kind": "table", "columns": ["age"]}}
        >>> kmm.testing.check_source(kmm_tables.Tables, stays, inputs=inputs, outcome="died", id="stay")
    """
    plugin = fresh(source, Source, settings)
    with check(plugin, "declarations"):
        block = {"source": plugin.registered_name(), **plain(plugin.given_settings())}
        recipe = Recipe.from_dict({"data": block, "outcome": {"column": outcome}, "inputs": inputs})
        recipe = sourcing.located(recipe, data)
    given = _fingerprint(data)
    with check(plugin, "shapes"):
        cohort = sourcing.read(recipe, data)
        _check_shapes(cohort, recipe)
        require(outcome in cohort.attributes, f"attributes lacks {outcome!r}, which request.outcome names.")
    with check(plugin, "the prediction time"):
        require(cohort.statements, "statements must say when each record counts as available.")
        for name, records in cohort.inputs.items():
            late = records.kind == "events" and ((records.frame["day"] < 0) | (records.hours < 0)).any()
            require(not late, f"{name!r} has events after the prediction time. Withhold them, and count them in late.")
    everyone = np.arange(len(cohort))
    with check(plugin, "repeatability"):
        require(same(_fingerprint(data), given), "reading changes the user's data.")
        again = sourcing.read(recipe, data)
        alike = same(again.samples, cohort.samples) and same(again.attributes, cohort.attributes)
        require(alike and same(_inputs(again, everyone), _inputs(cohort, everyone)), "a second reading differs.")
    with check(plugin, "saved settings"):
        saved = sourcing.as_saved(_settled(recipe, cohort))
        create(saved.source, Source)
        require(sourcing.as_saved(saved).data == saved.data, "a second call of saved_settings changes them again.")
    with check(plugin, "predicting without the outcome"):
        unlabelled = data.drop(columns=outcome, errors="ignore") if isinstance(data, pd.DataFrame) else data
        new = sourcing.read_new(saved, unlabelled, "predict")
        require(outcome not in new.attributes, "it reads the outcome although request.purpose is predict.")
        _check_shapes(new, recipe)
        rows = pd.Index(new.samples["id"]).get_indexer(cohort.samples["id"])
        require((rows >= 0).all(), "a sample that was read for training is not read for prediction.")
        require(same(_inputs(new, rows), _inputs(cohort, everyone)), "a sample's inputs differ from those in training.")
    if isinstance(data, pd.DataFrame):
        with check(plugin, "independence from the batch"):
            for rows in (*np.arange(len(data))[:5, None], np.arange(len(data))[::-1]):
                apart = _inputs(sourcing.read_new(saved, data.iloc[rows], "predict"), np.arange(len(rows)))
                require(same(apart, _inputs(new, rows)), "a sample's inputs depend on the other rows, or their order.")
    else:
        problem = "it read samples from an empty folder. Start its paths in request.folder."
        with check(plugin, "missing files"), tempfile.TemporaryDirectory() as empty, refusal(problem):
            sourcing.read_new(saved, empty, "predict")


def _check_shapes(cohort: Cohort, recipe: Recipe) -> None:
    for name in ("id", "patient"):
        column = cohort.samples.get(name)
        as_text = column is not None and pd.api.types.is_string_dtype(column) and column.notna().all()
        require(as_text, f"samples must have a column {name!r} of text, with no gaps.")
    require(cohort.samples["id"].is_unique, "two samples have the same id.")
    require(len(cohort.attributes) == len(cohort), "attributes must have a row for each sample, even with no columns.")
    require(set(cohort.inputs) == set(recipe.inputs), "inputs must hold each of request.inputs, and no other.")
    for name, spec in recipe.inputs.items():
        records = cohort.inputs[name]
        require(isinstance(records, Records) and records.kind == spec.kind, f"{name!r} must be {spec.kind} Records.")
        require(len(records) == len(cohort), f"{name!r} has {len(records)} samples, and the cohort {len(cohort)}.")
        frame, wanted = records.frame, set(spec.columns) if isinstance(spec, Table) else _COLUMNS[spec.kind]
        require(wanted <= set(frame), f"the records of {name!r} need the columns {sorted(wanted)}.")
        if spec.kind == "table":
            typed = all(dtype in (np.float64, TEXT) for dtype in frame.dtypes)
            require(typed, f"the columns of {name!r} must be float64 or kmm.toolkit.files.TEXT.")
        elif spec.kind == "text":
            require((frame["text"].fillna("").str.strip() != "").all(), f"a blank text in {name!r} must be no record.")
        elif spec.kind == "image":
            require(all(Path(path).is_absolute() for path in frame["path"]), f"{name!r} needs absolute paths.")


def _settled(recipe: Recipe, cohort: Cohort) -> Recipe:
    """Return the recipe with what a run writes into it for the source: its guesses, and the columns' types."""
    recipe = recipe.override(cohort.settled)
    for name, spec in recipe.inputs.items():
        if isinstance(spec, Table):
            frame = cohort.inputs[name].frame.drop(columns=list(spec.dates))
            numbers, categories = frame.select_dtypes("number"), frame.select_dtypes(exclude="number")
            recipe = recipe.override({f"inputs.{name}": {"numbers": list(numbers), "categories": list(categories)}})
    return recipe


def _inputs(cohort: Cohort, rows: np.ndarray) -> dict[str, Any]:
    return {name: contents(records, rows) for name, records in cohort.inputs.items()}


def _fingerprint(data: str | Path | pd.DataFrame) -> Any:
    if isinstance(data, pd.DataFrame):
        return data.copy()
    return {path: file_digest(path) for path in Path(data).rglob("*") if path.is_file()}
