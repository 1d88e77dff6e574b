"""From a request's JSON to the DataFrames that `Model.predict` takes. What the values mean is left to it."""

import base64
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import pandas as pd

from kmm.base.errors import KmmError, suggest
from kmm.files.header import header_key
from kmm.roles.sample_form import RecordList, SampleField
from kmm.serving.description import Served

Row = dict[str, Any]

MOST_SAMPLES = 10_000
_MOST_CELLS = 5_000_000
_MOST_OTHER_COLUMNS, _LONGEST_NAME = 200, 100


def samples_in(document: Any) -> list[Row]:
    if not isinstance(document, dict) or set(document) != {"samples"}:
        raise KmmError('The body should be {"samples": [{"column": value}]}, with any records inside their sample.')
    samples = _rows(document["samples"], "samples")
    if not 0 < len(samples) <= MOST_SAMPLES:
        raise KmmError(f"The request has {len(samples):,} samples. Send from 1 to {MOST_SAMPLES:,} at a time.")
    return samples


def as_frames(served: Served, samples: Sequence[Row]) -> dict[str, pd.DataFrame]:
    """Return the table of samples and each long table. Only the form's own columns bring values into them."""
    table = _frame(samples, served.form.fields, "samples", list(served.lists))
    for key in served.form.keys:
        given = table.get(key, [None] * len(table))
        table[key] = pd.Series([f"#{row}" if own in (None, "") else own for row, own in enumerate(given)], dtype=object)
    lists = {own.name: _records(samples, key, own, table[own.key].tolist()) for key, own in served.lists.items()}
    return {"samples": table, **lists}


def _records(samples: Sequence[Row], key: str, records: RecordList, owners: list[Any]) -> pd.DataFrame:
    """Samples of one patient may each list that patient's records, which must not then count twice."""
    listed: dict[Any, list[Row]] = {}
    for number, (sample, owner) in enumerate(zip(samples, owners, strict=True), 1):
        own = [] if sample.get(key) is None else _rows(sample[key], f"{key!r} of sample {number}")
        if own and listed.setdefault(owner, own) != own:
            raise KmmError(f"Sample {number} lists other {key!r} than an earlier one of its patient. List them once.")
    table = _frame([row for own in listed.values() for row in own], records.fields, key)
    table[records.key] = pd.Series([owner for owner, own in listed.items() for _ in own], dtype=object)
    return table


def _rows(given: Any, place: str) -> list[Row]:
    if not isinstance(given, list) or not all(isinstance(row, dict) for row in given):
        raise KmmError(f'{place} should be a list of objects, as in [{{"column": value}}].')
    return given


def _frame(rows: Sequence[Row], fields: Sequence[SampleField], table: str, lists: Sequence[str] = ()) -> pd.DataFrame:
    """As in a DataFrame of these rows, a column is there if any row has it. Names match as a file's do."""
    if len(rows) * len(fields) > _MOST_CELLS:
        raise KmmError(f"The table {table} would have over {_MOST_CELLS:,} cells. Send fewer samples at a time.")
    by_name = {field.name: field for field in fields}
    by_key = {header_key(name): field for name, field in by_name.items()}
    columns: dict[str, list[Any]] = {} if rows else {name: [] for name in by_name}
    for number, row in enumerate(rows):
        for name, cell in row.items():
            field = by_name.get(name) or by_key.get(header_key(name[:_LONGEST_NAME]))
            if name in lists or (field and field.name != name and field.name in row):
                continue
            if field:
                if field.name not in columns:
                    columns[field.name] = [None] * len(rows)
                columns[field.name][number] = _cell(cell, field, f"the table {table}, row {number + 1}")
            elif isinstance(cell, list | dict):  # a slip in a list's name must not leave its input absent
                raise KmmError(f"The model reads no list {name!r:.40} in {table}. {suggest(name[:40], lists)}")
    if len(columns) < len(by_name):  # so that a misspelt name can be pointed out
        others = (name for name in rows[0] if len(name) < _LONGEST_NAME and header_key(name) not in by_key)
        columns |= dict.fromkeys(islice(others, min(_MOST_OTHER_COLUMNS, _MOST_CELLS // len(rows))), [None] * len(rows))
    return pd.DataFrame(columns, index=range(len(rows)), dtype=object)


def _cell(cell: Any, field: SampleField, place: str) -> Any:
    if isinstance(cell, Mapping) or (isinstance(cell, list) and field.kind != "vector"):
        raise KmmError(f"{place}, column {field.name!r}: this is a list or an object. Give one value, or null.")
    if field.kind != "image":
        return cell
    if pd.isna(cell) or cell == "":
        return None
    # The source takes bytes for the image itself. It never gets a text here, which it would take for a path.
    encoded = cell.partition(",")[2] if str(cell).startswith("data:") else cell
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)
    except (AttributeError, ValueError):
        raise KmmError(
            f"{place}, column {field.name!r}: send the image file's content in base64. No path or URL is opened."
        ) from None
