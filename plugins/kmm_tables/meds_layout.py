"""Finding the shards and the labels of a MEDS data set."""

import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

import kmm
from kmm.toolkit.sources import Request, suggest
from kmm_tables.samples import locate

SPLITS = {"train": "train", "tuning": "validation", "held_out": "test"}
# What a mapping of DataFrames may call the tables.
TABLES = {"data": "data", "events": "data", "labels": "labels", "samples": "labels", "subject_splits": "subject_splits"}
_TASK_FOLDERS = ("tasks", "labels")
_SHARD = re.compile(r"(part|shard|chunk|data|labels|train|tuning|held_out)?[-_]?\d*|part-\d.*")


def find_root(request: Request, root: str) -> Path:
    """Return the data set's folder. New data need not lie under the name that the training data had."""
    named, given = locate(request, root), request.folder
    absolute = Path(root).expanduser().is_absolute()
    if request.purpose != "train" and not absolute and not _is_root(named):
        named = given
    if not _is_root(named):
        raise kmm.KmmError(f"{named} has no data/**/*.parquet. Give the MEDS folder as the data, or in data.root.")
    another = (given / "metadata").is_dir() and _is_root(given) and not named.samefile(given)
    if request.purpose == "train" and absolute and another:
        raise kmm.KmmError(f"data.root is {named}, but the data are another data set, {given}. Name only one.")
    return named


def find_shards(request: Request, root: str) -> list[Path | pd.DataFrame]:
    if request.frames:
        return [_frame(request.frames, "data")]
    return [*parquet_files(find_root(request, root) / "data")]


def find_splits(request: Request, root: str) -> Path | pd.DataFrame:
    if request.frames:
        return _frame(request.frames, "subject_splits")
    return find_root(request, root) / "metadata" / "subject_splits.parquet"


def label_files(root: Path, labels: str | None, merge: bool = False) -> list[Path]:
    """Return the files of the one task that `labels` names. `merge` takes all the tasks below it as one."""
    tasks = [task for folder in _TASK_FOLDERS for task in _tasks(root / folder, holds_tasks=True)]
    chosen = tasks
    if labels:
        named = root / Path(labels).expanduser()
        # Of a path that led outside the data, a saved model keeps the last name.
        chosen = _tasks(named, labels.strip("/") in _TASK_FOLDERS) or [task for task in tasks if task.name == labels]
    if len(chosen) > 1 and not merge:
        names = ", ".join(_name(task, root) for task in chosen[:20])
        raise kmm.KmmError(f"{root} has {len(chosen)} tasks, and a model has one. Name it in data.labels: {names}.")
    if not chosen:
        choices = suggest(labels or "", [_name(task, root) for task in tasks])
        raise kmm.KmmError(f"data.labels must name a label file, or a folder of them, in {root}. {choices}")
    return sorted({file for task in chosen for file in parquet_files(task) or [task]})


def require_one_task(samples: pd.DataFrame, files: list[Path]) -> None:
    """Refuse label files that share a sample or, unless named as shards, a subject. `samples` is indexed by file."""
    keys = ["patient", "time"] if all(_SHARD.fullmatch(file.stem) for file in files) else ["patient"]
    labelled = samples[keys].reset_index(names="file").drop_duplicates()
    repeats = labelled[labelled.duplicated(keys)]
    if len(repeats):
        raise kmm.KmmError(
            f"{files[repeats['file'].iloc[0]]} labels subjects whom another file labels too, so they seem to be of "
            "different tasks. Name one task's file or folder in data.labels."
        )


def parquet_files(path: Path) -> list[Path]:
    files = sorted(path.rglob("*.parquet")) if path.is_dir() else [path] if path.suffix == ".parquet" else []
    return [file for file in files if not any(part.startswith(".") for part in file.relative_to(path).parts)]


def _frame(frames: Mapping[str, pd.DataFrame], name: str) -> pd.DataFrame:
    if name not in frames:
        raise kmm.KmmError(f"The data have no table {name!r}, which this recipe reads. Add it under that key.")
    return frames[name]


def _is_root(folder: Path) -> bool:
    return bool(parquet_files(folder / "data"))


def _tasks(path: Path, holds_tasks: bool) -> list[Path]:
    """Return the tasks at or below `path`: each folder of label files, with its folders of splits.

    With `holds_tasks`, a file that lies in `path` itself is a task of its own, unless it is named as a shard is.
    """
    if path.is_file():
        return [path]
    tasks = set()
    for file in parquet_files(path) if path.is_dir() else ():
        folder = file.parent
        while folder != path and folder.name.removeprefix("split=") in SPLITS:
            folder = folder.parent
        alone = holds_tasks and file.parent == path and not _SHARD.fullmatch(file.stem)
        tasks.add(file if alone else folder)
    return sorted(tasks)


def _name(task: Path, root: Path) -> str:
    return (task.relative_to(root) if task.is_relative_to(root) else task).as_posix()
