"""The defaults on TCGA's pathology reports and variables: the model against each of its learners and inputs.

python tests/benchmarks/long_reports.py {learners,inputs} [SEED ...]

It fits the three folds as a run does, but no final model. `inputs` also fits the whole model on each input alone.

The bag's `scale` was chosen on the first fold's validation patients, whom the other two folds hold out.
"""

import sys

import pandas as pd
from protocols import tcga_reports

from kmm.evaluation.comparison import paired_difference
from kmm.evaluation.discrimination import harrell_c
from kmm.evaluation.observed import Observed
from kmm.runs.checking import check
from kmm.runs.training import Training


def held_out_risks(recipe, table):
    """Return the checked cohort, and the risks of the model and of each learner, in the order of its samples."""
    training, folds = Training(checked := check(recipe, table)), []
    for fold in range(len(checked.folds)):
        model, rows = training.fit(fold).model, checked.folds.test(fold)
        scored = model.score(training.cohort.take(rows), model.blend.members)
        risks = {member.learner.plugin_name: own["risk"] for member, own in scored.members.items()}
        folds.append(pd.DataFrame({"model": scored.predictions["risk"], **risks}, index=rows))
    return checked, pd.concat(folds).sort_index()


def compare(seed, with_inputs):
    table, recipe = tcga_reports()
    recipe = recipe.override({"train.seed": seed, "evaluate.seed": seed})
    checked, risks = held_out_risks(recipe, table)
    labels, patients = checked.labels, checked.cohort.patients

    def show(name, against="model"):
        ours, theirs = risks[name].to_numpy(), risks[against].to_numpy()
        c, whole = (harrell_c(Observed(labels, patients), ours, all_follow_up=to_end).value for to_end in (False, True))
        difference = "{:+.4f} ({:+.4f} to {:+.4f})".format(*paired_difference(labels, ours, theirs, patients))
        print(
            f"seed {seed}, {name}: C {c:.4f}, over all follow-up {whole:.4f}; less {against} {difference}", flush=True
        )

    for name in risks:
        show(name)
    show("network", against="cox")
    for name in recipe.inputs if with_inputs else ():
        alone = recipe.override({f"inputs.{other}": None for other in recipe.inputs if other != name})
        risks[name] = held_out_risks(alone, table)[1]["model"]
        show(name)


if __name__ == "__main__":
    for seed in map(int, sys.argv[2:] or (0, 1, 2)):
        compare(seed, sys.argv[1] == "inputs")
