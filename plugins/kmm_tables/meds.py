"""The source for data in the Medical Event Data Standard (MEDS)."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field

import kmm
from kmm.toolkit.settings import Folder, Location, create
from kmm.toolkit.sources import Exclusion, Input, Request, SampleForm, TaskSetting, as_days, check_zone
from kmm_tables.editions import Edition, with_edition
from kmm_tables.forms import meds_form
from kmm_tables.meds_inputs import check_inputs, read_inputs
from kmm_tables.meds_layout import SPLITS, TABLES, find_root, find_shards, find_splits, label_files
from kmm_tables.meds_samples import HOSPITAL_STAYS, MedsSamples, labelled_samples, picked_samples
from kmm_tables.meds_shard import AGE, BIRTH, ShardContext
from kmm_tables.opener import TableOpener
from kmm_tables.samples import unique_ids

_AVAILABLE = (
    "An event counts as available from its time, up to and including the prediction time. "
    f"Events without a time hold on every day, as does {AGE}, the age in years that {BIRTH} gives."
)
_FOR_TASKS = (
    "An event at midnight counts from that day's end, since it may have only a date. Others at the very time of a "
    "discharge, as the stay's diagnoses are, count from just after it."
)


@kmm.register("meds")
class Meds(kmm.Source):
    """A data set in the MEDS standard, with inputs of the kinds `events`, `text` and `table`.

    Each row of a label file is a sample, numbered from 0. Whichever value it fills in is the column `label`, and the
    subject's split is the column `split`. An event with a `text_value` and no number also gives the event `CODE//text`.
    A table's columns are codes, such as `GENDER` for `GENDER//F`, and `MEDS_AGE`. Shards are read one at a time.
    As DataFrames, the tables are `data`, `labels` and `subject_splits`.

    `split` maps `train`, `tuning` and `held_out` to training, validation and test. Events count up to and including the
    prediction time, static ones always, and `MEDS_BIRTH` becomes `MEDS_AGE`. A table takes each code's static or newest
    value. Texts beside a number, or of over 200 characters, make no event and are counted. A code also names those that
    go on with `/`, and `*` stands for any characters.

    Args:
        root: The folder that holds `data` and `metadata`.
        labels: One task's label file or folder, inside `root`. By default, the only task in `tasks` or `labels`.
        edition: The rules of reading. Models saved by kmm 0.1.0 keep 1, which ignores `text_value` and takes no age
            from `MEDS_BIRTH//...`.
        notes: The codes whose `text_value` is a note. By default, those with the word note, report or summary, and
            any text of over 200 characters.
        task: Picks the samples and labels them from the events, in place of a label file. A death is `MEDS_DEATH`, and
            on the day of discharge belongs to that stay. An event at midnight then counts from that day's end, and one
            at the very time of a discharge from just after it.
        stays: The codes that begin and end a stay. By default `HOSPITAL_ADMISSION` and `HOSPITAL_DISCHARGE`, but
            `first_event` then counts from each subject's first event. A discharge closes the last admission before it.
        follow_up: When a task's outcome would no longer be seen: after the subject's `last_event`, or at the
            `end_of_data`. By default the second for stays, and otherwise the first.
        time_zone: For a task, the hospital's zone, as in the source `tables`.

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

    def __init__(
        self,
        root: Folder = ".",
        labels: Location | None = None,
        edition: Edition = 2,
        notes: Annotated[tuple[str, ...], Field(min_length=1)] | None = None,
        task: TaskSetting | None = None,
        stays: tuple[str, str] | None = None,
        follow_up: Literal["last_event", "end_of_data"] | None = None,
        time_zone: str | None = None,
    ) -> None:
        check_zone(time_zone)
        if task is not None and labels:
            raise kmm.KmmError("data.labels and data.task both say what the samples are. Keep one of them.")
        if task is None and (stays or follow_up or time_zone):
            raise kmm.KmmError(
                "data.stays, data.follow_up and data.time_zone apply to a task. Name one in data.task, or remove them."
            )
        self.root, self.labels, self.edition, self.notes = root, labels, edition, notes
        self.task = None if task is None else create(task, kmm.Task)
        self.stays, self.follow_up, self.time_zone = stays, follow_up, time_zone

    @staticmethod
    def saved_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
        return with_edition(settings)

    def table_files(self, inputs: Mapping[str, Input]) -> dict[str, str]:
        return dict(TABLES)

    def sample_form(self, inputs: Mapping[str, Input], features: Sequence[str]) -> SampleForm:
        return meds_form(inputs, features)

    def read(self, request: Request) -> kmm.Cohort:
        opener, shards = TableOpener(request, files=TABLES), find_shards(request, self.root)
        check_inputs(request)
        samples = self._samples(request, shards, opener)
        rows, columns = samples.rows, samples.columns
        if "split" in request.attributes:
            splits = opener.open(find_splits(request, self.root), [])
            names = splits["split"].categories().map(SPLITS).set_axis(unique_ids(splits, "subject_id"))
            columns["split"] = rows["patient"].map(names).astype(rows["patient"].dtype)
            if request.purpose == "train":
                kept = columns["split"].notna()
                samples.flow.append(Exclusion(f"subject in none of the splits {', '.join(SPLITS)}", int((~kept).sum())))
                rows, columns = rows[kept].reset_index(drop=True), columns[kept].reset_index(drop=True)

        keys, subjects = pd.factorize(rows["patient"])
        has_text = any(spec.kind == "text" for spec in request.inputs.values())
        discharge = (self.stays or HOSPITAL_STAYS)[1] if self.task else None
        context = ShardContext(
            keys, as_days(rows["time"]), self.edition, self.notes, has_text, discharge, self.time_zone
        )
        coded = [name for name in request.attributes if name not in columns]
        inputs, attributes = read_inputs(request, shards, opener, subjects, context, coded)
        wanted = dict.fromkeys((*request.attributes, *(() if request.purpose == "predict" else request.outcome)))
        return kmm.Cohort(
            rows,
            columns.assign(**attributes)[list(wanted)],
            inputs,
            origin=samples.origin,
            flow=tuple(samples.flow),
            counts=opener.counts() | {what: n for what, n in (samples.counts | context.counts).items() if n},
            late=dict(context.late),
            statements=(*samples.statements, _AVAILABLE, *([_FOR_TASKS] if self.task else [])),
            files=opener.digests,
            time_unit="days" if self.task else None,
        )

    def _samples(self, request: Request, shards: list[Path | pd.DataFrame], opener: TableOpener) -> MedsSamples:
        if self.task and request.samples is not None and request.purpose != "predict":
            raise kmm.KmmError("The DataFrame of labels and data.task both say what the samples are. Keep one of them.")
        if self.task and request.samples is None:
            stays = self.stays or (HOSPITAL_STAYS if self.task.of_stays else None)
            return picked_samples(request, shards, self.task, stays, self.follow_up, self.time_zone)
        merge = self.edition == 1 and request.purpose == "predict"
        if request.frames and request.samples is None:
            raise kmm.KmmError("The data have no table of labels. Add it under the key 'labels'.")
        files = label_files(find_root(request, self.root), self.labels, merge) if request.samples is None else []
        return labelled_samples(request, files, opener, merge, self.task is not None, self.time_zone)
