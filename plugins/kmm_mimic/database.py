"""SQL on the CSV files, in bounded memory, with each result kept in the cache."""

from __future__ import annotations

import csv
import glob
import gzip
import hashlib
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import kmm
from kmm.toolkit.files import TEXT, cached_folder, file_digest

_SETTINGS: dict[str, Any] = {
    "memory_limit": "400MB",
    "threads": min(os.cpu_count() or 1, 4),
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_TYPES = {
    "BIGINT": ("subject_id", "hadm_id", "study_id", "itemid", "studydate", "note_seq"),
    "INTEGER": ("hospital_expire_flag", "anchor_age", "anchor_year", "icd_version"),
    "DOUBLE": ("studytime", "valuenum"),
    "TIMESTAMP": ("admittime", "dischtime", "deathtime", "edregtime", "dod", "charttime", "storetime", "starttime"),
}
_TYPE_OF = {column: name for name, columns in _TYPES.items() for column in columns}
_OLD_NAMES = {"ethnicity": "race"}
_DAMAGED = "{} is cut short or damaged. Download it again, and check it against PhysioNet's SHA256SUMS.txt."


class Database:
    """The files of one reading, by table name."""

    def __init__(self, paths: Mapping[str, Path]) -> None:
        self.paths = paths
        self.digests: dict[str, str] = {}
        self._connections: set[Any] = set()
        self._stopped = False

    def digest(self, table: str) -> str:
        if table not in self.digests:
            with self._reading(table):
                self.digests[table] = file_digest(self.paths[table])
        return self.digests[table]

    def header(self, table: str) -> list[str]:
        """Return the table's column names, in lower case and as the latest release has them."""
        path = self.paths[table]
        opener: Any = gzip.open if path.suffix == ".gz" else open
        with self._reading(table), opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="") as file:
            names = [name.strip().lower() for name in next(csv.reader([file.readline(10_000)]))]
        return [_OLD_NAMES.get(name, name) for name in names]

    def read(self, table: str, columns: Sequence[str]) -> pd.DataFrame:
        """Return these columns of a table that is small enough to hold."""
        return load(self.query(table, columns, f"SELECT {', '.join(columns)} FROM records"))

    def query(self, table: str, columns: Sequence[str], sql: str, **frames: pd.DataFrame) -> Path:
        """Return a Parquet file with the result of `sql`, which streams through `table` under the name `records`.

        Args:
            table: The table's name.
            columns: Its columns that `sql` reads.
            sql: A SELECT. Each join's right side is the one held in memory.
            frames: Further tables that it can name.
        """
        frame_keys = {name: frame_digest(frame) for name, frame in frames.items()}

        def build(folder: Path) -> None:
            parameters = {
                "path": glob.escape(str(self.paths[table].absolute())),
                "schema": self._schema(table, columns),
                # DuckDB finds the rows of a file's later pieces by trial, which texts of many lines can defeat.
                "parallel": table not in ("discharge", "radiology"),
                "result": str(folder / "result.parquet"),
            }
            with self._connected(table, folder) as connection:
                for name, frame in frames.items():
                    connection.register(name, pa.Table.from_pandas(frame, preserve_index=False))
                connection.execute(
                    f"""COPY (
                        WITH records AS NOT MATERIALIZED (
                            FROM read_csv($path, columns = $schema, parallel = $parallel, auto_detect = false,
                                header = true, delim = ',', quote = '"', escape = '"', hive_partitioning = false,
                                buffer_size = 8_388_608, max_line_size = 4_000_000)
                        ) FROM ({sql})
                    ) TO $result (FORMAT parquet, ROW_GROUP_SIZE {2048 if "text" in columns else 122880})""",
                    parameters,
                )

        return cached_folder("cohorts", [self.digest(table), sql, frame_keys], build) / "result.parquet"

    def together(self, *jobs: Callable[[], Any]) -> list[Any]:
        """Run the jobs side by side and return their results. A failure or Ctrl-C stops the queries under way."""
        with ThreadPoolExecutor(len(jobs)) as pool:
            futures = [pool.submit(job) for job in jobs]
            try:
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                self._stopped = True
                for connection in self._connections.copy():
                    with suppress(Exception):  # It may have closed since the copy was made.
                        connection.interrupt()
                raise
        return [future.result() for future in futures]

    def _schema(self, table: str, columns: Sequence[str]) -> dict[str, str]:
        header = self.header(table)
        if odd := [column for column in columns if header.count(column) != 1]:
            raise kmm.KmmError(
                f"{self.paths[table]} needs exactly one column with each of these names: {', '.join(odd)}. "
                "Use a comma-separated file with its header, as PhysioNet publishes them."
            )
        return dict(
            (name, _TYPE_OF.get(name, "VARCHAR")) if name in columns else (f"unused_{position}", "VARCHAR")
            for position, name in enumerate(header)
        )

    @contextmanager
    def _reading(self, table: str) -> Iterator[None]:
        try:
            yield
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise kmm.KmmError(_DAMAGED.format(self.paths[table])) from None
        except OSError as error:
            raise kmm.KmmError(f"Cannot read {self.paths[table]}: {error.strerror}.") from None

    @contextmanager
    def _connected(self, table: str, folder: Path) -> Iterator[Any]:
        import duckdb

        connection = duckdb.connect(config=_SETTINGS | {"temp_directory": str(folder / "spill")})
        self._connections.add(connection)
        try:
            # DuckDB cannot tell a gzip file's size, and might otherwise choose to hold labevents in memory.
            connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
            connection.execute("SET enable_progress_bar = false")
            if self._stopped:
                raise duckdb.InterruptException
            yield connection
        except (duckdb.IOException, duckdb.InvalidInputException, duckdb.ConversionException) as error:
            # DuckDB's message quotes the row, so only its place is passed on.
            raise _explained(self.paths[table], str(error)) from None
        finally:
            self._connections.discard(connection)
            connection.close()
            shutil.rmtree(folder / "spill", ignore_errors=True)


def load(result: Path, columns: Sequence[str] | None = None) -> pd.DataFrame:
    return pq.ParquetFile(result).read(columns).to_pandas(types_mapper={pa.string(): TEXT}.get)


def frame_digest(frame: pd.DataFrame) -> str:
    return hashlib.sha256(pd.util.hash_pandas_object(frame, index=False).to_numpy()).hexdigest()


def _explained(path: Path, message: str) -> Exception:
    if line := re.search(r"CSV Error on Line: (\d+)", message):
        column = re.search(r'Error when converting column "(\w+)"', message)
        if column and column[1] in _TYPE_OF:
            wanted = "a time such as 2150-01-31 14:30:00" if _TYPE_OF[column[1]] == "TIMESTAMP" else "a number"
            return kmm.KmmError(f"{path}, row {line[1]}, column {column[1]!r}: this should be {wanted}. Correct it.")
        return kmm.KmmError(
            f"{path}, row {line[1]}: this is not a row of UTF-8 text with a value for each column. "
            "The file may be cut short: download it again."
        )
    if re.search(r"Could not (write|truncate|fsync)|Failed to create|No space left", message):
        return OSError()  # The cache words it.
    return kmm.KmmError(_DAMAGED.format(path))
