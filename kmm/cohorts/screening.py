"""Checking new data against what a model expects, before they are scored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.expectations import GRAPH, Expectations, Expected, as_checked, with_graph
from kmm.cohorts.levels import respellings
from kmm.cohorts.private_summaries import enough_patients
from kmm.cohorts.records import Records, columns_of
from kmm.cohorts.scales import UsualRange
from kmm.recipe.recipe import Recipe

# Fewer patients than these cannot show that a whole column is wrong. Their rows are flagged.
_FEWEST_STRANGE = 5
_FEWEST_FOR_A_PAIR = 10
_SHOWN_LEVELS = 6
_GO_ON = "If the difference is real, set checks to flag (--set checks=flag) to score these data and flag the rows."


def screen(recipe: Recipe, expectations: Expectations, cohort: Cohort) -> Cohort:
    """Return the cohort with its levels spelt as in training, and with `flags` among the columns of `samples`.

    Raises:
        KmmError: For each column that as a whole is unlike training's, unless the recipe's `checks` is `flag`.
    """
    screening = _Screening(cohort)
    inputs, attributes = dict(cohort.inputs), cohort.attributes
    for name, records in with_graph(recipe, cohort).items():
        if name == GRAPH:
            records = replace(records, frame=as_checked(name, records.frame))
            respelt = screening.table(name, records, expectations.get(name, {}))
            attributes = attributes.copy()
            for column, values in respelt.items():
                attributes[column] = attributes[column].where(values == records.frame[column], values)
        elif records.kind == "table":
            inputs[name] = _with_columns(records, screening.table(name, records, expectations.get(name, {})))
        elif records.kind == "events" and "code" in expectations.get(name, {}):
            inputs[name] = _with_columns(records, screening.events(name, records, expectations[name]["code"]))
    if screening.problems and recipe.checks == "refuse":
        raise KmmError(*(f"{cohort.origin}, {problem}" for problem in screening.problems[:20]), _GO_ON)
    return replace(
        cohort,
        samples=cohort.samples.assign(flags=screening.flags()),
        attributes=attributes,
        inputs=inputs,
        counts={**cohort.counts, **screening.counts},
        warnings=(*cohort.warnings, *(f"Scored in spite of {problem}" for problem in screening.problems)),
    )


def _with_columns(records: Records, changed: Mapping[str, pd.Series]) -> Records:
    frame = records.frame.copy(deep=False)
    for column, values in changed.items():
        frame[column] = values
    return replace(records, frame=frame)


class _Screening:
    """Gathers the problems of whole columns, the samples to flag, and counts by column."""

    def __init__(self, cohort: Cohort) -> None:
        self.problems: list[str] = []
        self.counts: dict[str, int] = {}
        self._patients = cohort.patients
        self._flagged: dict[str, np.ndarray] = {}

    def flags(self) -> np.ndarray:
        """Each sample's flagged columns, separated by semicolons."""
        flags = np.full(len(self._patients), "", object)
        for column, samples in sorted(self._flagged.items()):
            flags[samples] = np.where(flags[samples] == "", column, flags[samples] + f"; {column}")
        return flags

    def table(self, name: str, records: Records, columns: Mapping[str, Expected]) -> dict[str, pd.Series]:
        """Check each column, and return those that were spelt anew."""
        respelt: dict[str, pd.Series] = {}
        owners = records.owners
        for column, values in columns_of(records.frame).items():
            expected, place = columns.get(column, {}), f"column {column!r} of the input {name!r}"
            if "levels" in expected and values.dtype.kind not in "fiub":
                spelt, strange = self._levels(f"{name}: {column}", place, values, owners, expected)
                if spelt is not values:
                    respelt[column] = spelt
            elif "scale" in expected and values.dtype.kind in "fiub":
                strange = self._numbers(f"{name}: {column}", place, values, owners, expected)
            else:
                continue
            self._flag(column, owners[strange])
        return respelt

    def events(self, name: str, records: Records, expected: Expected) -> dict[str, pd.Series]:
        """A new code among known ones is usual, so a sample is flagged only if none of its codes is known."""
        owners, values = records.owners, records.frame["value"].to_numpy(float)
        place = f"the codes of the input {name!r}"
        codes, unknown = self._levels(f"{name}: codes", place, records.frame["code"], owners, expected)
        self._flag(name, np.setdiff1d(owners[unknown], owners[~unknown]))
        if np.isnan(values).all():
            self._without_values(name, owners[codes.isin(list(expected["codes"])).to_numpy()])
        for code, rows in codes.groupby(codes, observed=True).indices.items():
            if code in expected["codes"]:
                place = f"the code {code!r} of the input {name!r}"
                strange = self._numbers(f"{name}: {code}", place, values[rows], owners[rows], expected["codes"][code])
                self._flag(f"{name}: {code}", owners[rows][strange])
        return {"code": codes.astype("category")}

    def _without_values(self, name: str, samples: np.ndarray) -> None:
        """No event has a value, though these samples have codes that had values in training."""
        if len(np.unique(self._patients[samples])) >= _FEWEST_STRANGE:
            self._flag(name, samples)
            self.problems.append(
                f"the input {name!r}: its value column holds no number, though these codes had numbers in training. "
                f"Fill it in, or name the column that has them with --set inputs.{name}.value=COLUMN."
            )

    def _levels(
        self, title: str, place: str, values: pd.Series, owners: np.ndarray, expected: Expected
    ) -> tuple[pd.Series, np.ndarray]:
        """Return the values as training spelt them, and mark those that are still unknown."""
        levels = set(expected["levels"])
        codes, distinct = values.array.factorize()
        written, present = list(map(str, distinct)), codes >= 0
        spellings = respellings(set(written) - levels, levels) if not levels.issuperset(written) else {}
        meant = [spellings.get(value, value) for value in written]
        if spellings:
            self._count(f"{title}: values read as training spelt them", np.not_equal(meant, written)[codes[present]])
            dtype = "category" if values.dtype == "category" else values.dtype
            values = pd.Series(np.array([*meant, None], object)[codes], values.index).astype(dtype)
        unknown = np.array([*(value not in levels for value in meant), False])[codes]
        self._count(f"{title}: values that were rare or unseen in training", unknown)
        recoded = len(levels) == 2 and expected["rare"] < 0.01 and not levels.issubset(meant)
        if levels and self._as_a_whole(unknown, present, owners, (1 + expected["rare"]) / 2, recoded):
            known = ", ".join(repr(level[:40]) for level in expected["levels"][:_SHOWN_LEVELS])
            self.problems.append(
                f"{place}: {unknown.sum():,} of {present.sum():,} values were not seen in training, which had "
                f"{known}{' and more' if len(levels) > _SHOWN_LEVELS else ''}. Code them as in training."
            )
        return values, unknown if levels else np.zeros(len(values), bool)

    def _numbers(
        self, title: str, place: str, values: np.ndarray, owners: np.ndarray, expected: Expected
    ) -> np.ndarray:
        """Mark the implausible values: all of them, if the column seems to be in another unit."""
        scale, present = UsualRange(*expected["scale"]), ~np.isnan(values)
        strange, pair = scale.implausible(values), expected.get("pair", [])
        varied = scale.lowest < scale.highest  # a model learns nothing from a constant
        recoded = bool(pair) and not np.isin(pair, values).all()
        if varied and self._as_a_whole(strange, present, owners, 0.5, recoded):
            trained = f"only {pair[0]:g} and {pair[1]:g}" if pair else f"a median of about {scale.median:.3g}"
            self.problems.append(
                f"{place}: {strange.sum():,} of {present.sum():,} values are far from training's, which had {trained}. "
                "Give them in the same unit and coding, and list any code for a missing value in data.missing."
            )
        elif varied and not pair and scale.in_another_unit(values, self._patients[owners]):
            strange = present
            side = "larger" if np.nanmedian(values) > scale.median else "smaller"
            self.problems.append(
                f"{place}: most values are {side} than nearly all of training's, whose median was about "
                f"{scale.median:.3g}. Give them in the same unit."
            )
        self._count(f"{title}: values outside the range of training", strange)
        return strange

    def _as_a_whole(
        self, strange: np.ndarray, present: np.ndarray, owners: np.ndarray, most: float, one_of_two_absent: bool
    ) -> bool:
        """Whether over the share `most` is strange or, in a column of two values, a new one has replaced an old one."""
        if not strange.any():
            return False
        affected = self._patients[owners[strange]]
        replaced = one_of_two_absent and enough_patients(affected, 2)
        if replaced and enough_patients(self._patients[owners[present]], _FEWEST_FOR_A_PAIR):
            return True
        return bool(strange.sum() > most * present.sum() and enough_patients(affected, _FEWEST_STRANGE))

    def _flag(self, column: str, samples: np.ndarray) -> None:
        if len(samples):
            self._flagged[column] = np.union1d(self._flagged.get(column, samples), samples)

    def _count(self, what: str, marked: np.ndarray) -> None:
        if marked.any():
            self.counts[what] = int(marked.sum())
