"""One row of a verdict, and the row that the pages of runs and studies share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

CAUTIONS = "What limits these results?"
Tone = Literal["good", "doubtful", "bad", "unknown"]


class Answer(NamedTuple):
    """A question with its answer. `summary` is set in bold, and `details` under it."""

    question: str
    tone: Tone
    summary: str
    details: Sequence[str] = ()


def cautions(warnings: Sequence[str]) -> list[Answer]:
    """Return the row that opens a verdict when the source gave warnings, such as that it used hindsight."""
    if not warnings:
        return []
    return [Answer(CAUTIONS, "bad", " ".join(warnings))]
