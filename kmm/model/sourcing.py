"""Asking a recipe's source for its cohort."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow

from kmm.base.errors import KmmError
from kmm.base.registry import lookup
from kmm.base.terminal import log
from kmm.cohorts.cohort import Cohort, Request, all_integers
from kmm.model.frames import frames_by_file
from kmm.recipe.component import plain
from kmm.recipe.creation import create
from kmm.recipe.locations import SAMPLES, Location, detached, detached_pattern
from kmm.recipe.recipe import Recipe
from kmm.roles.learner import Scorer
from kmm.roles.outcome import Outcome
from kmm.roles.sample_form import SampleForm
from kmm.roles.source import Source

InMemory: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]
Data: TypeAlias = str | Path | InMemory | None
# A simulator leaves this file in its folder, and whatever is read from there is labelled as simulated.
SIMULATED = "simulated.json"


def located(recipe: Recipe, data: Data) -> Recipe:
    """Return the recipe with the place of its data written in. DataFrames have no place and are passed beside it."""
    folder = Path(recipe.data.get("folder") or "").expanduser()
    changes: dict[str, str] = {}
    if data is not None and not isinstance(data, pd.DataFrame | Mapping):
        path = _existing(data)
        if path.is_dir():
            folder = path
            if PurePath(recipe.data.get(SAMPLES) or "").is_absolute():
                changes[SAMPLES] = PurePath(recipe.data[SAMPLES]).name
        else:
            _require_samples(recipe)
            changes[SAMPLES] = str(path)
            folder = folder if "folder" in recipe.data else path.parent
    document = recipe.to_dict()
    return Recipe.from_dict(document | {"data": document["data"] | changes | {"folder": str(folder.absolute())}})


def portable(recipe: Recipe) -> Recipe:
    """Return the recipe without the place of its data, and without the samples and patients that it names."""
    recipe = without_places(recipe)
    return _with_settings(recipe, _source_class(recipe).without_patients(plain(recipe.source.settings)))


def may_name_patients(recipe: Recipe) -> bool:
    return _source_class(recipe).may_name_patients(recipe.source.settings)


def without_places(recipe: Recipe) -> Recipe:
    """Return the recipe without the place of its data, so that a model never reads its training files again."""
    document = recipe.to_dict()
    folder = Path(document["data"].pop("folder", None) or "")
    for spec in document["inputs"].values():
        if "pattern" in spec:
            listed_in = folder / (spec.get("file") or recipe.data.get(SAMPLES) or "_")
            spec["pattern"] = detached_pattern(spec["pattern"], listed_in.parent)
        if "file" in spec:
            spec["file"] = detached(spec["file"], Location)
    for name, parameter in _source_class(recipe).parameters().items():
        if name in document["data"]:
            annotation = Location if name == SAMPLES else parameter.annotation
            document["data"][name] = detached(document["data"][name], annotation)
    return Recipe.from_dict(document)


def as_saved(recipe: Recipe) -> Recipe:
    """Return the recipe as a model holds it, both on saving and on loading, since older files kept paths to data."""
    recipe = portable(recipe)
    return _with_settings(recipe, _source_class(recipe).saved_settings(plain(recipe.source.settings)))


def read(recipe: Recipe, data: Data = None) -> Cohort:
    """Read the training cohort of a located recipe, with any DataFrames in `data` in place of its files."""
    given = data if isinstance(data, pd.DataFrame | Mapping) else None
    return _read(recipe, Path(recipe.data["folder"]), given, "train")


def attributes(recipe: Recipe, purpose: str = "train") -> tuple[str, ...]:
    """The columns that the recipe needs beside its inputs and its outcome."""
    settings = recipe.evaluate
    names: list[str | None] = [] if recipe.graph is None or recipe.graph.features == "own" else [*recipe.graph.features]
    scorers = (*(recipe.learners or ()), *recipe.baselines)
    names += [column for scorer in scorers for column in create(scorer, Scorer).columns]
    if purpose != "predict":
        names += [*settings.subgroups, *settings.subsets]
    if purpose == "train":
        names += [settings.split, settings.site, settings.time]
    return tuple(dict.fromkeys(filter(None, names)))


def read_new(recipe: Recipe, data: Data, purpose: str) -> Cohort:
    """Read samples for a saved model. Relative paths start in the folder given, or beside the file given."""
    if isinstance(data, pd.DataFrame | Mapping):
        return _read(recipe, Path(recipe.data.get("folder") or Path.cwd()), data, purpose)
    path = _existing(data)
    if path.is_dir():
        return _read(recipe, path, None, purpose)
    below = PurePath(recipe.data.get(SAMPLES) or "_").parent.parts  # the folders that the recipe's samples lay in
    alike = path.parent.parts[len(path.parent.parts) - len(below) :] == below
    return _read(recipe, path.parents[len(below) if alike else 0], path, purpose)


def sample_form(recipe: Recipe) -> SampleForm | None:
    """Return what a new sample of a saved model is made of, if its source can read one by itself."""
    return create(recipe.source, Source).sample_form(recipe.inputs, attributes(recipe, "predict"))


def with_outcome_settled(recipe: Recipe, cohort: Cohort) -> Recipe:
    """Return the recipe with the settings that its outcome takes from the training data, if it still lacks them."""
    settled = create(recipe.target, Outcome).settle(cohort)
    changes = {f"outcome.{key}": value for key, value in settled.items() if recipe.outcome.get(key) is None}
    return recipe.override(changes) if changes else recipe


def canonical_order(recipe: Recipe, cohort: Cohort, fitted: Outcome | None = None) -> np.ndarray:
    """The order in which samples are split and trained on, so that the order of a file's rows changes nothing.

    A saved model's `fitted` outcome is not settled again, since an outside cohort may lack a label or a cause.
    """
    keys = cohort.samples[["patient", "id"]].reset_index(drop=True)
    if create(recipe.source, Source).numbers_rows:
        labels = (fitted or create(with_outcome_settled(recipe, cohort).target, Outcome)).labels(cohort)
        own = labels.strata.astype(np.uint64) if labels.amount is None else pd.util.hash_array(labels.amount)
        keys["id"] = sum((records.hashes() for records in cohort.inputs.values()), own)
        if not cohort.named_patients:  # patients are called by a row number too
            keys["patient"] = keys["id"].groupby(cohort.patients).transform("sum")
    return keys.sort_values(["patient", "id"]).index.to_numpy()


def natural(ids: pd.Series) -> pd.Series:
    """Return identifiers as integers if that loses nothing, such as a leading zero."""
    return ids.astype("int64") if all_integers(ids) else ids


def _source_class(recipe: Recipe) -> type[Source]:
    return lookup(recipe.data["source"], Source)


def _with_settings(recipe: Recipe, settings: dict[str, Any]) -> Recipe:
    return Recipe.from_dict(recipe.to_dict() | {"data": {"source": recipe.source.name} | settings})


def _read(recipe: Recipe, folder: Path, given: Path | InMemory | None, purpose: str) -> Cohort:
    source, frames = create(recipe.source, Source), None
    if isinstance(given, Mapping):
        if not (files := source.table_files(recipe.inputs)):
            raise KmmError(f"The source {recipe.source.name} reads only files. Give their folder as the data.")
        frames = frames_by_file(given, files)
        samples = frames.get(files.get(SAMPLES, ""))
        if not frames:
            raise KmmError(f"The data hold no DataFrame. This recipe reads the tables {', '.join(files)}.")
    elif (samples := given) is not None:
        _require_samples(recipe)
    wanted, outcome = attributes(recipe, purpose), create(recipe.target, Outcome).columns
    refuse, features = recipe.checks == "refuse", attributes(recipe, "predict")
    request = Request(folder, recipe.inputs, samples, wanted, outcome, purpose, refuse, features, frames)
    cohort = source.read(request)
    if purpose == "train":
        pyarrow.default_memory_pool().release_unused()  # it would keep what reading took for the whole run
    rules = "; ".join(f"{count} for: {reason}" for reason, count in cohort.flow if count)
    if not len(cohort):
        raise KmmError(f"{cohort.origin} gives no samples.{f' Excluded: {rules}.' if rules else ''}")
    if rules and purpose == "predict":
        log.warning("Some samples get no prediction. Excluded: %s.", rules)
    origin = (folder / (recipe.data.get(SAMPLES) or "_")).parent
    invented = not isinstance(samples, pd.DataFrame) and (origin / SIMULATED).exists()
    return replace(cohort, simulated=cohort.simulated or invented)


def _existing(data: object) -> Path:
    if not isinstance(data, str | PurePath):
        kinds = "a file, a folder, a pandas DataFrame or a mapping of DataFrames"
        raise KmmError(f"The data should be {kinds}, not {type(data).__name__}.")
    if not (path := Path(data).expanduser().absolute()).exists():
        raise KmmError(f"The data {path} do not exist. Check the path.")
    return path


def _require_samples(recipe: Recipe) -> None:
    if SAMPLES not in _source_class(recipe).parameters():
        raise KmmError(f"The source {recipe.source.name} reads a folder of files. Give that folder as the data.")
