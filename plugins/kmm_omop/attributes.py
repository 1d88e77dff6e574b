"""The columns that describe a sample: its person and, for a task of stays, its stay."""

import numpy as np
import pandas as pd

from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import as_days
from kmm_omop.cdm import PERSON_CONCEPTS


def describe(samples: pd.DataFrame) -> pd.DataFrame:
    """Return each sample's columns, as they were known at its `time`. `samples` has the columns of its entry."""
    now = as_days(samples["time"])
    columns = {"time": samples["time"], "age": ((now - as_days(samples["birth"])) / 365.25).clip(min=0)}
    for name in ("gender", "race", "ethnicity"):
        columns[name] = samples[name].map(PERSON_CONCEPTS).astype(TEXT).fillna(_codes(name, samples[name]))
    if "visit" in samples:
        columns |= {
            "visit": _codes("visit", samples["visit"]),
            "admitted_from": _codes("visit", samples["admitted_from"]),
            "discharged_to": _codes("visit", samples["discharged_to"]).where(samples["end"] <= samples["time"]),
            "care_site": samples["care_site"].astype(TEXT),
            "days_in_hospital": np.fmin(now, as_days(samples["end"])) - as_days(samples["start"]),
        }
    return pd.DataFrame(columns)


def _codes(domain: str, concepts: pd.Series) -> pd.Series:
    return f"{domain}/" + concepts.astype(TEXT).where(concepts.notna())
