"""Finding the tables: a folder of CSV or Parquet files, or a DuckDB file."""

import re
from collections import defaultdict
from pathlib import Path

import kmm
from kmm_omop.cdm import TABLES

_DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db")
_FORMAT = r"\.(parquet|(?:csv|tsv|txt)(?:\.gz)?)"
_TABLE = re.compile(rf"({'|'.join(TABLES)})(?:[._-]\d+)?(?:{_FORMAT})?")


def is_database(path: object) -> bool:
    return isinstance(path, str | Path) and Path(path).suffix.lower() in _DATABASE_SUFFIXES


def find_database(folder: Path) -> Path:
    """Return the one DuckDB file of a folder that has no file of persons."""
    databases = sorted(path for path in folder.iterdir() if is_database(path))
    if not databases:
        raise kmm.KmmError(
            f"{folder} has no person.csv, person.parquet or DuckDB file. Give the folder of the OMOP tables, or the "
            "DuckDB file, as the data."
        )
    if len(databases) > 1:
        names = ", ".join(path.name for path in databases)
        raise kmm.KmmError(f"{folder} has several databases: {names}. Give one of them as the data.")
    return databases[0]


def find_files(folder: Path) -> dict[str, list[Path]]:
    """Return each table's files: `NAME.csv`, numbered parts such as `NAME_1.csv`, or those in the folder `NAME`."""
    if not folder.is_dir():
        raise kmm.KmmError(f"There is no folder {folder}. Give the folder of the OMOP tables as the data.")
    files: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if named := _TABLE.fullmatch(path.name.lower()):
            parts = sorted(path.rglob("*")) if path.is_dir() else [path]
            files[named[1]] += [part for part in parts if _holds_rows(part, folder)]
    for table, parts in files.items():
        whole = [part for part in parts if part.parent == folder and re.fullmatch(table + _FORMAT, part.name.lower())]
        if len(set(map(format_of, parts))) > 1 or (whole and len(parts) > 1):
            names = ", ".join(part.name for part in parts[:5])
            raise kmm.KmmError(f"{folder} seems to hold the table {table} more than once: {names}. Keep one copy.")
    return {table: parts for table, parts in files.items() if parts}


def format_of(path: Path) -> str | None:
    suffix = re.search(f"{_FORMAT}$", path.name.lower())
    return suffix[1] if suffix else None


def _holds_rows(path: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    return path.is_file() and format_of(path) is not None and not hidden
