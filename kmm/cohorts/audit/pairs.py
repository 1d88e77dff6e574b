"""Columns that give the outcome away only beside another, as "the first reader was wrong" does beside that reading."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from kmm.cohorts.audit.counts import LabelledRows
from kmm.cohorts.audit.predictors import PREDICTS, Finding

_MOST_LEVELS = 12
_FEWEST_ERRORS = 30
# The share of a strong predictor's errors that a weak one leaves, at which that is suspicious, and beyond honest.
_SUSPICIOUS, _DECISIVE = 0.7, 0.5
_MOST_STRONG = 5


def pair_findings(columns: Mapping[str, np.ndarray | pd.Series], whole: LabelledRows) -> Iterator[tuple[str, Finding]]:
    """Yield each weak column that corrects many errors of a strong one, with its finding. Both have few values."""
    labels = whole.labels
    if labels.amount is not None or labels.values is not None:
        return
    first = np.unique(whole.patients, return_index=True)[1]  # A patient's other rows may only repeat it.
    classes = labels.event[first].astype(np.int64)
    coded = {name: pd.factorize(values)[0][first] + 1 for name, values in columns.items()}
    coded = {name: codes for name, codes in coded.items() if codes.max(initial=0) <= _MOST_LEVELS}
    errors, blind = {name: _errors(codes, classes) for name, codes in coded.items()}, _errors(0 * classes, classes)
    strong = sorted((name for name in coded if _FEWEST_ERRORS <= errors[name] <= blind / 2), key=errors.__getitem__)
    for name in (name for name in coded if errors[name] > blind / 2):
        for other in strong[:_MOST_STRONG]:
            left = _errors(coded[name] * (_MOST_LEVELS + 1) + coded[other], classes)
            if left <= _SUSPICIOUS * errors[other]:
                both, alone = 1 - left / len(classes), 1 - errors[other] / len(classes)
                sentence = (
                    f"Column {name!r} says little by itself, but with it {other!r} gives the outcome in about "
                    f"{both:.0%} of patients, against {alone:.0%} without it."
                )
                yield (
                    name,
                    Finding(PREDICTS, sentence, errors[other] - left, decisive=left <= _DECISIVE * errors[other]),
                )
                break


def _errors(cells: np.ndarray, classes: np.ndarray) -> int:
    """How many are not in their cell's commonest class. Each cell adds one, since it fits one patient by itself."""
    width = classes.max(initial=0) + 1
    counts = np.bincount(cells * width + classes, minlength=(cells.max(initial=0) + 1) * width).reshape(-1, width)
    return int(len(cells) - counts.max(axis=1).sum() + counts.any(axis=1).sum())
