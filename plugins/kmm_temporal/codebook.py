"""Which codes of events are known, and the scale of each one's values."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

import kmm
from kmm.toolkit.settings import FEW_PATIENTS, State, robust_scale

MOST_DEVIATIONS = 6.0
_BLOCK_EVENTS = 1 << 19
_WIDTH_STEP = 32


class KnownEvents(NamedTuple):
    """The events with a known code, of some whole samples.

    Attributes:
        samples: How many samples these are.
        owner: Each event's sample, from 0.
        code: Its code's position in the codebook.
        hours: Its age at the prediction time. What holds at all times is as new as can be.
        score: Its value on the code's scale, or NaN.
    """

    samples: int
    owner: np.ndarray
    code: np.ndarray
    hours: np.ndarray
    score: np.ndarray


def learn_codebook(data: kmm.Records, patients: np.ndarray, most_codes: int) -> State:
    """Return the `codes`, and a `centre` and `factor` for each whose values vary. Those come first, commonest first."""
    names, code, value = columns(data)
    kept = commonest(data, patients, most_codes)
    valued = np.flatnonzero(np.isfinite(value))
    valued = valued[np.argsort(code[valued], kind="stable")]
    starts = np.searchsorted(code[valued], np.arange(len(names) + 1))
    whose = np.repeat(patients.astype(np.int32), data.lengths)
    scales = {}
    for number in kept:
        own = valued[starts[number] : starts[number + 1]]
        scales[number] = robust_scale(value[own].astype(float), whose[own])
    measured = [number for number in kept if scales[number][1]]
    centre, factor = np.reshape([scales[number] for number in measured], (-1, 2)).T
    plain = [number for number in kept if not scales[number][1]]
    return {"codes": [names[number] for number in measured + plain], "centre": centre, "factor": factor}


def known_events(data: kmm.Records, codebook: State, counts: Counter[str]) -> Iterator[KnownEvents]:
    """Yield the samples' events in blocks, with their values scaled as `scale` does a table's."""
    _, code, value = columns(data)
    hours, position, measures = data.hours, positions_in(data, codebook["codes"]), len(codebook["centre"])
    for lengths, events in blocks(data):
        known, late = position[code[events]] >= 0, hours[events] < 0
        counts["events with a rare or unknown code"] += int((~known).sum())
        counts["events after the prediction time"] += int((known & late).sum())
        kept = known & ~late
        column, amount = position[code[events][kept]], value[events][kept]
        valued = np.isfinite(amount) & (column < measures)
        counts["values left out: infinite, or of a code whose values hardly varied in training"] += int(
            (~np.isnan(amount) & ~valued).sum()
        )
        measure, score = column[valued], np.full(len(column), np.nan)
        score[valued] = 2 * np.arcsinh((amount[valued] - codebook["centre"][measure]) * codebook["factor"][measure] / 2)
        extreme = column[np.abs(score) > MOST_DEVIATIONS]
        counts.update(f"{codebook['codes'][number]}: extreme values capped" for number in extreme)
        yield KnownEvents(
            samples=len(lengths),
            owner=np.repeat(np.arange(len(lengths)), lengths)[kept],
            code=column,
            hours=np.nan_to_num(hours[events][kept]).astype(float),
            score=score.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS),
        )


def columns(data: kmm.Records) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the codes' names, each event's position among them, and each event's value."""
    code = data.frame["code"].array
    return [str(name) for name in code.categories], code.codes, data.frame["value"].to_numpy()


def positions_in(data: kmm.Records, codes: list[str]) -> np.ndarray:
    """Return the position in `codes` of each of the data's own, or -1. A missing code, itself -1, leads to -1 too."""
    return np.append(pd.Index(codes, dtype=object).get_indexer(columns(data)[0]), -1)


def commonest(data: kmm.Records, patients: np.ndarray, most: int) -> list[int]:
    """Return the codes that the most patients have, and that enough have for them to be saved."""
    names, code, _ = columns(data)
    seen = patients_with(data, code >= 0, patients)
    shared = np.flatnonzero(seen >= FEW_PATIENTS).tolist()
    return sorted(shared, key=lambda number: (-seen[number], names[number]))[:most]


def patients_with(data: kmm.Records, marked: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Count the patients who have a marked event of each code."""
    names, code, _ = columns(data)
    offsets = data.offsets if marked.all() else data.offsets_of(marked)[data.offsets]
    by_sample = sparse.csr_array((np.ones(offsets[-1], bool), code[marked], offsets), (len(data), len(names)))
    numbers, patient = np.unique(patients, return_inverse=True)
    owns = sparse.csr_array((np.ones(len(data), bool), (patient, np.arange(len(data)))), (len(numbers), len(data)))
    return np.bincount((owns @ by_sample).indices, minlength=len(names))


def blocks(data: kmm.Records) -> Iterator[tuple[np.ndarray, slice]]:
    """Yield the lengths and the events of a few whole samples at a time, which keeps the working arrays small."""
    cuts = np.unique(np.searchsorted(data.offsets, np.arange(_BLOCK_EVENTS, data.offsets[-1], _BLOCK_EVENTS)))
    for first, last in pairwise([0, *cuts, len(data)]):
        yield np.diff(data.offsets[first : last + 1]), slice(data.offsets[first], data.offsets[last])


def spare_columns(width: int) -> int:
    """At least one, and enough to round the width up, so that folds mostly share one compiled network."""
    return _WIDTH_STEP - width % _WIDTH_STEP


def runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each run of equal keys starts, and its length."""
    starts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
    return starts, np.diff(starts, append=len(keys))
