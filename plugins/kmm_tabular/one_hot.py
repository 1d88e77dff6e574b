"""A table's row as one flat token."""

import numpy as np

import kmm
from kmm.toolkit.files import Lazy

_MOST_CELLS_HELD = 1 << 23


@kmm.register("one_hot")
class OneHot(kmm.Preparer):
    """Puts the scaled numbers and a 0/1 column for each level of each category side by side.

    Example:
        >>> import kmm
        >>> from kmm_tabular import OneHot, Scale
        >>> kmm.Table(columns=["age", "sex"], prepare=[Scale(), OneHot()]).to_plain()
        {'kind': 'table', 'prepare': ['scale', 'one_hot'], 'columns': ['age', 'sex']}
    """

    takes, gives = "columns", "tokens"

    def transform(self, data: kmm.Prepared) -> kmm.Prepared:
        numbers, categories = data.arrays["numbers"], data.arrays["categories"]
        *starts, width = np.cumsum([numbers.shape[1], *data.sizes["levels"]]).tolist()

        def fetch(rows: np.ndarray) -> np.ndarray:
            tokens = np.zeros((len(rows), width), np.float32)
            tokens[:, : numbers.shape[1]] = numbers[rows]
            np.put_along_axis(tokens, categories[rows] + np.array(starts, np.int64), 1, axis=1)
            return tokens

        steps = numbers.shape[0]
        lazy = Lazy((steps, width), np.dtype(np.float32), fetch)
        tokens = lazy if steps * width > _MOST_CELLS_HELD else fetch(np.arange(steps))
        return kmm.Prepared(data.offsets, {"tokens": tokens})
