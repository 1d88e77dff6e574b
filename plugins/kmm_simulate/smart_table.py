"""Patients with the characteristics in Table 1 of Bagheri et al. (2020)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

# Turns a standard normal score into a variable's values.
Marginal = Callable[[np.ndarray], np.ndarray]


def _share(share: float) -> Marginal:
    return lambda score: ndtr(score) > 1 - share


def _moments(mean: float, sd: float) -> Marginal:
    """A log-normal variable with this mean and standard deviation."""
    variance = np.log1p((sd / mean) ** 2)
    return lambda score: mean * np.exp(np.sqrt(variance) * score - variance / 2)


def _quartiles(low: float, median: float, high: float) -> Marginal:
    """A variable that is log-normal on each side of its median."""
    return lambda score: median * np.where(score < 0, median / low, high / median) ** (score / ndtri(0.75))


class Variable(NamedTuple):
    """`traits` holds the variable's correlation with each hidden trait, through which variables go together."""

    marginal: Marginal
    traits: dict[str, float]
    decimals: int = 0
    missing: float = 0


VARIABLES = {
    "age": Variable(lambda score: np.clip(56.2 + 12.5 * score, 19, 90), {"ageing": 0.9}),
    "sex": Variable(_share(0.344), {"male": -0.9}),
    "smoking": Variable(_share(0.276), {"tobacco": 0.8, "ageing": -0.25}, missing=0.007),
    "sbp": Variable(_moments(140, 21), {"pressure": 0.85, "ageing": 0.3}, missing=0.02),
    "diabetes": Variable(_share(0.1869), {"metabolic": 0.8, "ageing": 0.15}),
    "hdl": Variable(_moments(1.27, 0.38), {"metabolic": -0.35, "male": -0.4, "tobacco": -0.15}, 2, 0.03),
    "cholesterol": Variable(_moments(5.14, 1.38), {"lipids": 0.95, "male": -0.15}, 2, 0.02),
    "mdrd": Variable(_quartiles(68, 80, 91), {"kidney": -0.8, "ageing": -0.5}, missing=0.04),
    "stroke": Variable(_share(0.192), {"ageing": 0.2, "pressure": 0.15, "site": -0.5}),
    "pad": Variable(_share(0.1126), {"tobacco": 0.4, "ageing": 0.2, "site": -0.2}),
    "aaa": Variable(_share(0.0546), {"ageing": 0.4, "male": 0.3, "tobacco": 0.2}),
    "chd": Variable(_share(0.3866), {"ageing": 0.3, "male": 0.3, "site": 0.6}),
    "hypertension": Variable(_share(0.42), {"pressure": 0.75, "ageing": 0.2, "metabolic": 0.2}, missing=0.02),
    "dyslipidemia": Variable(_share(0.0771), {"lipids": 0.65, "metabolic": 0.2}, missing=0.02),
    "bmi": Variable(_moments(26.8, 4.3), {"metabolic": 0.45, "pressure": 0.15}, 1, 0.005),
    "dbp": Variable(_moments(83, 13), {"pressure": 0.8, "ageing": -0.1}, missing=0.02),
    "ldl": Variable(_moments(3.1, 1.16), {"lipids": 0.93}, 2, 0.07),
    "triglycerides": Variable(_quartiles(1.2, 1.7, 2.5), {"metabolic": 0.45, "lipids": 0.35}, 2, 0.02),
    "hba1c": Variable(_quartiles(5.4, 5.7, 6.1), {"metabolic": 0.85, "ageing": 0.15}, 1, 0.25),
    # The paper prints a lower quartile of 2.6, which would put a quarter of the patients in severe hypoglycaemia.
    "glucose": Variable(_quartiles(5.2, 5.7, 6.4), {"metabolic": 0.8, "ageing": 0.1}, 1, 0.02),
    "hemoglobin": Variable(_moments(6.0, 2.04), {"male": 0.5, "kidney": -0.2}, 1, 0.05),
    "creatinine": Variable(_quartiles(73, 84, 97), {"kidney": 0.8, "male": 0.45, "ageing": 0.3}, missing=0.02),
    "crp": Variable(_quartiles(0.9, 1.95, 4.2), {"tobacco": 0.3, "metabolic": 0.25}, 2, 0.08),
    "tsh": Variable(_moments(0.9, 0.09), {}, 2, 0.15),
}
HISTORIES = ["stroke", "pad", "aaa", "chd"]


def characteristics(rng: np.random.Generator, patients: int) -> pd.DataFrame:
    """Return a row for each patient. A blood test or a measurement is missing more often for the young."""
    names = sorted({trait for variable in VARIABLES.values() for trait in variable.traits})
    traits = dict(zip(names, rng.standard_normal((len(names), patients)), strict=True))
    neglect = 2 * ndtr(-traits["ageing"])
    table = pd.DataFrame()
    for name, variable in VARIABLES.items():
        score = np.sqrt(1 - sum(weight**2 for weight in variable.traits.values())) * rng.standard_normal(patients)
        score += sum(weight * traits[trait] for trait, weight in variable.traits.items())
        values = pd.Series(variable.marginal(score), dtype=float).round(variable.decimals)
        values = values.mask(rng.random(patients) < variable.missing * neglect)
        table[name] = values if variable.decimals else values.astype("Int64")
    table["sex"] = np.where(table["sex"], "female", "male")
    known_before = table[HISTORIES].any(axis=1).to_numpy(bool) & (rng.random(patients) < 0.73)
    years = np.minimum(rng.exponential(7.5, patients), table["age"].to_numpy(float) - 18).astype(int)
    table.insert(list(table).index("chd") + 1, "years_since_diagnosis", np.where(known_before, years, 0))
    return table
