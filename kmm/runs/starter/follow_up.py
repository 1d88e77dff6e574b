"""The outcome's follow-up time, and a horizon for it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kmm.cohorts.audit.counts import ranked_auroc
from kmm.runs.starter.vocabulary import (
    BASELINE,
    DAYS,
    END_OF_STAY,
    END_POINT,
    FOLLOW_UP,
    MONTHS,
    TIME,
    YEARS,
    has,
    is_only,
    words,
)

# The share of patients who must be followed up to the horizon.
_REACHING = 0.3
_FEWEST_TIMES = 8
_FEWEST_AT_AN_END = 10
_FEWEST_UNNAMED_TIMES = 20
_FILLER = r"n|t|of|to|in|until|total|last|contact|event|obs|tot|bis|de|en|до"
_ROUND_DAYS = (1, 2, 3, 7, 14, 28, 30, 60, 90, 180, 365, 730, 1096, 1826, 3652)
_ROUND_MONTHS = (1, 3, 6, 12, 24, 36, 60, 120)


@dataclass(frozen=True)
class Candidate:
    """A column that may be the follow-up time. One that is not `certain` has to be asked about."""

    name: str
    why: str
    certain: bool


def follow_up_candidates(numbers: Mapping[str, np.ndarray], outcome: str, events: np.ndarray) -> list[Candidate]:
    """Return the follow-up time alone if it is clear, and otherwise the columns that could be it."""
    judged = (_judge(name, numbers, outcome, events) for name in numbers)
    candidates = [candidate for candidate in judged if candidate]
    if not any(candidate.certain for candidate in candidates):
        return candidates
    if len(own := [one for one in candidates if one.certain and names_time_of(one.name, outcome)]) == 1:
        return own
    first = next(numbers[candidate.name] for candidate in candidates if candidate.certain)
    family = {name: values for name, values in numbers.items() if ends_together(values, first)}
    rivals = [candidate for candidate in candidates if candidate.certain and candidate.name not in family]
    if len(family) > 1 and not rivals and (name := _own_time(family, events)):
        return [Candidate(name, "of the times that end together, it is the one that this event cuts short", True)]
    certain = [candidate for candidate in candidates if candidate.certain]
    if len(family) == 1 and all(_same_order(numbers[rival.name], first) for rival in rivals):
        return certain[:1]
    return [Candidate(one.name, one.why, False) for one in candidates if one.certain or one.name in family]


def names_time_of(name: str, event: str) -> bool:
    """Say whether a name is an event's with a word for time, as `OS.time` is for `OS` and for `OS_STATUS`."""
    stem = re.sub(r" ?(status|event|flag|ind)$", "", words(event)) or words(event)
    stem = re.escape(stem).replace(r"\ ", " ?")
    return is_only(name, rf"(t|tt|{TIME}) ?((to|until|tot|bis) ?)?{stem}|{stem} ?(t|{TIME})( ({TIME}))?")


def named_as_follow_up(name: str) -> bool:
    """Say whether a name speaks of follow-up, or of the time to some end point."""
    timed = bool(re.search(TIME, words(name)))
    if has(name, BASELINE):
        return False
    return is_only(name, FOLLOW_UP) or (timed and has(name, rf"{FOLLOW_UP}|{END_POINT}|(to|until) (event|last)"))


def ends_together(times: np.ndarray, others: np.ndarray) -> bool:
    """Say whether two columns often hold the very same time, as a patient's end points do when follow-up stops."""
    same = (times == others) & (times > 0)
    if same.mean() < 0.2:
        return False
    by_chance = (np.roll(times, len(times) // 2) == others).mean()
    return bool(same.mean() > 3 * by_chance or (times[same] == np.nanmax(times)).mean() > 0.3)


def round_horizon(name: str, times: np.ndarray, events: np.ndarray, delayed: bool = False) -> float:
    """Return the latest round time that enough patients reach, or a later one if hardly any event is that early."""
    longest = times.max()
    digits = range(1, 10) if delayed else (1, 2, 5)  # With a delayed entry, the times are often ages.
    steps: tuple[float, ...] = tuple(float(f"{digit}e{power}") for power in range(-3, 10) for digit in digits)
    if has(name, MONTHS):
        steps = _ROUND_MONTHS
    elif not has(name, YEARS) and (has(name, DAYS) or 500 < longest < 40_000 or longest in (28, 30, 90, 180, 365)):
        steps = _ROUND_DAYS
    with_events = [step for step in steps if np.quantile(times[events], 0.1) <= step <= longest]
    reached = [step for step in with_events if (times >= step).mean() >= _REACHING]
    return reached[-1] if reached else with_events[0] if with_events else float(longest)


def _judge(name: str, numbers: Mapping[str, np.ndarray], outcome: str, events: np.ndarray) -> Candidate | None:
    values = numbers[name]
    usable = values >= 0
    if min(usable[events].mean(), usable[~events].mean()) < 0.8:
        return None
    times, events = values[usable], events[usable]
    if names_time_of(name, outcome) and len(np.unique(times)) > 2:
        return Candidate(name, "it is named as the time of this outcome", True)
    if len(np.unique(times)) < _FEWEST_TIMES:
        return None
    longer = 1 - ranked_auroc(times, events)
    # How many standard errors the censored rows run longer by.
    surprise = (longer - 0.5) * np.sqrt(12 * events.sum() * (~events).sum() / (len(times) + 1))
    if named_as_follow_up(name):
        return Candidate(name, "it is named as a follow-up time", surprise > -3)
    if has(name, BASELINE) and not has(name, TIME):
        return None
    if _stops_at_an_end(times, events) and not has(name, END_OF_STAY):
        return Candidate(name, "rows without the event stop at one closing time, and events come before it", True)
    runs_longer = "rows without the event run longer"
    if is_only(name, rf"(({_FILLER}) )*[a-z]{{0,3}}({TIME})( ({_FILLER}|{TIME}))*") and not has(name, BASELINE):
        if surprise > 2 and _starts_at_zero(times, events):
            return Candidate(name, f"it is named as a time, and {runs_longer}", True)
        if is_only(name, TIME) and surprise > -2:
            return Candidate(name, "it is named as a time", False)
    if surprise <= 3 or has(name, rf"{BASELINE}|{END_OF_STAY}") or not _starts_at_zero(times, events):
        return None
    # A grade has few values, and a vital sign is 0 in those who are dying.
    if len(np.unique(times)) < _FEWEST_UNNAMED_TIMES or (times[events] == 0).mean() > 0.05:
        return None
    if has(name, TIME):
        return Candidate(name, f"its name speaks of time, and {runs_longer}", _only_events_end_early(times, events))
    if surprise < np.sqrt(2 * np.log(100 * len(numbers))):
        return None
    # Follow-up has an end, where a laboratory value has a long tail.
    bounded = np.quantile(times[~events], 0.99) < 4 * np.median(times[~events])
    if bounded and longer > 0.6:
        return Candidate(name, f"it starts near 0, and {runs_longer}", _only_events_end_early(times, events))
    if any(ends_together(values, others) for other, others in numbers.items() if other != name):
        return Candidate(name, f"it often ends together with another column, and {runs_longer}", False)
    return None


def _stops_at_an_end(times: np.ndarray, events: np.ndarray) -> bool:
    """The top of a scale is also common, but so are the values just under it, and some with the event reach it."""
    if np.count_nonzero(times == times[~events].max()) < _FEWEST_AT_AN_END:
        return False
    values, counts = np.unique(times[~events], return_counts=True)
    spike = counts[-1] >= max(_FEWEST_AT_AN_END, 0.1 * counts.sum(), 8 * counts[-4:-1].max(initial=0))
    early = np.median(times[events]) < 0.75 * values[-1]
    return bool(spike and early and (times[events] >= values[-1]).mean() <= 0.1 * counts[-1] / counts.sum())


def _starts_at_zero(times: np.ndarray, events: np.ndarray) -> bool:
    """Some events come soon after the start, but few at 0 itself. An age or a blood pressure never gets near it."""
    return bool(np.quantile(times[events], 0.05) <= 0.25 * np.median(times[~events]) and (times == 0).mean() < 0.1)


def _only_events_end_early(times: np.ndarray, events: np.ndarray) -> bool:
    """Everyone is followed for some least time, so what ends sooner is an event. Events are common from the start."""
    least = np.quantile(times[~events], 0.01)
    early = times[events & (times < least)]
    return len(early) >= max(15, 0.25 * events.sum()) and (early < least / 2).mean() > 0.35


def _own_time(family: Mapping[str, np.ndarray], events: np.ndarray) -> str | None:
    """The outcome's own time runs to the end in censored rows, and is the first of those to stop at an event."""
    end = np.fmax.reduce(list(family.values()))
    cut_short = {
        name: (times < end)[events].mean() for name, times in family.items() if (times < end)[~events].mean() < 0.05
    }
    return max(cut_short, key=lambda name: cut_short[name], default=None)


def _same_order(times: np.ndarray, others: np.ndarray) -> bool:
    """Whether two columns are one time in two units."""
    both = ~np.isnan(times + others)
    return bool(np.corrcoef(times[both], others[both])[0, 1] > 0.98)
