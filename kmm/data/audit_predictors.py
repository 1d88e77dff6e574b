"""Columns, codes, words and gaps that predict the outcome too well to be believed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmm.data.audit_counts import Column, Marks, Rows, incidence
from kmm.data.records import Records
from kmm.roles import FEW_PATIENTS

PREDICTS = "predicts almost perfectly"
ABSENCE = "absence predicts"

NEAR_PERFECT_AUROC = 0.93
# A subgroup is reported if this share of it has the outcome, and it holds `SIZEABLE` of all who have the outcome.
PURE = 0.95
SIZEABLE = 0.05
# How often a check of one column, or of one input's words or codes, may fire by chance.
FALSE_ALARMS = 1e-4
# Words are counted in a random part of the samples once the texts are longer than this in all.
MOST_CHARACTERS = 25_000_000


class Finding(NamedTuple):
    """`strength` orders the findings of one check on one input."""

    check: str
    sentence: str
    strength: float = 0


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The strongest first. Rounding keeps the order of the rows from breaking ties."""
    return sorted(findings, key=lambda finding: (-round(finding.strength, 6), finding.sentence))


def column_findings(column: Column) -> Iterator[Finding]:
    """Yield the one clearest sign, if any, that a column's values come from the outcome."""
    counts, weighted = column.marks.counts[:-1], column.marks.weighted[:-1].sum(axis=0)
    if not weighted.all():
        return
    auroc = max(_auroc(counts), _auroc(counts[::-1])) if column.numeric else 0.5
    if 5 * len(counts) <= weighted.min():  # Few enough values that ordering them by outcome cannot overfit.
        auroc = max(auroc, _auroc(counts[np.argsort(counts[:, 1] / counts.sum(axis=1))]))
    evidence = (auroc - 0.5) ** 2 * 6 * weighted.prod() / (weighted.sum() + 1)
    if auroc >= NEAR_PERFECT_AUROC and evidence > -np.log(FALSE_ALARMS):
        sentence = f"By itself, {column.title} reaches an AUROC of {auroc:.3f} on {counts.sum():,.0f} samples."
        yield Finding(PREDICTS, sentence, evidence)
    elif (correlation := column.against_time[0]) >= 0.95:
        yield Finding(PREDICTS, f"The follow-up time has a rank correlation of {correlation:.3f} with {column.title}.")
    else:
        yield from ranked(_telling(column.marks, column.levels, f"where {column.title} is"))[:1]


def _auroc(counts: np.ndarray) -> float:
    """`counts` holds the rows without and with the event at each score, from the lowest."""
    without, having = counts.T
    return having @ (np.cumsum(without) - without / 2) / (having.sum() * without.sum())


def absence_findings(title: str, absent: np.ndarray, rows: Rows) -> Iterator[Finding]:
    """Gaps are often a little informative, so only an odds ratio of three, or a gap of a fifth, is reported."""
    marks = Marks.one_each(rows, absent.astype(np.int64), 2)
    odds = (marks.counts[:, 1] + 0.5) / (marks.counts[:, 0] + 0.5)
    gap, large = abs(marks.gap[1]), odds.max() >= 3 * odds.min()
    if gap >= (SIZEABLE if large else 0.2) and marks.evidence[1] > -np.log(FALSE_ALARMS):
        yield Finding(ABSENCE, marks.contrast(1, f"that lack {title}"), marks.evidence[1])


def code_findings(records: Records, rows: Rows) -> list[Finding]:
    codes = records.frame["code"].astype("category").cat
    held = incidence(records.offsets, codes.codes.to_numpy(np.int32), len(codes.categories))
    return _telling(Marks(rows, held), codes.categories, "with the code")


def word_findings(records: Records, rows: Rows, ids: pd.Series) -> list[Finding]:
    characters = np.bincount(records.owners, records.frame["text"].str.len(), len(records))
    order = np.argsort(pd.util.hash_pandas_object(ids, index=False).to_numpy())
    read = order[np.cumsum(characters[order]) - characters[order] < MOST_CHARACTERS]
    note = ""
    if len(read) < len(records):
        note = f" Words were counted in {len(read):,} of the {len(records):,} samples."
        records, rows = records.take(read), rows.take(read)

    # Splitting at spaces is quick. The slow search for words then sees each distinct piece only once.
    texts = pa.chunked_array(pa.array(records.frame["text"], pa.large_string()), pa.large_string()).combine_chunks()
    pieces, offsets, distinct = _encode(pc.ascii_split_whitespace(texts))
    words, word_offsets, names = _encode(pc.split_pattern_regex(pc.utf8_lower(distinct), r"[^\pL\pN]+"))
    held = incidence(offsets[records.offsets], pieces, len(distinct)) @ incidence(word_offsets, words, len(names))
    found = _telling(Marks(rows, held), names.to_numpy(zero_copy_only=False), "with the word")
    return [finding._replace(sentence=finding.sentence + note) for finding in found]


def _encode(lists: Any) -> tuple[np.ndarray, np.ndarray, Any]:
    """Return the numbers of the lists' non-empty strings, the offsets that divide them, and the distinct strings."""
    strings = lists.flatten()
    filled = pc.not_equal(strings, "")
    encoded = strings.filter(filled).dictionary_encode()
    offsets = Records.offsets_of(filled.to_numpy(zero_copy_only=False))[lists.offsets.to_numpy()]
    return encoded.indices.to_numpy(), offsets, encoded.dictionary


def _telling(marks: Marks, names: Sequence[Any], wording: str) -> list[Finding]:
    """Describe the named marks that nearly are the outcome, or that pick a sizeable and nearly pure subgroup."""
    # Where most samples have the outcome, a subgroup that all have it is no surprise, but one that all lack it is.
    side = int(marks.totals[1] <= 2 * marks.totals[0])
    sizes, inside = marks.counts.sum(axis=1), marks.counts[:, side]
    subgroup = (inside >= PURE * sizes) & (inside >= SIZEABLE * marks.totals[side])
    tried = sizes >= FEW_PATIENTS
    chosen = tried & (subgroup | (0.5 + np.abs(marks.gap) / 2 >= NEAR_PERFECT_AUROC))
    chosen &= marks.evidence > np.log(max(tried.sum(), 1) / FALSE_ALARMS)
    return [
        Finding(PREDICTS, marks.contrast(mark, f"{wording} {_quote(names[mark])}"), marks.evidence[mark])
        for mark in np.flatnonzero(chosen[: len(names)]).tolist()
        if marks.shared(mark)
    ]


def _quote(name: Any) -> str:
    return repr(name[:80]) if isinstance(name, str) else f"{name:g}"
