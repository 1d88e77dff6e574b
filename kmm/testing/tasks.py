"""Conformance checks for tasks, on an invented history."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmm.cohorts.cohort import Request
from kmm.roles.task import History, Picked, Task, pick_samples
from kmm.testing.assertions import check, fresh, require, same, unchanged

_NEW_YEAR = pd.Timestamp("2020-01-01")
_DAYS_OF_DATA = 4000


def check_task(task: type[Task] | Task, /, **settings: Any) -> None:
    """Check a task's shapes, its counts, and that neither the order of rows nor the future decides who is predicted.

    The history is invented. Every code that the task asks for occurs in it. Whether the labels are right is for the
    task's own tests to show.

    Args:
        task: The class, or an instance whose settings are copied.
        **settings: Its constructor's arguments.

    Raises:
        AssertionError: A check failed. The message names it.

    Example:
        >>> import kmm, kmm_tasks
        >>> kmm.testing.check_task(kmm_tasks.DeathInHospital, hours=48)
    """
    plugin = fresh(task, Task, settings)
    entries, events = _invented()

    def pick(entries: pd.DataFrame, events: pd.DataFrame, purpose: str = "train") -> Picked:
        def occurrences(codes: Sequence[str]) -> pd.DataFrame:
            return events

        request = Request(Path(), {}, outcome=plugin.columns[:1], purpose=purpose)
        return pick_samples(plugin, History(entries, events=occurrences), request)

    with check(plugin, "declarations"):
        require(isinstance(plugin.columns, tuple) and plugin.columns, "columns must be a tuple of its outcomes' names.")
    with check(plugin, "shapes"), unchanged([entries, events], "it changes the history."):
        picked = pick(entries, events)
        require(len(picked.samples), "it keeps no sample of the invented history.")
        require(np.isfinite(picked.outcomes).all(axis=None), "a kept sample has no label. Exclude it in unlabelled.")
        require(picked.statements, "statements must define the samples and the outcome.")
    with check(plugin, "independence from the order of rows"):
        reverse = pick(entries[::-1], events[::-1])
        require(same(_by_id(reverse), _by_id(picked)), "a sample or its label depends on the order of the rows.")
    with check(plugin, "no entries"):
        require(pick(entries[:0], events[:0]).samples.empty, "it makes samples of no entries.")
    with check(plugin, "the prediction time"):
        predicted = pick(entries, events, "predict").samples
        # Each patient's history stops at the time of one of their samples, which must not notice.
        chosen = predicted.sample(frac=1, random_state=0).drop_duplicates("patient")
        then = pick(*_as_known_at(entries, events, chosen.set_index("patient")["time"]), "predict").samples
        times = then.set_index("id")["time"].reindex(chosen["id"])
        problem = "what came after the prediction time moves it, or excludes the sample. Put that rule in unlabelled."
        require(same(times, chosen["time"]), problem)
    with check(plugin, "samples that are no longer at risk"):
        unseen = entries[~entries["patient"].isin(predicted["patient"])]
        times = pd.DataFrame(plugin.times(History(unseen).complete_entries())).min(axis=1)
        first = times.groupby(unseen["patient"].to_numpy()).min().dropna()
        known, known_events = _as_known_at(entries, events, first)
        require(pick(known, known_events, "predict").samples.empty, "not_at_risk looks beyond the prediction time.")


def _by_id(picked: Picked) -> pd.DataFrame:
    return picked.samples.drop(columns="entry").join(picked.outcomes.add_prefix("outcome ")).sort_values("id")


def _invented() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return stays, of which some end in death or have not ended, and coded events."""
    random, patients, each = np.random.default_rng(0), 200, 3

    def dates(days: np.ndarray) -> pd.DatetimeIndex:
        return (_NEW_YEAR + pd.to_timedelta(days.ravel(), "D")).round("min").as_unit("us")

    lengths, gaps = random.exponential(5, (patients, each)) + 0.1, random.exponential(60, (patients, each)) + 0.1
    ends = (lengths + gaps).cumsum(axis=1)
    died = (random.random((patients, each)) < 0.3) & (np.arange(each) == each - 1)
    death = np.where(died[:, -1], ends[:, -1], np.nan)
    until = np.where(random.random(patients) < 0.3, ends[:, -1] + random.exponential(30, patients), _DAYS_OF_DATA)
    under_way = (random.random((patients, each)) < 0.1) & (np.arange(each) == each - 1) & ~died
    names = np.char.add("p", np.arange(patients).astype(str))
    entries = pd.DataFrame(
        {
            "id": np.arange(patients * each).astype(str),
            "patient": names.repeat(each),
            "start": dates(ends - lengths),
            "end": dates(np.where(under_way, np.nan, ends)),
            "died": died.ravel(),
            "death": dates(death.repeat(each)),
            "followed_until": dates(np.fmin(until, death).repeat(each)),
        }
    )
    events = pd.DataFrame({"patient": random.choice(names, patients), "time": dates(random.uniform(0, 600, patients))})
    return entries, events


def _as_known_at(entries: pd.DataFrame, events: pd.DataFrame, now: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the entries and events of the patients in `now`, as they stood at each one's time there."""
    moment = now.reindex(entries["patient"]).set_axis(entries.index)
    known = entries.assign(
        end=entries["end"].where(entries["end"] <= moment),
        died=entries["died"] & (entries["end"] <= moment),
        death=entries["death"].where(entries["death"] <= moment),
        followed_until=entries["followed_until"].where(entries["followed_until"] <= moment, moment),
    )
    return known[entries["start"] <= moment], events[events["time"] <= now.reindex(events["patient"]).to_numpy()]
