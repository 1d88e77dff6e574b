"""The values of events, which may be numbers or words."""

import numpy as np
import pandas as pd
import pyarrow as pa

import kmm
from kmm.toolkit.sources import Column, Measured, RawTable, read_table
from kmm_tables.samples import ReadLog

LONGEST_WORDS = 200  # beyond this, a text is a note and no answer that patients share
# What is read as a number, or else refused: it starts as one does, as `<0.02` and `5.2 H` do.
_NUMBER = r"[<>=≤≥+\-−–.,\s]*(\d.*|inf|infinity|∞|)|true|false"  # noqa: RUF001
# Grades, titres, ranges and pairs, such as `2+`, `1:160`, `3-5` and `15/0`, start so too, but are no one number.
_GRADE = r"\d ?\++|\++|[<>=≤≥ ]*1 ?: ?\d+|[\d.,]+ ?- ?[\d.,]+|[\d., ]+/[\d., ]*"


def read_events(name: str, spec: kmm.Events, table: RawTable, patients: np.ndarray, read_log: ReadLog) -> pd.DataFrame:
    """Return each event's `code` and `value`, and as `words` a value that is no number. The index is its row."""
    if spec.columns:
        frame = _wide_events(spec, table, patients)
    else:
        codes = table[spec.code].categories(missing=False).astype("category")
        if not spec.value:
            return pd.DataFrame({"code": codes, "value": np.float32("nan")})
        cure = f"Correct it or, to use no values, set inputs.{name}.value to false."
        frame = _with_values(codes, table[spec.value], patients, cure)
    if "words" not in frame:
        return frame
    words = frame.pop("words").astype("category")
    short = words.cat.set_categories(words.cat.categories[words.cat.categories.str.len() <= LONGEST_WORDS])
    read_log.count(f"{name}: values that are words, each read as the event CODE//words", short.notna().sum())
    read_log.count(f"{name}: values of over {LONGEST_WORDS} characters, left out", (words.notna() & short.isna()).sum())
    return frame.assign(words=short) if short.notna().any() else frame


def wide_codes(spec: kmm.Events) -> pd.Series:
    """Return the columns' names as a long file's codes would be read."""
    return read_table(pd.DataFrame({"code": list(spec.columns)}))["code"].categories(missing=False).astype("category")


def _wide_events(spec: kmm.Events, table: RawTable, patients: np.ndarray) -> pd.DataFrame:
    codes, parts = wide_codes(spec), []
    for number, name in enumerate(spec.columns):
        own = pd.Series(codes.array.take(np.full(len(table), number)))
        events = _with_values(own, table[name], patients, "Correct it or leave it empty.")
        parts.append(events.dropna(subset=events.columns[1:], how="all"))
    return pd.concat(parts).sort_index(kind="stable")


def _with_values(codes: pd.Series, column: Column, patients: np.ndarray, cure: str) -> pd.DataFrame:
    if pa.types.is_primitive(column.values.type):
        return pd.DataFrame({"code": codes, "value": column.numbers(cure).astype(np.float32)})
    labels = column.categories().astype("category")
    spellings = labels.cat.categories
    words = labels.cat.set_categories(spellings[~spellings.str.fullmatch(_NUMBER) | spellings.str.fullmatch(_GRADE)])
    numeric = np.flatnonzero(words.isna())
    values = np.full(len(codes), np.nan, np.float32)
    measured = Measured(codes.take(numeric), patients[numeric])
    values[numeric] = (column if len(numeric) == len(codes) else column.take(numeric)).numbers(cure, measured)
    frame = pd.DataFrame({"code": codes, "value": values})
    return frame.assign(words=words) if words.notna().any() else frame


def with_worded_events(events: pd.DataFrame, owners: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Follow each event whose value is words with the event `CODE//words`. Return the events and their samples."""
    if "words" not in events:
        return events, owners
    rows = np.repeat(np.arange(len(events)), np.where(events["words"].notna(), 2, 1))
    events, added = events.take(rows).reset_index(drop=True), np.diff(rows, prepend=-1) == 0
    codes = events["code"].astype(str)
    codes = codes.mask(added, codes + "//" + events["words"].astype(str))
    return events.drop(columns="words").assign(code=codes.astype("category")), owners[rows]
