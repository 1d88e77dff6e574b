"""The source for data in the Medical Event Data Standard (MEDS)."""

from pathlib import Path

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import progress
from kmm.toolkit.sources import Exclusion, RawTable, Request, suggest
from kmm_tables.samples import locate, required_ids, unique_ids
from kmm_tables.shelf import Shelf
from kmm_tables.timeline import Timeline, as_days, days_before, visible

_SPLITS = {"train": "train", "tuning": "validation", "held_out": "test"}
_BIRTH, _AGE = "MEDS_BIRTH", "MEDS_AGE"
_STATEMENT = (
    "An event counts as available from its time, up to and including the prediction time. "
    f"Events without a time hold on every day, as does {_AGE}, the age in years that {_BIRTH} gives."
)


@kmm.register("meds")
class Meds(kmm.Source):
    """A data set in the MEDS standard, with inputs of the kind `events`. Shards are read one at a time.

    Each row of a label file is a sample, numbered from 0. Its `boolean_value` is the column `label`, and the subject's
    split is the column `split`.

    Args:
        root: The folder that holds `data` and `metadata`.
        labels: A label file, or a folder of them, inside `root`. By default, the only task in `tasks` or `labels`.
    """

    def __init__(self, root: str = ".", labels: str | None = None) -> None:
        self.root, self.labels = root, labels

    def read(self, request: Request) -> kmm.Cohort:
        root, shelf = locate(request, self.root), Shelf(request)
        specs = {name: _events_only(name, spec) for name, spec in request.inputs.items()}
        if not (shards := _parquet_files(root / "data")):
            raise kmm.KmmError(f"{root} has no data/**/*.parquet. Give the MEDS folder as the data, or in data.root.")
        sources = self._label_files(root) if request.samples is None else [request.samples]
        tables = [shelf.open(source, ["subject_id", "prediction_time"]) for source in sources]
        samples = pd.concat(map(_samples, tables), ignore_index=True)
        if samples.empty:
            raise kmm.KmmError(f"{tables[0].name} has no rows. Name other labels in data.labels.")
        samples.insert(0, "id", samples.index.astype(samples["patient"].dtype))

        attributes, flow = pd.DataFrame(index=samples.index), []
        for name in (*request.attributes, *(() if request.purpose == "predict" else request.outcome)):
            if name == "split":
                splits = shelf.open(root / "metadata" / "subject_splits.parquet", [])
                names = splits["split"].categories().map(_SPLITS).set_axis(unique_ids(splits, "subject_id"))
                attributes[name] = samples["patient"].map(names).astype(samples["patient"].dtype)
            else:
                column = "boolean_value" if name == "label" and name not in tables[0] else name
                attributes[name] = pd.concat([table[column].recognised() for table in tables], ignore_index=True)
        if "split" in attributes and request.purpose == "train":
            kept = attributes["split"].notna()
            flow.append(Exclusion(f"subject in none of the splits {', '.join(_SPLITS)}", int((~kept).sum())))
            samples, attributes = samples[kept].reset_index(drop=True), attributes[kept].reset_index(drop=True)

        keys, subjects = pd.factorize(samples["patient"])
        cutoffs = as_days(samples["time"])
        parts: dict[str, list[pd.DataFrame]] = {name: [] for name in specs}
        late, old, strangers = dict.fromkeys(specs, 0), dict.fromkeys(specs, 0), 0
        for path in progress(shards, "Reading shards", unit="shard"):
            shard = shelf.open(path, [])
            owners = subjects.get_indexer(shard["subject_id"].ids())
            strangers += int((owners < 0).sum())
            shard, owners = shard.take(np.flatnonzero(owners >= 0)), owners[owners >= 0]
            for name, spec in specs.items():
                frame, withheld, cut = _events(shard, spec, owners, keys, cutoffs)
                parts[name].append(frame)
                late[name] += withheld
                old[name] += cut
        counts = {f"{name}: records before the last {spec.last} days": old[name] for name, spec in specs.items()}
        counts["events of subjects who have no sample"] = strangers
        return kmm.Cohort(
            samples,
            attributes,
            {name: _records(frames, len(samples)) for name, frames in parts.items()},
            origin=tables[0].name if len(tables) == 1 else str(Path(tables[0].name).parent),
            flow=tuple(flow),
            counts=shelf.counts() | {what: count for what, count in counts.items() if count},
            late=late,
            statements=(_STATEMENT,),
            files=shelf.digests,
        )

    def _label_files(self, root: Path) -> list[Path]:
        tasks = sorted(task for folder in ("tasks", "labels") for task in (root / folder).glob("[!.]*"))
        tasks = [task for task in tasks if _parquet_files(task)]
        chosen = root / self.labels if self.labels else tasks[0] if len(tasks) == 1 else None
        if chosen is None or not (files := [chosen] if chosen.is_file() else _parquet_files(chosen)):
            choices = suggest(self.labels or "", [task.relative_to(root) for task in tasks])
            raise kmm.KmmError(f"data.labels must name a label file, or a folder of them, in {root}. {choices}")
        return files


def _parquet_files(path: Path) -> list[Path]:
    found = sorted(path.rglob("*.parquet")) if path.is_dir() else [path] if path.suffix == ".parquet" else []
    return [file for file in found if not any(part.startswith(".") for part in file.relative_to(path).parts)]


def _events_only(name: str, spec: object) -> kmm.Events:
    if not isinstance(spec, kmm.Events) or spec.file is not None:
        raise kmm.KmmError(f"inputs.{name}: the source meds reads events from its shards. Write {{kind: events}}.")
    return spec


def _samples(table: RawTable) -> pd.DataFrame:
    table.require(["subject_id", "prediction_time"], "data.labels")
    times = table["prediction_time"].dates().dt.tz_localize(None)
    table["prediction_time"].refuse(times.isna(), "the prediction time is missing. Fill it in.")
    return pd.DataFrame({"patient": required_ids(table, "subject_id"), "time": times, "row": table.rows})


def _events(
    shard: RawTable, spec: kmm.Events, owners: np.ndarray, keys: np.ndarray, cutoffs: np.ndarray
) -> tuple[pd.DataFrame, int, int]:
    """Return a shard's events for each sample that may see them, and how many were too late and too old."""
    codes = shard[spec.code].cells()
    shard[spec.code].refuse(codes.isna(), "the code is missing. Fill it in or remove the row.")
    value = spec.value or "numeric_value"
    values = shard[value].numbers() if spec.value or value in shard else np.full(len(shard), np.nan)
    times = as_days(shard[spec.time or "time"].dates())
    available = np.fmax(times, as_days(shard[spec.available].dates())) if spec.available else times
    births = (codes == _BIRTH).to_numpy(bool)
    made = np.where(births, np.nan, times)
    seen = visible(Timeline(owners, made, np.nan_to_num(available, nan=-np.inf)), keys, cutoffs, last_days=spec.last)
    rows, now = seen.records, cutoffs[seen.samples]
    frame = pd.DataFrame(
        {
            "sample": seen.samples,
            "made": made[rows],
            "day": days_before(now, made[rows]),
            "code": codes.mask(births, _AGE).astype("category").array.take(rows),
            "value": np.where(births[rows], (now - times[rows]) / 365.25, values[rows]).astype(np.float32),
        }
    )
    return frame, seen.late, seen.old


def _records(frames: list[pd.DataFrame], samples: int) -> kmm.Records:
    codes = pd.api.types.union_categoricals([frame.pop("code") for frame in frames], sort_categories=True)
    frame = pd.concat(frames, ignore_index=True).assign(code=codes.remove_unused_categories())
    frame = frame.sort_values(["sample", "made", "code", "value"], na_position="first")
    return kmm.Records.of("events", frame[["day", "code", "value"]], frame["sample"], samples)
