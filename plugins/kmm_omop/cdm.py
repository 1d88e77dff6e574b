"""The tables, fields and standard concepts of the Common Data Model that are read. They hold for CDM 5.3 and 5.4."""

from typing import Literal, NamedTuple

EventTable = Literal[
    "visit_occurrence", "condition_occurrence", "drug_exposure", "procedure_occurrence", "measurement", "observation"
]


class Domain(NamedTuple):
    """How a table of events names its fields: `{name}_concept_id`, and `{dated}_date` with `{dated}_datetime`."""

    name: str
    dated: str


DOMAINS = {
    "visit_occurrence": Domain(name="visit", dated="visit_start"),
    "condition_occurrence": Domain(name="condition", dated="condition_start"),
    "drug_exposure": Domain(name="drug", dated="drug_exposure_start"),
    "procedure_occurrence": Domain(name="procedure", dated="procedure"),
    "measurement": Domain(name="measurement", dated="measurement"),
    "observation": Domain(name="observation", dated="observation"),
}
# MIMIC's conversion publishes its own concepts, which are numbered from two billion, in a file of their own.
CONCEPT_TABLES = ("concept", "2b_concept")
VOCABULARY_TABLES = (*CONCEPT_TABLES, "concept_ancestor")
TABLES = ("person", "observation_period", "death", "note", "cohort", *DOMAINS, *VOCABULARY_TABLES)
NAMES_IN_5_3 = {
    "admitted_from_concept_id": "admitting_source_concept_id",
    "discharged_to_concept_id": "discharge_to_concept_id",
}

# Inpatient Visit, Emergency Room and Inpatient Visit, Inpatient Hospital, Intensive Care
HOSPITAL_STAYS = (9201, 262, 8717, 32037)
# Emergency Room Visit, Emergency Room - Hospital, Observation Room, Ambulatory Surgical Center. Some databases file a
# whole stay under the place where it began.
WAYS_IN = (9203, 8870, 581385, 8883)
STILL_PATIENT = 32220
PATIENT_DIED = 4216643
EQUALS = 4172703
# The type concepts of what is written up once a visit is over.
BILLED = (
    *(32810, 32812, 32844, 32845, 32846, 32853, 32854, 32855, 32871, 32872, 32873),  # claims
    *(32814, 32821, 32852),  # bills and costs
    *(32823, 32824, 44814637),  # discharge records and summaries
)
# These read the same with and without the vocabulary.
PERSON_CONCEPTS = {
    8507: "male",
    8532: "female",
    8515: "asian",
    8516: "black or african american",
    8527: "white",
    8557: "native hawaiian or other pacific islander",
    8657: "american indian or alaska native",
    38003563: "hispanic or latino",
    38003564: "not hispanic or latino",
}
