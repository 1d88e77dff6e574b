"""The values of events, which may be numbers or words."""

import numpy as np
import pandas as pd
import pyarrow as pa

import kmm
from kmm.toolkit.sources import Measured, RawTable
from kmm_tables.samples import ReadLog

LONGEST_WORDS = 200  # beyond this, a text is a note and no answer that patients share
# What is read as a number, or else refused: it starts as one does, as `<0.02` and `5.2 H` do.
_NUMBER = r"[<>=≤≥+\-−–.,\s]*(\d.*|inf|infinity|∞|)|true|false"  # noqa: RUF001
# Grades, titres, ranges and pairs, such as `2+`, `1:160`, `3-5` and `15/0`, start so too, but are no one number.
_GRADE = r"\d ?\++|\++|[<>=≤≥ ]*1 ?: ?\d+|[\d.,]+ ?- ?[\d.,]+|[\d., ]+/[\d., ]*"


def read_events(name: str, spec: kmm.Events, table: RawTable, patients: np.ndarray, read_log: ReadLog) -> pd.DataFrame:
    """Return each row's `code` and `value`, and as `words` a value that is no number, such as `positive`."""
    frame = pd.DataFrame({"code": table[spec.code].categories(missing=False).astype("category")})
    if not spec.value:
        return frame.assign(value=np.float32("nan"))
    column, cure = table[spec.value], f"Correct it or, to use no values, set inputs.{name}.value to false."
    if pa.types.is_primitive(column.values.type):
        return frame.assign(value=column.numbers(cure).astype(np.float32))

    labels = column.categories().astype("category")
    spellings = labels.cat.categories
    words = labels.cat.set_categories(spellings[~spellings.str.fullmatch(_NUMBER) | spellings.str.fullmatch(_GRADE)])
    numeric = np.flatnonzero(words.isna())
    values = np.full(len(table), np.nan, np.float32)
    measured = Measured(frame["code"].take(numeric), patients[numeric])
    values[numeric] = (column if len(numeric) == len(table) else column.take(numeric)).numbers(cure, measured)
    short = words.cat.set_categories(words.cat.categories[words.cat.categories.str.len() <= LONGEST_WORDS])
    read_log.count(f"{name}: values that are words, each read as the event CODE//words", short.notna().sum())
    read_log.count(f"{name}: values of over {LONGEST_WORDS} characters, left out", (words.notna() & short.isna()).sum())
    return frame.assign(value=values, words=short) if short.notna().any() else frame.assign(value=values)


def with_worded_events(events: pd.DataFrame, owners: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Follow each event whose value is words with the event `CODE//words`. Return the events and their samples."""
    if "words" not in events:
        return events, owners
    rows = np.repeat(np.arange(len(events)), np.where(events["words"].notna(), 2, 1))
    events, added = events.take(rows).reset_index(drop=True), np.diff(rows, prepend=-1) == 0
    codes = events["code"].astype(str)
    codes = codes.mask(added, codes + "//" + events["words"].astype(str))
    return events.drop(columns="words").assign(code=codes.astype("category")), owners[rows]
