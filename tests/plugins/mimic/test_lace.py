"""The LACE index against its published points."""

import numpy as np

from kmm_mimic import MimicIV

# An ICD-9 code, an ICD-10 code and the weight of each condition.
WEIGHTS = {
    "myocardial infarction": ("412", "I252", 1),
    "peripheral vascular disease": ("4439", "I739", 1),
    "cerebrovascular disease": ("43491", "I639", 1),
    "diabetes": ("25000", "E119", 1),
    "diabetes with complications": ("25060", "E1140", 2),
    "heart failure": ("4280", "I509", 2),
    "lung disease": ("496", "J449", 2),
    "mild liver disease": ("5715", "K7460", 2),
    "kidney disease": ("5853", "N183", 2),
    "cancer": ("1629", "C3490", 2),
    "dementia": ("2900", "F0390", 3),
    "connective tissue disease": ("7140", "M069", 3),
    "severe liver disease": ("5723", "K766", 4),
    "HIV": ("042", "B20", 4),
    "metastatic cancer": ("1970", "C7800", 6),
    "peptic ulcer": ("53190", "K259", 0),
    "paralysis": ("34290", "G8190", 0),
}


def test_each_condition_has_laces_weight(hospital):
    expected = []
    for icd9, icd10, weight in WEIGHTS.values():
        for version, code in ((9, icd9), (10, icd10)):
            stay = 100 * len(expected) + 101
            hospital.stay(stay, "03-01 08:00", "03-01 09:00", admission_type="ELECTIVE")
            hospital.diagnoses(stay, version, code)
            expected.append(weight if weight < 4 else 5)
    assert hospital.read(view="retrospective").attributes["lace"].tolist() == expected


def test_a_model_of_the_first_edition_keeps_the_score_that_it_was_fitted_to(hospital):
    charlson_1987 = {"I509": 1, "F0390": 1, "J449": 1, "M069": 1, "K7460": 1, "K766": 3, "K259": 1, "G8190": 2}
    for number, code in enumerate(charlson_1987, 1):
        hospital.stay(100 * number + 1, "03-01 08:00", "03-01 09:00", admission_type="ELECTIVE")
        hospital.diagnoses(100 * number + 1, 10, code)
    settings = MimicIV.saved_settings({"view": "retrospective"})
    assert hospital.read(**settings).attributes["lace"].tolist() == list(charlson_1987.values())


def test_the_four_parts_add_up(hospital):
    for stay, days in zip(range(101, 1001, 100), (0.9, 1, 2.9, 3, 4, 6.9, 7, 13.9, 14), strict=True):
        hospital.stay(stay, "03-01", f"03-{1 + int(days):02} {'22:00' if days % 1 else ''}", admission_type="ELECTIVE")
    conditions = {
        1001: (9, "4280", "42822"),
        1101: (10, "E119", "E1122", "J449"),
        1201: (10, "N186", "C3490"),
        1301: (9, "V420", "E8798"),
        1401: (10, "V420XXA", "I10"),
    }
    for stay, codes in conditions.items():
        hospital.stay(stay, "03-01 08:00", "03-01 09:00")
        hospital.diagnoses(stay, *codes)
    for number, day in enumerate(("01-01", "07-02", "07-03", "07-04", "07-05", "07-06", "07-07")):
        hospital.stay(1501 + number, f"{day} 08:00", f"{day} 09:00", edregtime=f"{day} 05:00")

    cohort = hospital.read(view="retrospective")
    length, comorbidity, visits = np.split(cohort.attributes["lace"].to_numpy(), [9, 14])
    assert length.tolist() == [0, 1, 2, 3, 4, 4, 5, 5, 7]
    assert (comorbidity - 3).tolist() == [2, 5, 5, 2, 0]
    assert (visits - 3).tolist() == [0, 0, 1, 2, 3, 4, 4]
    assert cohort.scores == {"LACE": "lace"}
