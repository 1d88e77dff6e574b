"""Features of films or notes that were computed elsewhere."""

from pathlib import Path

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT, cached_folder
from kmm.toolkit.sources import read_vectors, table_digest
from kmm_mimic.database import load
from kmm_mimic.input_records import InputRecords, Linked

# The first of these that a file has says what its vectors describe.
_KEYS = ("dicom_id", "note_id", "hadm_id")
_NOT_FEATURES = (*_KEYS, "subject_id", "study_id", "chunk")


class VectorFile:
    """A file of vectors, memory-mapped from the cache. Rows with one `key` are in the order of `chunk`, if given."""

    def __init__(self, path: Path, spec: kmm.Vectors) -> None:
        def build(folder: Path) -> None:
            keys, matrix = read_vectors(path, spec, _NOT_FEATURES)
            key = next((key for key in _KEYS if key in keys), None)
            if key is None:
                raise kmm.KmmError(f"{path} needs a column dicom_id for films, or note_id or hadm_id for notes.")
            if "chunk" in keys:
                keys = keys.sort_values("chunk", key=lambda chunk: chunk.str.zfill(12), kind="stable")
            keys[[key]].reset_index(names="row").to_parquet(folder / "keys.parquet")
            np.save(folder / "matrix.npy", matrix)

        self.name, self.digest = path.name, table_digest(path)
        folder = cached_folder("cohorts", ["vectors", self.digest, spec.columns], build)
        self.rows = load(folder / "keys.parquet")
        self.key = self.rows.columns[1]
        self.matrix = np.load(folder / "matrix.npy", mmap_mode="r")

    def attach(self, linked: Linked, samples: int, optional: bool) -> InputRecords:
        """Return the vectors of the linked films or notes."""
        items = pd.DataFrame({"sample": linked.items["sample"], self.key: linked.items[self.key].astype(TEXT)})
        rows = self.rows.astype({self.key: TEXT}).dropna()
        known = items[self.key].isin(rows[self.key])
        if len(items) and not known.any() and not optional:
            raise kmm.KmmError(f"No {self.key} in {self.name} belongs to a stay in the cohort. Check the file's ids.")
        linked = linked._replace(items=items).keep(known, "with no vector in the file")
        items = linked.items.assign(item=linked.items.groupby("sample").cumcount())
        vectors = items.merge(rows.reset_index(names="order"), on=self.key).sort_values(["sample", "item", "order"])
        return linked._replace(items=vectors).as_records("vectors", ["row", "item"], samples, self.matrix)
