"""Conformance checks for preparers."""

import tempfile
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kmm.base.text import TEXT
from kmm.cohorts.prepared import Prepared, gather
from kmm.cohorts.records import Records
from kmm.recipe.inputs import KINDS
from kmm.roles.preparer import Preparer
from kmm.testing import examples
from kmm.testing.assertions import check, contents, fresh, require, require_private, same, saved_and_read
from kmm.testing.examples import RARE_NUMBER, RARE_WORD

_SAMPLES = np.arange(len(examples.LENGTHS))
# The first patient has ten samples, so that counting samples instead of patients shows.
_PATIENTS = (_SAMPLES - 9).clip(min=0)
_TOLERANCE = 1e-5


def check_preparer(preparer: type[Preparer] | Preparer, /, **settings: Any) -> None:
    """Check a preparer's shapes, absent input, independence from the batch, counts, new values, saving and privacy.

    It is given invented inputs of the form that it `takes`. It need not be registered.

    Args:
        preparer: The class, or an instance whose settings are copied.
        **settings: Its constructor's arguments.

    Raises:
        AssertionError: A check failed. The message names it.

    Example:
        >>> import kmm, kmm_text
        >>> kmm.testing.check_preparer(kmm_text.Ngrams, vocabulary=100)
    """
    plugin = fresh(preparer, Preparer, settings)
    with tempfile.TemporaryDirectory() as folder:
        with check(plugin, "declarations"):
            require(plugin.takes and plugin.gives, "takes and gives must name forms.")
            trial = _Trial(plugin, Path(folder))
        trial.run()


class _Trial:
    """A preparer behind the fitted preparers that lead to the form that it takes."""

    def __init__(self, preparer: Preparer, folder: Path) -> None:
        self.preparer, self.earlier = preparer, examples.preparers_to(preparer.takes, [])
        self.records = examples.records([*self.earlier, preparer][0].takes, folder)
        self.data = examples.fit_in_turn(self.earlier, self.records)

    def run(self) -> None:
        preparer, data = self.preparer, self.data
        given = deepcopy(contents(data, _SAMPLES))
        with check(preparer, "shapes"):
            preparer.fit(data, _PATIENTS)
            require(isinstance(getattr(preparer, "state", None), dict), "fit must set self.state to a dictionary.")
            state, result = deepcopy(preparer.state), preparer.transform(data)
            self._check_shapes(result, len(data))
        with check(preparer, "transforming"):
            require(same(contents(data, _SAMPLES), given), "it changes its input, which others read too. Copy it.")
            self._check_shapes(preparer.transform(self._input(_with_rare_values(self.records))), len(data))
            require(same(preparer.state, state), "transform changes its state.")
        with check(preparer, "absent input"):
            absent = _SAMPLES[data.lengths == 0]
            require(not result.lengths[absent].any(), "a sample without the input must stay without it.")
            self._check_shapes(preparer.transform(self._input(self.records.take(absent))), len(absent))
        with check(preparer, "independence from the batch"):
            for draw in preparer.draws():
                self._check_independence(draw)
        with check(preparer, "counts"):
            lost_records = isinstance(result, Records) and result.offsets[-1] < data.offsets[-1]
            filled = preparer.takes == "table" and not (
                isinstance(result, Records) and result.frame.isna().any(axis=None)
            )
            if lost_records or filled:
                require(any(result.counts.values()), "it drops records or fills gaps, but says nothing in counts.")
        with check(preparer, "saving"):
            restored = fresh(preparer, Preparer, {})
            restored.state = saved_and_read(preparer.state)
            alike = same(contents(restored.transform(data), _SAMPLES), contents(result, _SAMPLES), _TOLERANCE)
            require(alike, "a loaded preparer gives another result. Keep all that it learns in self.state.")
        with check(preparer, "privacy"):
            self._check_privacy()

    def _input(self, records: Records) -> Any:
        data: Any = records
        for earlier in self.earlier:
            data = earlier.transform(data)
        return replace(data, counts={})

    def _check_shapes(self, result: Any, samples: int) -> None:
        form = self.preparer.gives
        if form in KINDS:
            require(isinstance(result, Records) and result.kind == form, f"it must return kmm.Records of kind {form}.")
            require(len(result.frame) == result.offsets[-1], "the offsets must divide all of the frame's rows.")
        else:
            require(isinstance(result, Prepared), f"it gives {form}, so it must return a kmm.Prepared.")
            saved_and_read(dict(result.sizes))
            for name, array in result.arrays.items():
                require(array.shape[0] == result.offsets[-1], f"{name!r} must have a row for each step in the offsets.")
                require(array.dtype in (np.float32, np.int32, np.uint8), f"{name!r} must be float32, int32 or uint8.")
                if array.shape[0]:
                    require(
                        np.isfinite(gather(array, np.arange(array.shape[0]))).all(), f"{name!r} holds NaN or infinity."
                    )
        require(len(result) == samples, f"it returns {len(result)} samples for {samples}.")

    def _check_independence(self, preparer: Preparer) -> None:
        together = preparer.transform(self.data)
        for rows in (*np.split(_SAMPLES[:6], 6), _SAMPLES[::-1]):
            apart = preparer.transform(self._input(self.records.take(rows)))
            require(
                same(contents(apart, np.arange(len(rows))), contents(together, rows), _TOLERANCE),
                "a sample's result depends on the other samples, or on their order.",
            )

    def _check_privacy(self) -> None:
        preparer, data = fresh(self.preparer, Preparer, {}), self._input(_with_rare_values(self.records))
        preparer.fit(data, _PATIENTS)
        numbers = [RARE_NUMBER]
        if isinstance(data, Prepared):
            # The outlier is the largest number of all, also once it is scaled.
            arrays = contents(data, _SAMPLES)["arrays"].values()
            numbers += [array.max() for array in arrays if array.dtype.kind == "f" and array.size and array.max() > 3]
        require_private(preparer.state, [RARE_WORD], numbers)


def _with_rare_values(records: Records) -> Records:
    """Give all of the first patient's records a word of their own, and the first one an outlier."""
    frame, own = records.frame.copy(), _PATIENTS[records.owners] == 0
    for name in {"category", "code", "text"} & set(frame):
        frame[name] = frame[name].astype(TEXT).mask(own, RARE_WORD)
    if "code" in frame:
        frame["code"] = frame["code"].astype("category")
    for name in {"other", "value"} & set(frame):
        frame.loc[0, name] = frame[name].dtype.type(RARE_NUMBER)
    matrix = deepcopy(records.matrix)
    if matrix is not None:
        matrix[0, 0] = RARE_NUMBER
    return replace(records, frame=frame, matrix=matrix)
