"""SPSS, Stata and SAS files, with their value labels and declared missing values."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.files.notation import ColumnNotation
from kmm.files.numbers import spell

# How each format starts, by the name that pyreadstat gives it.
_STARTS = {
    "sav": rb"\$FL[23]@\(#\)",
    "por": rb"(?s).{0,80}ASCII SPSS PORT FILE",
    "dta": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
_LARGEST = float(np.finfo(np.float32).max)


class Dataset(NamedTuple):
    """A file's values, what it declares about its columns, and how many declared missing values each had."""

    frame: pd.DataFrame
    declared: dict[str, ColumnNotation]
    missing: dict[str, int]


def statistical_format(start: bytes) -> str | None:
    """Name the format of a file that starts with these bytes, if it is one of these."""
    return next((name for name, pattern in _STARTS.items() if re.match(pattern, start)), None)


def read_statistical(path: Path, file_format: str, encoding: str | None) -> Dataset:
    """Read the file. Labelled columns keep their codes, and declared missing values are blank."""
    options = {"encoding": encoding} if encoding and file_format != "por" else {}
    declares_missing = {"user_missing": True} if file_format in ("sav", "dta", "sas7bdat") else {}
    frame, about = _read(path, file_format, **options, **declares_missing)
    missing = {}
    if about.missing_ranges or about.missing_user_values:
        gaps = frame.isna().sum()
        frame = _read(path, file_format, **options)[0]
        missing = {name: int(count) for name, count in (frame.isna().sum() - gaps).items() if count}
    # Widened to 64 bits, Stata's 0.1 would be 0.10000000149.
    frame = frame.astype({name: "float32" for name, kind in about.readstat_variable_types.items()
                          if kind == "float" and frame[name].dtype == float})  # fmt: skip

    labels = about.variable_value_labels
    if file_format == "sas7bdat" and (catalog := _catalog_beside(path)):
        formats = _read(catalog, "sas7bcat", **options)[1].value_labels
        labels = {name: formats.get(label_set, {}) for name, label_set in about.variable_to_label.items()}
    declared = {
        name: _declarations(labels.get(name, {}), about.missing_ranges.get(name, []), frame[name].dtype.kind in "iuf")
        for name in {*labels, *about.missing_ranges} & {*frame.columns}
    }
    return Dataset(frame, declared, missing)


def _read(path: Path, file_format: str, **options: Any) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    try:
        return getattr(pyreadstat, f"read_{file_format}")(path, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError):
        # The library's own message may quote a cell.
        raise KmmError(
            f"{path} is damaged, or its text is in another encoding than it declares. "
            "Save it again, or name its encoding in data.encoding, as in cp1252."
        ) from None


def _catalog_beside(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    candidates = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next((catalog for catalog in candidates if catalog.is_file()), None)


def _declarations(labels: dict[Any, str], missing: list[dict[str, Any]], numeric: bool) -> ColumnNotation:
    """Part the labels of real values from those of missing ones, which an export to CSV may show."""
    codes = [span["lo"] for span in missing if span["lo"] == span["hi"]]
    ranges = [(max(s["lo"], -_LARGEST), min(s["hi"], _LARGEST)) for s in missing if s["lo"] != s["hi"]]
    real, missing_cells = {}, [spell(code) for code in codes]
    for code, label in labels.items():
        if numeric and isinstance(code, str):  # the missing values .a to .z of Stata and SAS
            missing_cells += [f".{code}", label]
        elif code in codes or any(lowest <= code <= highest for lowest, highest in ranges):
            missing_cells.append(label)
        elif label.strip():
            real[spell(code)] = label.strip()
    missing_cells = [cell for cell in missing_cells if cell.strip() not in real.values()]
    return ColumnNotation(value_labels=real, missing=tuple(missing_cells), missing_ranges=tuple(ranges))
