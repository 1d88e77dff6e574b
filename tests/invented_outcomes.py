"""Cohorts with each kind of outcome, whose true probabilities are known. Each is a table, a recipe and the truth."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import kmm

HORIZONS = (5, 1, 3)
_GRID = np.linspace(0, 8, 321)


def _patients(count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(count, 4)).round(3), columns=["age", "marker", "pressure", "noise"])
    return rng, table.assign(treated=rng.integers(2, size=count), id=range(count))


def _recipe(**outcome):
    inputs = {"clinical": kmm.Table(columns=["age", "marker", "pressure", "noise", "treated"])}
    return kmm.Recipe(data={"id": "id"}, outcome=outcome, inputs=inputs, evaluate={"explain": False})


def _followed(rng, table, hazard, competing_hazard, **settings):
    """Draw events from hazards that are given on a fine grid of times, and integrate them for the truth."""
    total = (hazard + competing_hazard) * np.diff(_GRID)
    free = np.exp(-np.c_[np.zeros(len(table)), total.cumsum(axis=1)])
    share = hazard / (hazard + competing_hazard)
    incidence = (-np.diff(free) * share).cumsum(axis=1)
    step = (free[:, 1:] > rng.random((len(table), 1))).sum(axis=1)
    time, end = (step + rng.random(len(table))) * _GRID[1], rng.uniform(1, 14, len(table)).clip(max=7)
    cause = np.where(rng.random(len(table)) < share[table.index, step.clip(max=len(_GRID) - 2)], 1, 2)
    table = table.assign(years=np.minimum(time, end), status=cause * (time <= end))
    truth = {f"risk_{horizon}": incidence[:, np.searchsorted(_GRID, horizon) - 1] for horizon in HORIZONS}
    return table, _recipe(kind="survival", column="status", time="years", horizon=HORIZONS, **settings), truth


def _hazard(level, early, late=None):
    """It rises with time. The log hazard ratio moves from `early` to `late` in the second year."""
    time, late = _GRID[1:], early if late is None else late
    later = expit(4 * (time - 1.5))
    return level * (1 + time / 5) * np.exp(np.outer(early, 1 - later) + np.outer(late, later))


def turning(count=5000, seed=0):
    """Treatment doubles the hazard at first, and then more than halves it."""
    rng, x = _patients(count, seed)
    steady = 0.6 * x.age + 0.3 * x.marker
    return _followed(rng, x, _hazard(0.06, steady + 0.7 * x.treated, steady - 0.9 * x.treated), 0)


def competing(count=5000, seed=0):
    """Age raises the hazard of the event a little, and that of death much."""
    rng, x = _patients(count, seed)
    event, death = 0.3 * x.age + 0.7 * x.marker - 0.4 * x.treated, x.age + 0.4 * x.pressure
    return _followed(rng, x, _hazard(0.05, event), _hazard(0.06, death), competing=[2])


def delayed(count=5000, seed=0):
    """Two in three enter up to four years late, if they are then still free of the event."""
    table, recipe, truth = competing(2 * count, seed)
    entry = np.random.default_rng(seed + 1).uniform(-2, 4, len(table)).clip(min=0)
    seen = np.flatnonzero(entry < table["years"])[:count]
    table = table.assign(entered=entry).iloc[seen].assign(id=range(len(seen)))
    return table, recipe.override({"outcome.entry": "entered"}), {name: own[seen] for name, own in truth.items()}


def _drawn(rng, chances):
    return (chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1)


def multiclass(count=5000, seed=0):
    rng, x = _patients(count, seed)
    scores = [np.zeros(count), x.age - 0.5 * x.treated, x.marker + 0.3 * x.age - 1, 0.4 * x.pressure**2 - 2]
    chances, names = softmax(np.column_stack(scores), axis=1), np.array(["Home", "Ward", "ICU", "Died"])
    truth = {f"p_{name}": own for name, own in zip(names, chances.T, strict=True)}
    return x.assign(went=names[_drawn(rng, chances)]), _recipe(kind="multiclass", column="went"), truth


def ordinal(count=5000, seed=0):
    """Treatment only keeps severe disease from becoming critical, so the odds are not proportional."""
    rng, x = _patients(count, seed)
    cuts = (0.8 * x.age + 0.6 * x.marker).to_numpy()[:, None] - [-0.5, 0.8, 1.6] - np.outer(x.treated, [0, 0, 1.2])
    chances = -np.diff(np.c_[np.ones(count), expit(cuts), np.zeros(count)])
    order = ["mild", "moderate", "severe", "critical"]
    truth = {f"p_{name}": own for name, own in zip(order, chances.T, strict=True)}
    table = x.assign(grade=np.array(order)[_drawn(rng, chances)])
    return table, _recipe(kind="ordinal", column="grade", order=order), truth


def multilabel(count=5000, seed=0):
    """One label is unknown for half of the old, and another has nothing to do with the inputs."""
    rng, x = _patients(count, seed)
    risks = {"stroke": expit(x.age - 1.5), "bleed": expit(0.8 * x.marker + x.treated - 1), "fall": np.full(count, 0.2)}
    table = x.assign(**{name: (rng.random(count) < risk).astype(float) for name, risk in risks.items()})
    table["stroke"] = table["stroke"].mask((x.age > 0) & (rng.random(count) < 0.5))
    truth = {f"risk_{name}": np.asarray(risk) for name, risk in risks.items()}
    return table, _recipe(kind="multilabel", columns=list(risks)), truth


def symmetric(count=5000, seed=0):
    rng, x = _patients(count, seed)
    centre = (10 * x.pressure + 5 * x.age - 8 * x.treated).to_numpy()
    table = x.assign(change=centre + rng.normal(0, 8, count))
    return table, _recipe(kind="regression", column="change"), {"value": centre}


def skewed(count=5000, seed=0):
    rng, x = _patients(count, seed)
    median = np.exp(1.5 + 0.4 * x.age + 0.5 * x.marker).to_numpy()
    table = x.assign(stay=median * rng.lognormal(0, 0.7, count))
    return table, _recipe(kind="regression", column="stay"), {"value": median}


COHORTS = (turning, competing, delayed, multiclass, ordinal, multilabel, symmetric, skewed)
