"""`kmm embed`: a model's vectors as a file."""

from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from kmm.base.errors import KmmError
from kmm.base.writing import atomic
from kmm.model.model import Model
from kmm.model.sourcing import Data


def write_vectors(model: Model, data: Data, path: Path) -> int:
    """Write what `model.embed` returns, for its owner's eyes alone, and return the number of samples."""
    if path.suffix.lower() != ".parquet":
        raise KmmError(f"The vectors are written as Parquet, so --out should end in .parquet, but is {path}.")
    if path.exists() and not _holds_vectors(path):
        raise KmmError(f"{path} exists and is not an earlier result of this command. Choose another --out.")
    vectors = model.embed(data)
    with atomic(path, private=True) as scratch:
        vectors.to_parquet(scratch, index=False)
    return len(vectors)


def _holds_vectors(path: Path) -> bool:
    try:
        first, *others = parquet.read_schema(path).names
    except (OSError, pa.ArrowInvalid):
        return False
    return first == "id" and "fused_0" in others and all(name.startswith(("fused_", "input_")) for name in others)
