"""The source for a researcher's own tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT, log
from kmm.toolkit.settings import Location
from kmm.toolkit.sources import RawTable, Request
from kmm_tables.admissions import OUTCOME, Readmission, check_keys, label_stays
from kmm_tables.editions import Edition, with_edition
from kmm_tables.flat import read_flat
from kmm_tables.long import absent, own_columns, read_long
from kmm_tables.samples import Account, Samples, locate, named, unique_ids
from kmm_tables.selection import Choice, apply_rules, check_choices, rules_of
from kmm_tables.shelf import Shelf


@kmm.register("tables")
class Tables(kmm.Source):
    """One row per sample in CSV, TSV, Parquet, Excel or a DataFrame, with long files of events, notes and films.

    Args:
        samples: The table of samples.
        id: Its column of unique identifiers. Without one, samples are numbered from 0.
        patient: Its column of patients, who are never on two sides of a split. Without one, each row is a patient.
        time: Its column of prediction times: dates, or plain numbers that give the order.
        exclude: Samples to leave out of training and evaluation, as `{column: [values]}`; `null` is a missing value.
        include: The only samples to train and evaluate on, as `{column: [values]}` or `{column: {min: 18, max: 90}}`.
        join: A second table with one row per sample, whose columns are added.
        join_on: That table's column of ids, if it is not named as `id` is.
        readmission: Computes the outcome `readmitted` from `{admitted, discharged, died, file, days, end}`. The first
            three are columns, `file` lists further admissions, and the prediction time is the discharge. `end` is the
            last day on which a return would be in the data; by default their last admission or discharge.
        same_day: Let in records of the prediction day where a date has no time of day. They may be later ones.
        sheet: The samples' sheet in a workbook.
        decimal: The decimal mark, where a column such as `1.234` leaves it unclear.
        date_format: How dates are written, as in `%d/%m/%Y`, where the file leaves it unclear.
        edition: The rules of reading. Models saved by kmm 0.1.0 keep 1, which sorts records without times by their
            content and takes `chunk` for a feature.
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
        readmission: Readmission | None = None,
        same_day: bool = False,
        sheet: str | None = None,
        decimal: Literal[".", ","] | None = None,
        date_format: str | None = None,
        edition: Edition = 2,
        include: Mapping[str, Choice] | None = None,
    ) -> None:
        self.samples, self.id, self.patient, self.exclude = samples, id, patient, exclude or {}
        self.include = include or {}
        check_choices(self.include, self.exclude)
        self.join, self.join_on, self.same_day = join, join_on, same_day
        if readmission is not None:
            check_keys(readmission)
        self.readmission = readmission
        self.time = time or (readmission["discharged"] if readmission else None)
        self.sheet, self.decimal, self.date_format = sheet, decimal, date_format
        self.edition = edition

    @staticmethod
    def saved_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
        """The day on which the training data end says nothing about other data."""
        saved = with_edition(settings)
        if stays := saved.get("readmission"):
            saved["readmission"] = {key: value for key, value in stays.items() if key != "end"}
        return saved

    def read(self, request: Request) -> kmm.Cohort:
        shelf, account = Shelf(request, self.decimal, self.date_format), Account()

        def open_file(file: str, expected: list[str]) -> RawTable:
            return shelf.open(locate(request, file), expected)

        predicting = request.purpose == "predict"
        wanted = self._columns(request)
        source = self._source(request)
        everyone = shelf.open(source, [name for names in wanted.values() for name in names], self.sheet)
        if not len(everyone):
            raise kmm.KmmError(f"{everyone.name} has a header but no rows. Export it again.")
        everyone = self._joined(everyone, wanted, request, shelf)
        missing = self._missing_inputs(everyone, wanted, request)
        if self.id not in everyone and np.ptp(everyone.rows) >= len(everyone):
            log.warning(
                "%s has empty rows. They are skipped, and the samples are numbered without them.", everyone.name
            )

        computed: dict[str, np.ndarray] = {}
        keys, training = named([self.id, self.patient]), request.purpose == "train"
        rules = {} if predicting else rules_of(everyone, self.include, self.exclude, keys, training)
        if self.readmission and not predicting:
            computed[OUTCOME], more_rules = label_stays(self.readmission, everyone, self.patient, open_file, account)
            rules |= more_rules
        kept, flow = apply_rules(everyone, rules, keys)

        samples = Samples(
            everyone=everyone,
            kept=kept,
            id=self.id,
            patient=self.patient,
            time=self.time,
            same_day=self.same_day,
            edition=self.edition,
            request=request,
            folder=source.parent if isinstance(source, Path) else request.folder,
            open=open_file,
            account=account,
        )
        frame = pd.DataFrame({"id": samples.ids, "patient": samples.patients, "row": samples.table.rows})
        if self.time in everyone and not predicting:
            times = samples.known_times
            frame.insert(2, "time", times.dt.tz_localize(None) if times.dtype.kind == "M" else times)
        attributes = {
            name: computed[name][kept].astype(float) if name in computed else samples.table[name].recognised()
            for name in (*request.attributes, *(() if predicting else request.outcome))
        }
        account.statements.append("Every column of a sample's own row is taken to be known at its prediction time.")
        inputs = {name: _read_input(name, spec, samples, name in missing) for name, spec in request.inputs.items()}
        if account.late and self.same_day:
            account.warnings.append("data.same_day lets in records of the prediction day that may have come later.")
        elif account.late and samples.known_times.dtype.kind == "M":
            account.statements.append("A record dated at midnight, or with no time of day, counts from that day's end.")
        return kmm.Cohort(
            frame,
            pd.DataFrame(attributes, index=frame.index),
            inputs,
            origin=everyone.name,
            flow=flow,
            counts=shelf.counts() | account.counts,
            late=account.late,
            statements=tuple(account.statements),
            warnings=tuple(account.warnings),
            files=shelf.digests,
            named_patients=self.patient in everyone or self.id in everyone,
        )

    def _source(self, request: Request) -> Path | pd.DataFrame:
        if request.samples is not None:
            return request.samples
        if self.samples is None:
            raise kmm.KmmError("The recipe names no table. Set data.samples, or give a file as the data.")
        return locate(request, self.samples)

    def _columns(self, request: Request) -> dict[str, list[str]]:
        """Return the samples' columns that each place in the recipe names."""
        wanted = {f"data.{setting}": named([getattr(self, setting)]) for setting in ("id", "patient", "time")}
        computed = (OUTCOME,) if self.readmission else ()
        wanted["evaluate or graph"] = [name for name in request.attributes if name not in computed]
        if request.purpose != "predict":
            wanted["outcome"] = [name for name in request.outcome if name not in computed]
            wanted["data.include"], wanted["data.exclude"] = list(self.include), list(self.exclude)
            if stays := self.readmission:
                wanted["data.readmission"] = named([stays["admitted"], stays["discharged"], stays.get("died")])
        spec: Any
        for name, spec in request.inputs.items():
            if getattr(spec, "file", None) is None and spec.kind != "events":
                times = [] if spec.kind == "table" else named([spec.time, spec.available])
                wanted[f"inputs.{name}"] = own_columns(spec) + times
        return wanted

    def _joined(self, table: RawTable, wanted: Mapping[str, list[str]], request: Request, shelf: Shelf) -> RawTable:
        lacking = [name for names in wanted.values() for name in names if name not in table]
        if self.join is None or not lacking:
            return table
        path = locate(request, self.join)
        # New samples' row numbers would find the rows of the training samples.
        if request.purpose != "train" and (self.id not in table or not path.exists()):
            return table
        key = self.join_on or self.id
        if key is None:
            raise kmm.KmmError("data.join needs data.id, or data.join_on to name its column of row numbers.")
        other = shelf.open(path, [key, *lacking])
        if not any(name in other for name in lacking):
            return table
        other.require([key], "data.join_on")
        ids = unique_ids(table, self.id) if self.id else pd.Series(range(len(table))).astype(TEXT)
        positions = pd.Index(unique_ids(other, key)).get_indexer(ids)
        if len(lost := np.flatnonzero(positions < 0)):
            raise kmm.KmmError(
                f"{table.name}, row {table.rows[lost[0]]}: data.join finds no row for this sample in {other.name} "
                f"({len(lost)} in all). Add one for each sample."
            )
        if len(other) > len(table):
            other.counts[f"{path.name}: rows that belong to no sample"] = len(other) - len(table)
        return table.beside(other.take(positions))

    def _missing_inputs(self, table: RawTable, wanted: Mapping[str, list[str]], request: Request) -> list[str]:
        """Return the inputs that new data lack altogether. Any other missing column is refused."""
        used = [name for names in wanted.values() for name in names] + list(request.outcome)
        optional = [] if request.purpose == "train" else ["data.id", *(f"inputs.{name}" for name in request.inputs)]
        if request.purpose == "predict":
            optional += ["data.patient", "data.time"]
        lacking: list[str] = []
        problems: list[str] = []
        for place, names in wanted.items():
            if place in optional and not any(name in table or table.near_miss(name, used) for name in names):
                lacking.append(place)
                continue
            try:
                table.require(names, place)
            except kmm.KmmError as error:
                problems += error.problems
        if problems:
            raise kmm.KmmError(*problems)
        missing = {}
        for name, spec in request.inputs.items():
            file = getattr(spec, "file", None)
            if f"inputs.{name}" in lacking:
                missing[name] = f"{table.name} has none of the columns of the input {name!r}"
            elif file and optional and not (path := locate(request, file)).exists():
                missing[name] = f"There is no file {path} for the input {name!r}"
        if missing and len(missing) == len(request.inputs):
            raise kmm.KmmError(*(f"{cause}." for cause in missing.values()), "The model needs at least one input.")
        for cause in missing.values():
            log.warning("%s, so it is absent for every sample.", cause)
        return list(missing)


def _read_input(name: str, spec: Any, samples: Samples, missing: bool) -> kmm.Records:
    if missing:
        return absent(spec, len(samples))
    return read_flat(name, spec, samples) if spec.kind == "table" else read_long(name, spec, samples)
