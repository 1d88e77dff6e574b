"""The LACE index (van Walraven and others, 2010): length of stay, acuity, comorbidity and emergency visits."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from kmm.toolkit.files import cached_folder
from kmm_mimic.diagnoses import distinct

UNPLANNED_TYPES = ("EW EMER.", "DIRECT EMER.", "URGENT", "EU OBSERVATION", "OBSERVATION ADMIT", "DIRECT OBSERVATION")


class Condition(NamedTuple):
    """Patterns for the start of a code. Of the conditions in one `group`, only the heaviest counts."""

    group: str
    weight: int
    icd9: str
    icd10: str


# LACE's own weights, which are not Charlson's of 1987, on the codes of Quan and others (2005). It gives none to peptic
# ulcer or paralysis. Its scoring sheet gives severe kidney disease 4, but Quan's list does not grade that disease.
CONDITIONS = (
    Condition("myocardial infarction", 1, "41[02]", "I2[12]|I252"),
    Condition(
        "heart failure", 2, "39891|402[019]1|404[019][13]|425[4-9]|428", "I099|I110|I13[02]|I255|I42[05-9]|I43|I50|P290"
    ),
    Condition(
        "peripheral vascular disease",
        1,
        "0930|4373|44[01]|443[1-9]|4471|557[19]|V434",
        "I7[01]|I73[189]|I771|I79[02]|K55[189]|Z95[89]",
    ),
    Condition("cerebrovascular disease", 1, "36234|43[0-8]", "G4[56]|H340|I6"),
    Condition("dementia", 3, "290|2941|3312", "F0[0-3]|F051|G30|G311"),
    Condition("lung disease", 2, "416[89]|49|50[0-5]|5064|508[18]", "I27[89]|J4[0-7]|J6[0-7]|J684|J70[13]"),
    Condition("connective tissue disease", 3, "4465|710[0-4]|714[0-28]|725", "M0[56]|M315|M3[2-4]|M35[13]|M360"),
    Condition(
        "liver disease",
        2,
        "070[23][23]|070[45]4|070[69]|57[01]|573[3489]|V427",
        "B18|K70[0-39]|K71[3-57]|K7[34]|K76[02-489]|Z944",
    ),
    Condition("liver disease", 4, "456[0-2]|572[2-8]", "I85[09]|I864|I982|K704|K711|K72[19]|K76[5-7]"),
    Condition("diabetes", 1, "250[0-389]", "E1[0-4][01689]"),
    Condition("diabetes", 2, "250[4-7]", "E1[0-4][2-57]"),
    Condition(
        "kidney disease",
        2,
        "403[019]1|404[019][23]|582|583[0-7]|58[56]|5880|V420|V451|V56",
        "I120|I131|N0[35][2-7]|N1[89]|N250|Z49[0-2]|Z940|Z992",
    ),
    Condition(
        "cancer",
        2,
        "1[4-68]|17[0-24-9]|19[0-5]|20[0-8]|2386",
        "C[01]|C2[0-6]|C3[0-47-9]|C4[0135-9]|C5[0-8]|C6|C7[0-6]|C8[1-58]|C9[0-7]",
    ),
    Condition("cancer", 6, "19[6-9]", "C7[7-9]|C80"),
    Condition("HIV", 4, "04[2-4]", "B2[0-24]"),
    Condition("peptic ulcer", 0, "53[1-4]", "K2[5-8]"),
    Condition("paralysis", 0, "3341|34[23]|344[0-69]", "G041|G114|G80[12]|G8[12]|G83[0-49]"),
)
# Models of the first edition were fitted to Charlson's weights. These are the ones that differ, by group and weight.
_WEIGHTS_OF_1987 = {
    ("heart failure", 2): 1,
    ("dementia", 3): 1,
    ("lung disease", 2): 1,
    ("connective tissue disease", 3): 1,
    ("liver disease", 2): 1,
    ("liver disease", 4): 3,
    ("HIV", 4): 6,
    ("peptic ulcer", 0): 1,
    ("paralysis", 0): 2,
}


def charlson(codes: Path, samples: int, edition: int) -> np.ndarray:
    """Return each sample's Charlson index, with LACE's weights, from the file of `visible_codes`."""
    changed = _WEIGHTS_OF_1987 if edition == 1 else {}
    conditions = [own._replace(weight=changed.get((own.group, own.weight), own.weight)) for own in CONDITIONS]

    def write(folder: Path) -> None:
        np.save(folder / "index.npy", _charlson(codes, samples, conditions))

    return np.load(cached_folder("cohorts", [codes.parent.name, conditions], write) / "index.npy")


def _charlson(codes: Path, samples: int, conditions: list[Condition]) -> np.ndarray:
    sample, number, names = distinct(codes)
    weights = {condition.group: np.zeros(samples, int) for condition in conditions}
    for group, weight, icd9, icd10 in conditions:
        matches = np.zeros(len(names), bool)
        for icd_version, pattern in ((9, icd9), (10, icd10)):
            matches |= (names["icd_version"] == icd_version) & names["icd_code"].str.match(f"(?:{pattern})", na=False)
        np.maximum.at(weights[group], sample.to_numpy()[np.asarray(matches)[number]], weight)
    return np.sum(list(weights.values()), axis=0)


def lace(everyone: pd.DataFrame, cohort: pd.DataFrame, comorbidity: np.ndarray) -> np.ndarray:
    """Return the points, from 0 to 19, of each stay in `cohort`. Emergency visits are looked for in `everyone`."""
    length = np.array([0, 1, 2, 3, 4, 5, 7])[np.digitize(cohort["stay_days"], [1, 2, 3, 4, 7, 14])]
    acuity = np.where(cohort["admission_type"].isin(UNPLANNED_TYPES), 3, 0)
    visits = np.minimum(_emergency_visits(everyone, cohort), 4)
    return (length + acuity + np.where(comorbidity > 3, 5, comorbidity) + visits).astype(float)


def _emergency_visits(everyone: pd.DataFrame, cohort: pd.DataFrame) -> np.ndarray:
    """Count the visits in the six months before each admission, without the one that led to it."""
    visits = everyone[["subject_id", "edregtime"]].dropna().drop_duplicates().sort_values("edregtime")
    visits["seen"] = visits.groupby("subject_id").cumcount() + 1

    def before(moments: pd.Series) -> np.ndarray:
        asked = cohort[["subject_id"]].assign(edregtime=moments, sample=np.arange(len(cohort))).sort_values("edregtime")
        latest = pd.merge_asof(asked, visits, on="edregtime", by="subject_id", allow_exact_matches=False)
        return latest.set_index("sample")["seen"].sort_index().fillna(0).to_numpy()

    return np.maximum(before(cohort["arrival"]) - before(cohort["admittime"] - pd.DateOffset(months=6)), 0)
