"""Small invented data sets in the MEDS standard."""

import pandas as pd

import invented_omop

COLUMNS = ["subject_id", "time", "code", "numeric_value", "text_value"]


def frame(rows):
    """Events from tuples of `COLUMNS`, of which the last two may be left out."""
    events = pd.DataFrame([(*row, None, None)[:5] for row in rows], columns=COLUMNS)
    events["time"] = pd.to_datetime(events["time"].map(pd.Timestamp)).astype("datetime64[us]")
    return events.astype({"numeric_value": "float32", "text_value": "string"})


def invent(seed=0, persons=30):
    """Return the patients of `invented_omop` as one frame of events."""
    tables, rows = invented_omop.invent(seed, persons), []
    for one in tables["person"].itertuples():
        gender = "GENDER//M" if one.gender_concept_id == 8507 else "GENDER//F"
        rows += [(one.person_id, None, gender), (one.person_id, f"{one.year_of_birth}-07-01", "MEDS_BIRTH")]
    for one in tables["visit_occurrence"].itertuples():
        rows += [(one.person_id, one.visit_start_datetime, "HOSPITAL_ADMISSION//URGENT")]
        rows += [(one.person_id, one.visit_end_datetime, "HOSPITAL_DISCHARGE//HOME")]
    for one in tables["condition_occurrence"].itertuples():
        rows += [(one.person_id, one.condition_start_datetime, f"DIAGNOSIS//{one.condition_concept_id}")]
    for one in tables["measurement"].itertuples():
        rows += [(one.person_id, one.measurement_datetime, "PULSE", one.value_as_number)]
    rows += [(one.person_id, one.note_datetime, "NOTE", None, one.note_text) for one in tables["note"].itertuples()]
    deaths = tables["death"].itertuples() if "death" in tables else ()
    return frame(rows + [(one.person_id, one.death_datetime, "MEDS_DEATH") for one in deaths])


def save(folder, events):
    """Write the events as two shards, of the even and the odd subjects."""
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for number, shard in events.groupby(events["subject_id"] % 2):
        shard = shard.sort_values(["subject_id", "time"], na_position="first")
        shard.to_parquet(folder / "data" / f"{number}.parquet", index=False)
    return folder
