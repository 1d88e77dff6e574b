"""One table's fields as typed SQL expressions, whatever types the file gives them."""

from collections.abc import Mapping
from typing import NamedTuple

import kmm
from kmm_omop.cdm import NAMES_IN_5_3
from kmm_omop.clock import ENDS_IN_A_ZONE

# What R, SQL Server and PostgreSQL write in an empty cell.
_EMPTY = r"('', 'NA', 'N/A', 'NULL', 'null', '\N')"
_EXACT_IN_A_DOUBLE = 2**53
_USUAL = {"BIGINT": "NOT LIKE '%.%'", "DOUBLE": "IS NOT NULL", "TIMESTAMP": "LIKE '____-__-__%'"}
BAD_CELL = "kmm-bad-cell"
WITH_ZONE = ("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS")


class Check(NamedTuple):
    """A field's rule: the SQL condition that a cell breaks it, and what the cell should be."""

    field: str
    broken: str
    wanted: str


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class CdmTable:
    """A table of the CDM. A field that is not `required` and not there reads as empty.

    Args:
        name: Its name in the CDM.
        place: Where it lies, for messages.
        sql: What follows FROM.
        types: The DuckDB type of each column, by its name as the file spells it.
        zones: The time zone of each column that names one, likewise.
        time_zone: The zone by whose clock every time with a zone is read, in place of its own.
    """

    def __init__(
        self, name: str, place: str, sql: str, types: Mapping[str, str], zones: Mapping[str, str], time_zone: str | None
    ) -> None:
        self.name, self.place, self.sql, self._types, self._zones = name, place, sql, types, zones
        self._time_zone = time_zone
        self._spelling = {column.strip().lower(): column for column in types}
        self.checks: list[Check] = []

    def __contains__(self, field: str) -> bool:
        return field in self._spelling

    def key(self, field: str) -> str:
        """An identifier that every row must have."""
        whole = self._whole(field, required=True)
        check = Check(field, f"{whole} IS NULL", "a whole number, with all its digits")
        return self._quickly(field, "BIGINT", self._checked(whole, check))

    def link(self, field: str) -> str:
        """Another table's key. One that cannot be read leads nowhere, as an unknown one does."""
        return self._quickly(field, "BIGINT", self._whole(field))

    def integer(self, field: str, required: bool = False) -> str:
        return self._quickly(field, "BIGINT", self._parsed(field, self._whole(field, required), "a whole number"))

    def concept(self, field: str, required: bool = False) -> str:
        """A concept's id, or NULL for the concept 0, which stands for none."""
        return f"nullif({self.integer(field, required)}, 0)"

    def number(self, field: str) -> str:
        cell = self._cell(field)
        if self._type(field) == "VARCHAR":  # A comma is a decimal mark, unless it could as well part thousands.
            thousands = rf"regexp_full_match({cell}, '-?[1-9]\d{{0,2}},\d{{3}}')"
            cell = f"CASE WHEN NOT {thousands} THEN replace({cell}, ',', '.') END"
        number = self._parsed(field, f"TRY_CAST({cell} AS DOUBLE)", "a number such as 1234.5")
        number = self._quickly(field, "DOUBLE", number)
        return f"CASE WHEN abs({number}) < 1e38 THEN {number}::FLOAT WHEN NOT isnan({number}) THEN 'inf'::FLOAT END"

    def text(self, field: str, required: bool = False) -> str:
        return f"{self._cell(field, required)}::VARCHAR"

    def moment(self, stem: str) -> str:
        """The later of `{stem}_date` and `{stem}_datetime`, since some databases fill the second with 1970."""
        stamps = [self._stamp(f"{stem}_date", f"{stem}_datetime" not in self), self._stamp(f"{stem}_datetime")]
        if f"{stem}_time" in self:  # the older way to give a measurement's time of day
            stamps.append(f"{stamps[0]}::DATE + TRY_CAST({self.text(f'{stem}_time')} AS TIME)")
        return f"greatest({', '.join(stamps)})"

    def _stamp(self, field: str, required: bool = False) -> str:
        cell = self._cell(field, required)
        # Only by the local clock is a date without a time of day at midnight.
        zone = self._time_zone or self._zones.get(self._column(field) or "")
        if zone and self._type(field) in WITH_ZONE:
            named = f"timezone({literal(zone)}, {cell}::TIMESTAMPTZ)"
            return f"({cell}::TIMESTAMP + {literal(zone.lstrip('+'))}::INTERVAL)" if zone[0] in "+-" else named
        if self._type(field).startswith(("DATE", "TIMESTAMP")):
            return f"{cell}::TIMESTAMP"
        text = f"{cell}::VARCHAR"
        # Left to itself, DuckDB would take the 01 of 01/02/03 for the year.
        stamp = rf"""CASE WHEN regexp_matches({text}, '^\d{{4}}[-/]') THEN TRY_CAST({text} AS TIMESTAMP)
            WHEN length({text}) = 8 THEN try_strptime({text}, '%Y%m%d') END"""
        wanted = "a date with the year first, such as 2024-01-31 or 2024-01-31 14:30:00"
        as_written = self._quickly(field, "TIMESTAMP", self._parsed(field, stamp, wanted))
        if zone is None:
            return as_written
        zoned = f"CASE WHEN regexp_matches({text}, {literal(ENDS_IN_A_ZONE)}) THEN TRY_CAST({text} AS TIMESTAMPTZ) END"
        # Reading it as written comes first, since that checks the cell.
        return (
            f"(CASE WHEN {as_written} IS NOT NULL THEN coalesce(timezone({literal(zone)}, {zoned}), {as_written}) END)"
        )

    def _quickly(self, field: str, kind: str, carefully: str) -> str:
        """Read a text that is written in the usual way with one cast, and only the others `carefully`."""
        if self._type(field) != "VARCHAR":
            return carefully
        cell = identifier(self._column(field) or "")
        return f"coalesce(CASE WHEN {cell} {_USUAL[kind]} THEN TRY_CAST({cell} AS {kind}) END, {carefully})"

    def _whole(self, field: str, required: bool = False) -> str:
        cell, kind = self._cell(field, required), self._type(field)
        if kind.endswith(("INT", "INTEGER")):
            return f"TRY_CAST({cell} AS BIGINT)"
        double = f"TRY_CAST({cell} AS DOUBLE)"
        exact = f"abs({double}) <= {_EXACT_IN_A_DOUBLE} OR {cell}::VARCHAR NOT ILIKE '%e%'"
        return f"CASE WHEN {double} = floor({double}) AND ({exact}) THEN TRY_CAST({cell} AS BIGINT) END"

    def _parsed(self, field: str, value: str, wanted: str) -> str:
        return self._checked(value, Check(field, f"{self._cell(field)} IS NOT NULL AND {value} IS NULL", wanted))

    def _checked(self, value: str, check: Check) -> str:
        if check not in self.checks:
            self.checks.append(check)
        alarm = literal(f"{BAD_CELL} {self.name} {self.checks.index(check)}")
        return f"(CASE WHEN {check.broken} THEN error({alarm}) ELSE {value} END)"

    def _column(self, field: str) -> str | None:
        return self._spelling.get(field) or self._spelling.get(NAMES_IN_5_3.get(field, ""))

    def _type(self, field: str) -> str:
        return self._types.get(self._column(field) or "", "")

    def _cell(self, field: str, required: bool = False) -> str:
        column = self._column(field)
        if column is None and required:
            raise kmm.KmmError(
                f"{self.place} has no column {field!r}, which the CDM's table {self.name} must have. "
                "Export it with the CDM's field names in its first row."
            )
        if column is None:
            return "NULL"
        if self._type(field) != "VARCHAR":
            return identifier(column)
        trimmed = f"trim({identifier(column)})"
        return f"(CASE WHEN {trimmed} NOT IN {_EMPTY} THEN {trimmed} END)"
