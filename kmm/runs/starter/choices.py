"""Settling what a recipe has to say about a table, and asking for what the table leaves open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.cohorts.audit.counts import LabelledRows
from kmm.cohorts.audit.events import screened_events
from kmm.cohorts.repeats import PatientColumn
from kmm.files.table import RawTable, read_table
from kmm.runs.starter.answers import NONE, Answers
from kmm.runs.starter.columns import Guess, guess
from kmm.runs.starter.follow_up import Candidate, follow_up_candidates
from kmm.runs.starter.hindsight import without_hindsight
from kmm.runs.starter.images import ImageFolder
from kmm.runs.starter.patient import patient_candidates, refuse_outcome_apart, refuse_unfilled_identifiers
from kmm.runs.starter.personal import why_personal
from kmm.runs.starter.site_column import judge_site
from kmm.runs.starter.target import Target, ask_outcome, choose_target
from kmm.runs.starter.time_to_event import choose_competing, entry_candidates, time_unit, with_follow_up

_MOST_CANDIDATES = 8
_MOST_TRIED_EVENTS = 3


@dataclass(frozen=True)
class Choices:
    """All that a recipe says about a table.

    Attributes:
        time_unit: What the follow-up counts, if its name says so.
        one_row_each: Whether the patient's column names each row too.
        guesses: The use of every column but the outcome's and the patient.
        exclude: The labels that exclude a row, by column. None is a missing one.
        excluded: How many rows that leaves out.
    """

    path: Path
    encoding: str | None
    target: Target
    time_unit: str | None
    patient: PatientColumn | None
    one_row_each: bool
    guesses: dict[str, Guess]
    exclude: dict[str, list[str | None]]
    excluded: int


def choose(path: Path, answers: Answers) -> Choices:
    """Settle every column's role and type, or raise a `KmmError` with all the questions that remain."""
    kinds = answers.kinds
    whole, outcomes, (given_time, entry, given_patient) = _read(path, answers)
    outcome = outcomes[0]
    target = choose_target([whole[name] for name in outcomes], answers, whole.header)
    labelled = target.usable if isinstance(target, Target) else whole[outcome].categories().notna().to_numpy(bool)
    table = whole if labelled.all() else whole.take(np.flatnonzero(labelled))
    target = target.take(np.flatnonzero(labelled)) if isinstance(target, Target) else target
    images = ImageFolder(path.parent)
    guesses = {name: _guess(table, name, images) for name in table.header if name not in (*outcomes, entry)}
    refuse_outcome_apart(whole, guesses, outcome, labelled)

    # Times in days may never repeat, as an identifier's values do not.
    numbers = {name: own.numbers for name, own in guesses.items() if own.numbers is not None and name != given_patient}
    detected = _follow_ups(numbers, table[outcome].categories(), outcome, target)
    follow_ups = detected if "survival" in kinds else []
    if answers.follow_up is not None:
        follow_ups = [Candidate(given_time, "named with --follow-up", True)] if given_time else []
    follow_up = follow_ups[0] if follow_ups and follow_ups[0].certain else None
    if kinds == ["survival"] and not follow_ups:
        raise KmmError(f"{table.name}: which column is the time to the event? Answer with --follow-up COLUMN.")
    if answers.patient is None:
        patients = patient_candidates(table, guesses, [*outcomes, *(candidate.name for candidate in follow_ups)])
    else:
        patients = [PatientColumn(given_patient, "named with --patient", True)] if given_patient else []
    patient = patients[0] if patients and patients[0].certain else None
    if patient or answers.patient is None:
        refuse_unfilled_identifiers(table, guesses, patient.name if patient else None)

    event = target.event if isinstance(target, Target) else None
    # Beside a follow-up time, named classes are the ways in which it can end.
    if target is None or (follow_ups and not event):
        target = ask_outcome(whole[outcome], ["survival"] if follow_up else kinds)
    competing = choose_competing(whole[outcome], event, answers.competing) if follow_up and event else None
    entries = entry_candidates(numbers, follow_up.name) if follow_up and answers.entry is None else []
    questions = [
        *(question for question in (target, competing) if isinstance(question, str)),
        *_ask(table, "is one of these the time to the event, or to the end of follow-up?", "--follow-up", follow_ups),
        *_ask(table, "is one of these the time of a delayed entry, before which nobody was seen?", "--entry", entries),
        *_ask(table, "does one of these name the patient, whose rows must stay together?", "--patient", patients),
    ]
    if questions or isinstance(target, str) or isinstance(competing, str):
        raise KmmError(*questions)

    people = pd.factorize(table[patient.name].ids())[0] if patient else np.arange(len(table))
    if patient and (people < 0).any():
        target = replace(target, usable=people >= 0, exclude={**target.exclude, patient.name: [None]})
    if follow_up:
        target = with_follow_up(target, table, follow_up, competing, entry)

    one_row_each = patient is not None and patient.name in guesses and guesses[patient.name].use == "id"
    taken = [chosen.name for chosen in (patient, follow_up) if chosen]
    guesses = {name: judge_site(table, name, guessed) for name, guessed in guesses.items() if name not in taken}
    for name, guessed in guesses.items():
        if guessed.use in ("number", "category", "text", "id") and (why := why_personal(table[name], people)):
            guesses[name] = Guess("unused", why)
    # A clear follow-up time tells of the future even if the outcome does without it.
    unused_time = detected[0].name if detected and detected[0].certain and not follow_up else None
    usable = target.take(np.flatnonzero(target.usable))
    rows = LabelledRows(usable.labels, people[target.usable])
    events = screened_events(usable.views, rows.patients)
    return Choices(
        path=path,
        encoding=answers.encoding,
        target=target,
        time_unit=time_unit(follow_up.name) if follow_up else None,
        patient=patient,
        one_row_each=one_row_each,
        guesses=without_hindsight(table, guesses, outcome, rows, events, target.usable, unused_time),
        exclude={name: values for name, values in target.exclude.items() if values},
        excluded=len(whole) - len(rows.patients),
    )


def _read(path: Path, answers: Answers) -> tuple[RawTable, list[str], list[str | None]]:
    """Return the table, and its own spelling of the outcomes and of any follow-up, entry and patient."""
    optional = answers.follow_up, answers.entry, answers.patient
    given = [*answers.outcomes, *filter(None, optional)]
    try:
        table = read_table(path, given, encoding=answers.encoding)
    except KmmError as error:
        raise KmmError(*(problem.replace("data.encoding", "--encoding") for problem in error.problems)) from error
    table.require(name for name in given if name.casefold() != NONE or name in answers.outcomes)
    outcomes = [table[name].name for name in answers.outcomes]
    others = [table[name].name if name and name in table else None for name in optional]
    if len(set(names := [*outcomes, *filter(None, others)])) < len(names):
        raise KmmError(
            "--outcome, --follow-up, --entry and --patient each need a column of their own. Name different ones."
        )
    return table, outcomes, others


def _guess(table: RawTable, name: str, images: ImageFolder) -> Guess:
    if not name:
        return Guess("unused", "a column without a name, which usually holds row numbers")
    try:
        return guess(table[name], images)
    except KmmError as error:
        return Guess("unused", str(error).replace(table.name, Path(table.name).name).rstrip("."))


def _follow_ups(
    numbers: Mapping[str, np.ndarray], labels: pd.Series, outcome: str, target: Target | str | None
) -> list[Candidate]:
    """Without one event, the likeliest values are tried in turn, so that all questions come at once."""
    if isinstance(target, str) or (target and target.kind in ("regression", "multilabel")):
        return []
    if target and target.event:
        return follow_up_candidates(numbers, outcome, target.labels.event > 0)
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
