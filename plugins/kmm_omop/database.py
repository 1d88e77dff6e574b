"""SQL on the CDM's tables, in bounded memory. DuckDB's own messages quote rows, so none is passed on."""

import glob
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import kmm
from kmm.toolkit.files import TEXT, file_digest
from kmm.toolkit.sources import read_table, suggest, table_digest
from kmm_omop.cdm import TABLES, VOCABULARY_TABLES
from kmm_omop.clock import check_times_of_day, named_zones, times_of_day_in_utc
from kmm_omop.grouping import whole_persons
from kmm_omop.layout import find_database, find_files, format_of, is_database
from kmm_omop.table import BAD_CELL, WITH_ZONE, CdmTable, identifier, literal

Frames = Mapping[str, pd.DataFrame]
_SETTINGS: dict[str, Any] = {
    "memory_limit": "600MB",
    "threads": min(os.cpu_count() or 1, 4),
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_FIRST_ROWS = 2000


@contextmanager
def connect(place: Path | Frames, schema: str | None, time_zone: str | None) -> Iterator["CdmDatabase"]:
    """Open a folder, a DuckDB file or frames. What does not fit in memory goes to a folder for its owner alone."""
    with tempfile.TemporaryDirectory(prefix="kmm-omop-") as spill:
        connection = duckdb.connect(config=_SETTINGS | {"temp_directory": spill})
        try:
            connection.execute("SET enable_progress_bar = false")
            connection.execute("SET TimeZone = 'UTC'")
            # A join holds its right side in memory. DuckDB cannot tell a gzip file's size, and might swap the sides.
            connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
            yield CdmDatabase(connection, place, schema, time_zone, Path(spill))
        finally:
            connection.close()


class CdmDatabase:
    """The tables of one CDM, by name.

    Attributes:
        time_zone: The zone by whose clock all times with a zone are read, if the recipe names one.
        taken_as_utc: Whether, for want of that, times in UTC were read as they stand.
    """

    def __init__(
        self, connection: Any, place: Path | Frames, schema: str | None, time_zone: str | None, spill: Path
    ) -> None:
        self._connection, self._spill = connection, spill
        self.time_zone, self.taken_as_utc = time_zone, False
        self._opened: dict[str, CdmTable] = {}
        self._files: dict[str, list[Path]] = {}
        self._stored: dict[str, str] = {}
        self._frames: Frames = {}
        if not isinstance(place, Path):
            self._frames, self.place = place, Path("the mapping of DataFrames")
            return
        self._files = {} if is_database(place) else find_files(place)
        if "person" not in self._files:
            place = place if is_database(place) else find_database(place)
            self._stored = self._attach(place, schema)
        self.place = place

    def __contains__(self, name: str) -> bool:
        return name in self._stored or name in self._files or name in self._frames

    def __getitem__(self, name: str) -> CdmTable:
        if name not in self:
            raise kmm.KmmError(f"{self.place} has no table {name}, which this recipe needs. Export it too.")
        if name not in self._opened:
            files, schema = self._files.get(name, []), pa.schema([])
            if name in self._frames:
                place, sql, rows = f"the table {name}", f"given_{name}", _as_arrow(self._frames[name])
                self._connection.register(sql, rows)
                schema = rows.schema
            elif name in self._stored:
                place, sql = f"{self.place}, table {name}", self._stored[name]
            else:
                place, sql = os.path.commonpath(files), _scan(name, files)
            with self._explained(place):
                types = {
                    column: kind for column, kind, *_ in self._connection.execute(f"DESCRIBE FROM {sql}").fetchall()
                }
                zones = named_zones(pq.read_schema(files[0]) if sql.startswith("read_parquet") else schema)
                if self.time_zone is None and name not in ("person", *VOCABULARY_TABLES):
                    self._check_clock(place, sql, {column: types[column] for column in types if column not in zones})
            self._opened[name] = CdmTable(name, place, sql, types, zones, self.time_zone)
        return self._opened[name]

    def register(self, name: str, frame: pd.DataFrame) -> None:
        """Let queries name this frame."""
        self._connection.register(name, pa.Table.from_pandas(frame, preserve_index=False))

    def frame(self, sql: str) -> pd.DataFrame:
        """Return a result that is small enough to hold."""
        with self._explained(self._places_in(sql)):
            return as_frame(self._connection.sql(sql).to_arrow_table())

    def by_person(self, records: str, batch: str, persons: int, rows: int) -> Iterator[pa.Table]:
        """Stream the query `records`, and yield the query `batch` of each group of persons, which it calls `batch`."""
        with self._explained(self._places_in(records)):
            stream = self._connection.sql(records).to_arrow_reader(rows)
            for group in whole_persons(stream, persons, rows, self._spill / "records.arrow"):
                self._connection.register("batch", group.combine_chunks())
                yield self._connection.sql(batch).to_arrow_table()

    def digests(self) -> dict[str, str]:
        """Return the SHA-256 of each file or frame that was read."""
        if self._frames:
            return {table.place: table_digest(self._frames[name]) for name, table in sorted(self._opened.items())}
        folder = self.place.parent if self._stored else self.place
        paths = [path for name in self._opened if name not in self._stored for path in self._files[name]]
        paths += [self.place] if self._stored else []
        return {path.relative_to(folder).as_posix(): file_digest(path) for path in sorted(paths)}

    def _check_clock(self, place: str, sql: str, types: dict[str, str]) -> None:
        selects = [
            f"{identifier(column)}::VARCHAR AS {identifier(column)}"
            for column, kind in types.items()
            if kind in ("VARCHAR", *WITH_ZONE) and column.strip().lower().endswith(("_date", "_datetime"))
        ]
        if selects:
            first = self._connection.sql(f"SELECT {', '.join(selects)} FROM {sql} LIMIT {_FIRST_ROWS}")
            times = times_of_day_in_utc(as_frame(first.to_arrow_table()))
            check_times_of_day(place, times)
            self.taken_as_utc |= bool(times)

    def _attach(self, path: Path, schema: str | None) -> dict[str, str]:
        """Return the full name of each table. The cohort and the vocabulary often have schemas of their own."""
        try:
            self._connection.execute(f"ATTACH {literal(path.absolute())} AS cdm (TYPE duckdb, READ_ONLY)")
        except duckdb.Error:
            raise kmm.KmmError(
                f"Cannot open {path} as a DuckDB database. Check that it is one, and that no program is writing to it."
            ) from None
        listed = self.frame(
            "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = 'cdm'"
        )
        listed["name"] = listed["table_name"].str.lower()
        choices = sorted(listed.loc[listed["name"] == "person", "table_schema"])
        if not choices:
            raise kmm.KmmError(f"{path} has no table person. Give a database in the OMOP Common Data Model.")
        if schema not in choices and (schema or len(choices) > 1):
            raise kmm.KmmError(f"Name the schema of {path} to read in data.schema. {suggest(schema or '', choices)}")
        chosen = schema or choices[0]
        shared = listed["name"].isin(["cohort", *VOCABULARY_TABLES]) & ~listed["table_schema"].isin(choices)
        elsewhere = listed[shared].drop_duplicates("name", keep=False)
        tables = pd.concat([elsewhere, listed[listed["table_schema"] == chosen]])
        return {
            table.name: f"cdm.{identifier(table.table_schema)}.{identifier(table.table_name)}"
            for table in tables.itertuples()
            if table.name in TABLES
        }

    def _places_in(self, sql: str) -> str:
        return " or ".join(table.place for table in self._opened.values() if table.sql in sql)

    @contextmanager
    def _explained(self, place: str) -> Iterator[None]:
        try:
            yield
        except duckdb.OutOfMemoryException:
            raise kmm.KmmError(f"Reading {place} takes too much memory. Export the records of fewer persons.") from None
        except (
            duckdb.IOException,
            duckdb.InvalidInputException,
            duckdb.ConversionException,
            pa.ArrowInvalid,
            OSError,
        ) as error:
            raise kmm.KmmError(self._explanation(place, str(error))) from None

    def _explanation(self, place: str, message: str) -> str:
        if alarm := re.search(rf"{BAD_CELL} (\w+) (\d+)", message):
            table = self._opened[alarm[1]]
            check = table.checks[int(alarm[2])]
            numbered = f"SELECT row_number() OVER () AS kmm_row, {check.broken} AS broken FROM {table.sql}"
            row = self.frame(f"SELECT kmm_row FROM ({numbered}) WHERE broken LIMIT 1")["kmm_row"][0]
            header_rows = int(table.sql.startswith("read_csv"))
            return f"{table.place}, row {row + header_rows}, column {check.field!r}: this should be {check.wanted}."
        if re.search(r"Could not (write|truncate|fsync)|No space left", message):
            return (
                f"There is too little room in {tempfile.gettempdir()} to sort {place}. Set TMPDIR to a larger folder."
            )
        if line := re.search(r"CSV Error on Line: (\d+)", message):
            file = re.search(r"^ *file = (.*)$", message, re.MULTILINE)
            place = f"{file[1] if file and Path(file[1]).is_file() else place}, row {line[1]}"
        return (
            f"Cannot read {place}. It may be cut short, or have a row without a cell for each column. "
            "Export it again, as Parquet or as CSV in UTF-8."
        )


def as_frame(rows: pa.Table) -> pd.DataFrame:
    """Whole numbers stay whole beside a gap, since ids have more digits than a float."""
    return rows.to_pandas(types_mapper={pa.string(): TEXT, pa.int64(): pd.Int64Dtype()}.get)


def _as_arrow(frame: pd.DataFrame) -> pa.Table:
    """Categories become their values, as in a file."""
    columns = {column.name: column.values for column in read_table(frame)}
    plain = {
        name: own.dictionary_decode() if pa.types.is_dictionary(own.type) else own for name, own in columns.items()
    }
    return pa.table(plain)


def _scan(name: str, files: list[Path]) -> str:
    paths = ", ".join(literal(glob.escape(str(path.absolute()))) for path in files)
    common = f"[{paths}], union_by_name = {len(files) > 1}, hive_partitioning = false"
    if format_of(files[0]) == "parquet":
        return f"read_parquet({common})"
    # Athena writes the vocabulary without quotes, even around names that hold some.
    quotes = "" if name in VOCABULARY_TABLES else """, quote = '"', escape = '"'"""
    # DuckDB finds the rows of a file's later pieces by trial, which texts of many lines can defeat.
    return (
        f"read_csv({common}, header = true, all_varchar = true, comment = '', parallel = {name != 'note'}, "
        f"buffer_size = 8_388_608, max_line_size = 4_000_000{quotes})"
    )
