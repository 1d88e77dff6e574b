"""The vocabulary, where it is there: concepts' names, and the concepts below those that a task names."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import latest_moment
from kmm_omop.cdm import CONCEPT_TABLES, DOMAINS
from kmm_omop.database import CdmDatabase

# As in `measurement/3004249/8876` with a unit, `observation/4058286=45877994` with an answer, and `race/38003574`.
_CODE = re.compile(r"\w+/(?P<concept>\d+)(/(?P<unit>\d+)|=(?P<answer>\d+)|//.*)?", re.DOTALL)
_COHORT = re.compile(r"cohort/(\d{1,18})")


def code_names(database: CdmDatabase, codes: Iterable[str]) -> dict[str, str]:
    """Return the name to show for each code whose concept the vocabulary has."""
    parsed = [match for code in codes if (match := _CODE.fullmatch(code))]
    tables = [database[name] for name in CONCEPT_TABLES if name in database]
    if not tables or not parsed:
        return {}
    wanted = {int(number) for match in parsed for number in match.groupdict().values() if number}
    database.register("named", pd.DataFrame({"concept": sorted(wanted)}))
    selects = [
        f"SELECT {table.key('concept_id')} AS concept, {table.text('concept_name', required=True)} AS name "
        f"FROM {table.sql}"
        for table in tables
    ]
    rows = database.frame(
        f"""SELECT concept::VARCHAR AS concept, min(name) AS name FROM ({" UNION ALL ".join(selects)})
        SEMI JOIN named USING (concept) WHERE name IS NOT NULL GROUP BY 1"""
    )
    names, shown = dict(zip(rows["concept"], rows["name"], strict=True)), {}
    for match in parsed:
        if name := names.get(match["concept"]):
            unit = f", in {names[match['unit']]}" if match["unit"] in names else ""
            answer = f": {names[match['answer']]}" if match["answer"] in names else ""
            shown[match[0]] = f"{name}{unit}{answer} ({match[0]})"
    return shown


def split_codes(codes: Sequence[str]) -> tuple[list[int], list[int]]:
    """Return the concepts and the cohorts that a task's codes name."""
    concepts = [code for code in codes if re.fullmatch(r"\d{1,18}", code)]
    cohorts = [match for code in codes if (match := _COHORT.fullmatch(code))]
    if others := sorted(set(codes) - {*concepts, *(match[0] for match in cohorts)}):
        raise kmm.KmmError(
            f"data.task: the source omop does not know the code {others[0]!r}. Write a concept's id such as 192671, "
            "a cohort as cohort/2, or death."
        )
    return [int(code) for code in concepts], [int(match[1]) for match in cohorts]


def with_descendants(database: CdmDatabase, concepts: Sequence[int]) -> list[int]:
    table = database["concept_ancestor"]
    below = database.frame(
        f"SELECT {table.key('descendant_concept_id')} AS concept FROM {table.sql} "
        f"WHERE {table.key('ancestor_concept_id')} IN ({', '.join(map(str, concepts))})"
    )
    return sorted({*concepts, *below["concept"].tolist()})


def first_occurrences(database: CdmDatabase, concepts: Sequence[int]) -> pd.DataFrame:
    """Return each person's first record with one of these concepts, standard or source, as `patient` and `time`."""
    database.register("sought", pd.DataFrame({"concept": concepts}))
    selects = []
    for name, domain in DOMAINS.items():
        if name in database:
            table = database[name]
            selects.append(
                f"""SELECT {table.key("person_id")} AS person_id, {table.moment(domain.dated)} AS time FROM {table.sql}
                WHERE {table.concept(f"{domain.name}_concept_id", required=True)} IN (FROM sought)
                    OR {table.concept(f"{domain.name}_source_concept_id")} IN (FROM sought)"""
            )
    if not selects:
        raise kmm.KmmError(f"data.task looks for concepts, but {database.place} has none of {', '.join(DOMAINS)}.")
    # A record with a time of day may come before one of the same day without, so the two are kept apart.
    rows = database.frame(
        f"SELECT person_id, min(time) AS time FROM ({' UNION ALL '.join(selects)}) "
        "GROUP BY person_id, time = time::DATE"
    )
    return as_occurrences(rows["person_id"], rows["time"])


def as_occurrences(persons: pd.Series, times: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"patient": persons.astype(TEXT), "time": latest_moment(times)})
