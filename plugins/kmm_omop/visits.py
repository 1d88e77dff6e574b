"""Hospital stays and other visits, and the records that wait for their end."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.settings import FEW_PATIENTS
from kmm.toolkit.sources import as_days, latest_moment
from kmm_omop.cdm import HOSPITAL_STAYS, STILL_PATIENT, WAYS_IN
from kmm_omop.database import CdmDatabase
from kmm_omop.table import CdmTable

_SECOND = 1 / 86400
_MOST_NAMED = 8


def visit_end(table: CdmTable) -> str:
    """The end of a visit that is still under way is only the day of the export."""
    return f"CASE WHEN {_under_way(table)} THEN NULL ELSE {table.moment('visit_end')} END"


def read_visits(database: CdmDatabase, stays: Sequence[int] | None) -> pd.DataFrame:
    """Return the visits that take any time, or may be stays. `start` is as written, and `end` the latest moment."""
    table = database["visit_occurrence"]
    visits = database.frame(
        f"""SELECT * EXCLUDE (under_way) FROM (
            SELECT {table.key("person_id")} AS person_id, {table.key("visit_occurrence_id")} AS visit_id,
                coalesce({table.integer("visit_concept_id", required=True)}, 0) AS visit,
                {table.moment("visit_start")} AS start, {visit_end(table)} AS "end", {_under_way(table)} AS under_way,
                {table.concept("admitted_from_concept_id")} AS admitted_from,
                {table.concept("discharged_to_concept_id")} AS discharged_to,
                {table.link("care_site_id")} AS care_site
            FROM {table.sql}
        ) WHERE visit IN {list(stays or (*HOSPITAL_STAYS, *WAYS_IN))} OR "end" != start OR under_way
        ORDER BY person_id, start, visit_id"""
    )
    if repeats := visits["visit_id"].duplicated().sum():
        raise kmm.KmmError(f"{table.place}: {repeats} rows repeat a visit_occurrence_id. Give each visit one row.")
    return visits.assign(end=latest_moment(visits["end"]))


def stay_concepts(visits: pd.DataFrame) -> list[int]:
    """Return the inpatient concepts, and each way into hospital of whose visits most last two nights or more."""
    long = _is_long(visits).groupby(visits["visit"]).mean()
    return [*HOSPITAL_STAYS, *(concept for concept in WAYS_IN if long.get(concept, 0) > 0.5)]


def uncounted_stays(visits: pd.DataFrame, stays: Sequence[int]) -> str | None:
    """Say which kinds of visit look like stays, but are not taken for stays."""
    long = (
        visits[~visits["visit"].isin(stays) & _is_long(visits)].groupby("visit")["person_id"].agg(["size", "nunique"])
    )
    long = long[long["nunique"] >= FEW_PATIENTS].sort_values("size", ascending=False)
    if long.empty:
        return None
    return (
        f"{long['size'].sum():,} visits of two nights or more are neither samples nor returns, since data.stays does "
        f"not list their concepts: {', '.join(map(str, long.index[:_MOST_NAMED]))}. Add those that are admissions."
    )


def _is_long(visits: pd.DataFrame) -> pd.Series:
    return (visits["end"].dt.normalize() - visits["start"].dt.normalize()).dt.days >= 2


def _under_way(table: CdmTable) -> str:
    return f"{table.integer('visit_type_concept_id')} = {STILL_PATIENT}"


class Coding:
    """When the records of a visit that are written up afterwards can first be seen.

    Args:
        visits: As `read_visits` returns them.
        stays: The concepts of stays in hospital.
        at_discharge: Whether those records count from the discharge itself, and not from just after it.
    """

    def __init__(self, visits: pd.DataFrame, stays: Sequence[int], at_discharge: bool) -> None:
        # A same-day visit with only dates is over when its day is, as its records are dated.
        visits = visits[visits["visit"].isin(stays) | (visits["end"] != latest_moment(visits["start"]))]
        coded = np.nan_to_num(as_days(visits["end"]), nan=np.inf) + (0 if at_discharge else _SECOND)
        spans = pd.DataFrame({"person_id": visits["person_id"], "start": as_days(visits["start"]), "coded": coded})
        self._by_id = spans.set_axis(pd.Index(visits["visit_id"].to_numpy(np.int64)))
        by_start = spans.dropna().astype({"person_id": np.int64}).sort_values("start", kind="stable")
        self._by_start = by_start.assign(coded=by_start.groupby("person_id")["coded"].cummax())

    def stored(self, records: pd.DataFrame) -> np.ndarray:
        """Return when each record is available, which is its `dated` unless it waits for the end of a visit.

        Args:
            records: `person_id`, `visit_id`, `made` and `dated` in days, and `billed`, which marks those that always
                wait. The others wait if they are dated at the admission.
        """
        visit = self._visit_of(records)
        at_admission = (records["made"] == visit["start"]) | (records["made"] == np.floor(visit["start"]))
        return np.fmax(records["dated"], visit["coded"].where(records["billed"] | at_admission)).to_numpy()

    def _visit_of(self, records: pd.DataFrame) -> pd.DataFrame:
        """Return the visit that each record names or, failing that, the person's last one to have begun by then."""
        named = self._by_id.reindex(records["visit_id"].to_numpy(np.int64, na_value=0)).set_axis(records.index)
        linked = (records["visit_id"].notna() & (named["person_id"] == records["person_id"])).fillna(False)
        others = records.loc[~linked, ["person_id", "dated"]].dropna().astype({"person_id": np.int64})
        others = others.sort_values("dated")
        begun = pd.merge_asof(others, self._by_start, left_on="dated", right_on="start", by="person_id")
        begun = begun.set_axis(others.index).reindex(records.index)
        return named[["start", "coded"]].where(linked, begun[["start", "coded"]], axis=0)
