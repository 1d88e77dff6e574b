"""The cohort of `must/ehr` as a PyHealth 2.1 task. `cohort.py` runs it in PyHealth's own environment.

One worker is used, since it takes less CPU time and memory than two. PyHealth's built-in readmission task is not: it
ignores labs and drops each patient's last admission.
"""

import gzip
import json
import sys
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
from pyhealth.datasets import MIMIC4EHRDataset
from pyhealth.tasks import BaseTask


class Readmission(BaseTask):
    task_name = "readmission_with_labs"
    input_schema = dict.fromkeys(["diagnoses", "drugs", "labs"], "sequence")
    output_schema = dict.fromkeys(["readmitted"], "binary")

    def __call__(self, patient):
        admissions = patient.get_events("admissions")
        diagnoses, drugs, labs = (
            patient.get_events(table, return_df=True) for table in ("diagnoses_icd", "prescriptions", "labevents")
        )
        samples = []
        for stay in admissions:
            if stay.hospital_expire_flag == "1":
                continue
            discharged = datetime.fromisoformat(stay.dischtime)
            during = pl.col("timestamp").is_between(stay.timestamp, discharged)
            results = labs.filter(during & (pl.col("labevents/storetime") <= stay.dischtime))
            codes = {
                "diagnoses": diagnoses.filter(pl.col("diagnoses_icd/hadm_id") == stay.hadm_id)[
                    "diagnoses_icd/icd_code"
                ],
                "drugs": drugs.filter(during)["prescriptions/drug"],
                "labs": results["labevents/itemid"] + results["labevents/flag"].fill_null(""),
            }
            returned = any(discharged < other.timestamp <= discharged + timedelta(days=30) for other in admissions)
            samples.append(
                {"patient_id": patient.patient_id, "visit_id": stay.hadm_id, "readmitted": int(returned)}
                | {name: values.drop_nulls().to_list() or ["none"] for name, values in codes.items()}
            )
        return samples


if __name__ == "__main__":
    data, root = map(Path, sys.argv[1:])
    # PyHealth insists on the table of ICU stays, which this task does not use, so it gets an empty one.
    (root / "icu").mkdir(parents=True)
    (root / "hosp").symlink_to(data.resolve() / "hosp")
    header = b"subject_id,hadm_id,stay_id,first_careunit,last_careunit,intime,outtime,los\n"
    (root / "icu/icustays.csv.gz").write_bytes(gzip.compress(header))
    tables = ["diagnoses_icd", "prescriptions", "labevents"]
    dataset = MIMIC4EHRDataset(root=str(root), tables=tables, cache_dir=str(root / "cache"), num_workers=1)
    samples = dataset.set_task(Readmission())
    print(json.dumps({"stays": len(samples), "positive": sum(int(sample["readmitted"]) for sample in samples)}))
