"""Small invented databases in the OMOP Common Data Model."""

import numpy as np
import pandas as pd

DIABETES, BLEEDING, ASPIRIN, SURGERY = 201826, 192671, 1112807, 4301351
PULSE, PER_MINUTE, SMOKING, YES = 3027018, 8541, 4041306, 4188539
STEMS = {
    "visit_occurrence": "visit_start",
    "condition_occurrence": "condition_start",
    "drug_exposure": "drug_exposure_start",
    "procedure_occurrence": "procedure",
    "measurement": "measurement",
    "observation": "observation",
    "note": "note",
}


def dated(stem, time):
    """The two fields of a time."""
    time = pd.Timestamp(time)
    return {f"{stem}_date": time.normalize(), f"{stem}_datetime": time}


def person(number, **fields):
    return {"person_id": number, "gender_concept_id": 8532, "year_of_birth": 1950, "race_concept_id": 0} | fields


def period(number, start, end):
    dates = {"observation_period_start_date": pd.Timestamp(start), "observation_period_end_date": pd.Timestamp(end)}
    return {"observation_period_id": number, "person_id": number} | dates


def visit(number, person_id, start, end, concept=9201, **fields):
    times = dated("visit_start", start) | (dated("visit_end", end) if end else {})
    return {"visit_occurrence_id": number, "person_id": person_id, "visit_concept_id": concept} | times | fields


def record(table, person_id, time, concept, **fields):
    return (
        {"person_id": person_id, f"{table.partition('_')[0]}_concept_id": concept} | dated(STEMS[table], time) | fields
    )


def note(person_id, time, text, **fields):
    return {"person_id": person_id, "note_text": text} | dated("note", time) | fields


def save(folder, tables):
    """Write lists of rows, or frames, as Parquet files."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        pd.DataFrame(rows).to_parquet(folder / f"{name}.parquet", index=False)
    return folder


def invent(seed=0, persons=30):
    """Return frames by table. A fast pulse foretells death and a return, and diabetes a bleed."""
    rng = np.random.default_rng(seed)
    tables = {name: [] for name in ("person", "observation_period", "death", *STEMS)}

    def hours(low, high):
        return pd.Timedelta(minutes=int(rng.integers(60 * low, 60 * high)))

    for number in range(1, persons + 1):
        frail, diabetic = rng.random() < 0.4, rng.random() < 0.5
        now, last = pd.Timestamp("2020-01-01") + hours(24, 2000), pd.Timestamp("2022-12-31")
        for _ in range(3):
            end, stay = now + hours(12, 200), len(tables["visit_occurrence"]) + 1
            tables["visit_occurrence"].append(visit(stay, number, now, end))
            rows = [
                ("condition_occurrence", now, DIABETES if diabetic else 320128, {}),
                ("drug_exposure", now + hours(0, 12), ASPIRIN, {}),
                ("procedure_occurrence", (now + hours(0, 48)).normalize(), SURGERY, {}),
                ("observation", now + hours(0, 48), SMOKING, {"value_as_concept_id": YES}),
            ]
            for _ in range(6):
                pulse = {"value_as_number": round(rng.normal(110 if frail else 75, 8)), "unit_concept_id": PER_MINUTE}
                rows.append(("measurement", now + hours(0, 40), PULSE, pulse))
            for table, time, concept, fields in rows:
                tables[table].append(record(table, number, time, concept, visit_occurrence_id=stay, **fields))
            tables["note"].append(note(number, now + hours(1, 40), "looks unwell" if frail else "walks, eats\nwell"))
            if frail and rng.random() < 0.25:
                tables["death"].append({"person_id": number} | dated("death", last := end))
                break
            now = end + (hours(48, 600) if frail else hours(1000, 3000))
        else:
            if rng.random() < (0.7 if diabetic else 0.15):
                bleed = record("condition_occurrence", number, now + hours(2000, 6000), BLEEDING)
                tables["condition_occurrence"].append(bleed)
        gender, born = int(rng.choice([8507, 8532])), int(rng.integers(1930, 1990))
        tables["person"].append(person(number, gender_concept_id=gender, year_of_birth=born))
        tables["observation_period"].append(period(number, "2020-01-01", last.normalize()))
    return {name: pd.DataFrame(rows) for name, rows in tables.items() if rows}


def write(folder, seed=0, persons=30):
    return save(folder, invent(seed, persons))
