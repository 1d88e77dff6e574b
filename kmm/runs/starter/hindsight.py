"""Columns that only the future can tell: other end points, their times, and what the audit would call a leak."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from kmm.cohorts.audit.audit import examine_column, naming_events
from kmm.cohorts.audit.counts import LabelledRows, ranked_auroc
from kmm.cohorts.audit.events import Events
from kmm.cohorts.audit.pairs import pair_findings
from kmm.cohorts.audit.predictors import PREDICTS, Finding
from kmm.files.table import RawTable
from kmm.runs.starter.columns import Guess
from kmm.runs.starter.follow_up import ends_together, named_as_follow_up, names_time_of
from kmm.runs.starter.vocabulary import BASELINE, END_OF_STAY, END_POINT, READMISSION, has, is_only

_AROUND_END_POINT = (
    r"\d+ ?\w{0,6}|status|event|flag|ind|any|all|cause|of|in|hospital|hosp|icu|cv|day|year|month|at|by|within|vital|"
    r"date|offset"
)


def without_hindsight(
    table: RawTable,
    guesses: Mapping[str, Guess],
    outcome: str,
    rows: LabelledRows,
    events: Events,
    known: np.ndarray,
    unused_time: str | None,
) -> dict[str, Guess]:
    """Return the guesses with every column that tells of the future unused.

    `rows` and `events` describe the `known` rows. `unused_time` names a follow-up time that the outcome does without.
    """
    values: dict[str, np.ndarray | pd.Series] = {
        name: table[name].categories()[known] if guess.numbers is None else guess.numbers[known]
        for name, guess in guesses.items()
        if guess.use in ("number", "category", "text")
    }
    follow_up = np.asarray(values[unused_time]) if unused_time in values else rows.labels.time
    reasons = dict(_other_end_points(values, follow_up, next(iter(events.values())).labels.event > 0))
    if unused_time:
        reasons[unused_time] = "it is the length of follow-up, which only the future tells"
    judged = dict(guesses)
    for name, cells in values.items():
        copy, findings = examine_column("this column", cells, rows, events)
        if reason := reasons.get(name) or copy:
            judged[name] = Guess("unused", reason)
        elif decisive := _decisive(findings, rows):
            judged[name] = Guess("unused", f"it gives the outcome away. {decisive[0].sentence.rstrip('.')}")
        elif reason := _why_named_as_later(name, outcome):
            judged[name] = Guess("unused", reason)
        elif any(finding.check == PREDICTS for finding in naming_events(findings)):
            judged[name] = guesses[name].with_caution("it predicts suspiciously well")
    for name, finding in pair_findings({name: values[name] for name in values if judged[name].use != "unused"}, rows):
        if finding.decisive:
            judged[name] = Guess("unused", f"it gives the outcome away. {finding.sentence.rstrip('.')}")
        else:
            judged[name] = judged[name].with_caution("it predicts suspiciously well beside another column")
    later = [name for name in values if judged[name].use == "unused"]
    for name in _filed_as_later(
        table.header, [name for name in values if judged[name].use != "unused"], outcome, later
    ):
        judged[name] = judged[name].with_caution("it stands among the outcomes in the file, so it may be known later")
    return judged


def _decisive(findings: Mapping[str, list[Finding]], rows: LabelledRows) -> list[Finding]:
    """Return the findings that an honest predictor does not explain. It may well rule out one class among several."""
    decisive = {name: [finding for finding in own if finding.decisive] for name, own in findings.items()}
    of_classes = rows.labels.event.max() > 1 and rows.labels.values is None
    if of_classes and 2 * sum(map(bool, decisive.values())) <= len(decisive):
        return []
    return naming_events(decisive)


def _filed_as_later(header: list[str], inputs: list[str], outcome: str, later: list[str]) -> list[str]:
    """Return the few inputs that follow both the outcome and a `later` column. Exports tend to end with what came last.

    The order of columns proves nothing, so it earns only a caution.
    """
    if not later:
        return []
    position = {name: number for number, name in enumerate(header)}
    start = max(position[outcome], min(position[name] for name in later))
    last = [name for name in inputs if position[name] > start]
    return last if 3 * len(last) <= len(inputs) else []


def _why_named_as_later(name: str, outcome: str) -> str | None:
    if has(name, BASELINE):
        return None
    if named_as_follow_up(name) or names_time_of(name, outcome):
        return "it is named as a length of follow-up, which only the future tells"
    # In English, `tot` is a total.
    around = _AROUND_END_POINT
    if is_only(name, rf"(({around}) )*({END_POINT})( ?({around}))*") and not is_only(name, "tot.*|os"):
        return "it is named as another end point"
    # A readmission is predicted at discharge, when the stay is over.
    if has(name, END_OF_STAY) and not has(outcome, READMISSION):
        return "it is named as something known only when the stay ends. Add it if you predict at discharge"
    return None


def _other_end_points(
    values: Mapping[str, np.ndarray | pd.Series], follow_up: np.ndarray | None, events: np.ndarray
) -> Iterator[tuple[str, str]]:
    """Yield the times that end together with the follow-up, and the events that they are the times of."""
    numbers = {name: cells for name, cells in values.items() if isinstance(cells, np.ndarray)}
    times = {
        name: cells
        for name, cells in numbers.items()
        if named_as_follow_up(name) or (follow_up is not None and ends_together(cells, follow_up))
    }
    if not times:
        return
    flags = {}
    for name, cells in values.items():
        codes, levels = pd.factorize(cells)
        if len(levels) == 2:
            flags[name] = codes
    end = np.fmax.reduce([*times.values(), *([] if follow_up is None else [follow_up])])
    for name, cells in times.items():
        if follow_up is not None and ends_together(cells, follow_up):
            yield name, "it often ends together with the follow-up, so it is the time of another end point"
        named = [flag for flag in flags if names_time_of(name, flag) or _abbreviates(name, flag)]
        for flag in named or _events_of(cells, end, flags, events):
            yield flag, f"it is another end point, whose time is {name!r}"


def _abbreviates(time: str, flag: str) -> bool:
    """Whether a name such as `TIMESTRK` shortens one such as `STROKE`."""
    short = re.sub(r"time|[\W_]", "", time.casefold())
    return len(short) >= 3 and bool(re.match(".?".join(map(re.escape, short)), flag.casefold()))


def _events_of(times: np.ndarray, end: np.ndarray, flags: Mapping[str, np.ndarray], events: np.ndarray) -> list[str]:
    """Return the two-valued column that best tells where these times stop early, unless the outcome does so."""

    def fit(happened: np.ndarray, known: np.ndarray) -> float:
        known = known & ~np.isnan(times)
        early, happened = (times < end)[known], happened[known]
        if min(happened.sum(), (~happened).sum()) < 10:
            return 0
        # Only its own event stops a time before the patient's other times.
        if early.sum() >= 10 and happened[early].mean() >= 0.95 and happened[~early].mean() < 0.6:
            return 2 - happened[~early].mean()
        return 1 - ranked_auroc(times[known], happened)

    fits = {name: max(fit(codes == 0, codes >= 0), fit(codes == 1, codes >= 0)) for name, codes in flags.items()}
    best = max(fits, key=lambda name: fits[name], default=None)
    return [best] if best and fits[best] > max(0.72, fit(events, np.ones(len(events), bool))) else []
