"""Reading an outcome's column as categories or as numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import read_table

Value = str | int | float | bool


def categories(cohort: kmm.Cohort, column: str, values: Iterable[object] | None = None) -> pd.Series:
    """Return the column, or these values of it, in the spelling by which categories are compared.

    A code that has a label, as in an SPSS file, gives that label.
    """
    spelled = _one_spelling(cohort.attributes[column]) if values is None else _spelled(values)
    return spelled.replace(labels_of_codes(cohort, column))


def labels_of_codes(cohort: kmm.Cohort, column: str) -> dict[str, str]:
    if not (value_labels := cohort.value_labels.get(column)):
        return {}
    label_of = dict(zip(_spelled(value_labels), _spelled(value_labels.values()), strict=True))
    return {code: label for code, label in label_of.items() if code not in label_of.values()}


def require_known(cohort: kmm.Cohort, column: str, missing: Any) -> None:
    refuse(
        cohort,
        column,
        missing,
        "the outcome is missing",
        "Fill it in, or leave those rows out with data.exclude; kmm does not guess it.",
    )


def refuse(cohort: kmm.Cohort, column: str, marked: Any, problem: str, cure: str) -> None:
    """Name the first marked sample's cell, if there is one."""
    if len(rows := np.flatnonzero(marked)):
        raise kmm.KmmError(f"{cohort.place(rows[0], column)}: {problem} ({len(rows)} in all). {cure}")


def _spelled(values: Iterable[object]) -> pd.Series:
    return _one_spelling(pd.array(list(map(str, values)), TEXT))


def _one_spelling(values: Any) -> pd.Series:
    return read_table(pd.DataFrame({"values": values}))["values"].categories()
