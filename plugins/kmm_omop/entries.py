"""What a task picks its samples from: stays, observation periods or the rows of a cohort table."""

from pathlib import Path

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import Column, latest_moment, read_table, suggest
from kmm_omop.cdm import PATIENT_DIED
from kmm_omop.database import CdmDatabase

_COHORT_FIELDS = ["cohort_definition_id", "subject_id", "cohort_start_date", "cohort_end_date"]


def read_persons(database: CdmDatabase) -> pd.DataFrame:
    """Return the persons by their id, each with the time of any death. A birth without a month is on 1 July."""
    table = database["person"]
    persons = database.frame(
        f"""SELECT *, try(make_date(nullif(year, 0), month, day))::TIMESTAMP AS birth FROM (
            SELECT {table.key("person_id")} AS person_id, {table.integer("year_of_birth", required=True)} AS year,
                coalesce(nullif({table.integer("month_of_birth")}, 0), 7) AS month,
                coalesce(nullif({table.integer("day_of_birth")}, 0), 1) AS day,
                {table.concept("gender_concept_id")} AS gender, {table.concept("race_concept_id")} AS race,
                {table.concept("ethnicity_concept_id")} AS ethnicity
            FROM {table.sql}
        )"""
    ).set_index("person_id")
    if repeats := persons.index.duplicated().sum():
        raise kmm.KmmError(f"{table.place}: {repeats} rows repeat a person_id. Give each person one row.")
    persons["death"] = pd.Series(dtype="datetime64[us]")
    if "death" in database:
        table = database["death"]
        deaths = database.frame(
            f"SELECT {table.key('person_id')} AS person_id, min({table.moment('death')}) AS death "
            f"FROM {table.sql} GROUP BY 1"
        )
        persons["death"] = latest_moment(deaths.set_index("person_id")["death"])
    return persons[["birth", "gender", "race", "ethnicity", "death"]]


def read_periods(database: CdmDatabase) -> pd.DataFrame:
    """Return the observation periods. `start` is as written, and `end` the latest moment."""
    table = database["observation_period"]
    periods = database.frame(
        f"""SELECT {table.key("person_id")} AS person_id, {table.key("observation_period_id")}::VARCHAR AS id,
            {table.moment("observation_period_start")} AS start, {table.moment("observation_period_end")} AS "end"
        FROM {table.sql} ORDER BY ALL"""
    )
    if repeats := periods["id"].duplicated().sum():
        raise kmm.KmmError(f"{table.place}: {repeats} rows repeat an observation_period_id. Give each period one row.")
    return periods.assign(end=latest_moment(periods["end"]))


def read_cohorts(database: CdmDatabase) -> pd.DataFrame:
    """Return the rows of the database's cohort table, with their times as written."""
    table = database["cohort"]
    return database.frame(
        f"""SELECT {table.key("cohort_definition_id")} AS cohort, {table.key("subject_id")} AS person_id,
            {table.moment("cohort_start")} AS start, {table.moment("cohort_end")} AS "end"
        FROM {table.sql} ORDER BY ALL"""
    )


def read_given_cohorts(source: Path | pd.DataFrame, time_zone: str | None) -> pd.DataFrame:
    """Return the same of a table that the user gives, which needs only a subject and a start."""
    table = read_table(source, _COHORT_FIELDS)
    table.require(["subject_id", "cohort_start_date"], "data.samples")
    rows = pd.DataFrame(index=range(len(table)))
    for name, field in {"cohort": "cohort_definition_id", "person_id": "subject_id"}.items():
        ids = table[field].ids() if field in table else pd.Series(index=rows.index, dtype=TEXT)
        if field in table:
            table[field].refuse(~ids.str.fullmatch(r"-?\d{1,19}", na=False), "this should be a whole number.")
        rows[name] = ids.astype("Int64")
    for name, field in {"start": "cohort_start_date", "end": "cohort_end_date"}.items():
        times = _local_times(table[field], time_zone) if field in table else pd.Series(pd.NaT, rows.index)
        rows[name] = times.astype("datetime64[us]")
    table["cohort_start_date"].refuse(rows["start"].isna(), "this date is missing. Fill it in.")
    return rows


def _local_times(column: Column, time_zone: str | None) -> pd.Series:
    """As in the database's tables, a named zone outranks a cell's own."""
    if time_zone is None:
        return column.local_dates(None)
    times = column.dates()
    return times.dt.tz_convert(time_zone).dt.tz_localize(None) if times.dt.tz else times


def of_one_cohort(rows: pd.DataFrame, cohort: int | None, place: str) -> pd.DataFrame:
    """Return the rows of the cohort that the recipe names, each once and with an id."""
    listed = [str(number) for number in sorted(rows["cohort"].dropna().unique())]
    if cohort is None and len(listed) > 1:
        raise kmm.KmmError(f"{place} holds several cohorts. Name one in data.cohort: {', '.join(listed[:20])}.")
    if cohort is not None and listed:
        if str(cohort) not in listed:
            raise kmm.KmmError(f"data.cohort: {place} has no cohort {cohort}. {suggest(str(cohort), listed)}")
        rows = rows[rows["cohort"] == cohort]
    if rows.empty:
        raise kmm.KmmError(f"{place} has no rows. Generate the cohort, and export the table again.")
    days = rows["start"].dt.strftime("%Y-%m-%dT%H:%M:%S").str.removesuffix("T00:00:00").fillna("").astype(TEXT)
    rows = rows.assign(id=rows["person_id"].astype(TEXT) + "/" + days, end=latest_moment(rows["end"]))
    return rows.reset_index(drop=True)


def as_entries(spells: pd.DataFrame, persons: pd.DataFrame) -> pd.DataFrame:
    """Return stays, periods or cohort rows with the columns that a task reads. `began` is the start as written."""
    entries = spells.join(persons, on="person_id")
    start = latest_moment(entries["start"])
    within_the_day = (entries["start"] <= entries["end"]) & (entries["end"] < start)
    entries = entries.assign(
        patient=entries["person_id"].astype(TEXT),
        began=entries["start"],
        start=start.mask(within_the_day, entries["end"]),
    )
    if "discharged_to" in entries:
        by_discharge = entries["death"].dt.normalize() <= entries["end"]
        entries["died"] = by_discharge | (entries["discharged_to"] == PATIENT_DIED).fillna(False).astype(bool)
    return entries


def latest_overlapping(spans: pd.DataFrame, spells: pd.DataFrame) -> pd.Series:
    """For each span of a person, return the last `end` of the person's spells that overlap it, if any does."""
    asked = spans[["person_id", "start", "end"]].dropna().astype({"person_id": np.int64}).sort_values("end")
    spells = spells[["person_id", "start", "end"]].dropna().astype({"person_id": np.int64}).sort_values("start")
    spells = spells.assign(until=spells.groupby("person_id")["end"].cummax()).rename(columns={"start": "opened"})
    matched = pd.merge_asof(asked, spells.drop(columns="end"), left_on="end", right_on="opened", by="person_id")
    return matched["until"].where(matched["until"] >= matched["start"]).set_axis(asked.index).reindex(spans.index)
