"""The SQL that streams the events and notes of the persons in the frame `chosen`, person by person.

The order is by content, so that the order of a file's rows changes nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from kmm_omop.cdm import BILLED, DOMAINS, EQUALS
from kmm_omop.database import CdmDatabase
from kmm_omop.table import CdmTable
from kmm_omop.visits import visit_end

LONGEST_ANSWER = 200
_BILLED = f"({', '.join(map(str, BILLED))})"
_NAMES = [domain.name for domain in DOMAINS.values()]


class Query(NamedTuple):
    """What streams the `records` in any order, and what then orders and finishes each `batch` of persons."""

    records: str
    batch: str


def events_query(database: CdmDatabase, tables: Sequence[str]) -> Query:
    """Select `key`, `made`, `code` and `value`; `bound`, for a value such as `< 5`; and what `Coding` needs.

    `waits` is true for a record that waits for the end of its visit, false for one that does if it is dated at the
    admission, and NULL for one that never does.
    """
    selects = [_visits(database[name]) if name == "visit_occurrence" else _events(database[name]) for name in tables]
    return Query(
        f"""SELECT key, made, domain, concept, detail, words, value, bound, waits,
            CASE WHEN waits IS NOT NULL THEN visit_id END AS visit_id
        FROM ({" UNION ALL BY NAME ".join(selects)}) JOIN chosen USING (person_id)""",
        f"""SELECT key, made, value, bound, waits, visit_id,
            CASE WHEN concept IS NOT NULL THEN concat(
                {_NAMES}[domain + 1], '/', concept,
                CASE WHEN value IS NULL THEN '=' ELSE '/' END || detail, '//' || words
            ) END AS code
        FROM (FROM batch ORDER BY key, made, domain, concept, detail, value, words)""",
    )


def notes_query(database: CdmDatabase) -> Query:
    """Select `key`, `made`, `text`, `waits` and `visit_id`."""
    table = database["note"]
    return Query(
        f"""SELECT key, made, text, waits, visit_id FROM (
            SELECT {table.key("person_id")} AS person_id, {table.moment("note")} AS made,
                {table.text("note_text", required=True)} AS text, {_is_billed(table, "note")} AS waits,
                {table.link("visit_occurrence_id")} AS visit_id
            FROM {table.sql}
        ) JOIN chosen USING (person_id)""",
        "FROM batch ORDER BY key, made, hash(text)",
    )


def _events(table: CdmTable) -> str:
    """A number goes with its unit. Only without one does an answer count, as a concept or else as words."""
    name, dated = DOMAINS[table.name]
    standard, source = table.concept(f"{name}_concept_id", required=True), table.concept(f"{name}_source_concept_id")
    words = table.text("value_as_string")
    return f"""
        SELECT person_id, made, domain, concept, value, visit_id,
            CASE WHEN value IS NULL THEN answer ELSE unit END AS detail,
            CASE WHEN value IS NULL AND answer IS NULL THEN words END AS words,
            value IS NOT NULL AND coalesce(operator != {EQUALS}, false) AS bound,
            CASE WHEN billed OR {name == "condition"} THEN true
                WHEN value IS NULL AND {name != "drug"} THEN false END AS waits
        FROM (
            SELECT {table.key("person_id")} AS person_id, {table.moment(dated)} AS made,
                {_NAMES.index(name)}::UTINYINT AS domain, coalesce({standard}, {source}) AS concept,
                {table.number("value_as_number")} AS value, {table.concept("unit_concept_id")} AS unit,
                {table.concept("value_as_concept_id")} AS answer, lower(left({words}, {LONGEST_ANSWER})) AS words,
                {table.concept("operator_concept_id")} AS operator, {_is_billed(table, name)} AS billed,
                {table.link("visit_occurrence_id")} AS visit_id
            FROM {table.sql}
        )"""


def _visits(table: CdmTable) -> str:
    """A visit is an event at its end, whose value is its length in calendar days."""
    return f"""
        SELECT {table.key("person_id")} AS person_id, {visit_end(table)} AS made,
            {_NAMES.index("visit")}::UTINYINT AS domain, {table.concept("visit_concept_id", required=True)} AS concept,
            ({visit_end(table)}::DATE - {table.moment("visit_start")}::DATE)::FLOAT AS value, NULL::BIGINT AS visit_id,
            NULL::BIGINT AS detail, NULL::VARCHAR AS words, false AS bound, NULL::BOOLEAN AS waits
        FROM {table.sql}"""


def _is_billed(table: CdmTable, name: str) -> str:
    return f"coalesce({table.integer(f'{name}_type_concept_id')} IN {_BILLED}, false)"
