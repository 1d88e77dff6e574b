"""The source for a researcher's own tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import ValidationError

import kmm
from kmm.toolkit.files import log
from kmm.toolkit.settings import Location
from kmm.toolkit.sources import (
    Input,
    Long,
    Notation,
    Notice,
    RawTable,
    Request,
    SampleForm,
    TaskSetting,
    TimeUnit,
    all_integers,
    check_zone,
    header_key,
)
from kmm_tables.columns import Wanted, joined, missing_inputs
from kmm_tables.course import Course
from kmm_tables.editions import Edition, with_edition
from kmm_tables.forms import tables_form
from kmm_tables.inputs import read_inputs
from kmm_tables.notices import MISSING_CODE
from kmm_tables.opener import ReadOptions, TableOpener
from kmm_tables.patients import with_patients
from kmm_tables.samples import ColumnType, ReadLog, Samples, has_table, named, table_at, type_of
from kmm_tables.selection import Choice, Value, apply_rules, check_choices, rules_of
from kmm_tables.settling import own_columns
from kmm_tables.stays import ReadmissionStays, Stays, TableTask
from kmm_tables.tasked import TIME, Tasked, apply_task

# The tables that belong to no input.
Place = Literal["samples", "join", "readmission", "events"]


@kmm.register("tables")
class Tables(kmm.Source):
    """One row per sample in CSV, TSV, Parquet, Excel or a DataFrame, with long files of events, notes and films.

    In a mapping of DataFrames, a table goes by its file's name, or as `samples`, `join`, its input's name, or `stays`
    and `outcome_events` for the two files of `stays`. For `predict`, its cells may hold images themselves, as bytes.

    Args:
        samples: The table of samples.
        id: Its column of unique identifiers. Without one, samples are numbered from 0.
        patient: Its column of patients, who are never on two sides of a split. Without one, content decides.
        time: Its column of prediction times: dates, or plain numbers.
        time_unit: What plain numbers count: in `time`, in the times of long files and in a follow-up. Without it,
            records' times count days, and the report gives a follow-up no unit.
        time_zone: The hospital's zone, such as `Europe/Amsterdam`, for records whose times are written in UTC. It
            is asked for, since there a date at local midnight looks like a time of day.
        exclude: Samples to leave out of training and evaluation, as `{column: [values]}`; `null` is a missing value.
        include: The only samples to train and evaluate on, as `{column: [values]}` or `{column: {min: 18, max: 90}}`.
            Both limits belong to the range, and a row without a value is left out. A rule that could match no row is
            refused, as is one that excludes most rows for a missing id.
        join: A second table with one row per sample, whose columns are added.
        join_on: That table's column of ids, if it is not named as `id` is.
        task: Picks the samples among the rows, with their prediction times and outcomes.
        stays: What the task reads: `{admitted, discharged, died, followed_until, file, events, end}`. The first four
            are columns, `file` lists further admissions, `events` is `{file, code, time}`, and `end` is the last day on
            which an outcome would be in the data. `died` holds dates, or yes and no, where yes means at `discharged` or
            else at `followed_until`. New samples need only `admitted`. Events are joined by patient, and a code must
            match the whole cell, in any case.
        readmission: Short for the task `readmission`: `{admitted, discharged, died, file, days, end}`. New samples then
            need only the discharge, and only if an input has times. It excludes no stay when predicting.
        same_day: Let in records of the prediction day where a date has no time of day. They may be later ones.
        sheet: The samples' sheet in a workbook.
        decimal: The decimal mark, where a column such as `1.234` leaves it unclear.
        date_format: How dates are written, as in `%d/%m/%Y`, where the file leaves it unclear.
        encoding: The encoding of text files, such as `cp1251`.
        missing: The codes that stand for a missing value, as `{column: [codes]}`, in the samples and in long files.
        types: Whether the ids, the times and the graph's features are `numbers`, `dates` or `text`, by column.
            Training fills it in.
        notation: How the training tables were written, which settles what new ones leave open. Training fills it in.
        strangers: Do not look for repeated patients by content: only `patient` says which rows belong together.
            Otherwise a column is taken for patients if rows with one value agree elsewhere far more than neighbouring
            values' rows do. Rows are joined if they match in two measurements or dates five times as often as by
            chance, or copy a text or very precise value. A site or doctor is told from a patient by the age or sex
            varying within it, or else by having over 20 rows.
        edition: The rules of reading. Models saved by kmm 0.1.0 keep 1, which sorts records without times by their
            content and takes `chunk` for a feature.

    Raises:
        KmmError: On reading, with the file, row and column of anything that is missing or unclear.

    Example:
        >>> import kmm
        >>> recipe = kmm.Recipe(
        ...     data=Tables(samples="patients.csv", id="patient_id", exclude={"site": ["east"]}),
        ...     outcome={"column": "died"},
        ...     inputs={"clinical": kmm.Table(columns=["age", "sex"]), "labs": kmm.Events(file="labs.csv")},
        ... )
        >>> kmm.cohort(recipe).inputs["labs"].frame["code"].cat.categories.tolist()
        ['glucose', 'sodium']
    """

    def __init__(
        self,
        samples: Location | None = None,
        id: str | None = None,
        patient: str | None = None,
        time: str | None = None,
        exclude: Mapping[str, Choice] | None = None,
        join: Location | None = None,
        join_on: str | None = None,
        readmission: ReadmissionStays | None = None,
        same_day: bool = False,
        sheet: str | None = None,
        decimal: Literal[".", ","] | None = None,
        date_format: str | None = None,
        edition: Edition = 2,
        include: Mapping[str, Choice] | None = None,
        encoding: str | None = None,
        missing: Mapping[str, tuple[Value, ...] | Value] | None = None,
        types: Mapping[str, ColumnType] | None = None,
        notation: Mapping[Place, Mapping[str, Any]] | None = None,
        strangers: bool = False,
        time_unit: TimeUnit | None = None,
        task: TaskSetting | None = None,
        stays: Stays | None = None,
        time_zone: str | None = None,
    ) -> None:
        check_zone(time_zone)
        self.samples, self.id, self.patient, self.exclude = samples, id, patient, exclude or {}
        self.include, self.numbers_rows = include or {}, not id
        check_choices(self.include, self.exclude)
        self.join, self.join_on, self.same_day, self.time_zone = join, join_on, same_day, time_zone
        if (task is None) != (stays is None) or (task and (time or readmission)):
            raise kmm.KmmError(
                "data.task and data.stays go together, and replace data.time and data.readmission. For example: "
                "task: death_in_hospital, stays: {admitted: admitted_at, discharged: discharged_at, died: died}."
            )
        self.time_unit, self.task = time_unit, TableTask.of(task, stays, readmission)
        self.time = time or (readmission["discharged"] if readmission else None)
        codes = {name: given if isinstance(given, tuple) else (given,) for name, given in (missing or {}).items()}
        self.sheet, self.options = sheet, ReadOptions(decimal, date_format, encoding, codes)
        self.notation = {str(place): _notation(given, "data") for place, given in (notation or {}).items()}
        self.types, self.edition, self.strangers = types or {}, edition, strangers

    @staticmethod
    def saved_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
        """The day on which the training data end says nothing about other data."""
        saved = with_edition(settings)
        if saved["edition"] == 1:  # its files were in Windows-1252 unless they were in Unicode
            saved["encoding"] = saved.get("encoding") or "cp1252"
            saved["time_zone"] = saved.get("time_zone") or "UTC"  # it never asked for one
        for setting in ("readmission", "stays"):
            if stays := saved.get(setting):
                saved[setting] = {key: value for key, value in stays.items() if key != "end"}
        return saved

    @staticmethod
    def may_name_patients(settings: Mapping[str, Any]) -> bool:
        return bool(settings.get("include") or settings.get("exclude"))

    @staticmethod
    def without_patients(settings: Mapping[str, Any]) -> dict[str, Any]:
        keys = set(map(header_key, named([settings.get("id"), settings.get("patient")])))
        kept = dict(settings)
        for setting in ("include", "exclude"):
            if choices := settings.get(setting):
                kept[setting] = {name: values for name, values in choices.items() if header_key(name) not in keys}
        return kept

    def table_files(self, inputs: Mapping[str, Input]) -> dict[str, str]:
        """A long input's table has the input's name. If the recipe names no file for it, `NAME.csv` stands in."""
        stays = self.task.stays if self.task else {}
        others = {
            "join": self.join,
            "stays": stays.get("file"),
            "outcome_events": (stays.get("events") or {}).get("file"),
        }
        files = {name: file for name, file in others.items() if file}
        files |= {name: spec.file or f"{name}.csv" for name, spec in inputs.items() if isinstance(spec, Long)}
        return files | {"samples": self.samples or "samples"}

    def sample_form(self, inputs: Mapping[str, Input], features: Sequence[str]) -> SampleForm:
        long = {name: spec for name, spec in inputs.items() if isinstance(spec, Long)}
        filed = {name: spec for name, spec in long.items() if spec.file not in (None, self.samples)}
        own = {name: spec for name, spec in inputs.items() if name not in filed}
        task = self.task if self.task and not self.time else None  # with the short form, a sample gives its own time
        types, time = dict(self.types), self.time
        if task:
            time = task.stays["admitted"]
            written = self.notation.get("samples", Notation()).columns.get(header_key(time))
            types[time] = "numbers" if written and written.size else "dates"
            features = [name for name in features if name not in task.plugin.columns]
        return tables_form(own, filed, features, id=self.id, patient=self.patient, time=time, types=types, task=task)

    def read(self, request: Request) -> kmm.Cohort:
        files = self._files_of_frames(request)
        moved = {name: request.inputs[name].model_copy(update={"file": file}) for name, file in files.items()}
        request = replace(request, inputs={**request.inputs, **moved})
        long = {f"inputs.{name}": spec for name, spec in request.inputs.items() if isinstance(spec, Long)}
        usual = {place: _notation(spec.notation, place) for place, spec in long.items()}
        opener, read_log = (
            TableOpener(request, self.options, usual | self.notation, self.table_files(request.inputs)),
            ReadLog(),
        )
        read_log.settled |= {f"inputs.{name}.file": file for name, file in files.items()}
        wanted, source = self._columns(request), self._source(request)
        everyone = opener.open(source, [name for names in wanted.values() for name in names], "samples", self.sheet)
        if not len(everyone):
            raise kmm.KmmError(f"{everyone.name} has a header but no rows. Export it again.")
        everyone = self._joined(everyone, wanted, request, opener)
        lacking = missing_inputs(everyone, wanted, request)
        if self.id not in everyone and np.ptp(everyone.rows) >= len(everyone):
            log.warning(
                "%s has empty rows. They are skipped, and the samples are numbered without them.", everyone.name
            )

        def open_file(file: str, expected: list[str], place: str) -> RawTable:
            return opener.open(table_at(request, file), expected, place)

        training, predicting = request.purpose == "train", request.purpose == "predict"
        tasked = Tasked(everyone, ("",), pd.DataFrame(), {})
        if self.task and self.task.applies(request):
            key, unit = self.task.key(everyone, self.id, self.patient), self.time_unit or "days"
            tasked = apply_task(Course(everyone, self.task, key, unit, self.time_zone, request, open_file, read_log))
        everyone, computed = tasked.table, tasked.outcomes
        keys = named([self.id, self.patient])
        rules = {} if predicting else rules_of(everyone, self.include, self.exclude, keys, training)
        kept, flow = apply_rules(everyone, rules | tasked.rules, keys)

        samples = Samples(
            everyone=everyone,
            kept=kept,
            id=self.id,
            patient=self.patient,
            time=self.time or (TIME if self.task else None),
            types=self.types,
            time_unit=self.time_unit or "days",
            time_zone=self.time_zone,
            same_day=self.same_day,
            edition=self.edition,
            request=request,
            folder=source.parent if isinstance(source, Path) else request.folder,
            open=open_file,
            read_log=read_log,
            suffixes=tasked.suffixes,
        )
        if predicting or self.strangers:
            patients = samples.patients
        else:
            replaceable = not (self.task or self.include or self.exclude)
            samples, patients = with_patients(samples, replaceable)
        frame = pd.DataFrame({"id": samples.sample_ids, "patient": patients, "row": samples.table.rows})
        if samples.time == TIME or (samples.time in everyone and not predicting):
            times = samples.known_times
            frame.insert(2, "time", times.dt.tz_localize(None) if times.dtype.kind == "M" else times)
        attributes = {
            name: computed[name][kept].reset_index(drop=True) if name in computed else samples.attribute(name)
            for name in (*request.attributes, *(() if predicting else request.outcome))
        }
        inputs = read_inputs(samples, lacking, opener)
        if training:
            read_log.settled["data.types"] = _types(frame, attributes, samples) | dict(self.types)
            notations = {place: opener.close(place) for place in get_args(Place)}
            read_log.settled["data.notation"] = {place: notation for place, notation in notations.items() if notation}
            for name in sorted(opener.unseen_columns):
                sentence = f"data.missing names the column {name!r}, which none of the files that were read has."
                read_log.notices.append(Notice(MISSING_CODE, "", sentence))
        id_type = self.types.get(str(self.id)) if self.id in everyone else "numbers"
        return kmm.Cohort(
            frame,
            pd.DataFrame(attributes, index=frame.index),
            inputs,
            origin=everyone.name,
            flow=flow,
            counts=opener.counts() | read_log.counts,
            late=read_log.late,
            statements=tuple(read_log.statements),
            warnings=tuple(read_log.warnings),
            notices=tuple(read_log.notices),
            files=opener.digests,
            named_patients=samples.patient in everyone or self.id in everyone,
            settled=read_log.settled if training else {},
            integer_ids=None if id_type is None else id_type == "numbers",
            value_labels={name: everyone[name].value_labels for name in attributes if name not in computed},
            time_unit="days" if any(name in computed for name in request.outcome) else self.time_unit,
        )

    def _files_of_frames(self, request: Request) -> dict[str, str]:
        """Return the file that stands in for each input that has a DataFrame and, in the recipe, no file."""
        files = self.table_files(request.inputs)
        unfiled = [name for name, spec in request.inputs.items() if isinstance(spec, Long) and spec.file is None]
        framed = {name: files[name] for name in unfiled if name != "samples" and files[name] in (request.frames or ())}
        if framed and request.purpose != "train":
            raise kmm.KmmError(f"The model reads {min(framed)!r} among the samples' own columns. Give it there.")
        return framed

    def _source(self, request: Request) -> Path | pd.DataFrame:
        if request.samples is not None:
            return request.samples
        if request.frames and (self.samples is None or request.purpose != "train"):
            raise kmm.KmmError("The data have no table of samples. Add it under the key 'samples'.")
        if self.samples is None:
            raise kmm.KmmError("The recipe names no table. Set data.samples, or give a file as the data.")
        return table_at(request, self.samples)

    def _columns(self, request: Request) -> dict[str, list[str]]:
        """Return the samples' columns that each place in the recipe names."""
        wanted = {f"data.{setting}": named([getattr(self, setting)]) for setting in ("id", "patient", "time")}
        computed = self.task.plugin.columns if self.task else ()
        wanted["evaluate or graph"] = [name for name in request.attributes if name not in computed]
        if request.purpose != "predict":
            wanted["outcome"] = [name for name in request.outcome if name not in computed]
            wanted["data.include"], wanted["data.exclude"] = list(self.include), list(self.exclude)
        if self.task and self.task.applies(request):
            wanted[self.task.place] = self.task.needed_columns(request)
        for name, spec in request.inputs.items():
            if not isinstance(spec, Long):
                wanted[f"inputs.{name}"] = own_columns(spec)
            elif spec.file is None and spec.kind != "events":
                wanted[f"inputs.{name}"] = own_columns(spec) + named([spec.time, spec.available])
        return wanted

    def _joined(self, table: RawTable, wanted: Wanted, request: Request, opener: TableOpener) -> RawTable:
        lacking = [name for names in wanted.values() for name in names if name not in table]
        if self.join is None or not lacking:
            return table
        # New samples' row numbers would find the rows of the training samples.
        if request.purpose != "train" and (self.id not in table or not has_table(request, self.join)):
            return table
        key = self.join_on or self.id
        if key is None:
            raise kmm.KmmError("data.join needs data.id, or data.join_on to name its column of row numbers.")
        other = opener.open(table_at(request, self.join), [key, *lacking], "join")
        if not any(name in other for name in lacking):
            return table
        return joined(table, self.id, other, key)


def _types(frame: pd.DataFrame, attributes: Mapping[str, pd.Series], samples: Samples) -> dict[str, ColumnType]:
    """Return what the ids, the times and the attributes that the model reads have turned out to be."""
    types = {name: type_of(attributes[name]) for name in samples.request.features}
    if samples.id:
        types[samples.id] = "numbers" if all_integers(frame["id"]) else "text"
    if samples.time and samples.time != TIME:
        types[samples.time] = type_of(frame["time"])
    return types


def _notation(given: Mapping[str, Any] | None, place: str) -> Notation:
    try:
        return Notation.model_validate(given or {})
    except ValidationError:
        raise kmm.KmmError(f"{place}.notation is not as training wrote it. Remove it.") from None
