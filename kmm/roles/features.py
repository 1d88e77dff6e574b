"""What a learner is given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from kmm.cohorts.cohort import Cohort
from kmm.cohorts.prepared import Prepared


@dataclass(frozen=True)
class FeatureBlock:
    """Some of an input's features, with a row for each sample. An absent input's are zero.

    Attributes:
        input: The input's name.
        kind: `numbers` are few, scaled and chosen by the user. `categories` are codes below `levels`. `many` are
            derived in bulk, so that most of them are useless. So are a text's `terms`.
        matrix: A NumPy array or a SciPy CSR array.
        levels: For `categories`, each column's number of codes.
    """

    input: str
    kind: Literal["numbers", "categories", "many", "terms"]
    matrix: Any
    levels: tuple[int, ...] = ()

    def one_hot(self) -> Any:
        """Return `matrix`, with a sparse column of 0 and 1 for each level of each category."""
        if self.kind != "categories":
            return self.matrix
        *starts, width = np.cumsum([0, *self.levels])
        columns = (self.matrix + np.array(starts)).ravel()
        offsets = np.arange(len(self.matrix) + 1) * len(starts)
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, offsets), (len(self.matrix), width))


class Features:
    """Some samples' inputs, prepared as the training side's were. All learners share one, and must not change it.

    Each form is computed when it is first asked for. `len(features)` is the number of samples.
    """

    def __len__(self) -> int:
        return len(self.cohort)

    @property
    def cohort(self) -> Cohort:
        """The samples with their raw records, but for images, which are their frozen encoder's vectors."""
        raise NotImplementedError

    @property
    def imputations(self) -> Sequence[Features]:
        """The same samples under each imputation that the recipe makes, these first."""
        raise NotImplementedError

    def tokens(self) -> dict[str, Prepared]:
        """Return each input as its first encoder takes it. Only a learner that `takes` tokens may ask."""
        raise NotImplementedError

    def blocks(self) -> list[FeatureBlock]:
        """Return every input as rows, in blocks of one kind each."""
        raise NotImplementedError

    def matrix(self) -> Any:
        """Return all features as one float32 matrix with no gaps, as scikit-learn takes it.

        It is a SciPy CSR array if there is text or events, and a NumPy array otherwise.
        """
        blocks = self.blocks()
        matrix = sparse.hstack([sparse.csr_array(block.one_hot()) for block in blocks], "csr", np.float32)
        return matrix if any(sparse.issparse(block.matrix) for block in blocks) else matrix.toarray()
