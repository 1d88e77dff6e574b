"""Scoring waiting requests together, since eight rows of a table cost hardly more than one.

A table's reader and checks look at whole columns: one row's `1,5` can settle another's `1.234`, and five strange rows
refuse a column. So only rows that leave nothing to settle are put together, and a flagged one is checked again by
itself. If the batch is refused, or has any flag or count that its rows alone do not, each request is answered alone.
"""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kmm.cohorts.cohort import Cohort
from kmm.cohorts.scales import UsualRange
from kmm.cohorts.screening import screen
from kmm.files.numbers import spell
from kmm.serving.answers import Answer, answer, own_counts, predictions
from kmm.serving.description import Served
from kmm.serving.samples import Row

_NO_VALUE = (None, "", "?", "NA")
# A number as a program writes it, unless its point could as well mark thousands.
_NUMBER = re.compile(r"(?!-?[1-9][0-9]{0,2}\.[0-9]{3}$)-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_LARGEST, _LONGEST_LEVEL = 1e30, 200
_LONGEST_WAIT = 0.02


class _Waiting(NamedTuple):
    sample: Row
    cells: Row
    answer: "asyncio.Future[Answer | None]"


class Batches:
    """Answers the requests of one plain sample, for a model that reads nothing but numbers and categories."""

    def __init__(self, served: Served) -> None:
        self._served, self._thread = served, ThreadPoolExecutor(1)
        self._bounds: dict[str, tuple[float, float]] = {}
        form = served.form
        self._categories = [field.name for field in form.fields if field.kind == "category"]
        for field in form.fields:
            expected = served.expected(field)
            if field.kind == "number":
                scale = UsualRange(*expected["scale"]) if "scale" in expected else None
                self._bounds[field.name] = (scale.lowest, scale.highest) if scale else (-_LARGEST, _LARGEST)
        flat = all(field.kind in ("number", "category") and field.name not in form.keys for field in form.fields)
        self._applies = flat and not (form.lists or form.picks or served.model.recipe.graph)
        self._waiting: list[_Waiting] = []
        self._clients, self._wait, self._all_came = 1, 0.0, asyncio.Event()
        self._working: asyncio.Task[None] | None = None

    async def answer(self, samples: Sequence[Row]) -> Answer | None:
        """Return what the request would get alone, or `None` if it has to be answered so."""
        if not self._applies or len(samples) > 1 or (cells := self.plain_cells(samples[0])) is None:
            return None
        waiting = _Waiting(samples[0], cells, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        if len(self._waiting) >= self._clients:
            self._all_came.set()
        self._working = self._working or asyncio.create_task(self._work())
        return await waiting.answer

    def plain_cells(self, sample: Row) -> Row | None:
        """Return the sample's values if each is a usual number, a category or missing."""
        if any(isinstance(cell, list | dict) for cell in sample.values()):
            return None
        cells: Row = {}
        for name in (*self._bounds, *self._categories):
            if name not in sample:
                return None
            if (cell := sample[name]) in _NO_VALUE or cell != cell:
                cells[name] = None
            elif name not in self._bounds and len(level := spell(cell)) <= _LONGEST_LEVEL:
                cells[name] = level
            elif name in self._bounds and (number := _within(cell, *self._bounds[name])) is not None:
                cells[name] = number
            else:
                return None
        return cells

    async def _work(self) -> None:
        """Those who were just answered tend to ask again. They are awaited for as long as a batch of theirs takes."""
        while self._waiting:
            if len(self._waiting) < self._clients:
                self._all_came.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._all_came.wait(), self._wait)
            batch, self._waiting, start = self._waiting, [], time.perf_counter()
            answers = await asyncio.get_running_loop().run_in_executor(self._thread, self._answers, batch)
            self._clients = len(batch) + len(self._waiting)
            self._wait = min(time.perf_counter() - start, _LONGEST_WAIT)
            for waiting, own in zip(batch, answers, strict=True):
                if not waiting.answer.cancelled():
                    waiting.answer.set_result(own)
        self._working = None

    def _answers(self, batch: Sequence[_Waiting]) -> Sequence[Answer | None]:
        served = self._served
        columns: dict[str, Any] = {name: np.array([own.cells[name] for own in batch], float) for name in self._bounds}
        columns |= {name: [own.cells[name] for own in batch] for name in self._categories}
        columns |= dict.fromkeys(served.form.keys, np.arange(len(batch)))
        with suppress(Exception):  # whichever request caused it meets it again, alone
            cohort = served.model.read({"samples": pd.DataFrame(columns)}, "predict")
            scored = served.model.score(cohort)
            rows = predictions(served, [own.sample for own in batch], cohort, scored)
            alone = [self._checked(cohort, place) if row["flags"] else ("", {}) for place, row in enumerate(rows)]
            same_flags = [flags for flags, _ in alone] == [row["flags"] for row in rows]
            same_counts = sum((Counter(counts) for _, counts in alone), Counter()) == own_counts(served, cohort, scored)
            if len(rows) == len(batch) and same_flags and same_counts:
                return [answer(served, [row], counts) for row, (_, counts) in zip(rows, alone, strict=True)]
        return [None] * len(batch)

    def _checked(self, cohort: Cohort, place: int) -> tuple[str, dict[str, int]]:
        """Return the flags and counts of one sample by itself."""
        model = self._served.model
        own = screen(model.recipe, model.expectations, replace(cohort.take(np.array([place])), counts={}))
        return own.samples["flags"].iloc[0], dict(own.counts)


def _within(cell: str | float, lowest: float, highest: float) -> float | None:
    if isinstance(cell, str):
        return _within(float(cell), lowest, highest) if _NUMBER.fullmatch(cell) else None
    return float(cell) if lowest <= cell <= highest else None
