"""The files of MIMIC-IV 2.2, MIMIC-IV-Note and MIMIC-CXR-JPG. The simulator counts time in minutes since 1970."""

import gzip
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from kmm.toolkit.files import atomic

HOUR, DAY = 60, 1440

HEADERS = {
    "hosp/admissions": "subject_id,hadm_id,admittime,dischtime,deathtime,admission_type,admit_provider_id,"
    "admission_location,discharge_location,insurance,language,marital_status,race,edregtime,edouttime,"
    "hospital_expire_flag",
    "hosp/patients": "subject_id,gender,anchor_age,anchor_year,anchor_year_group,dod",
    "hosp/diagnoses_icd": "subject_id,hadm_id,seq_num,icd_code,icd_version",
    "hosp/labevents": "labevent_id,subject_id,hadm_id,specimen_id,itemid,order_provider_id,charttime,storetime,value,"
    "valuenum,valueuom,ref_range_lower,ref_range_upper,flag,priority,comments",
    "hosp/d_labitems": "itemid,label,fluid,category",
    "hosp/prescriptions": "subject_id,hadm_id,pharmacy_id,poe_id,poe_seq,order_provider_id,starttime,stoptime,"
    "drug_type,drug,formulary_drug_cd,gsn,ndc,prod_strength,form_rx,dose_val_rx,dose_unit_rx,form_val_disp,"
    "form_unit_disp,doses_per_24_hrs,route",
    "note/discharge": "note_id,subject_id,hadm_id,note_type,note_seq,charttime,storetime,text",
    "note/radiology": "note_id,subject_id,hadm_id,note_type,note_seq,charttime,storetime,text",
    "mimic-cxr-2.0.0-metadata": "dicom_id,subject_id,study_id,PerformedProcedureStepDescription,ViewPosition,Rows,"
    "Columns,StudyDate,StudyTime,ProcedureCodeSequence_CodeMeaning,ViewCodeSequence_CodeMeaning,"
    "PatientOrientationCodeSequence_CodeMeaning",
}
_WITH_COMMAS = ("hosp/d_labitems", "note/discharge", "note/radiology")
_ROW_NUMBERS = ("labevent_id", "pharmacy_id")


def timestamps(minutes: Any) -> np.ndarray:
    """Return the times that `minutes` stand for. NaN becomes NaT."""
    return (np.floor(np.asarray(minutes, float)) * 60).astype("datetime64[s]")


def scrambled(numbers: np.ndarray, first_digit: int) -> np.ndarray:
    """Turn numbers below ten million into distinct eight-digit identifiers, whose order means nothing."""
    return first_digit * 10**7 + (numbers.astype(np.int64) + 1) * 6_180_339 % 10**7


def pick(rng: np.random.Generator, shares: Mapping[Any, float], count: int) -> np.ndarray:
    """Draw `count` of the keys, in proportion to their shares."""
    weights = np.array(list(shares.values()))
    return rng.choice(np.array(list(shares), object), count, p=weights / weights.sum())


def write_table(folder: Path, name: str, parts: Iterable[pd.DataFrame]) -> None:
    """Write one of `HEADERS`, part by part. A column that the parts lack stays empty."""
    options = csv.WriteOptions(include_header=False, quoting_style="needed" if name in _WITH_COMMAS else "none")
    with (
        atomic(folder / f"{name}.csv.gz") as scratch,
        scratch.open("wb") as raw,
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=raw, mtime=0) as file,
    ):
        file.write(f"{HEADERS[name]}\n".encode())
        written = 0
        for part in parts:
            columns = {column: _column(part, column, written) for column in HEADERS[name].split(",")}
            csv.write_csv(pa.table(columns), file, options)
            written += len(part)


def _column(part: pd.DataFrame, name: str, written: int) -> pa.Array:
    if name in _ROW_NUMBERS:
        return pa.array(written + 1 + np.arange(len(part)))
    if name not in part:
        return pa.nulls(len(part), pa.string())
    return pa.array(timestamps(part[name]) if name.endswith("time") else part[name], from_pandas=True)
