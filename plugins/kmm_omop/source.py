"""The source and its settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

import kmm
from kmm.toolkit.files import TEXT, log
from kmm.toolkit.settings import Location, create
from kmm.toolkit.sources import Input, Request, TaskSetting, check_zone, table_digest
from kmm_omop.attributes import describe
from kmm_omop.cdm import DOMAINS, TABLES, EventTable
from kmm_omop.concepts import code_names
from kmm_omop.database import CdmDatabase, connect
from kmm_omop.layout import is_database
from kmm_omop.records import RecordReader
from kmm_omop.request import check_request
from kmm_omop.selection import SamplePicker, SampleSettings
from kmm_omop.visits import Coding

_DATED = (
    "A record counts as available from its time or, with only a date or a midnight, from that day's end. A visit "
    "counts from its end. The CDM dates a test by its sample, so a result may have come later than its time says."
)
_CODED = (
    "Within a stay, or another visit that takes time, these count only {}: conditions; records of a claim, a bill or a "
    "discharge summary; and procedures, notes and results without a number that are dated at the admission."
)
_HINDSIGHT = "data.view lets in a stay's own codes at its discharge, though they are often assigned days later."


@kmm.register("omop")
class Omop(kmm.Source):
    """A database in the OMOP Common Data Model 5.3 or 5.4: CSV or Parquet files, a DuckDB file, or DataFrames by table.

    An input's kind says what it holds: `events` the clinical tables, or the one that `file` names; `text` the notes;
    and `table` some of `age`, `gender`, `race` and `ethnicity`. A task of stays adds `visit`, `admitted_from`,
    `discharged_to`, `care_site` and `days_in_hospital`.

    A table is `NAME.parquet`, `.csv`, `.tsv` or `.txt` (UTF-8, perhaps gzipped), numbered parts such as `NAME_1.csv`,
    or a folder of parts. Dates start with the year, and times with a zone are read by their own clock.

    An event's code is its table and its standard or else its source concept; records with neither are counted and left
    out. So `condition/201826` began, `measurement/3027018/8541` has a value in that unit, `observation/4041306=4188539`
    and `observation/4041306//never` are answers, and `visit/9201` ended, with its nights as the value.

    Args:
        task: Picks the samples and labels them: from stays or, for `first_event` without `stays`, from the cohort table
            or the observation periods. A sample's id is that of its visit or period, or `subject_id/cohort_start_date`.
            A code of `first_event` is `death`, `cohort/ID`, or a standard or source concept with those below it in
            `concept_ancestor`.
        cohort: The `cohort_definition_id` whose rows in the cohort table name the samples. A stay is kept if its
            patient was in it between admission and the prediction time.
        cohort_table: A file to use as the cohort table, with at least `subject_id` and `cohort_start_date`.
        samples: The file that was given as the data, if one was: the DuckDB file, or a cohort table.
        stays: The visit concepts that are stays in hospital. Training fills in the inpatient ones, and any emergency,
            observation or day-surgery concept whose visits mostly last two nights or more. Those are 9201, 262, 8717
            and 32037, and 9203, 8870, 581385 and 8883. A stay with only dates runs from the end of its first day to the
            end of its last.
        follow_up: When an outcome would no longer be seen: at the end of the person's `observation_period`, or at the
            `end_of_data`, which suits periods that merely span each person's records. By default the first; if the
            periods seem to be such spans, readmission asks.
        view: `bedside` withholds a stay's own codes at its discharge, and `retrospective` lets them in.
        tables: The tables that events come from. Training fills in those that are there.
        schema: The schema to read, if a DuckDB file holds several databases.
        time_zone: The hospital's zone, such as `Europe/Amsterdam`, for times that are stored in UTC, as DuckDB's
            `TIMESTAMPTZ` is. It is asked for unless a table's dates show that its clock is UTC.

    Raises:
        KmmError: On reading, with the file, row and column of a cell that is not as the CDM has it.

    Example:
        >>> import kmm
        >>> from kmm_omop import Omop
        >>> source = Omop(task={"first_event": {"codes": ["cohort/2"], "days": 365}}, cohort=1)
        >>> kmm.Recipe(data=source, outcome={"column": "event"}, inputs={"ehr": kmm.Events(last=365)}).data["cohort"]
        1
    """

    def __init__(
        self,
        task: TaskSetting = "readmission",
        cohort: int | None = None,
        cohort_table: Location | None = None,
        samples: Location | None = None,
        stays: Annotated[tuple[int, ...], Field(min_length=1)] | None = None,
        follow_up: Literal["observation_period", "end_of_data"] | None = None,
        view: Literal["bedside", "retrospective"] = "bedside",
        tables: tuple[EventTable, ...] | None = None,
        schema: str | None = None,
        time_zone: str | None = None,
    ) -> None:
        check_zone(time_zone)
        self.rules = SampleSettings(create(task, kmm.Task), cohort, stays, follow_up)
        self.files = [name for name in (samples, cohort_table) if name]
        self.tables, self.schema, self.time_zone = tables, schema, time_zone
        self.retrospective = view == "retrospective"

    @staticmethod
    def saved_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
        """Another site's database has another name."""
        return {name: value for name, value in settings.items() if not (name == "samples" and is_database(value))}

    def table_files(self, inputs: Mapping[str, Input]) -> dict[str, str]:
        return {name: name for name in (*TABLES, "samples")}

    def read(self, request: Request) -> kmm.Cohort:
        check_request(request, self.rules.task, self.rules.of_stays)
        named = [] if request.samples is None else [request.samples]
        if request.frames and not named and not all(map(is_database, self.files)):
            if "cohort" not in request.frames:
                raise kmm.KmmError("The recipe names a cohort table. Add it to the data under the key 'cohort'.")
            named.append(request.frames["cohort"])
        named += [request.folder / Path(name).expanduser() for name in self.files]
        place = next((one for one in named if isinstance(one, Path) and is_database(one)), request.folder)
        given = next((one for one in named if not is_database(one)), None)
        with connect(request.frames or place, self.schema, self.time_zone) as database:
            return self._cohort(database, request, given)

    def _cohort(self, database: CdmDatabase, request: Request, given: Path | pd.DataFrame | None) -> kmm.Cohort:
        selection = SamplePicker(database, request, self.rules, given)
        samples, columns = selection.samples, describe(selection.samples)
        coding = None
        if "visit_occurrence" in database:
            coding = Coding(selection.visits, selection.stays, self.retrospective)
        reader, warnings = RecordReader(database, samples, coding), selection.warnings
        tables = [name for name in DOMAINS if name in database] if self.tables is None else self.tables
        inputs, settled = {}, selection.settled
        for name, spec in request.inputs.items():
            if isinstance(spec, kmm.Events):
                settled |= {} if spec.file else {"data.tables": list(tables)}
                present = _present(name, [spec.file] if spec.file else tables, database, request, warnings)
                inputs[name] = reader.events(name, present, spec.last)
            elif isinstance(spec, kmm.Text):
                _present(name, ["note"], database, request, warnings)
                inputs[name] = reader.notes(name, spec.last)
            elif isinstance(spec, kmm.Table):
                frame = columns[list(spec.columns)].astype(dict.fromkeys(spec.categories, TEXT))
                inputs[name] = kmm.Records(np.arange(len(samples) + 1), "table", frame)

        attributes = pd.concat([columns, selection.outcomes], axis=1)
        wanted = [*request.attributes, *(() if request.purpose == "predict" else request.outcome)]
        codes = [code for _, column in columns.select_dtypes(TEXT).items() for code in column.dropna().unique()]
        codes += [code for one in inputs.values() if one.kind == "events" for code in one.frame["code"].cat.categories]
        names = code_names(database, codes)
        settled |= {"data.time_zone": "UTC"} if database.taken_as_utc else {}
        files = {} if request.purpose == "predict" else database.digests()
        if given is not None and files:
            files[given.name if isinstance(given, Path) else "the DataFrame"] = table_digest(given)
        coded = _CODED.format("from its end" if self.retrospective else "after its end")
        return kmm.Cohort(
            samples=samples[["id", "patient", "time"]],
            attributes=attributes[list(dict.fromkeys(wanted))],
            inputs=inputs,
            origin=str(database.place),
            flow=tuple(selection.flow),
            counts=dict(+reader.counts),
            late=dict(reader.late),
            statements=(*selection.statements, _DATED, coded),
            warnings=(*warnings, *([_HINDSIGHT] if self.retrospective else [])),
            files=files,
            settled=settled if request.purpose == "train" else {},
            code_names=names,
            time_unit="days",
        )


def _present(
    name: str, tables: Sequence[str], database: CdmDatabase, request: Request, warnings: list[str]
) -> list[str]:
    """Return the input's tables that are there. New data may lack the whole input, but a part would go unnoticed."""
    present = [table for table in tables if table in database]
    if tables and len(present) == len(tables):
        return present
    missing = ", ".join(table for table in tables or DOMAINS if table not in present)
    cause = f"inputs.{name}: {database.place} has no table {missing}."
    if request.purpose == "train":
        raise kmm.KmmError(f"{cause} Export it too, or take it out of the recipe.")
    if present and request.refuse:
        raise kmm.KmmError(f"{cause} The model was trained with it. To score without it, add --set checks=flag.")
    log.warning("%s", cause)
    warnings.append(cause)
    return present
