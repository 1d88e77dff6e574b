"""From the tables to the samples, through the task."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.settings import FEW_PATIENTS
from kmm.toolkit.sources import Exclusion, History, Request, pick_samples
from kmm_omop import concepts
from kmm_omop.cdm import HOSPITAL_STAYS
from kmm_omop.database import CdmDatabase
from kmm_omop.entries import (
    as_entries,
    latest_overlapping,
    of_one_cohort,
    read_cohorts,
    read_given_cohorts,
    read_periods,
    read_persons,
)
from kmm_omop.visits import read_visits, stay_concepts, uncounted_stays


@dataclass(frozen=True)
class SampleSettings:
    """The source's settings that choose the samples."""

    task: kmm.Task
    cohort: int | None
    stays: Sequence[int] | None
    follow_up: str | None

    @property
    def of_stays(self) -> bool:
        """Whether the samples come from stays."""
        return self.task.of_stays or self.stays is not None


class SamplePicker:
    """Picks the samples.

    Args:
        database: The tables.
        request: What is read, and for what purpose.
        rules: The settings.
        given: A cohort table that is no part of the database.

    Attributes:
        samples: A row for each sample: its `id`, `patient` and `time`, beside the other columns of its entry.
        outcomes: The task's columns, likewise.
        settled: What was made of the settings that were left open.
    """

    def __init__(
        self, database: CdmDatabase, request: Request, rules: SampleSettings, given: Path | pd.DataFrame | None
    ) -> None:
        self._database, self._rules, self._given = database, rules, given
        self._predicting = request.purpose == "predict"
        self.flow: list[Exclusion] = []
        self.statements: list[str] = []
        self.warnings: list[str] = []
        self.settled: dict[str, Any] = {"data.follow_up": rules.follow_up or "observation_period"}

        entries = self._entries()
        if request.purpose == "train":  # Records come person by person, and need no second copy in this order.
            entries = entries.sort_values("person_id", kind="stable", ignore_index=True)
        admissions = None
        if self._rules.of_stays:
            stays = self.visits[self.visits["visit"].isin(self.stays)]
            admissions = pd.DataFrame({"patient": stays["person_id"].astype(TEXT), "start": stays["start"]})
        picked = pick_samples(rules.task, History(entries, admissions, self._occurrences), request)
        self.flow += picked.flow
        self.statements += picked.statements
        self.samples = entries.take(picked.samples["entry"]).reset_index(drop=True).assign(**picked.samples)
        self.outcomes = picked.outcomes
        if self._rules.of_stays and self._members is not None:
            self._keep_members(self._members)

    @cached_property
    def visits(self) -> pd.DataFrame:
        return read_visits(self._database, self._rules.stays)

    @cached_property
    def stays(self) -> Sequence[int]:
        """The visit concepts that are stays in hospital."""
        return self._rules.stays or (stay_concepts(self.visits) if self._rules.of_stays else HOSPITAL_STAYS)

    @cached_property
    def _members(self) -> pd.DataFrame | None:
        """The rows of the cohort that names the samples, if one does."""
        cohort = self._rules.cohort
        if self._given is not None:
            place = str(self._given) if isinstance(self._given, Path) else "the DataFrame"
            return of_one_cohort(self._given_rows, cohort, place)
        if cohort is not None:
            return of_one_cohort(self._stored_rows, cohort, self._database["cohort"].place)
        return None

    @cached_property
    def _given_rows(self) -> pd.DataFrame:
        assert self._given is not None
        return read_given_cohorts(self._given, self._database.time_zone)

    @cached_property
    def _stored_rows(self) -> pd.DataFrame:
        return read_cohorts(self._database)

    @cached_property
    def _periods(self) -> pd.DataFrame:
        return read_periods(self._database)

    def _entries(self) -> pd.DataFrame:
        persons, spells = read_persons(self._database), self._spells()
        entries = as_entries(spells, persons)
        entries = self._without("repeats another row of the cohort table", entries, entries["id"].duplicated())
        entries = self._without("not in the table person", entries, ~entries["person_id"].isin(persons.index))
        if "death" not in self._database:
            self.statements.append("The data have no table of deaths.")
        if self._predicting:  # New patients are asked about at the data's end, or after it.
            return entries
        if self._rules.follow_up == "end_of_data":
            self.statements.append("Everyone is taken to be followed until the last observation period of all ends.")
            return entries.assign(followed_until=self._periods["end"].max())

        last = entries["end"].fillna(entries["start"]) if self._rules.of_stays else entries["start"]
        entries["followed_until"] = latest_overlapping(entries.assign(start=entries["began"], end=last), self._periods)
        self.statements.append("Follow-up ends with the observation period.")
        self._check_periods(entries)
        unobserved = entries["followed_until"].isna() & entries["start"].notna()
        return self._without("outside every observation period", entries, unobserved)

    def _spells(self) -> pd.DataFrame:
        if self._rules.of_stays:
            stays, listed = self.visits[self.visits["visit"].isin(self.stays)], ", ".join(map(str, self.stays))
            uncounted = uncounted_stays(self.visits, self.stays)
            self.settled["data.stays"] = list(self.stays)
            if stays.empty:
                place = self._database["visit_occurrence"].place
                cure = uncounted or "Name the concepts of its admissions in data.stays."
                raise kmm.KmmError(f"{place} has no visit with one of the concepts {listed}. {cure}")
            self.warnings += filter(None, [uncounted])
            self.statements.append(
                f"A stay is a visit with one of the concepts {listed}. One with only dates runs from the end of its "
                "first day to the end of its last, so that an admission on the day of discharge is no return."
            )
            return stays.assign(id=stays["visit_id"].astype(TEXT))
        if self._members is None:
            self.statements.append("Each spell is an observation period, from the end of its first day.")
            return self._periods
        self.statements.append("Each spell is a row of the cohort table, from the end of its first day.")
        return self._members

    def _without(self, reason: str, entries: pd.DataFrame, excluded: pd.Series) -> pd.DataFrame:
        if excluded.any():
            # The flow counts samples, of which a task may make several from each entry.
            times = pd.DataFrame(self._rules.task.times(History(entries).complete_entries()))
            self.flow.append(Exclusion(reason, int(excluded.sum()) * times.shape[1]))
        return entries[~excluded].reset_index(drop=True)

    def _keep_members(self, members: pd.DataFrame) -> None:
        """Joining the cohort after the prediction time does not count, since it could reveal the outcome."""
        so_far = self.samples.assign(start=self.samples["began"].dt.normalize(), end=self.samples["time"])
        kept = latest_overlapping(so_far, members.fillna({"end": members["start"]})).notna()
        self.flow.append(Exclusion("not in the cohort between admission and the prediction time", int((~kept).sum())))
        self.samples, self.outcomes = (rows[kept].reset_index(drop=True) for rows in (self.samples, self.outcomes))

    def _check_periods(self, entries: pd.DataFrame) -> None:
        """Periods that were made from the records themselves end when a patient does not come back."""
        if "readmitted" not in self._rules.task.columns:
            return
        alive = entries[entries["death"].isna()].dropna(subset=["end", "followed_until"])
        last = alive.groupby("person_id")[["end", "followed_until"]].max()
        ending = int((last["followed_until"] - last["end"] <= pd.Timedelta(days=1)).sum())
        if ending < FEW_PATIENTS or 4 * ending <= len(last):
            return
        finding = (
            f"The observation periods of {ending / len(last):.0%} of the living patients end with their last stay. "
            "Those who did not come back are then excluded for want of follow-up, and risks come out too high. If a "
            "return would have been recorded, set data.follow_up to end_of_data."
        )
        if self._rules.follow_up is None:
            raise kmm.KmmError(f"{finding} If not, set it to observation_period.")
        self.warnings.append(finding)

    def _occurrences(self, codes: Sequence[str]) -> pd.DataFrame:
        named, cohorts = concepts.split_codes(codes)
        parts = [self._cohort_starts(cohort) for cohort in cohorts]
        if named:
            if "concept_ancestor" in self._database:
                sought = concepts.with_descendants(self._database, named)
                more = len(sought) - len(set(named))
                below = f"So do the concepts below it in concept_ancestor, which number {more:,}."
            else:
                sought, below = named, "Those below it do not, since the data have no concept_ancestor."
            names = concepts.code_names(self._database, [f"concept/{concept}" for concept in named])
            shown = [names.get(f"concept/{concept}", f"concept/{concept}") for concept in named]
            self.statements.append(f"{' or '.join(shown)} counts as the event, in any table. {below}")
            parts.append(concepts.first_occurrences(self._database, sought))
        return pd.concat(parts, ignore_index=True)

    def _cohort_starts(self, cohort: int) -> pd.DataFrame:
        tables = [self._stored_rows] if "cohort" in self._database else []
        tables += [] if self._given is None else [self._given_rows]
        rows = [table[(table["cohort"] == cohort).fillna(False)] for table in tables]
        if not self._predicting and not sum(map(len, rows)):
            raise kmm.KmmError(f"data.task names cohort/{cohort}, but the cohort table has no such rows. Export them.")
        starts = pd.concat(rows) if rows else pd.DataFrame({"person_id": [], "start": pd.to_datetime([])})
        return concepts.as_occurrences(starts["person_id"], starts["start"])
