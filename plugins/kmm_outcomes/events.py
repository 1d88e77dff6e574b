"""Reading whether the event happened, however the column spells it."""

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.sources import NO, YES

Spelling = str | int | bool | tuple[str | int, ...] | None


def read_events(cohort: kmm.Cohort, column: str, positive: Spelling) -> np.ndarray:
    """Return 0 or 1 for each sample. Case, padding and `1.0` for `1` make no difference."""
    codes, values = pd.factorize(cohort.attributes[column])
    if len(missing := np.flatnonzero(codes < 0)):
        raise kmm.KmmError(
            f"{cohort.place(missing[0], column)}: the outcome is missing ({len(missing)} in all). "
            "Fill it in or remove those rows; kmm does not guess it."
        )
    spelled = [_spell(value) for value in values]
    if positive is None:
        wanted = YES
    else:
        wanted = {_spell(value) for value in (positive if isinstance(positive, tuple) else [positive])}
        if set(spelled) <= YES | NO:
            wanted = YES if wanted <= YES else NO if wanted <= NO else wanted
    # A stray third value beside a clean yes and no is a slip of the keyboard, not a third class.
    yes_or_no = positive is None or (wanted <= YES | NO and YES & set(spelled) and NO & set(spelled))
    odd = [code for code, value in enumerate(spelled) if value not in YES | NO]
    if odd and yes_or_no and (positive is None or not spelled[odd[0]].isdigit()):
        raise kmm.KmmError(
            f"{cohort.place(int(np.argmax(codes == odd[0])), column)}: this value is neither yes nor no. "
            "Correct it or, if the column has other classes, name the event's value in outcome.positive."
        )
    return np.array([value in wanted for value in spelled], np.int8)[codes]


def _spell(value: object) -> str:
    return " ".join(str(value).casefold().split()).removesuffix(".0")
