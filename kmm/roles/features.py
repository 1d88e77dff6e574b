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

    Example:
        >>> import kmm, numpy as np
        >>> ward = kmm.FeatureBlock("clinical", "categories", np.array([[2], [0]]), levels=(3,))
        >>> ward.one_hot().toarray()
        array([[0., 0., 1.],
               [1., 0., 0.]], dtype=float32)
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

    kmm makes them, and passes them to a learner's `fit` and `score`.

    Example:
        >>> import kmm
        >>> @kmm.register("nosy")
        ... class Nosy(kmm.Learner):
        ...     def rehearse(self, features):
        ...         print([(block.input, block.kind) for block in features.blocks()], features.matrix().dtype)
        >>> findings = kmm.validate(kmm.Recipe.load("recipe.yaml").override({"learners": ["nosy"]}))
        [('clinical', 'categories'), ('clinical', 'numbers')] float32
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
        if matrix.nnz <= np.iinfo(np.int32).max:  # scikit-learn's trees and solvers refuse 64-bit indices
            matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
        return matrix if any(sparse.issparse(block.matrix) for block in blocks) else matrix.toarray()
