"""Who each sample's patient is, where the recipe names no column for it or the wrong one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kmm.toolkit.files import log
from kmm.toolkit.sources import Long, find_patients
from kmm_tables.samples import Samples
from kmm_tables.tasked import TIME

_CURE = "If they are different people, set data.strangers to true."


def with_patients(samples: Samples, replaceable: bool) -> tuple[Samples, pd.Series]:
    """Return the samples, with the column of patients that their content shows, and each one's patient.

    `replaceable` says that no setting of the source relies on the column that `data.patient` names.
    """
    named = pd.factorize(samples.patients)[0]
    patients = find_patients(samples.table, samples.request.outcome, named)
    labels = samples.patients
    if column := patients.column:
        sentence = f"The column {column.name!r} was taken to name patients, since {column.why}."
        _tell(samples, sentence, f"samples that share their patient by the column {column.name}", patients.groups)
        may_change = samples.patient is None or (replaceable and not _joins_records(samples))
        # A task has already read the patients' course by the column that the recipe names.
        if may_change and samples.time != TIME and _can_name(samples, column.name, patients.groups):
            samples = replace(samples, patient=column.name)
            samples.read_log.settled["data.patient"] = column.name
            labels = samples.patients
        else:
            labels = _first_labels(labels, patients.groups)
    if repeats := patients.repeats:
        joins = repeats.groups[np.unique(patients.groups, return_index=True)[1]]
        sizes = np.bincount(joins)
        sentence = (
            f"{sizes[sizes > 1].sum():,} {'patients' if samples.patient or column else 'samples'} were taken to be "
            f"{(sizes > 1).sum():,} people, since {repeats.why}."
        )
        shared = np.where(sizes[repeats.groups] > 1, repeats.groups, len(sizes) + np.arange(len(samples)))
        _tell(samples, sentence, "samples that share their patient by their values", shared)
        labels = _first_labels(labels, repeats.groups)
    return samples, labels


def _can_name(samples: Samples, name: str, groups: np.ndarray) -> bool:
    """Say whether the column, read as identifiers, gives exactly these groups."""
    cells = samples.table[name].cells()
    if not name or cells.isna().any() or cells.str.contains(r"\d[eE]\+").any():
        return False
    return bool((pd.factorize(samples.table[name].ids())[0] == pd.factorize(groups)[0]).all())


def _joins_records(samples: Samples) -> bool:
    """Say whether an input may be joined by `data.patient`, so that another column would change what it holds."""
    specs = samples.request.inputs.values()
    return any((isinstance(spec, Long) and spec.file) or getattr(spec, "history", 0) for spec in specs)


def _first_labels(labels: pd.Series, groups: np.ndarray) -> pd.Series:
    """Call each group by the first of its members' names, in sorted order."""
    codes, names = pd.factorize(labels, sort=True)
    return pd.Series(names.take(pd.Series(codes).groupby(groups).transform("min")))


def _tell(samples: Samples, sentence: str, counted: str, groups: np.ndarray) -> None:
    effect = "No patient is both trained and tested on, and each counts once in the intervals."
    log.warning("%s %s %s", sentence, effect, _CURE)
    samples.read_log.statements.append(f"{sentence} {effect}")
    samples.read_log.count(counted, (np.bincount(groups)[groups] > 1).sum())
