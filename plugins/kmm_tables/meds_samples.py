"""The samples of a MEDS data set: the rows of its label files, or those that a task picks from its events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import Exclusion, History, RawTable, Request, latest_moment, pick_samples, read_table
from kmm_tables.meds_layout import require_one_task
from kmm_tables.meds_shard import BIRTH, has_code
from kmm_tables.opener import TableOpener
from kmm_tables.samples import required_ids

HOSPITAL_STAYS = ("HOSPITAL_ADMISSION", "HOSPITAL_DISCHARGE")
_DEATH = "MEDS_DEATH"
_LABELS = ("boolean_value", "integer_value", "float_value", "categorical_value")


@dataclass
class MedsSamples:
    """The samples' `rows`, those of the recipe's `columns` that come with them, and what the report says of them."""

    rows: pd.DataFrame
    columns: pd.DataFrame
    origin: str
    flow: list[Exclusion] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)


def labelled_samples(
    request: Request, files: list[Path], opener: TableOpener, merge: bool, local: bool, time_zone: str | None
) -> MedsSamples:
    """Read one task's label files, or with `merge` several tasks'. Times go by the `local` clock, or else by UTC."""
    sources = files if request.samples is None else [request.samples]
    tables = [opener.open(source, ["subject_id", "prediction_time"]) for source in sources]
    rows = pd.concat({number: _rows(table, local, time_zone) for number, table in enumerate(tables)}).droplevel(1)
    if len(files) > 1 and not merge:
        require_one_task(rows, files)
    rows = rows.reset_index(drop=True)
    if rows.empty:
        raise kmm.KmmError(f"{tables[0].name} has no rows. Name other labels in data.labels.")
    rows.insert(0, "id", rows.index.astype(rows["patient"].dtype))

    columns = pd.DataFrame(index=rows.index)
    for name in () if request.purpose == "predict" else request.outcome:
        columns[name] = _values(tables, _label_column(tables) if name == "label" and name not in tables[0] else name)
    for name in request.attributes:
        if name != "split" and name in tables[0]:
            columns[name] = _values(tables, name)
    return MedsSamples(rows, columns, tables[0].name if len(tables) == 1 else str(Path(tables[0].name).parent))


def _rows(table: RawTable, local: bool, time_zone: str | None) -> pd.DataFrame:
    table.require(["subject_id", "prediction_time"], "data.labels")
    column = table["prediction_time"]
    if local and not time_zone and column.dates().dt.tz is not None:
        raise kmm.KmmError(
            f"{table.name}: the prediction times have a zone, and this model goes by the hospital's clock. Write them "
            "by that clock without a zone, or name it in data.time_zone, as in America/New_York."
        )
    times = column.local_dates(time_zone) if local else column.dates().dt.tz_localize(None)
    column.refuse(times.isna(), "the prediction time is missing. Fill it in.")
    return pd.DataFrame({"patient": required_ids(table, "subject_id"), "time": times, "row": table.rows})


def _label_column(tables: Sequence[RawTable]) -> str:
    filled = [name for name in _LABELS if any(name in table and table[name].cells().notna().any() for table in tables)]
    if not filled:
        raise kmm.KmmError(f"{tables[0].name} has no labels. Fill in one of {', '.join(_LABELS)}.")
    if len(filled) > 1 and filled[0] != "boolean_value":
        raise kmm.KmmError(f"{tables[0].name} has several labels. Name one in outcome.column: {', '.join(filled)}.")
    return filled[0]


def _values(tables: Sequence[RawTable], name: str) -> pd.Series:
    """One shard may hold only numbers, of a column in which another has words."""
    columns = [table[name] for table in tables if len(table)]
    alike = len({column.kind for column in columns}) == 1
    return pd.concat([column.recognised() if alike else column.text() for column in columns], ignore_index=True)


def picked_samples(
    request: Request,
    shards: Sequence[Path | pd.DataFrame],
    task: kmm.Task,
    stays: tuple[str, str] | None,
    follow_up: str | None,
    time_zone: str | None,
) -> MedsSamples:
    """Apply a task to the stays between two codes or, without `stays`, to each subject's whole record."""
    for name in request.outcome:
        if name not in task.columns:
            raise kmm.KmmError(f"outcome names the column {name!r}. The task gives {', '.join(task.columns)}.")
    spans, marks = [], []
    for shard in shards:
        events = _timed_events(shard, time_zone)
        lived = events[~has_code(events["code"], [BIRTH])]
        spans.append(lived.groupby("patient")["time"].agg(start="min", end="max"))
        marks.append(events[has_code(events["code"], [_DEATH, *(stays or ())])])
    records = pd.concat(spans).groupby("patient").agg({"start": "min", "end": "max"}).apply(latest_moment)
    marked = pd.concat(marks, ignore_index=True)

    counts, admissions = {}, None
    if stays:
        admissions, discharges = (_moments(marked, [code]) for code in stays)
        if admissions.empty:
            raise kmm.KmmError(f"No event has the code {stays[0]}. Name a stay's first and last code in data.stays.")
        entries = _stays(admissions, discharges)
        counts["discharges without an admission"] = len(discharges) - int(entries["end"].count())
        admissions = admissions.rename(columns={"time": "start"})
        spells = f"A stay runs from an event {stays[0]} to the next {stays[1]}, unless another admission comes first."
    else:
        entries = records.reset_index().assign(id=records.index)
        spells = "A subject's spell of observation runs from the first event after birth to the last."
    deaths = _moments(marked, [_DEATH]).groupby("patient")["time"].min()
    entries["death"] = latest_moment(deaths).reindex(entries["patient"]).to_numpy()
    if stays:
        entries["died"] = entries["death"].dt.normalize() <= entries["end"]

    if follow_up == "end_of_data" or (follow_up is None and stays):
        entries["followed_until"] = records["end"].max()
        followed = "Everyone is taken to be followed until the last event in the data."
    else:
        entries["followed_until"] = records["end"].reindex(entries["patient"]).to_numpy()
        followed = "Follow-up ends with the subject's last event."

    def occurrences(codes: Sequence[str]) -> pd.DataFrame:
        events = pd.concat([_moments(_timed_events(shard, time_zone), codes) for shard in shards], ignore_index=True)
        if events.empty and request.purpose == "train":
            raise kmm.KmmError(f"data.task: no event has the code {' or '.join(codes)}. Write it as the data do.")
        return events.assign(time=latest_moment(events["time"]))

    picked = pick_samples(task, History(entries, admissions, occurrences), request)
    rows, origin = (
        picked.samples[["id", "patient", "time"]],
        "the table data" if request.frames else str(request.folder),
    )
    columns = picked.outcomes.assign(time=rows["time"])
    return MedsSamples(rows, columns, origin, list(picked.flow), [spells, followed, *picked.statements], counts)


def _timed_events(source: Path | pd.DataFrame, time_zone: str | None) -> pd.DataFrame:
    shard = read_table(source, [])
    times = shard["time"].local_dates(time_zone).astype("datetime64[us]")
    return pd.DataFrame({"patient": shard["subject_id"].ids(), "time": times, "code": shard["code"].cells()}).dropna()


def _moments(events: pd.DataFrame, codes: Sequence[str]) -> pd.DataFrame:
    """Return each `patient` and `time` at which an event has one of these codes, in the order of time."""
    return events.loc[has_code(events["code"], codes), ["patient", "time"]].drop_duplicates().sort_values("time")


def _stays(admissions: pd.DataFrame, discharges: pd.DataFrame) -> pd.DataFrame:
    """Close each stay with its next discharge. A discharge closes the last stay that began before it."""
    ends = discharges.assign(end=latest_moment(discharges["time"])).drop(columns="time").sort_values("end")
    stays = pd.merge_asof(
        admissions, ends, left_on="time", right_on="end", by="patient", direction="forward", allow_exact_matches=False
    )
    stays["end"] = stays["end"].mask(stays.duplicated(["patient", "end"], keep="last"))
    stays["id"] = stays["patient"] + "/" + stays["time"].dt.strftime("%Y-%m-%dT%H:%M:%S.%f").astype(TEXT)
    stays["id"] = stays["id"].str.removesuffix(".000000").str.removesuffix("T00:00:00")
    stays["start"] = np.fmin(latest_moment(stays["time"]), stays["end"])
    return stays.sort_values(["patient", "time"], ignore_index=True).drop(columns="time")
