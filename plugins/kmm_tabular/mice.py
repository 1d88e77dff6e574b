"""Multivariate imputation by chained equations."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import ndtri

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.settings import Size, State, blurred, robust_scale
from kmm_tabular.chained import expect, fit_equations, likeliest
from kmm_tabular.columns import FIRST_LEVEL, MISSING, by_column, read, spell, survey

_MOST_ROWS = 20_000
_MOST_COLUMNS = 300
_MOST_LEVELS = 12
_TAIL = 0.002


@kmm.register("mice")
class Mice(kmm.Preparer):
    """Fills the gaps in a table of up to 300 columns, by chained LightGBM models that miceforest fits.

    The models never see the outcome, and learn from at most 20,000 training rows. A column whose model does no better
    than its median or mode on hidden cells gets that instead. A gap in a category gets one of its 12 most common
    levels. A column that hardly varies in training keeps its gaps, since they are all that it has to tell.

    Args:
        iterations: How many times the chain runs over the columns.
        imputations: With more than one, a risk is the mean over this many random imputations, each seeded by the
            row's own content. Training takes the imputations in turn, one an epoch.

    Example:
        >>> import kmm
        >>> from kmm_tabular import Mice
        >>> kmm.Table(columns=["age", "creatinine"], prepare=[Mice(imputations=5)]).to_plain()
        {'kind': 'table', 'prepare': [{'mice': {'imputations': 5}}], 'columns': ['age', 'creatinine']}
    """

    takes, gives = "table", "table"
    only_fills_gaps = True

    def __init__(
        self, iterations: Annotated[Size, Field(le=100)] = 3, imputations: Annotated[Size, Field(le=100)] = 1
    ) -> None:
        self.iterations, self.imputations = iterations, imputations
        self._draw: int | None = None

    def fit(self, data: kmm.Records, patients: np.ndarray) -> None:
        if data.frame.shape[1] > _MOST_COLUMNS:
            raise kmm.KmmError(
                f"mice: the table has {data.frame.shape[1]} columns, and the most is {_MOST_COLUMNS}, since each gets "
                "a model of all the others. Divide it into several inputs, or leave mice out: scale also fills gaps."
            )
        # Ordered by content, so that the order of the rows makes no difference.
        keys = pd.util.hash_pandas_object(data.frame.sort_index(axis=1), index=False).to_numpy()
        rows = np.argsort(keys, kind="stable")
        rows = rows[:: max(1, math.ceil(len(rows) / _MOST_ROWS))]
        frame = data.frame.take(rows)
        patients = patients[data.owners[rows]]
        layout = _varying(frame, patients)
        values, _ = _cells(frame, layout)
        for column in values.T[: len(layout["numbers"])]:
            seen = ~np.isnan(column)
            column[seen] = _for_fitting(column[seen], patients[seen])
        classes = [0] * len(layout["numbers"]) + [len(levels) for _, levels in sorted(layout["categories"].items())]
        self.state = {"layout": layout, "equations": fit_equations(values, np.array(classes), self.iterations)}

    def transform(self, data: kmm.Records) -> kmm.Records:
        layout = self.state["layout"]
        values, gaps = _cells(data.frame, layout)
        if not gaps.any():
            return data
        rows = gaps.any(axis=1)
        values[rows] = self._complete(values[rows])
        frame = data.frame.copy(deep=False)
        names = [*layout["numbers"], *sorted(layout["categories"])]
        for place in np.flatnonzero(gaps.any(axis=0)):
            name, column = names[place], values[:, place]
            if levels := layout["categories"].get(name):
                column = np.array(sorted(levels, key=levels.get), object)[np.nan_to_num(column).astype(int)]
                if name in frame:
                    column = np.where(gaps[:, place], column, frame[name].to_numpy(object))
                column = pd.array([spell(value) for value in column], TEXT)
            frame[name] = column
        return replace(data, frame=frame, counts=by_column("missing values imputed by MICE", names, gaps))

    def draws(self) -> Sequence["Mice"]:
        if self.imputations == 1:
            return [self]
        draws = [copy(self) for _ in range(self.imputations)]
        for number, draw in enumerate(draws):
            draw._draw = number
        return draws

    def _complete(self, values: np.ndarray) -> np.ndarray:
        equations, gaps = self.state["equations"], np.isnan(values)
        seeds = None if self._draw is None else _seeds(values, self._draw)
        values = np.where(gaps, [equation["start"] for equation in equations], values)
        for iteration in range(self.iterations):
            if iteration == 1:
                # A row's only gap depends on nothing that changes.
                gaps &= gaps.sum(axis=1, keepdims=True) > 1
            for place in np.flatnonzero(gaps.any(axis=0)).tolist():
                rows = np.flatnonzero(gaps[:, place])
                expected = expect(equations[place], values[rows])
                if seeds is None:
                    values[rows, place] = likeliest(expected)
                    continue
                bits = pd.util.hash_array(seeds[rows] + (iteration * len(equations) + place))
                uniform = ((bits >> 12) + 0.5) / 2**52
                values[rows, place] = _sample(equations[place], expected, uniform)
        return values


def _varying(frame: pd.DataFrame, patients: np.ndarray) -> State:
    """Return the layout of the columns that vary among enough patients, with only the most common levels."""
    layout = survey(frame, patients)
    numbers, codes = read(frame, layout)
    names = [name for name, own in zip(layout["numbers"], numbers.T, strict=True) if robust_scale(own, patients)[1]]
    varying: State = {"numbers": names, "categories": {}}
    for (name, levels), column in zip(sorted(layout["categories"].items()), codes.T, strict=True):
        counts = np.bincount(column)
        ranked = [level for _, level in sorted((-counts[code], level) for level, code in levels.items())]
        if len(ranked) > 1:
            varying["categories"][name] = {level: code for code, level in enumerate(ranked[:_MOST_LEVELS], FIRST_LEVEL)}
    return varying


def _cells(frame: pd.DataFrame, layout: State) -> tuple[np.ndarray, np.ndarray]:
    """Return what the equations read, in which an uncommon level is unknown, and which cells are truly gaps."""
    numbers, codes = read(frame, layout)
    values = np.hstack([numbers, np.where(codes >= FIRST_LEVEL, codes - FIRST_LEVEL, np.nan)])
    return values, np.hstack([np.isnan(numbers), codes == MISSING])


def _for_fitting(values: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Return values whose outliers cannot sway the models, and of which no threshold can show one patient's own."""
    values = blurred(values, patients)
    return values.clip(*np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest"))


def _seeds(values: np.ndarray, draw: int) -> np.ndarray:
    """Return a number for each row that depends on its content and the draw, and on no other row."""
    # Single precision makes the seed survive a round trip through a text file.
    canonical = np.where(np.isnan(values), np.inf, values.clip(-1e38, 1e38)) + 0.0  # -0 becomes 0
    bits = canonical.astype(np.float32).view(np.uint32)
    cells = bits + (np.arange(values.shape[1], dtype=np.uint64) << 32) + (draw << 56)
    return pd.util.hash_array(cells.ravel()).reshape(cells.shape).sum(axis=1)


def _sample(equation: State, expected: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    if expected.ndim == 1:
        return expected + equation["spread"] * ndtri(uniform)
    return (expected.cumsum(axis=1)[:, :-1] < uniform[:, None]).sum(axis=1)
