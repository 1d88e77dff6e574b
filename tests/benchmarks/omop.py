"""How the time and memory of building an OMOP cohort grow with the number of measurements.

    python tests/benchmarks/omop.py [--csv] [MILLIONS ...]

The invented database is Parquet or CSV, with 500 measurements for each stay and in no order. Every one was taken
before its stay's discharge, and none is cut, so that all of them are held in the cohort.
"""

import json
import sys
import tempfile
from pathlib import Path

from harness import measure

PER_STAY = 500
RECIPE = {
    "data": {"source": "omop", "task": "readmission"},
    "outcome": {"column": "readmitted"},
    "inputs": {"ehr": {"kind": "events"}, "person": {"kind": "table", "columns": ["age", "gender"]}},
}


def generate(folder, rows, form):
    import duckdb

    persons = rows // PER_STAY
    admitted = "TIMESTAMP '2015-01-01 08:00' + to_hours((hash(person_id) % 40_000)::INTEGER)"
    people = f"(SELECT range AS person_id, {admitted} AS admitted FROM range({persons}))"
    tables = {
        "person": f"""SELECT person_id, 1930 + person_id % 60 AS year_of_birth,
            [8507, 8532][1 + person_id % 2] AS gender_concept_id FROM {people}""",
        "observation_period": f"""SELECT person_id AS observation_period_id, person_id,
            DATE '2010-01-01' AS observation_period_start_date, (admitted + INTERVAL 40 DAYS)::DATE
            AS observation_period_end_date FROM {people}""",
        # One in five comes back, too late in the observation period for that stay to be a sample.
        "visit_occurrence": f"""SELECT 2 * person_id + again AS visit_occurrence_id, person_id,
            9201 AS visit_concept_id, admitted + to_days(20 * again::INTEGER) AS visit_start_datetime,
            visit_start_datetime + INTERVAL 145 HOURS AS visit_end_datetime, visit_start_datetime::DATE
            AS visit_start_date, visit_end_datetime::DATE AS visit_end_date
            FROM {people}, range(2) AS stays(again) WHERE again = 0 OR person_id % 5 = 0""",
        "measurement": f"""SELECT range AS measurement_id, (hash(range) % {persons})::BIGINT AS person_id,
            3_000_000 + (hash(range, 1) % 300)::INTEGER AS measurement_concept_id,
            {admitted} + to_minutes((hash(range, 2) % 7000)::INTEGER) AS measurement_datetime,
            measurement_datetime::DATE AS measurement_date, 32856 AS measurement_type_concept_id,
            (hash(range, 3) % 2000) / 10 AS value_as_number, 8840 AS unit_concept_id,
            2 * person_id AS visit_occurrence_id FROM range({rows})""",
    }
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    for name, select in tables.items():
        connection.execute(f"COPY ({select}) TO $path (FORMAT {form})", {"path": f"{folder}/{name}.{form}"})


def build(folder):
    import kmm

    cohort = kmm.cohort(kmm.Recipe.from_dict(RECIPE), folder)
    print(json.dumps({"samples": len(cohort), "records": len(cohort.inputs["ehr"].frame)}))


def main(millions, form):
    for size in millions:
        with tempfile.TemporaryDirectory() as folder:
            measure([sys.executable, __file__, "generate", folder, int(size * 1e6), form])
            built = measure([sys.executable, __file__, "build", folder], KMM_CACHE=str(Path(folder, "cache")))
        samples, records = built.result["samples"], built.result["records"]
        print(f"{size:g} million rows, {samples:,} samples with {records:,} records: {built}", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["generate", folder, rows, form]:
            generate(folder, int(rows), form)
        case ["build", folder]:
            build(folder)
        case words:
            sizes = [float(word) for word in words if word != "--csv"]
            main(sizes or [1, 10, 100], "csv" if "--csv" in words else "parquet")
