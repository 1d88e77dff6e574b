"""The same text or film under different patients, on different sides of a split."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from kmm.base.cache import file_digest
from kmm.cohorts.audit.predictors import Finding
from kmm.cohorts.records import Records

DUPLICATE = "identical across the split"
# Shorter texts, such as "No abnormalities.", are the same by coincidence.
SHORTEST_TEXT = 30


def duplicate_findings(records: Records, patients: np.ndarray, folds: np.ndarray) -> Iterator[Finding]:
    owners = records.owners
    items = records.frame.assign(sample=owners, patient=patients[owners], fold=folds[owners])
    if records.kind == "text":
        items = _crossing(items.assign(content=items["text"])[items["text"].str.len() >= SHORTEST_TEXT])
        what, advice = "texts", "Standard wording is harmless, but one person under two identifiers is a leak."
    else:
        # Only files of equal size are read.
        for describe in (lambda path: path.stat().st_size, file_digest):
            items = _crossing(items.assign(content=_describe(items["path"], describe)))
        what, advice = "films", "Check whether one person has two identifiers."
    if len(items):
        yield Finding(
            DUPLICATE,
            f"{items['sample'].nunique():,} samples of {items['patient'].nunique():,} patients share {what} with "
            f"another patient across training and testing ({items['content'].nunique():,} distinct). {advice}",
        )


def _crossing(items: pd.DataFrame) -> pd.DataFrame:
    """Keep the items whose `content` occurs under several patients and in several folds."""
    groups = items[["patient", "fold"]].groupby(items["content"], sort=False)
    return items[(groups.transform("min") < groups.transform("max")).all(axis=1)]


def _describe(paths: pd.Series, describe: Callable[[Path], object]) -> np.ndarray:
    """An unreadable file gets None, which matches nothing. The input's reader is the one to name it."""
    codes, distinct = pd.factorize(paths)
    descriptions = np.full(len(distinct), None)
    for number, path in enumerate(distinct.tolist()):
        try:
            descriptions[number] = describe(Path(path))
        except OSError:
            continue
    return descriptions[codes]
