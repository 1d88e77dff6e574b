"""What each column of an unknown table is for, guessed from its name and its values."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from kmm.files.column import Column
from kmm.files.header import header_key

ALMOST_PERFECT = 0.97
_FEWEST_TO_JUDGE = 10
_MOST_CODES = 10
_ID = r"(id|uid|uuid|nr|nbr|no|num|number|nummer|key)"
_PATIENT = (
    rf"((patient|patiënt|subject|subj|member|person|participant|client|pat|pt) ?({_ID}|code|name)?|mrn|bsn|pid|usubjid)"
)
_IDENTIFIER = rf"(.* )?({_ID}|index|row|mrn|bsn|ssn|name|naam|surname|address|email|phone)|id .*|unnamed: \d+"
_CODED = r"(.* )?(id|code|type|class|category|group|site|cent(er|re)|hospital|ward|unit|zip|postcode)"
_COUNTED = r"(.* )?(n|num|number|count|aantal|score|age|days|years|time|prior|previous)( .*)?"
_SPAN = r"(t|time|days|weeks|months|years|yrs|tijd|dagen)"
_IMAGE = r"(?i).+\.(jpe?g|png|dcm|dicom)"


class Guess(NamedTuple):
    """A column's use. `detail` says why it is `unused`, or is an image's path pattern."""

    use: Literal["number", "code", "category", "text", "image", "date", "split", "id", "identifier", "unused"]
    detail: str = ""


def guess(column: Column, folder: Path) -> Guess:
    """`code` is a category that looks like a number. An `id` is an `identifier` that no two rows share."""
    labels = column.categories()
    present, distinct, name = int(labels.count()), labels.nunique(), _words(column.name)
    if distinct == 0 or (distinct == 1 and present == len(labels)):
        return Guess("unused", "it is the same in every row" if distinct else "it is empty")
    if distinct <= 3 and present == len(labels) and {"train", "test"} <= set(labels) <= {"train", "validation", "test"}:
        return Guess("split")
    if column.kind == "dates":
        return Guess("date")
    numbers = column.numbers() if column.kind == "numbers" else None
    whole = numbers is not None and not (numbers % 1 > 0).any()
    many = distinct > min(100, present / 5)
    if (many or numbers is None) and (image := _as_image(column, folder)):
        return image

    words = float(labels.dropna().head(2000).str.count(" ").mean()) + 1
    unique = distinct == len(labels)
    by_name = (many and re.fullmatch(_IDENTIFIER, name)) or (distinct > 2 and looks_like_patient(column.name))
    named = by_name and (whole or numbers is None)
    counter = whole and unique and distinct >= 20 and (np.diff(np.sort(column.numbers())) == 1).mean() > 0.9
    label = column.kind == "categories" and words < 1.5 and distinct >= 20 and distinct > 0.9 * present
    if named or counter or label:
        return Guess("id" if unique and words < 1.5 and not name.endswith("name") else "identifier")
    if numbers is not None:
        few = distinct <= min(_MOST_CODES, present / 5) and not re.fullmatch(_COUNTED, name)
        coded = whole and (re.fullmatch(_CODED, name) or few) and not set(labels.dropna()) <= {"0", "1"}
        return Guess("code" if coded or distinct == 1 else "number")
    if column.kind == "mostly numbers":
        if distinct > min(_MOST_CODES, present / 5):
            column.numbers()
        return Guess("code")
    return Guess("text" if words >= 5 or (words >= 2 and distinct > min(100, present / 2)) else "category")


def looks_like_patient(name: str) -> bool:
    return bool(re.fullmatch(_PATIENT, _words(name)))


def looks_like_follow_up(name: str, outcome: str) -> bool:
    event = re.escape(_words(outcome))
    spans = (
        rf"{_SPAN}|duration|tte|{_SPAN} ?(to )?{event}|{event} ?{_SPAN}|(.* )?{_SPAN} (to|until) (event|death|last).*"
    )
    return bool(re.fullmatch(rf"{spans}|.*follow ?up.*|(fu|surv|survival|os|censor|event) ?{_SPAN}?", _words(name)))


def gives_away(column: Column, numeric: bool, events: np.ndarray, patients: np.ndarray) -> str | None:
    """Say how a column reveals the outcome by itself, if it does."""
    codes = pd.factorize(column.categories(), use_na_sentinel=False)[0]
    if codes.max() == 1 and len(np.unique(codes * 2 + events)) == 2:
        return "it is a copy of the outcome"
    if min(events.sum(), (~events).sum()) < _FEWEST_TO_JUDGE:
        return None
    # Each value's event rate among other patients, or the overall rate for a value that they lack.
    rates = np.empty(len(codes))
    for fold in range(5):
        held = patients % 5 == fold
        seen, happened = (np.bincount(codes[~held], weights, codes.max() + 1) for weights in (None, events[~held]))
        rates[held] = ((happened + events.mean()) / (seen + 1))[codes[held]]
    best = _auroc(rates, events)
    if numeric:
        numbers = column.numbers()
        ranked = _auroc(np.where(np.isnan(numbers), np.nanmedian(numbers), numbers), events)
        best = max(best, ranked, 1 - ranked)
    return f"alone it predicts the outcome almost perfectly (AUROC {best:.3f})" if best >= ALMOST_PERFECT else None


def _auroc(scores: np.ndarray, events: np.ndarray) -> float:
    ranks = pd.Series(scores).rank().to_numpy()
    return float((ranks[events].mean() - ranks[~events].mean()) / len(events) + 0.5)


def _words(name: str) -> str:
    return header_key(re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", " ", name))


def _as_image(column: Column, folder: Path) -> Guess | None:
    """Recognise paths of images, and names that lack only a folder or an extension."""
    cells = column.cells()[column.text().notna()].drop_duplicates().str.replace("\\", "/")
    first, patterns = cells.iloc[0], ["{}"]
    has_extension = cells.head(100).str.fullmatch(_IMAGE).mean() >= 0.5
    if re.fullmatch(r"\w[\w.-]{0,150}", first):
        stem = first if has_extension else f"{first}.*"
        found = sorted(path for where in ("", "*/") for path in folder.glob(where + stem))
        names = [path.relative_to(folder) for path in found if re.fullmatch(_IMAGE, path.name)]
        patterns += [(name.parent / name.name.replace(first, "{}", 1)).as_posix() for name in names]
    for pattern in patterns[0 if has_extension else 1 :]:
        if all(os.path.isfile(folder / pattern.replace("{}", cell)) for cell in cells):  # noqa: PTH113  (never raises)
            return Guess("image", pattern)
    return Guess("unused", "it names images, but not all of them are there") if has_extension else None
