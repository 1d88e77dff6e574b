"""MICE on invented rows of 30 columns: fit, then fill as many new rows. Usage: mice.py [ROWS]"""

import json
import sys

import numpy as np
import pandas as pd
from harness import compare, measure

NUMBERS, CATEGORIES, HIDDEN, ITERATIONS = 25, 5, 0.1, 3


def invent(rows, seed):
    """Return a table whose columns share five factors, some skewed, and the same table with cells hidden."""
    loadings = np.random.default_rng(0).normal(size=(5, NUMBERS + CATEGORIES))
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 5)) @ loadings + random.normal(size=(rows, NUMBERS + CATEGORIES))
    values /= np.sqrt((loadings**2).sum(axis=0) + 1)
    values[:, :NUMBERS:3] = np.exp(values[:, :NUMBERS:3] / 2)
    whole = pd.DataFrame(values[:, :NUMBERS]).add_prefix("number")
    for place, column in enumerate(values[:, NUMBERS:].T):
        whole[f"category{place}"] = np.array(list("abc"))[np.digitize(column, [-0.5, 0.7])]
    return whole, whole.mask(random.random(whole.shape) < HIDDEN)


def with_kmm(training, new):
    import kmm
    from kmm.toolkit.settings import create

    rows = np.arange(len(training))
    mice = create({"mice": {"iterations": ITERATIONS}})
    mice.fit(kmm.Records.of("table", training, rows, len(rows)), rows)
    return mice.transform(kmm.Records.of("table", new, rows, len(rows))).frame


def with_miceforest(training, new):
    import miceforest

    types = dict.fromkeys(training.columns[NUMBERS:], "category")
    kernel = miceforest.ImputationKernel(training.astype(types), random_state=0)
    kernel.mice(ITERATIONS)
    # Without the iteration's number, miceforest 6.0.5 returns its random starting values.
    return kernel.impute_new_data(new.astype(types)).complete_data(iteration=ITERATIONS)


def with_median(training, new):
    return new.fillna(training.iloc[:, :NUMBERS].median()).fillna(training.iloc[:, NUMBERS:].mode().iloc[0])


def errors(method, rows):
    (_, training), (truth, new) = invent(rows, 1), invent(rows, 2)
    filled, hidden = globals()[f"with_{method}"](training, new), new.isna().to_numpy()
    numbers = truth.iloc[:, :NUMBERS]
    off = ((filled.iloc[:, :NUMBERS] - numbers) / numbers.std()).to_numpy()[hidden[:, :NUMBERS]]
    wrong = (filled.to_numpy(object) != truth.to_numpy(object))[:, NUMBERS:][hidden[:, NUMBERS:]]
    return {
        "RMSE in standard deviations": round(np.sqrt(np.mean(off**2)), 3),
        "categories wrong": round(wrong.mean(), 3),
    }


if __name__ == "__main__":
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    if len(sys.argv) > 2:
        print(json.dumps(errors(sys.argv[2], rows)))
    else:
        runs = {name: measure([sys.executable, __file__, rows, name]) for name in ("kmm", "miceforest", "median")}
        compare(f"MICE on {rows:,} invented rows", runs["kmm"], "miceforest's defaults", runs["miceforest"])
        for name, run in runs.items():
            print(f"  {name}, on hidden cells: {run.result}")
