"""Holding the numbers of a column, or of each code in a long file, to one unit."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.files.cells import Cells
from kmm.files.measurements import Measurements, spell_unit


class Measured(NamedTuple):
    """What each row of a long file measures, and in whom. Give it to `Column.numbers`.

    Attributes:
        codes: Each row's code.
        patients: Each row's patient. The unit of a code that few patients have is not kept for new data.

    Example:
        >>> import pandas as pd
        >>> from kmm.toolkit.sources import read_table
        >>> labs = read_table(pd.DataFrame({"patient": [1, 1], "code": ["na", "crp"], "value": ["140 mM", "5 mg/L"]}))
        >>> measured = Measured(labs["code"].categories(), labs["patient"].ids().to_numpy())
        >>> labs["value"].numbers(measured=measured).tolist()
        [140.0, 5.0]
    """

    codes: pd.Series
    patients: np.ndarray


def check_units(column: Cells, measurements: Measurements, cure: str, measured: Measured | None) -> None:
    """Refuse a second unit, or another one than training had, and note the unit for new data."""
    usual = column.origin.usual_for(column.name)
    training = usual.size is None
    if measured and measurements.distinct_units and (training or usual.units):
        column.origin.note(column.name, units=_unit_of_each_code(column, measurements, measured))
    else:
        column.origin.note(column.name, unit=_one_unit(column, measurements, cure))


def _one_unit(column: Cells, measurements: Measurements, cure: str) -> str | None:
    usual = column.origin.usual_for(column.name)
    unit, problem = measurements.unit, "the unit of this number is not that of the rest of the column. Convert it."
    if usual.unit:
        unit, problem = usual.unit, f"this number is not in {usual.unit}, the unit of the training data. Convert it."
    elif unit and usual.size and unit not in map(spell_unit, re.split(r"[\s_()\[\],]+", column.name)):
        unit = None
        problem = "this number has a unit, and the training data had none. If theirs is the same, remove the unit."
    elif unit is None:
        problem = f"this is not a number, or has a unit that the rest of the column lacks. {cure}"
    column.refuse(measurements.in_another_unit(unit)[np.asarray(column.distinct.indices)], problem)
    return unit


def _unit_of_each_code(column: Cells, measurements: Measurements, measured: Measured) -> dict[str, str]:
    """Return the unit of each code that enough patients have, with "" for plain numbers."""
    cells = np.asarray(column.distinct.indices)
    rows = pd.DataFrame(
        {"code": measured.codes.to_numpy(object), "unit": measurements.units[cells], "patient": measured.patients}
    )
    numeric = rows[measurements.numeric[cells]]
    shares = numeric.groupby("code")["unit"].value_counts(normalize=True)
    units = dict.fromkeys(numeric["code"].dropna().unique(), "")
    units |= {code: unit for code, unit in shares[shares >= 0.5].index if unit}
    trained = column.origin.usual_for(column.name).units
    expected = rows["code"].map(units | trained)

    wrong = np.zeros(len(rows), bool)
    for unit in expected.dropna().unique():
        wrong |= (expected == unit).to_numpy(bool) & measurements.in_another_unit(unit or None)[cells]
    column.refuse(
        wrong & rows["code"].isin(trained),
        "the unit of this number is not the one that its code had in the training data. Write it in that unit.",
    )
    column.refuse(wrong, "the unit of this number is not that of the other rows with its code. Convert it.")
    patients = numeric.groupby("code")["patient"].nunique()
    return {code: units[code] for code in patients.index[patients >= FEW_PATIENTS]}
