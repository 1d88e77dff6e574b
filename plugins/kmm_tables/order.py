"""The order of a long file's records."""

import numpy as np
import pandas as pd

# The column that numbers the pieces of one note or film.
CHUNK = "chunk"


def by_content(content: pd.DataFrame, made: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Sort the `usable` rows by time, and those of one moment by content, so that the file's order does not matter."""
    return content.assign(made=made).take(usable).sort_values(["made", *content]).index.to_numpy()


def by_chunk(chunks: np.ndarray, keys: np.ndarray, made: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Sort the `usable` rows by time, and a key's rows of one moment by their chunk.

    Where a chunk's number repeats, the rows are of several notes, which only the file's order tells apart.
    """
    rows = pd.DataFrame({"key": keys, "made": made, "chunk": chunks}).take(usable)
    several = rows.duplicated().groupby([rows["key"], rows["made"]], dropna=False).transform("any")
    rows["chunk"] = rows["chunk"].mask(several, 0)
    return usable[np.lexsort([rows["chunk"], rows["made"]])]


def item_numbers(owners: np.ndarray, made: np.ndarray, chunks: np.ndarray | None) -> np.ndarray:
    """Number each sample's notes or films from 0, given its vectors in order. The chunks of one share its number."""
    starts = np.ones(len(owners), bool)
    if chunks is not None:
        same_moment = np.diff(np.nan_to_num(made)) == 0
        starts[1:] = ~((np.diff(owners) == 0) & same_moment & (np.diff(chunks) > 0))
    items = np.cumsum(starts)
    return items - items[np.searchsorted(owners, owners)]
