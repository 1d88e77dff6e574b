"""Columns, codes, words and gaps that predict the outcome too well to be believed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.audit.copies import MOST_LEVELS
from kmm.cohorts.audit.counts import Incidence, LabelledRows, Predictor, auroc, incidence_matrix
from kmm.cohorts.audit.events import Events
from kmm.cohorts.records import Records

PREDICTS = "predicts almost perfectly"
ABSENCE = "absence predicts"

NEAR_PERFECT_AUROC = 0.93
# A burn's size or a marker of a disease may reach the AUROC above, but hardly this one.
BEYOND_MEASUREMENT_AUROC = 0.97
NEAR_PERFECT_CORRELATION = 0.95
# An earlier measurement of the amount that is predicted may reach the correlation above, but hardly this one.
BEYOND_MEASUREMENT_CORRELATION = 0.99
# A value rules the outcome in or out if it has at most this share of the exceptions that chance would give it,
# chance would give it at least `FEWEST_EXPECTED`, and it holds `ONE_SIDED_SHARE` of all with that outcome.
EXCEPTIONS = 0.01
FEWEST_EXPECTED = 12
ONE_SIDED_SHARE = 0.1
# A subgroup is reported if this share of it has the outcome, and it holds `SIZEABLE` of all who have the outcome.
PURE = 0.95
SIZEABLE = 0.05
# How often a check of one column, or of one input's words or codes, may fire by chance.
FALSE_ALARMS = 1e-4
# Words are counted in a random part of the samples once the texts are longer than this in all.
MOST_CHARACTERS = 25_000_000


class Finding(NamedTuple):
    """`strength` orders the findings of one check on one input.

    A `decisive` finding is more than an honest predictor explains, so `kmm init` leaves its column out.
    """

    check: str
    sentence: str
    strength: float = 0
    decisive: bool = False


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The strongest first. Rounding keeps the order of the rows from breaking ties."""
    return sorted(findings, key=lambda finding: (-round(finding.strength, 6), finding.sentence))


def column_findings(column: Predictor) -> Iterator[Finding]:
    """Yield the one clearest sign, if any, that a column's values come from the outcome."""
    counts, weighted = column.marks.counts[:-1], column.marks.weighted[:-1].sum(axis=0)
    if not weighted.all():
        return
    best = max(auroc(counts), auroc(counts[::-1])) if column.numeric else 0.5
    if 5 * len(counts) <= weighted.min():  # Few enough values that ordering them by outcome cannot overfit.
        best = max(best, auroc(counts[np.argsort(counts[:, 1] / counts.sum(axis=1))]))
    evidence = (best - 0.5) ** 2 * 6 * weighted.prod() / (weighted.sum() + 1)
    one_sided = _one_sided(column.marks, len(column.levels)) if len(column.levels) <= MOST_LEVELS else None
    _, correlation, quantity = column.agreement
    if column.rows.labels.amount is not None and column.numeric and len(counts) > 2:
        if correlation >= NEAR_PERFECT_CORRELATION:
            sentence = f"The outcome has a rank correlation of {correlation:.3f} with {column.title}."
            yield Finding(PREDICTS, sentence, evidence, decisive=correlation >= BEYOND_MEASUREMENT_CORRELATION)
    elif best >= NEAR_PERFECT_AUROC and evidence > -np.log(FALSE_ALARMS):
        sentence = f"By itself, {column.title} reaches an AUROC of {best:.3f} on {counts.sum():,.0f} samples."
        decisive = best >= BEYOND_MEASUREMENT_AUROC or len(counts) == 2 or one_sided is not None
        yield Finding(PREDICTS, sentence, evidence, decisive)
    elif correlation >= NEAR_PERFECT_CORRELATION:
        sentence = f"The {quantity} has a rank correlation of {correlation:.3f} with {column.title}."
        yield Finding(PREDICTS, sentence, decisive=True)
    elif one_sided is not None:
        sentence = column.marks.contrast(one_sided, f"where {column.title} is {_quote(column.levels[one_sided])}")
        yield Finding(PREDICTS, sentence, column.marks.evidence[one_sided], decisive=True)
    else:
        yield from ranked(_telling(column.marks, column.levels, f"where {column.title} is"))[:1]


def _one_sided(marks: Incidence, levels: int) -> int | None:
    """Return the first of `levels` marks, by evidence, that rules the outcome in or out while the others leave it open.

    The mildest grade of an honest scale may have no event either, but then the next grade has few.
    """
    weighted = marks.weighted[:levels]
    expected = np.outer(weighted.sum(axis=1), marks.weighted_totals / marks.weighted_totals.sum())
    lacking = weighted <= EXCEPTIONS * expected
    graded = ((weighted < expected / 2) & (expected >= 3))[~lacking.any(axis=1)].any(axis=0)
    sizeable = (weighted >= ONE_SIDED_SHARE * marks.weighted_totals)[:, ::-1]
    chosen = (lacking & sizeable & ~graded & (expected >= FEWEST_EXPECTED)).any(axis=1)
    if not chosen.any():
        return None
    evidence = np.where(chosen, marks.evidence[:levels], 0)
    return int(evidence.argmax()) if evidence.max() > np.log(levels / FALSE_ALARMS) else None


def absence_findings(title: str, absent: np.ndarray, rows: LabelledRows) -> Iterator[Finding]:
    """Gaps are often a little informative, so only an odds ratio of three, or a gap of a fifth, is reported."""
    if not absent.any():
        return
    marks = Incidence.one_each(rows, absent.astype(np.int64), 2)
    odds = (marks.counts[:, 1] + 0.5) / (marks.counts[:, 0] + 0.5)
    gap, large = abs(marks.gap[1]), odds.max() >= 3 * odds.min()
    if gap >= (SIZEABLE if large else 0.2) and marks.evidence[1] > -np.log(FALSE_ALARMS):
        decisive = 0.5 + gap / 2 >= NEAR_PERFECT_AUROC or _one_sided(marks, 2) is not None
        yield Finding(ABSENCE, marks.contrast(1, f"that lack {title}"), marks.evidence[1], decisive)


def code_findings(records: Records, events: Events) -> dict[str, list[Finding]]:
    codes = records.frame["code"].astype("category").cat
    held = incidence_matrix(records.offsets, codes.codes.to_numpy(np.int32), len(codes.categories))
    return {
        name: _telling(Incidence.many_each(rows, held), codes.categories, "with the code")
        for name, rows in events.items()
    }


def word_findings(records: Records, events: Events, ids: pd.Series) -> dict[str, list[Finding]]:
    characters = np.bincount(records.owners, records.frame["text"].str.len(), len(records))
    order = np.argsort(pd.util.hash_pandas_object(ids, index=False).to_numpy())
    read = order[np.cumsum(characters[order]) - characters[order] < MOST_CHARACTERS]
    note = ""
    if len(read) < len(records):
        note = f" Words were counted in {len(read):,} of the {len(records):,} samples."
        records, events = records.take(read), {name: rows.take(read) for name, rows in events.items()}

    # Splitting at spaces is quick. The slow search for words then sees each distinct piece only once.
    texts = pa.chunked_array(pa.array(records.frame["text"], pa.large_string()), pa.large_string()).combine_chunks()
    pieces, offsets, distinct = _encode(pc.ascii_split_whitespace(texts))
    words, word_offsets, names = _encode(pc.split_pattern_regex(pc.utf8_lower(distinct), r"[^\pL\pN]+"))
    pieces_by_sample = incidence_matrix(offsets[records.offsets], pieces, len(distinct))
    words_by_piece = incidence_matrix(word_offsets, words, len(names))
    held = pieces_by_sample @ words_by_piece
    spelled = names.to_numpy(zero_copy_only=False)
    return {
        name: _telling(Incidence.many_each(rows, held), spelled, "with the word", note) for name, rows in events.items()
    }


def _encode(lists: Any) -> tuple[np.ndarray, np.ndarray, Any]:
    """Return the numbers of the lists' non-empty strings, the offsets that divide them, and the distinct strings."""
    strings = lists.flatten()
    filled = pc.not_equal(strings, "")
    encoded = strings.filter(filled).dictionary_encode()
    offsets = Records.offsets_of(filled.to_numpy(zero_copy_only=False))[lists.offsets.to_numpy()]
    return encoded.indices.to_numpy(), offsets, encoded.dictionary


def _telling(marks: Incidence, names: Sequence[Any], wording: str, note: str = "") -> list[Finding]:
    """Describe the named marks that nearly are the outcome, or that pick a sizeable and nearly pure subgroup."""
    # Where most samples have the outcome, a subgroup that all have it is no surprise, but one that all lack it is.
    side = int(marks.totals[1] <= 2 * marks.totals[0])
    sizes, inside = marks.counts.sum(axis=1), marks.counts[:, side]
    if not (tried := sizes >= FEW_PATIENTS)[: len(names)].any():
        return []
    subgroup = (inside >= PURE * sizes) & (inside >= SIZEABLE * marks.totals[side])
    near_copy = 0.5 + np.abs(marks.gap) / 2 >= NEAR_PERFECT_AUROC
    chosen = tried & (subgroup | near_copy)
    if not chosen.any():
        return []
    chosen &= marks.evidence > np.log(max(tried.sum(), 1) / FALSE_ALARMS)
    findings = []
    for mark in np.flatnonzero(chosen[: len(names)]).tolist():
        if marks.shared(mark):
            sentence = marks.contrast(mark, f"{wording} {_quote(names[mark])}") + note
            findings.append(Finding(PREDICTS, sentence, marks.evidence[mark], decisive=near_copy[mark]))
    return findings


def _quote(name: Any) -> str:
    return repr(name[:80]) if isinstance(name, str) else f"{name:g}"
