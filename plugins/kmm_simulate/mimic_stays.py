"""Patients, their stays, the hidden facts of each stay, and the risk of coming back that follows from those facts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from kmm_simulate.physionet import DAY, HOUR, pick, scrambled, timestamps

READMITTED = 0.168
RACES = {
    "WHITE": 64,
    "BLACK/AFRICAN AMERICAN": 16,
    "HISPANIC/LATINO - PUERTO RICAN": 5,
    "ASIAN - CHINESE": 4,
    "OTHER": 4,
    "UNKNOWN": 5,
    "UNABLE TO OBTAIN": 2,
}


def people(rng: np.random.Generator, count: int) -> pd.DataFrame:
    """Return what holds for a patient at every stay, and the `day` of the first."""
    age = np.clip(rng.normal(65, 16, count), 18, 99).astype(int)
    year = rng.integers(2110, 2190, count)
    new_year = (year - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(int)
    return pd.DataFrame(
        {
            "subject_id": 10**7 + np.arange(count) * (10**7 // count),
            "gender": pick(rng, {"F": 47, "M": 53}, count),
            "anchor_age": np.where(age > 89, 91, age),
            "anchor_year": year,
            "anchor_year_group": pick(rng, {"2008 - 2010": 4, "2011 - 2013": 4, "2014 - 2016": 2}, count),
            "race": pick(rng, RACES, count),
            "language": pick(rng, {"ENGLISH": 9, "?": 1}, count),
            "marital_status": pick(rng, {"MARRIED": 43, "SINGLE": 30, "WIDOWED": 15, "DIVORCED": 8, None: 4}, count),
            "heart_failure": rng.random(count) < expit(-0.6 + 0.02 * (age - 65)),
            "day": new_year + rng.integers(0, 700, count),
        }
    )


def terms(stays: pd.DataFrame) -> dict[str, Any]:
    """Return the terms of each stay's log-odds of readmission, but for the intercept."""
    return {
        "age": 0.015 * (stays["age"] - 65),
        "sepsis": np.where(stays["sepsis"], 4.7, 0),
        "late_labs": np.where(stays["late_labs"], 4.7, 0),
        "film_opacity": np.where(stays["opacity"], 1.8, 0),
        "heart_failure_x_film_opacity": np.where(stays["heart_failure"] & stays["opacity"], 3.0, 0),
        "note_opening": np.where(stays["unstable_opening"], 4.7, 0),
        "note_ending": np.where(stays["unstable_ending"], 4.7, 0),
    }


@dataclass(frozen=True)
class Hospital:
    """Admits patients. A fact counts only where a file shows it, so without `films` or `notes` their facts are gone."""

    films: bool
    notes: bool

    @cached_property
    def intercept(self) -> float:
        """The intercept at which `READMITTED` of first stays lead to another: the same for every seed and size."""
        rng = np.random.default_rng(0)
        log_odds = sum(terms(self._admit(rng, people(rng, 30_000))).values())
        return round(brentq(lambda intercept: np.mean(expit(intercept + log_odds)) - READMITTED, -10, 0), 2)

    def stays(self, rng: np.random.Generator, patients: int) -> pd.DataFrame:
        """Return every stay, by patient and time. `returns` says whether the next one begins within 30 days."""
        rounds: list[pd.DataFrame] = []
        waiting = people(rng, patients)
        while count := len(waiting):
            stays = self._admit(rng, waiting, backwards=0 if rounds else 0.002)
            alive = ~stays["died"]
            stays["returns"] = alive & (rng.random(count) < expit(self.intercept + sum(terms(stays).values())))
            gap = np.where(stays["returns"], rng.triangular(2, 3, 30, count), rng.uniform(32, 700, count)).astype(int)
            waiting = waiting.assign(day=stays["dischtime"] // DAY + gap)
            waiting = waiting[stays["returns"] | (alive & (rng.random(count) < 0.29))]
            rounds.append(stays)
        stays = pd.concat(rounds).assign(nested=False)

        # A registration error: a second admission during the last hours of a stay. It has no records of its own.
        nested = stays[~stays["died"] & (stays["days"] > 2) & (rng.random(len(stays)) < 0.002)]
        nested = nested.assign(admittime=nested["dischtime"] - 2 * HOUR, nested=True, days=0, studies=0, summary=False)
        stays = pd.concat([stays, nested]).sort_values(["subject_id", "admittime"], ignore_index=True)
        return stays.assign(hadm_id=scrambled(np.arange(len(stays)), 2))

    def _admit(self, rng: np.random.Generator, patients: pd.DataFrame, backwards: float = 0) -> pd.DataFrame:
        """Return a stay for each patient. `backwards` is the share whose discharge is dated before the admission."""
        count = len(patients)

        def chance(share: Any) -> np.ndarray:
            return rng.random(count) < share

        stays = patients.copy()
        nights = np.where(chance(0.035), rng.integers(1, 3, count), 3 + rng.negative_binomial(2, 0.42, count))
        nights[chance(backwards)] = -1
        stays["days"] = nights + 1
        stays["admittime"] = stays["day"] * DAY + rng.integers(0, 21 * HOUR, count)
        stays["dischtime"] = (stays["day"] + nights) * DAY + rng.integers(11 * HOUR, 19 * HOUR, count)
        year = timestamps(stays["admittime"]).astype("datetime64[Y]").astype(int) + 1970
        stays["age"] = stays["anchor_age"] + year - stays["anchor_year"]
        stays["died"] = chance(expit(-2.4 + 0.025 * (stays["age"] - 65))) & (nights > 0)
        stays["sepsis"] = chance(0.036) & (nights > 0)

        episode, late = chance(0.12) & (nights >= 3), chance(1 / 3)
        stays["early_labs"], stays["late_labs"] = episode & ~late, episode & late

        studies = pick(rng, {0: 3, 1: 1.5, 2: 60, 3: 25, 4: 10.5}, count).astype(int)
        stays["studies"] = np.where(self.films & (nights > 0), studies, 0)
        stays["opacity"] = chance(0.12) & (stays["studies"] > 0)

        stays["summary"] = chance(0.985) & self.notes & (nights > 0)
        stays["chunks"] = pick(rng, {1: 25, 2: 70, 3: 5}, count).astype(int)
        stays["unstable_opening"] = chance(0.034) & stays["summary"]
        stays["unstable_ending"] = chance(0.045) & stays["summary"] & (stays["chunks"] > 1)
        return stays
