"""The cache, safe writing, progress bars and arrays that are computed on demand."""

from kmm.base.cache import cached_folder, digest, file_digest
from kmm.base.images import data_url, open_image
from kmm.base.terminal import log, progress
from kmm.base.text import TEXT
from kmm.base.writing import atomic, write_csv
from kmm.cohorts.prepared import Array, Lazy, gather

__all__ = [
    "TEXT", "Array", "Lazy", "atomic", "cached_folder", "data_url", "digest", "file_digest", "gather", "log",
    "open_image", "progress", "write_csv",
]  # fmt: skip
