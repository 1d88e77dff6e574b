"""The defaults on 5,000 simulated samples with each kind of outcome, against the truth in 20,000 new ones.

python tests/benchmarks/outcomes_truth.py [NAME ...]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).parents[1]))

from invented_cohorts import fitted
from invented_outcomes import COHORTS


def errors(predictions, truth, amounts):
    if amounts is None:
        by_column = [np.abs(predictions[column] - own).mean() for column, own in truth.items()]
        return {"mean error": np.mean(by_column), "worst column": max(by_column)}
    covered = (predictions["low"] <= amounts) & (amounts <= predictions["high"])
    high = truth["value"] > np.median(truth["value"])
    closest = np.abs(predictions["value"] - amounts).mean() / np.abs(truth["value"] - amounts).mean()
    return {"coverage": covered.mean(), "of the upper half": covered[high].mean(), "MAE / the truth's": closest}


def main(names):
    for cohort in COHORTS:
        if names and cohort.__name__ not in names:
            continue
        (table, recipe, _), (new, _, truth) = cohort(5000, seed=10), cohort(20_000, seed=20)
        model = fitted(recipe, table)[0]
        read = model.read(new, "evaluate")
        scored, amounts = model.score(read, model.blend.members), model.outcome.labels(read).amount
        rows = {"kmm": errors(scored.predictions, truth, amounts)}
        for member, own in scored.members.items():
            rows[member.learner.title] = errors(own, truth, amounts) | {"weight": member.weight}
        print(cohort.__name__, pd.DataFrame(rows).T.round(4).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
