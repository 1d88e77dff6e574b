"""Laboratory results, day by day."""

import numpy as np
import pandas as pd
import pyarrow as pa

from kmm_simulate.physionet import DAY, HOUR

_CELLS = {
    "Joint Fluid": {"Lymphocytes": 51375, "Monocytes": 51379, "Eosinophils": 51368, "Basophils": 51367},
    "Ascites": {"Lymphocytes": 51116, "Monocytes": 51120, "Eosinophils": 51114, "Basophils": 51112},
    "Pleural": {"Lymphocytes": 51446, "Eosinophils": 51444, "Basophils": 51442},
    "Cerebrospinal Fluid": {"Monocytes": 52272, "Eosinophils": 52256, "Basophils": 52225},
    "Other Body Fluid": {"Lymphocytes": 51427, "Eosinophils": 51419, "Basophils": 51387},
}

# `measured` is the share of days with a result, and `abnormal` the share of results that are so by chance.
ITEMS = pd.DataFrame(
    [
        (50912, "Creatinine", "Blood", "Chemistry", "mg/dL", 0.5, 1.2, 1, 0.05),
        (50971, "Potassium", "Blood", "Chemistry", "mEq/L", 3.3, 5.1, 1, 0.04),
        (50882, "Bicarbonate", "Blood", "Chemistry", "mEq/L", 22, 32, 1, 0.05),
        (50868, "Anion Gap", "Blood", "Chemistry", "mEq/L", 8, 20, 1, 0.03),
        (51222, "Hemoglobin", "Blood", "Hematology", "g/dL", 12, 16, 0.6, 0.4),
        (51221, "Hematocrit", "Blood", "Hematology", "%", 36, 48, 0.6, 0.4),
        (51265, "Platelet Count", "Blood", "Hematology", "K/uL", 150, 440, 0.5, 0.15),
        (50983, "Sodium", "Blood", "Chemistry", "mEq/L", 133, 145, 0.6, 0.1),
        (50902, "Chloride", "Blood", "Chemistry", "mEq/L", 96, 108, 0.4, 0.1),
        (50893, "Calcium, Total", "Blood", "Chemistry", "mg/dL", 8.4, 10.3, 0.3, 0.2),
        (50931, "Glucose", "Blood", "Chemistry", "mg/dL", 70, 100, 0.4, 0.4),
        (50809, "Glucose", "Blood", "Blood Gas", "mg/dL", 70, 105, 0.03, 0.4),
        (50813, "Lactate", "Blood", "Blood Gas", "mmol/L", 0.5, 2, 0.08, 0.2),
        (51003, "Troponin T", "Blood", "Chemistry", "ng/mL", 0, 0.01, 0.04, 0.3),
        (50820, "pH", "Blood", "Blood Gas", "units", 7.35, 7.45, 0.05, 0.3),
        (50821, "pO2", "Blood", "Blood Gas", "mm Hg", 85, 105, 0.05, 0.4),
        (50818, "pCO2", "Blood", "Blood Gas", "mm Hg", 35, 45, 0.05, 0.3),
        (51256, "Neutrophils", "Blood", "Hematology", "%", 50, 70, 0.06, 0.4),
        (51244, "Lymphocytes", "Blood", "Hematology", "%", 18, 42, 0.06, 0.4),
        (51254, "Monocytes", "Blood", "Hematology", "%", 2, 11, 0.06, 0.1),
        (51200, "Eosinophils", "Blood", "Hematology", "%", 0, 4, 0.06, 0.1),
        (51146, "Basophils", "Blood", "Hematology", "%", 0, 2, 0.06, 0.05),
        (50934, "H", "Blood", "Chemistry", "U", 0, 50, 0.03, 0.05),
        (51678, "L", "Blood", "Chemistry", "U", 0, 50, 0.03, 0.05),
        (51006, "Urea Nitrogen", "Blood", "Chemistry", "mg/dL", 6, 20, 0.2, 0.3),
        (50960, "Magnesium", "Blood", "Chemistry", "mg/dL", 1.6, 2.6, 0.2, 0.05),
        (51491, "pH", "Urine", "Hematology", "units", 5, 8, 0.04, 0.05),
        (51480, "Hematocrit", "Urine", "Hematology", "%", 0, 1, 0.002, 0.3),
        (51486, "Leukocytes", "Urine", "Hematology", "#/hpf", 0, 5, 0.04, 0.2),
        (51474, "Eosinophils", "Urine", "Hematology", "%", 0, 1, 0.002, 0.3),
        (51478, "Glucose", "Urine", "Hematology", "mg/dL", 0, 15, 0.04, 0.1),
        (50831, "pH", "Other Body Fluid", "Blood Gas", "units", 7.3, 7.6, 0.002, 0.3),
        *(
            (item, label, fluid, "Hematology", "%", 0, 10, 0.002, 0.4)
            for fluid, cells in _CELLS.items()
            for label, item in cells.items()
        ),
    ],
    columns=["itemid", "label", "fluid", "category", "unit", "lower", "upper", "measured", "abnormal"],
)
# An episode of kidney injury makes these four abnormal on a stay's first two days, or on its last two.
EPISODE = ITEMS["itemid"].isin([50912, 50971, 50882, 50868]).to_numpy()
_LACTATE = (ITEMS["label"] == "Lactate").to_numpy()
_FALLS = ITEMS["label"].isin(["Bicarbonate", "Hemoglobin", "Hematocrit", "Platelet Count", "pH", "pO2"]).to_numpy()


def labevents(rng: np.random.Generator, stays: pd.DataFrame) -> pd.DataFrame:
    specimens = _specimens(rng, stays)
    forced = np.outer(specimens["episode"], EPISODE) | np.outer(specimens["dying"], _LACTATE)
    specimen, item = np.nonzero(forced | (rng.random(forced.shape, np.float32) < ITEMS["measured"].to_numpy()))
    count = len(item)
    abnormal = forced[specimen, item] | (rng.random(count) < ITEMS["abnormal"].to_numpy()[item])

    lower, upper = ITEMS[["lower", "upper"]].to_numpy()[item].T
    excess = 0.01 + (upper - lower) * rng.uniform(0.05, 0.45, count)
    outside = np.where(_FALLS[item], lower - excess, upper + excess)
    number = np.where(abnormal, outside, rng.uniform(lower, upper)).round(2)

    rows = specimens[["subject_id", "hadm_id", "specimen_id", "charttime", "storetime"]].take(specimen)
    rows = rows.reset_index(drop=True)
    written = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(number).cast("string")))
    redacted = rng.random(count) < 0.02
    urgent = rng.random(len(specimens)) < 0.2
    return rows.assign(
        itemid=ITEMS["itemid"].to_numpy()[item],
        value=written.mask(redacted, "___"),
        valuenum=number,
        valueuom=pd.Categorical(ITEMS["unit"]).take(item),
        ref_range_lower=lower,
        ref_range_upper=upper,
        flag=pd.Categorical.from_codes(np.where(abnormal, 0, -1), ["abnormal"]),
        priority=pd.Categorical.from_codes(urgent[specimen].astype(int), ["ROUTINE", "STAT"]),
    )


def _specimens(rng: np.random.Generator, stays: pd.DataFrame) -> pd.DataFrame:
    """Return one specimen a day, and a few whose results come after the discharge and give a return away."""
    stays = stays[stays["days"] > 0]
    daily = stays.loc[stays.index.repeat(stays["days"]), stays.select_dtypes(["number", "bool"]).columns]
    number = daily.groupby("hadm_id").cumcount().to_numpy()
    count, ending = len(daily), number >= daily["days"] - 2
    taken = np.where(number == 0, daily["admittime"], (daily["day"] + number) * DAY + 5 * HOUR)
    taken = taken + rng.integers(5, 90, count)
    daily = daily.assign(
        charttime=taken,
        storetime=taken + rng.integers(20, 80, count),
        episode=(daily["early_labs"] & (number < 2)) | (daily["late_labs"] & ending),
        dying=daily["died"] & ending,
        linked=rng.random(count) > 0.02,
        number=number,
    )

    late = stays[~stays["died"] & (rng.random(len(stays)) < 0.06)]
    outpatient = rng.random(len(late)) < 0.4
    late = late.assign(
        charttime=late["dischtime"] + np.where(outpatient, 3 * HOUR, -3 * HOUR),
        storetime=late["dischtime"] + rng.integers(4 * HOUR, 10 * HOUR, len(late)),
        episode=late["returns"],
        dying=False,
        linked=~outpatient,
        number=late["days"],
    )
    specimens = pd.concat([daily, late], join="inner").sort_values(["subject_id", "charttime"], ignore_index=True)
    return specimens.assign(
        specimen_id=specimens["hadm_id"] % 10**7 * 100 + specimens["number"],
        hadm_id=specimens["hadm_id"].astype("Int64").where(specimens["linked"]),
    )
