"""The column of patients, and layouts in which a row is not a whole sample."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.cohorts.repeats import PatientColumn, patient_columns
from kmm.files.table import RawTable
from kmm.runs.starter.columns import Guess
from kmm.runs.starter.vocabulary import PATIENT, is_only

_COLUMNS_COMPARED = 50


def patient_candidates(table: RawTable, guesses: Mapping[str, Guess], outcome: Collection[str]) -> list[PatientColumn]:
    """Return the patient's column alone if it is clear, and otherwise those that could be it."""
    by_content = patient_columns(table, outcome)
    identifiers = [name for name, guess in guesses.items() if guess.use in ("id", "identifier")]
    named = [name for name in identifiers if is_only(name, PATIENT)]
    certain = [column for column in by_content if column.certain]
    if agreed := [column for column in certain if column.name in named]:
        return agreed[:1]
    if repeating := [name for name in named if guesses[name].use == "identifier"]:
        return [PatientColumn(repeating[0], "it is named as the patient, and its values repeat", True)]
    if certain:
        return certain[:1]
    if named:
        return [PatientColumn(named[0], "it is named as the patient", True)]
    return by_content


def refuse_unfilled_identifiers(table: RawTable, guesses: Mapping[str, Guess], patient: str | None) -> None:
    """Refuse a table that names each patient only on the first of their rows."""
    identifiers = [name for name, guess in guesses.items() if guess.use == "identifier"]
    for name in dict.fromkeys([patient] if patient else identifiers):
        blank = table[name].ids().isna().to_numpy()
        if (name == patient and blank.mean() > 0.5) or (blank.mean() > 0.1 and _continues(table, guesses, blank)):
            table[name].refuse(
                blank,
                "this identifier is missing, as when it is written only on a patient's first row. Fill it in on every "
                "row. If it does not name the patient, give the column that does with --patient, or --patient none.",
            )


def _continues(table: RawTable, guesses: Mapping[str, Guess], blank: np.ndarray) -> bool:
    """Whether some column stays as in the row above where the identifier is blank, and changes where it is not."""
    if blank[0] or blank[1:].all():
        return False
    for name in [name for name, guess in guesses.items() if guess.use in ("number", "category")][:_COLUMNS_COMPARED]:
        codes = pd.factorize(table[name].categories())[0]
        as_above = (codes[1:] == codes[:-1]) | (codes[1:] < 0)
        if as_above[blank[1:]].mean() > 0.9 and as_above[~blank[1:]].mean() < 0.3:
            return True
    return False


def refuse_outcome_apart(table: RawTable, guesses: Mapping[str, Guess], outcome: str, labelled: np.ndarray) -> None:
    """Refuse a table whose predictors are on other rows than the outcome. `guesses` describes the `labelled` rows."""
    if labelled.all():
        return
    usable = [name for name, guess in guesses.items() if guess.use in ("number", "category", "text", "image")]
    apart = []
    for name in filter(None, guesses):
        filled = table[name].cells().notna().to_numpy()
        if filled[labelled].mean() < 0.05 and filled[~labelled].mean() > 0.2:
            apart.append(name)
    if apart and len(apart) >= len(set(usable) - set(apart)):
        raise KmmError(
            f"{table.name}: the rows that have the outcome {outcome!r} are empty in {len(apart):,} columns that other "
            f"rows fill, such as {apart[0]!r}. This happens when each visit has its own row. Export one row for each "
            "prediction, with the predictors and the outcome side by side."
        )
