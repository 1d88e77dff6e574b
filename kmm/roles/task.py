"""The role that picks the samples, their prediction times and their labels from what a source has read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.base.plugin import Plugin
from kmm.base.text import TEXT
from kmm.cohorts.cohort import Exclusion, Request
from kmm.recipe.component import Component, validated_by

TaskSetting = Annotated[Any, validated_by(Component.of)]
"""The type of a source's setting `task`: a task's name, `{name: {settings}}` or a `Task`."""

_TIMES = ("start", "end", "death", "followed_until")


@dataclass(frozen=True, eq=False)
class History:
    """What a source knows of its patients' course, the future included. Only a task reads it; no input does.

    Attributes:
        entries: A row for each stay or, unless the task is `of_stays`, for any other spell of observation. It has `id`
            and `patient` as text, and `start`. It may have `end`; `died`, true if the stay ended in death; `death`, the
            patient's time of death; and `followed_until`, the last moment at which an outcome would be in the data.
            Times are dates without a time zone, and missing where the source cannot tell.
        admissions: The `patient` and `start` of every admission that counts as a return. By default, the entries.
        events: Given codes, returns the `patient` and `time` of every record that has one of them.

    Example:
        >>> import pandas as pd
        >>> stays = pd.DataFrame({"id": ["s1"], "patient": ["a"], "start": pd.to_datetime(["2024-01-01 10:00"])})
        >>> list(History(stays).complete_entries())
        ['id', 'patient', 'start', 'end', 'death', 'followed_until', 'died']
    """

    entries: pd.DataFrame
    admissions: pd.DataFrame | None = None
    events: Callable[[Sequence[str]], pd.DataFrame] | None = None

    def complete_entries(self) -> pd.DataFrame:
        """Return the entries with every column, numbered from 0."""
        given = self.entries.reset_index(drop=True)
        entries = given[["id", "patient"]].astype(TEXT)
        for name in _TIMES:
            entries[name] = pd.Series(given.get(name, pd.NaT), given.index).astype("datetime64[us]")
        return entries.assign(died=pd.Series(given.get("died", False), given.index).astype(bool))

    def occurrences(self, codes: Sequence[str]) -> pd.DataFrame:
        """Return the `patient` and `time` of every record that has one of these codes."""
        if self.events is None:
            raise KmmError(f"data.task looks for the codes {', '.join(codes)}, but the source has no coded events.")
        return self.events(codes).astype({"patient": TEXT, "time": "datetime64[us]"})


@dataclass(frozen=True, eq=False)
class Labelled:
    """A task's verdict on its samples.

    Attributes:
        outcomes: The task's `columns`, with a row for each sample.
        not_at_risk: By reason, marks the samples for which the question was already closed at the prediction time, as
            it is after the outcome. They are excluded from prediction too.
        unlabelled: By reason, marks the samples that are excluded only from training and evaluation.
        statements: Sentences for the report that define the samples and the outcome.

    Example:
        >>> import pandas as pd
        >>> Labelled(pd.DataFrame({"died": [1, 0]}), unlabelled={"still in hospital": [False, True]}).not_at_risk
        {}
    """

    outcomes: pd.DataFrame
    not_at_risk: Mapping[str, Any] = field(default_factory=dict)
    unlabelled: Mapping[str, Any] = field(default_factory=dict)
    statements: Sequence[str] = ()


class Task(Plugin):
    """Picks the samples, their prediction times and their labels. A recipe names it in `data.task`.

    Attributes:
        columns: The outcomes that it computes, which the recipe's `outcome` can name.
        of_stays: Whether each entry must be a stay in hospital.

    Example:
        >>> import kmm
        >>> import pandas as pd
        >>> from kmm.toolkit.sources import Labelled
        >>> @kmm.register("long_stay")
        ... class LongStay(kmm.Task):
        ...     columns = ("long",)
        ...
        ...     def times(self, entries):
        ...         return entries["start"]
        ...
        ...     def label(self, samples, history, wanted):
        ...         return Labelled(
        ...             pd.DataFrame({"long": samples["end"] - samples["start"] > pd.Timedelta(days=7)}),
        ...             unlabelled={"still in hospital": samples["end"].isna()},
        ...             statements=["A stay is long if it lasts over a week. It is predicted on admission."],
        ...         )
        >>> kmm.testing.check_task(LongStay)
    """

    role = "task"
    columns: tuple[str, ...] = ()
    of_stays: bool = True

    def times(self, entries: pd.DataFrame) -> pd.Series | pd.DataFrame:
        """Return each entry's prediction time, from nothing that came after it.

        Args:
            entries: `History.entries`, with every column.

        Returns:
            A time for each entry or, for several samples from each, a column of times for each. A sample's id is then
            its entry's, `@` and the column's name.
        """
        raise NotImplementedError

    def label(self, samples: pd.DataFrame, history: History, wanted: Collection[str]) -> Labelled:
        """Return the samples' outcomes, and which samples are excluded and why.

        Args:
            samples: Each sample's `time`, which is never missing, beside the columns of its entry.
            history: All that the source knows.
            wanted: The columns that the recipe's outcome names.
        """
        raise NotImplementedError


class Picked(NamedTuple):
    """The samples that a task has kept.

    Attributes:
        samples: `id`, `patient`, `time` and `entry`, the position in `History.entries`, in the entries' order.
        outcomes: The task's columns as float64, with a row for each sample. To predict, there are no columns.
        flow: How many samples each of the task's rules excluded.
        statements: The task's sentences for the report.
        candidates: As `samples`, but with those that are not kept. `excluded` is the reason, or an empty text.

    Example:
        >>> Picked._fields
        ('samples', 'outcomes', 'flow', 'statements', 'candidates')
    """

    samples: pd.DataFrame
    outcomes: pd.DataFrame
    flow: tuple[Exclusion, ...]
    statements: tuple[str, ...]
    candidates: pd.DataFrame


def pick_samples(task: Task, history: History, request: Request) -> Picked:
    """Apply a task to what a source has read, and count its exclusions.

    Args:
        task: The plugin that the source's setting `task` names.
        history: The stays and what followed them.
        request: What the source was asked for.

    Raises:
        KmmError: If the recipe takes one of the task's outcomes as an input.

    Example:
        >>> from pathlib import Path
        >>> import kmm_tasks
        >>> import pandas as pd
        >>> start, end = pd.to_datetime(["2024-01-01", "2024-01-01"]), pd.to_datetime(["2024-01-02", "2024-01-06"])
        >>> stays = pd.DataFrame({"id": ["s1", "s2"], "patient": ["a", "b"], "start": start, "end": end})
        >>> picked = pick_samples(kmm_tasks.LengthOfStay(hours=48), History(stays), Request(Path("."), {}))
        >>> picked.samples["id"].tolist(), picked.outcomes["days_left"].tolist()
        (['s2'], [3.0])
    """
    _refuse_outcomes_as_inputs(task, request)
    predicting = request.purpose == "predict"
    candidates = _candidates(task, history.complete_entries())
    times, start, end = (candidates[column] for column in ("time", "start", "end"))
    faults = {"no prediction time": times.isna(), "ended before it began": end < start}
    excluded, flow = _apply({reason: marked for reason, marked in faults.items() if marked.any()}, len(candidates))
    sound = excluded == ""

    labelled = task.label(candidates[sound].reset_index(drop=True), history, request.outcome)
    reasons, more_flow = _apply({**labelled.not_at_risk, **({} if predicting else labelled.unlabelled)}, sound.sum())
    excluded[sound] = reasons
    outcomes = labelled.outcomes[[] if predicting else list(task.columns)].astype(float)
    candidates = candidates[["id", "patient", "time", "entry"]]
    return Picked(
        samples=candidates[excluded == ""].reset_index(drop=True),
        outcomes=outcomes[reasons == ""].reset_index(drop=True),
        flow=(*flow, *more_flow),
        statements=tuple(labelled.statements),
        candidates=candidates.assign(excluded=excluded),
    )


def _refuse_outcomes_as_inputs(task: Task, request: Request) -> None:
    problems = [
        f"{place}: {column!r} gives the outcome away, so it cannot be an input. Remove it."
        for place, column in request.model_columns()
        if column in task.columns
    ]
    if problems:
        raise KmmError(*problems)


def _candidates(task: Task, entries: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each entry and each of its prediction times."""
    times = pd.DataFrame(task.times(entries.copy()))
    entry = np.repeat(np.arange(len(entries)), times.shape[1])
    samples = entries.take(entry).reset_index(drop=True)
    if times.shape[1] > 1:
        samples["id"] += "@" + pd.Series(np.tile(times.columns.astype(str), len(entries)), dtype=TEXT)
    return samples.assign(time=times.to_numpy("datetime64[us]").ravel(), entry=entry)


def _apply(rules: Mapping[str, Any], samples: int) -> tuple[np.ndarray, list[Exclusion]]:
    """Return the first reason that excludes each sample, or an empty text, and how many samples each reason took."""
    reasons, flow = np.full(samples, "", object), []
    for reason, marked in rules.items():
        excluded = (reasons == "") & np.asarray(marked, bool)
        flow.append(Exclusion(reason, int(excluded.sum())))
        reasons[excluded] = reason
    return reasons, flow
