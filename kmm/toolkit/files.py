"""The cache, safe writing, progress bars and arrays that are computed on demand."""

from kmm.data.cache import cached_folder, digest, file_digest
from kmm.data.prepared import Array, Lazy, gather
from kmm.data.records import TEXT
from kmm.files.writing import atomic, write_csv
from kmm.terminal import log, progress

__all__ = [
    "TEXT", "Array", "Lazy", "atomic", "cached_folder", "digest", "file_digest", "gather", "log", "progress",
    "write_csv",
]  # fmt: skip
