"""Settling what a recipe has to say about a table, and asking for what the table leaves open."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.cohorts.audit.counts import LabelledRows
from kmm.cohorts.cohort import Labels
from kmm.cohorts.repeats import PatientColumn
from kmm.files.numbers import spell
from kmm.files.table import RawTable, read_table
from kmm.runs.starter.columns import Guess, guess
from kmm.runs.starter.event import Event, choose_event
from kmm.runs.starter.follow_up import Candidate, follow_up_candidates, round_horizon
from kmm.runs.starter.hindsight import without_hindsight
from kmm.runs.starter.patient import patient_candidates, refuse_outcome_apart, refuse_unfilled_identifiers
from kmm.runs.starter.personal import why_personal
from kmm.runs.starter.site_column import judge_site

NONE = "none"
_MOST_CANDIDATES = 8
_MOST_TRIED_EVENTS = 3


@dataclass(frozen=True)
class Answers:
    """What the user has said. `follow_up` and `patient` are a column, `NONE`, or None if they are left open."""

    outcome: str
    positive: tuple[str, ...]
    follow_up: str | None
    patient: str | None
    encoding: str | None


@dataclass(frozen=True)
class Choices:
    """All that a recipe says about a table.

    Attributes:
        guesses: The use of every column but the outcome, the follow-up and the patient.
        exclude: The labels that exclude a row, by column. None is a missing one.
        excluded: How many rows that leaves out.
    """

    path: Path
    encoding: str | None
    outcome: str
    event: Event
    follow_up: Candidate | None
    horizon: float | None
    patient: PatientColumn | None
    guesses: dict[str, Guess]
    exclude: dict[str, list[str | None]]
    excluded: int


def choose(path: Path, answers: Answers) -> Choices:
    """Settle every column's role and type, or raise a `KmmError` with all the questions that remain."""
    given = [name for name in (answers.outcome, answers.follow_up, answers.patient) if name is not None]
    try:
        whole = read_table(path, given, encoding=answers.encoding)
    except KmmError as error:
        raise KmmError(*(problem.replace("data.encoding", "--encoding") for problem in error.problems)) from error
    whole.require(name for name in given if name.casefold() != NONE or name == answers.outcome)
    outcome = whole[answers.outcome].name
    given_time, given_patient = (
        whole[name].name if name and name in whole else None for name in (answers.follow_up, answers.patient)
    )
    if max(Counter(filter(None, (outcome, given_time, given_patient))).values()) > 1:
        raise KmmError("--outcome, --follow-up and --patient each need a column of their own. Name different ones.")

    event = choose_event(whole[outcome], answers.positive)
    labels = whole[outcome].categories()
    labelled = (labels.notna() & ~labels.isin(event.unknown if isinstance(event, Event) else ())).to_numpy(bool)
    table, labels = whole if labelled.all() else whole.take(np.flatnonzero(labelled)), labels[labelled]
    guesses = {name: _guess(table, name, path.parent) for name in table.header if name != outcome}
    refuse_outcome_apart(whole, guesses, outcome, labelled)

    detected = _follow_ups({name: guesses[name] for name in guesses if name != given_patient}, outcome, labels, event)
    follow_ups = detected
    if answers.follow_up is not None:
        follow_ups = [Candidate(given_time, "named with --follow-up", True)] if given_time else []
    if answers.patient is None:
        patients = patient_candidates(table, guesses, [outcome, *(candidate.name for candidate in follow_ups)])
    else:
        patients = [PatientColumn(given_patient, "named with --patient", True)] if given_patient else []
    patient = patients[0] if patients and patients[0].certain else None
    if patient or answers.patient is None:
        refuse_unfilled_identifiers(table, guesses, patient.name if patient else None)
    questions = [
        *([] if isinstance(event, Event) else [event]),
        *_ask(table, "is one of these the time to the event, or to the end of follow-up?", "--follow-up", follow_ups),
        *_ask(table, "does one of these name the patient, whose rows must stay together?", "--patient", patients),
    ]
    if questions or not isinstance(event, Event):
        raise KmmError(*questions)

    follow_up = follow_ups[0] if follow_ups else None
    exclude: dict[str, list[str | None]] = {outcome: list(event.unknown)}
    if whole[outcome].categories().isna().any():
        exclude[outcome].append(None)
    people = pd.factorize(table[patient.name].ids())[0] if patient else np.arange(len(table))
    known = people >= 0
    if patient and not known.all():
        exclude[patient.name] = [None]
    events, times, horizon = labels.isin(event.positive).to_numpy(np.int8), None, None
    if follow_up:
        times, exclude[follow_up.name] = _times(table, follow_up.name)
        known &= ~np.isnan(times)
        if not events[known].any():
            raise KmmError(f"{table.name}, column {follow_up.name!r} has no time for any event. Name another column.")
        horizon = round_horizon(follow_up.name, times[known], events[known] == 1)

    taken = [chosen.name for chosen in (patient, follow_up) if chosen]
    guesses = {name: guessed for name, guessed in guesses.items() if name not in taken}
    guesses = {name: judge_site(table, name, guessed) for name, guessed in guesses.items()}
    for name, guessed in guesses.items():
        if guessed.use in ("number", "category", "text", "id") and (why := why_personal(table[name], people)):
            guesses[name] = Guess("unused", why)
    # A clear follow-up time tells of the future even if the outcome is to be yes or no.
    unused_time = detected[0].name if detected and detected[0].certain and not follow_up else None
    rows = LabelledRows(Labels(events, times), people).take(np.flatnonzero(known))
    return Choices(
        path=path,
        encoding=answers.encoding,
        outcome=outcome,
        event=event,
        follow_up=follow_up,
        horizon=horizon,
        patient=patient,
        guesses=without_hindsight(table, guesses, outcome, rows, {"": rows}, known, unused_time),
        exclude={name: values for name, values in exclude.items() if values},
        excluded=len(whole) - int(known.sum()),
    )


def _guess(table: RawTable, name: str, folder: Path) -> Guess:
    if not name:
        return Guess("unused", "a column without a name, which usually holds row numbers")
    try:
        return guess(table[name], folder)
    except KmmError as error:
        return Guess("unused", str(error).replace(table.name, Path(table.name).name).rstrip("."))


def _follow_ups(guesses: dict[str, Guess], outcome: str, labels: pd.Series, event: Event | str) -> list[Candidate]:
    """While the event is still open, its likeliest values are tried in turn, so that all questions come at once."""
    # Times in days may never repeat, as an identifier's values do not.
    numbers = {name: guess.numbers for name, guess in guesses.items() if guess.numbers is not None}
    if isinstance(event, Event):
        return follow_up_candidates(numbers, outcome, labels.isin(event.positive).to_numpy(bool))
    tries = [
        follow_up_candidates(numbers, outcome, (labels == value).to_numpy(bool))
        for value in labels.value_counts().index[:_MOST_TRIED_EVENTS]
    ]
    return max(tries, key=lambda candidates: (any(one.certain for one in candidates), len(candidates)))


def _ask(table: RawTable, question: str, flag: str, candidates: Sequence[Candidate | PatientColumn]) -> list[str]:
    if not candidates or candidates[0].certain:
        return []
    listed = "; ".join(f"{candidate.name!r} ({candidate.why})" for candidate in candidates[:_MOST_CANDIDATES])
    return [f"{table.name}: {question} {listed}. Answer with {flag} COLUMN, or with {flag} {NONE} if there is none."]


def _times(table: RawTable, name: str) -> tuple[np.ndarray, list[str | None]]:
    """Return the follow-up times, with NaN where there is none, and the labels that exclude those rows."""
    column = table[name]
    if column.kind == "dates":
        raise KmmError(f"--follow-up: {name!r} holds dates. Add a column with the length of follow-up, and name that.")
    times = column.numbers()
    unusable: list[str | None] = [spell(float(time)) for time in np.unique(times[times < 0])]
    if len(unusable) > _MOST_CANDIDATES:
        column.refuse(times < 0, "follow-up cannot be negative. Correct it, or name another column with --follow-up.")
    if np.isnan(times).any():
        unusable.append(None)
    return np.where(times >= 0, times, np.nan), unusable
