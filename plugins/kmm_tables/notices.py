"""Signs that an input was read otherwise than its owner meant."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.settings import FEW_PATIENTS
from kmm.toolkit.sources import Notice, columns_of, suspected_codes
from kmm_tables.results import wide_codes
from kmm_tables.samples import Samples

MISSING_CODE = "code for missing"


def missing_code_notices(samples: Samples, inputs: Mapping[str, kmm.Records]) -> Iterator[Notice]:
    """Point out numbers such as -1 and 999 that stand apart from the rest of their column, or of their event's code."""
    for name, records in inputs.items():
        spec, frame = samples.request.inputs[name], records.frame
        if isinstance(spec, kmm.Table):
            for column, values in columns_of(frame).items():
                if values.dtype.kind == "f" and column not in spec.dates and (codes := suspected_codes(values)):
                    yield _notice(name, column, codes, np.isin(values.round(3), codes).sum())
        elif isinstance(spec, kmm.Events):
            yield from _event_notices(name, spec, frame)


def _event_notices(name: str, spec: kmm.Events, frame: pd.DataFrame) -> Iterator[Notice]:
    columns = dict(zip(wide_codes(spec), spec.columns, strict=True)) if spec.columns else {}
    values, counts = frame["value"].to_numpy(float), Counter[str]()
    suspects: defaultdict[str, set[float]] = defaultdict(set)
    for code, rows in frame.groupby("code", observed=True).indices.items():
        if len(rows) >= FEW_PATIENTS and (codes := suspected_codes(values[rows])):
            column = columns.get(code) or spec.value or "value"
            suspects[column].update(codes)
            counts[column] += int(np.isin(values[rows].round(3), codes).sum())
    for column, count in counts.items():
        yield _notice(name, column, sorted(suspects[column]), count)


def _notice(name: str, column: str, codes: Sequence[float], count: int | np.integer) -> Notice:
    listed = ", ".join(f"{code:.10g}" for code in codes)
    line = f"missing: {{{json.dumps(column, ensure_ascii=False)}: [{listed}]}}"
    return Notice(
        MISSING_CODE,
        name,
        f"The column {column!r} holds {listed} in {count:,} of its values, far from the others. That is read as a "
        f"measurement. If it stands for a missing value, add under data: {line}",
    )


def require_filled_columns(name: str, spec: kmm.Table, records: kmm.Records, samples: Samples) -> None:
    """Refuse a table whose values stand only in rows that were excluded, as when the outcome is on another row."""
    if len(samples) == len(samples.everyone):
        return
    empty = records.frame.columns[records.frame.isna().all()]
    lost = [column for column in empty if samples.everyone[column].categories().notna().any()]
    if 2 * len(lost) >= len(spec.columns):
        raise kmm.KmmError(
            f"inputs.{name}: {samples.everyone.name} has values of {', '.join(map(repr, lost[:10]))}"
            f"{' and more' if len(lost) > 10 else ''} only in rows that are excluded. If a sample's inputs and outcome "
            "are on different rows, put them on one. Otherwise remove those columns from the input."
        )
