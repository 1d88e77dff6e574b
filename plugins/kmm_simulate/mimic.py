"""An invented MIMIC-IV."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

import kmm
from kmm.toolkit.files import progress, write_csv
from kmm_simulate import mimic_films, mimic_hosp, mimic_labs, mimic_notes
from kmm_simulate.mimic_stays import Hospital, terms
from kmm_simulate.physionet import write_table
from kmm_simulate.truth import truth_table

# MIMIC's identifiers have eight digits, of which the first is fixed.
MOST_PATIENTS = 1_000_000
_PATIENTS_AT_ONCE = 2000


@kmm.register("mimic")
class Mimic(kmm.Simulator):
    """Hospital stays in the layout of MIMIC-IV 2.2, MIMIC-IV-Note and MIMIC-CXR-JPG, with their known quirks.

    The risk of readmission within 30 days depends on age and sepsis, on abnormal labs at the end of a stay rather than
    its start, on an opacity in the films (more so with heart failure), and on an unstable life as told at the opening
    or the end of the discharge summary. A patient has 1.6 stays on average.

    About 9% of stays end in death, 17% of the others are readmitted, and the true risk's AUROC is about 0.92, or 0.74
    without films and notes. Traps for a careless reader are summaries that tell of a death, and addenda, labs and films
    from after the discharge that tell of the return. Some stays fail each cohort rule. ICD codes and lab ids are real,
    and drug codes are invented.

    Args:
        films: Whether to write chest films. Without them, they play no part in the risk.
        notes: Whether to write discharge summaries and radiology reports. Without them, they play no part in the risk.
        film_size: The width and height of a film in pixels.

    Example:
        >>> import kmm
        >>> folder = kmm.simulate("mimic", "simulated", patients=20, films=False)
        >>> (folder / "hosp" / "admissions.csv.gz").exists()
        True
    """

    patients = 5000
    demo = (
        "must",
        400,
        {
            "inputs.notes.encode.bert.weights": "google/bert_uncased_L-2_H-128_A-2",
            "inputs.films.encode.densenet.size": 64,
            "train.epochs": 15,
        },
    )

    def __init__(
        self, films: bool = True, notes: bool = True, film_size: Annotated[int, Field(ge=32, le=4096)] = 96
    ) -> None:
        self.films, self.notes, self.film_size = films, notes, film_size

    def write(self, folder: Path, patients: int, seed: int) -> None:
        if patients > MOST_PATIENTS:
            raise kmm.KmmError(f"MIMIC's identifiers leave room for {MOST_PATIENTS:,} patients. Ask for fewer.")
        rng = np.random.default_rng(seed)
        hospital = Hospital(self.films, self.notes)
        stays = hospital.stays(rng, patients)
        survived = stays[~stays["died"]]
        log_odds = {"intercept": hospital.intercept, **terms(survived)}
        write_csv(folder / "truth.csv", truth_table(survived["hadm_id"].to_numpy(), log_odds))

        tables = {
            "hosp/admissions": mimic_hosp.admissions,
            "hosp/patients": mimic_hosp.patients,
            "hosp/diagnoses_icd": mimic_hosp.diagnoses,
            "hosp/prescriptions": mimic_hosp.prescriptions,
            "hosp/labevents": mimic_labs.labevents,
        }
        if self.notes:
            tables["note/discharge"] = mimic_notes.discharge
        parts = stays.groupby(stays["subject_id"].factorize()[0] // _PATIENTS_AT_ONCE)
        for name, make in progress(tables.items(), "Writing tables", unit="table"):
            write_table(folder, name, (make(rng, part) for _, part in parts))
        write_table(folder, "hosp/d_labitems", [mimic_labs.ITEMS.sort_values("itemid")])
        if self.films:
            films = mimic_films.metadata(rng, stays, self.film_size)
            write_table(folder, "mimic-cxr-2.0.0-metadata", [films])
            mimic_films.write_films(rng, folder, films, self.film_size)
        if self.notes:
            write_table(folder, "note/radiology", (mimic_notes.radiology(rng, part) for _, part in parts))
