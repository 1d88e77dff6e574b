"""Meeting, before any training, what would otherwise stop a run halfway."""

import numpy as np

from kmm.base.errors import KmmError
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.records import Records
from kmm.features.chain import chains_of
from kmm.features.extraction import Extraction
from kmm.features.preparation import Preparation, PreparedFeatures
from kmm.model.fitting import new_learner
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe
from kmm.roles.learner import Learner, Scorer

# A wrong setting shows on a few samples, and imputing all of them could take minutes.
_SAMPLES = 300


def require_inputs(cohort: Cohort) -> None:
    """Refuse an input that no sample has, and a cohort whose inputs are the same for every sample."""
    problems = []
    for name, records in cohort.inputs.items():
        if records.frame.empty:
            late = f" {cohort.late[name]:,} records follow the prediction time." if cohort.late.get(name) else ""
            problems.append(f"inputs.{name}: no sample has this input.{late} Check its columns or file, or remove it.")
    if problems:
        raise KmmError(*problems)
    if all(map(_is_constant, cohort.inputs.values())):
        raise KmmError(
            f"Every input of {cohort.origin} is empty or the same in all {len(cohort):,} samples, so there is nothing "
            "to learn from. Check the inputs' columns, and that each row holds both its inputs and its outcome."
        )


def _is_constant(records: Records) -> bool:
    if records.kind != "table" or np.ptp(records.lengths):
        return False
    return all(values.nunique(dropna=False) == 1 for _, values in records.frame.items())


def rehearse(recipe: Recipe, cohort: Cohort, training: np.ndarray) -> None:
    """Find a resolved recipe's weights, open its images, prepare a few of the `training` rows and build its network.

    Frozen encoders are run on one sample only, so the inputs that pass through one are left out of the last two steps.
    """
    extraction = Extraction(recipe)
    extraction.checkpoints()
    extraction.check(cohort)
    frozen = [name for name, chain in chains_of(recipe).items() if chain.frozen]
    if len(frozen) == len(recipe.inputs):
        return
    # An image that is fine-tuned has no vectors yet, which only the other learners would need.
    network_alone = [part for part in recipe.learners or () if create(part, Scorer).takes == "tokens"]
    changes = {"learners": network_alone or recipe.learners, "evaluate.baselines": False}
    recipe = recipe.override(changes | {f"inputs.{name}": None for name in frozen})
    having = [training[cohort.inputs[name].lengths[training] > 0][:_SAMPLES] for name in recipe.inputs]
    few = cohort.take(np.unique(np.concatenate([training[:1], *having])))
    features = PreparedFeatures(Preparation.fit(recipe, few, {}), few)
    for component in recipe.learners or ():
        if isinstance(learner := new_learner(component, recipe), Learner):
            learner.rehearse(features)
