"""Which patients are held out, and which of the rest are for validation. No patient is ever on two sides."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.cohorts.cohort import Cohort, Labels
from kmm.files.numbers import spell
from kmm.recipe.blocks import Evaluate, Train

TRAIN, VALIDATION, UNUSED = -1, -2, -3
MOST_SITES = 100
ENOUGH_FOR_ONE_SPLIT = 50_000
_SIDES = {"train": TRAIN, "training": TRAIN, "test": 0, "held_out": 0, "testing": 0}
_SIDES |= dict.fromkeys(("validation", "valid", "val", "tuning"), VALIDATION)


class Split(NamedTuple):
    """A division of the training side's samples, with no patient in both parts.

    Attributes:
        train: The row numbers of the samples to fit on.
        validation: Those of the samples to choose settings on.

    Example:
        >>> import numpy as np
        >>> split = Split(train=np.array([0, 1, 3]), validation=np.array([2]))
        >>> np.array([71, 58, 64, 80])[split.validation]
        array([64])
    """

    train: np.ndarray
    validation: np.ndarray


@dataclass(frozen=True, eq=False)
class Folds:
    """`of` holds each sample's fold, from 0, or the side that it is always on: TRAIN, VALIDATION or UNUSED.

    `sites` names each fold's site, when sites are held out.
    """

    of: np.ndarray
    statement: str
    counts: dict[str, int] = field(default_factory=dict)
    sites: tuple[str, ...] = ()

    def __len__(self) -> int:
        return int(self.of.max()) + 1

    def test(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.of == fold)

    def development(self, fold: int, patients: np.ndarray) -> np.ndarray:
        """The samples that fit the model for this fold: those of every patient who is not held out in it."""
        return np.flatnonzero(~np.isin(patients, patients[self.test(fold)]) & (self.of != UNUSED))


def hold_out(cohort: Cohort, labels: Labels, settings: Evaluate) -> Folds:
    """Divide a cohort in the way that the recipe's `evaluate` block asks."""
    share = settings.holdout
    if not share and not settings.folds and len(cohort) >= ENOUGH_FOR_ONE_SPLIT:
        share = 0.2
    if settings.split:
        folds = _supplied(cohort, settings.split)
    elif settings.site:
        folds = _by_site(cohort, settings.site)
    elif settings.time:
        folds = _by_time(cohort, settings.time, settings.test_from)
    elif share:
        chosen = _choose(cohort.patients, labels.strata, share, settings.seed)
        statement = f"A random {share:.0%} of patients, with the same mix of outcomes, were held out for testing."
        folds = Folds(np.where(chosen, 0, TRAIN), statement)
    else:
        count = settings.folds or 5
        patients = cohort.patients.max() + 1
        if patients < count:
            raise KmmError(f"evaluate.folds is {count}, but there are only {patients} patients. Use fewer folds.")
        statement = (
            f"Patients were divided at random into {count} groups, or folds, with the same mix of outcomes. Each fold "
            "was held out in turn, and predicted by a model that was fitted on the others (cross-validation)."
        )
        folds = Folds(_deal(cohort.patients, labels.strata, count, settings.seed), statement)
    require_both_classes(labels.take(folds.of >= 0), "the held-out samples")
    for fold in range(len(folds)):
        rows = folds.development(fold, cohort.patients)
        require_both_classes(labels.take(rows[folds.of[rows] != VALIDATION]), "the training samples")
    return folds


def validation_splits(patients: np.ndarray, labels: Labels, settings: Train, supplied: np.ndarray) -> list[Split]:
    """Return a split of the training side for each bag. `supplied` marks validation samples that the user chose."""
    patients, labels = pd.factorize(patients)[0], labels.until_horizon()
    if supplied.any():
        require_both_classes(labels.take(supplied), "the validation samples")
        chosen = [supplied] * settings.bags
    elif settings.bags == 1:
        chosen = [_choose(patients, labels.strata, settings.validation, settings.seed)]
    else:
        parts = max(settings.bags, round(1 / settings.validation))
        dealt = _deal(patients, labels.strata, parts, settings.seed)
        chosen = [dealt == bag for bag in range(settings.bags)]
    if any(rows.all() or not rows.any() or not _varies(labels.take(~rows)) for rows in chosen):
        events = f" and {np.count_nonzero(labels.event)} events" if _is_one_event(labels) else ""
        raise KmmError(
            f"Training has {patients.max() + 1} patients{events}: too few to set some aside for validation. "
            "Use more data."
        )
    return [Split(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in chosen]


def require_both_classes(labels: Labels, which: str) -> None:
    if _varies(labels):
        return
    if not _is_one_event(labels):
        raise KmmError(f"The outcome has the same value in all of {which} ({len(labels)}). Check its column.")
    raise KmmError(
        f"The outcome has one class only: {np.count_nonzero(labels.event)} of {which} ({len(labels)}) have the event. "
        "Check the outcome's column and its `positive` value, and that training and test rows have both classes."
    )


def _is_one_event(labels: Labels) -> bool:
    return labels.amount is None and labels.event.max(initial=0) < 2


def _varies(labels: Labels) -> bool:
    return len(np.unique(labels.event if labels.amount is None else labels.amount)) > 1


def _ranks(patients: np.ndarray, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rank each sample's patient by strata, then samples, then chance: any regular pick from that is stratified."""
    sizes = np.bincount(patients)
    highest = np.zeros(len(sizes), np.int64)
    np.maximum.at(highest, patients, strata)
    order = np.lexsort((rng.random(len(sizes)), sizes, np.bincount(patients, strata), highest))
    return np.argsort(order)[patients]


def _deal(patients: np.ndarray, strata: np.ndarray, count: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    ranks = _ranks(patients, strata, rng)
    ranks = ranks.max() - ranks  # from the top, so that the patients with events fill whole rounds
    rounds = np.tile(np.arange(count), (ranks.max() // count + 1, 1))
    return rng.permuted(rounds, axis=1).ravel()[ranks]


def _choose(patients: np.ndarray, strata: np.ndarray, share: float, seed: int) -> np.ndarray:
    ranks = _ranks(patients, strata, np.random.default_rng(seed))
    return np.floor((ranks + 1) * share + 0.5) > np.floor(ranks * share + 0.5)


def _complete(cohort: Cohort, column: str) -> pd.Series:
    values = cohort.attributes[column]
    missing = np.flatnonzero(values.isna())
    if len(missing):
        raise KmmError(
            f"{cohort.place(missing[0], column)}: every sample needs a value here, and {len(missing)} lack one."
        )
    return values


def _folded(values: pd.Series) -> pd.Series:
    return values.astype("string").str.casefold()


def _supplied(cohort: Cohort, column: str) -> Folds:
    sides = _folded(_complete(cohort, column)).map(_SIDES)
    unknown = np.flatnonzero(sides.isna())
    if len(unknown):
        raise KmmError(f"{cohort.place(unknown[0], column)}: should be train, validation or test.")
    of = sides.to_numpy(int)
    if not (of == 0).any() or not (of == TRAIN).any():
        raise KmmError(f"evaluate.split: the column {column!r} needs both train and test rows.")
    astride = pd.Series(of).groupby(cohort.patients).transform("nunique").to_numpy() > 1
    if astride.any():
        raise KmmError(
            f"{cohort.place(int(astride.argmax()), column)}: this patient is on two sides of the split "
            f"({len(set(cohort.patients[astride]))} such patients), which would leak. Keep each patient's samples on "
            "one side, or use evaluate: {folds: 5}. If kmm took different people for one, set data.strangers to true."
        )
    return Folds(of, f"The column {column} said which patients were held out.")


def _by_site(cohort: Cohort, column: str) -> Folds:
    values = _complete(cohort, column)
    of, sites = pd.factorize(values if values.dtype.kind == "f" else _folded(values), sort=True)
    if not 2 <= len(sites) <= MOST_SITES:
        raise KmmError(f"evaluate.site: {column!r} should hold 2 to {MOST_SITES} sites, but holds {len(sites)}.")
    visits = pd.Series(of).groupby(cohort.patients).transform("nunique").to_numpy()
    counts = {
        "samples of patients seen at several sites, not trained on while one was held out": int((visits > 1).sum())
    }
    spellings = values.map(spell) if values.dtype.kind == "f" else values.astype("string")
    names = tuple(spelled.mode().iloc[0] for _, spelled in spellings.groupby(of))
    return Folds(of, f"Each of the {len(sites)} sites in the column {column} was held out in turn.", counts, names)


def _by_time(cohort: Cohort, column: str, start: str | None) -> Folds:
    values = _complete(cohort, column)
    if values.dtype.kind not in "Mfi":
        raise KmmError(f"evaluate.time: the column {column!r} should hold dates or numbers.")
    if start is None:
        cut = values.groupby(cohort.patients).min().quantile(0.8, interpolation="higher")
    else:
        try:
            dated = values.dtype.kind == "M"  # dates with a zone were read as UTC
            cut = pd.to_datetime(start, format="ISO8601", utc=True).tz_localize(None) if dated else float(start)
        except ValueError:
            raise KmmError(f"evaluate.test_from is {start!r}. Write a date as 2020-01-31, or a number.") from None
    late = (values >= cut).to_numpy()
    # Dropping the earlier samples of patients who came back would select the training samples by their future.
    returning = late & np.isin(cohort.patients, cohort.patients[~late])
    of = np.where(returning, UNUSED, np.where(late, 0, TRAIN))
    if late.all() or not (of == 0).any():
        raise KmmError(f"evaluate.time: no patient is first seen on one side of the cut in {column!r}. Move test_from.")
    since = "the latest fifth of patients" if start is None else f"patients first seen from {start} on"
    counts = {"later samples of training patients, neither trained on nor tested": int(returning.sum())}
    return Folds(
        of, f"By the column {column}, {since} were held out, and only earlier samples were trained on.", counts
    )
