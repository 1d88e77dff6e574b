"""Simulated series whose true risks are known. Each gives the samples, their events and the unit of time."""

import numpy as np
import pandas as pd
from scipy.special import expit


def pulse(random, patients):
    """A day in intensive care. The risk is in whether the pulse rises or falls, and nothing else is."""
    events, slope = _a_day(random, patients), random.normal(size=patients)
    events["value"] += (events["code"] == "pulse") * 8 * slope[events["id"]] * (events["time"] - 12) / 12
    return _samples(random, 24, 1.5 * slope - 1.5), _with_slips(random, events), "hours"


def shock(random, patients):
    """Everyone's pulse is high for three hours, and so is their pressure low. The risk is in the two coinciding."""
    events, together = _a_day(random, patients), random.random(patients) < 0.3
    fast = random.uniform(0, 21, patients)
    low = np.where(together, fast, (fast + random.uniform(4, 17, patients)) % 21)
    for code, start, change in (("pulse", fast, 40), ("pressure", low, -40)):
        events["value"] += change * ((events["code"] == code) & (events["time"] - start[events["id"]]).between(0, 3))
    return _samples(random, 24, 3 * together - 2.5), _with_slips(random, events), "hours"


def visits(random, patients):
    """A few visits in ten years. The risk is in a creatinine that climbs, and in one of 300 diagnoses being recent."""
    owner = np.repeat(np.arange(patients), random.integers(2, 13, patients))
    seen, climb = pd.DataFrame({"id": owner, "time": random.uniform(0, 10, len(owner))}), random.normal(size=patients)
    parts = []
    for number, code in enumerate(["creatinine", *(f"test {other}" for other in range(7))]):
        level = random.normal(0, 0.3, patients)[owner] + random.normal(0, 0.08, len(owner))
        level += (number == 0) * 0.05 * climb[owner] * (seen["time"] - 5)
        parts.append(seen.assign(code=code, value=80 * np.exp(level))[random.random(len(owner)) < 0.7])
    coded = seen.loc[seen.index.repeat(2)].assign(
        code=[f"D{code}" for code in random.integers(300, size=2 * len(owner))]
    )
    failure = seen[random.random(len(owner)) < 0.15].assign(code="heart failure")
    recent = np.isin(np.arange(patients), failure.query("time > 8")["id"])
    events = pd.concat([_with_slips(random, pd.concat(parts)), coded, failure])
    return _samples(random, 10, climb + 1.5 * recent - 1.8), events, "years"


def _a_day(random, patients):
    codes = np.array(["pulse", "pressure", *(f"sign {other}" for other in range(6))])
    owner, code = random.integers([[patients], [len(codes)]], size=(2, patients * len(codes) * 24))
    value = random.normal(85, 10, (patients, len(codes)))[owner, code] + random.normal(0, 4, len(owner))
    return pd.DataFrame({"id": owner, "time": random.uniform(0, 24, len(owner)), "code": codes[code], "value": value})


def _with_slips(random, events):
    """One value in 200 is a zero, or has its decimal point in the wrong place."""
    return events.assign(value=events["value"] * random.choice([1, 0, 10], len(events), p=[0.995, 0.0025, 0.0025]))


def _samples(random, time, log_odds):
    risk = expit(log_odds)
    return pd.DataFrame({"id": range(len(risk)), "time": time, "truth": risk, "died": random.binomial(1, risk)})


PLANTED = {"pulse": pulse, "shock": shock, "visits": visits}
