"""The source for data in the Medical Event Data Standard (MEDS)."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import progress
from kmm.toolkit.settings import Folder, Location
from kmm.toolkit.sources import ALWAYS, Exclusion, Input, RawTable, Request, Timeline, Visible, as_days
from kmm_tables.editions import Edition, with_edition
from kmm_tables.meds_layout import SPLITS, find_root, label_files, parquet_files, require_one_task
from kmm_tables.opener import TableOpener
from kmm_tables.results import LONGEST_WORDS
from kmm_tables.samples import required_ids, unique_ids

_BIRTH, _AGE = "MEDS_BIRTH", "MEDS_AGE"
_STATEMENT = (
    "An event counts as available from its time, up to and including the prediction time. "
    f"Events without a time hold on every day, as does {_AGE}, the age in years that {_BIRTH} gives."
)


@kmm.register("meds")
class Meds(kmm.Source):
    """A data set in the MEDS standard, with inputs of the kind `events`. Shards are read one at a time.

    Each row of a label file is a sample, numbered from 0. Its `boolean_value` is the column `label`, and the subject's
    split is the column `split`. An event with a `text_value` and no number also gives the event `CODE//text`.

    Args:
        root: The folder that holds `data` and `metadata`.
        labels: One task's label file or folder, inside `root`. By default, the only task in `tasks` or `labels`.
        edition: The rules of reading. Models saved by kmm 0.1.0 keep 1, which ignores `text_value` and takes no age
            from `MEDS_BIRTH//...`.

    Raises:
        KmmError: On reading, if `root` holds no shards, or if several tasks are there and `labels` names none.

    Example:
        >>> import kmm
        >>> import pandas as pd
        >>> for folder in ("data", "labels"):
        ...     Path("meds", folder).mkdir(parents=True)
        >>> days = pd.date_range("2024-01-01", periods=3)
        >>> pd.DataFrame({"subject_id": 1, "time": days, "code": "HR"}).to_parquet("meds/data/0.parquet")
        >>> labels = pd.DataFrame({"subject_id": [1], "prediction_time": days[1], "boolean_value": True})
        >>> labels.to_parquet("meds/labels/0.parquet")
        >>> recipe = kmm.Recipe(data=Meds(root="meds"), outcome={"column": "label"}, inputs={"events": kmm.Events()})
        >>> kmm.cohort(recipe).late
        {'events': 1}
    """

    def __init__(self, root: Folder = ".", labels: Location | None = None, edition: Edition = 2) -> None:
        self.root, self.labels, self.edition = root, labels, edition

    @staticmethod
    def saved_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
        return with_edition(settings)

    def read(self, request: Request) -> kmm.Cohort:
        root, opener = find_root(request, self.root), TableOpener(request)
        specs = {name: _events_only(name, spec) for name, spec in request.inputs.items()}
        merge = self.edition == 1 and request.purpose == "predict"
        files = label_files(root, self.labels, merge) if request.samples is None else []
        sources = files if request.samples is None else [request.samples]
        tables = [opener.open(source, ["subject_id", "prediction_time"]) for source in sources]
        samples = pd.concat(dict(enumerate(map(_samples, tables)))).droplevel(1)
        if len(files) > 1 and not merge:
            require_one_task(samples, files)
        samples = samples.reset_index(drop=True)
        if samples.empty:
            raise kmm.KmmError(f"{tables[0].name} has no rows. Name other labels in data.labels.")
        samples.insert(0, "id", samples.index.astype(samples["patient"].dtype))

        attributes, flow = pd.DataFrame(index=samples.index), []
        for name in (*request.attributes, *(() if request.purpose == "predict" else request.outcome)):
            if name == "split":
                splits = opener.open(root / "metadata" / "subject_splits.parquet", [])
                names = splits["split"].categories().map(SPLITS).set_axis(unique_ids(splits, "subject_id"))
                attributes[name] = samples["patient"].map(names).astype(samples["patient"].dtype)
            else:
                column = "boolean_value" if name == "label" and name not in tables[0] else name
                attributes[name] = pd.concat([table[column].recognised() for table in tables], ignore_index=True)
        if "split" in attributes and request.purpose == "train":
            kept = attributes["split"].notna()
            flow.append(Exclusion(f"subject in none of the splits {', '.join(SPLITS)}", int((~kept).sum())))
            samples, attributes = samples[kept].reset_index(drop=True), attributes[kept].reset_index(drop=True)

        keys, subjects = pd.factorize(samples["patient"])
        cutoffs = as_days(samples["time"])
        parts: dict[str, list[pd.DataFrame]] = {name: [] for name in specs}
        late = dict.fromkeys(specs, 0)
        counts: Counter[str] = Counter()
        for path in progress(parquet_files(root / "data"), "Reading shards", unit="shard"):
            shard = opener.open(path, [])
            owners = subjects.get_indexer(shard["subject_id"].ids())
            counts["events of subjects who have no sample"] += int((owners < 0).sum())
            shard, owners = shard.take(np.flatnonzero(owners >= 0)), owners[owners >= 0]
            for name, spec in specs.items():
                events, left_out = _shard_events(shard, spec, self.edition)
                frame, seen = _visible_events(events, owners, keys, cutoffs, spec.last)
                parts[name].append(frame)
                late[name] += seen.late
                left_out[f"records before the last {spec.last} days"] = seen.old
                counts.update({f"{name}: {what}": count for what, count in left_out.items()})
        return kmm.Cohort(
            samples,
            attributes,
            {name: _records(frames, len(samples)) for name, frames in parts.items()},
            origin=tables[0].name if len(tables) == 1 else str(Path(tables[0].name).parent),
            flow=tuple(flow),
            counts=opener.counts() | {what: count for what, count in counts.items() if count},
            late=late,
            statements=(_STATEMENT,),
            files=opener.digests,
        )


def _events_only(name: str, spec: Input) -> kmm.Events:
    if not isinstance(spec, kmm.Events) or spec.file is not None:
        raise kmm.KmmError(f"inputs.{name}: the source meds reads events from its shards. Write {{kind: events}}.")
    return spec


def _samples(table: RawTable) -> pd.DataFrame:
    table.require(["subject_id", "prediction_time"], "data.labels")
    times = table["prediction_time"].dates().dt.tz_localize(None)
    table["prediction_time"].refuse(times.isna(), "the prediction time is missing. Fill it in.")
    return pd.DataFrame({"patient": required_ids(table, "subject_id"), "time": times, "row": table.rows})


def _shard_events(shard: RawTable, spec: kmm.Events, edition: Edition) -> tuple[pd.DataFrame, Counter[str]]:
    """Return a shard's events, indexed by its rows, and the counts of texts that were left out."""
    codes = shard[spec.code].cells()
    shard[spec.code].refuse(codes.isna(), "the code is missing. Fill it in or remove the row.")
    value = spec.value or "numeric_value"
    measured = spec.value is not False and (spec.value or value in shard)
    values = shard[value].numbers() if measured else np.full(len(shard), np.nan)
    times = as_days(shard[spec.time or "time"].dates())
    available = np.fmax(times, as_days(shard[spec.available].dates())) if spec.available else times
    events = pd.DataFrame({"code": codes, "value": values, "time": times, "available": available})
    events["birth"] = codes == _BIRTH
    if edition == 1:
        return events, Counter()

    events["birth"] |= codes.str.startswith(f"{_BIRTH}//")
    if "text_value" not in shard:
        return events, Counter()
    texts = shard["text_value"].categories(missing=False)
    beside_number = texts.notna() & events["value"].notna()
    too_long = ~beside_number & (texts.str.len() > LONGEST_WORDS)
    worded = texts.notna() & ~beside_number & ~too_long
    answers = events[worded].assign(code=codes[worded] + "//" + texts[worded], birth=False)
    left_out = {
        "text values beside a number, which is used instead": int(beside_number.sum()),
        f"text values of over {LONGEST_WORDS} characters, left out": int(too_long.sum()),
    }
    return pd.concat([events, answers]), Counter(left_out)


def _visible_events(
    events: pd.DataFrame, owners: np.ndarray, keys: np.ndarray, cutoffs: np.ndarray, last_days: int | None
) -> tuple[pd.DataFrame, Visible]:
    """Return the events for each sample that may see them, and the pairing with its counts."""
    births, times, values = (events[column].to_numpy() for column in ("birth", "time", "value"))
    made = np.where(births, np.nan, times)
    timeline = Timeline(owners[events.index], made, events["available"].fillna(ALWAYS).to_numpy())
    seen = timeline.visible(keys, cutoffs, last_days=last_days)
    rows, now = seen.records, cutoffs[seen.samples]
    frame = pd.DataFrame(
        {
            "sample": seen.samples,
            "made": made[rows],
            "day": seen.day,
            "hours": seen.hours,
            "code": events["code"].mask(births, _AGE).astype("category").array.take(rows),
            "value": np.where(births[rows], (now - times[rows]) / 365.25, values[rows]).astype(np.float32),
        }
    )
    return frame, seen


def _records(frames: list[pd.DataFrame], samples: int) -> kmm.Records:
    codes = pd.api.types.union_categoricals([frame.pop("code") for frame in frames], sort_categories=True)
    frame = pd.concat(frames, ignore_index=True).assign(code=codes.remove_unused_categories())
    frame = frame.sort_values(["sample", "made", "code", "value"], na_position="first")
    return kmm.Records.of("events", frame[["day", "code", "value", "hours"]], frame["sample"], samples)
