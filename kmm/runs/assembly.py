"""`kmm.assemble`: a recipe's network and batches, for those who train it their own way."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kmm.base.errors import KmmError
from kmm.features.needs import has_network
from kmm.features.preparation import PreparedFeatures
from kmm.model.sourcing import Data
from kmm.network.compiling import compile_for_fit
from kmm.network.dataset import PaddedBatches
from kmm.network.network import Network, layout_of
from kmm.recipe.recipe import RecipeLike, as_recipe
from kmm.runs.checking import check, check_recipes, each_variant
from kmm.runs.training import Training


class Assembly(NamedTuple):
    """A compiled, untrained `keras.Model`, whose output is a score, and the first fold's sides as `PyDataset`s."""

    network: Any
    train: Any
    validation: Any
    test: Any


def assemble(recipe: RecipeLike, data: Data = None) -> Assembly:
    """Check and prepare the data as `kmm.run` does for its first fold, and stop before training.

    The output is a score, such as the log-odds. Of `train`, only the optimiser and batch size apply: stopping,
    schedules, class weights and recalibration are yours.

    Args:
        recipe: A `Recipe`, a shipped recipe's name or a file. Of a study, the lead is taken.
        data: As for `kmm.run`.

    Returns:
        The compiled `network`, and `train`, `validation` and `test`, which its `fit` and `predict` take.
        Each of the three has `ids`: those of its samples, in the order that `predict` scores them in.

    Raises:
        KmmError: If the recipe or the data have a mistake, or the recipe's learners include no network.

    Example:
        >>> import kmm
        >>> assembly = kmm.assemble(kmm.Recipe.load("recipe.yaml").override({"learners": ["network"]}))
        >>> assembly.network.output.shape
        (None, 1)
    """
    variants = each_variant(as_recipe(recipe))
    check_recipes(variants)
    checked = check(next(iter(variants.values())), data)
    resolved, training = checked.recipe, Training(checked)
    if not has_network(resolved):
        raise KmmError("This recipe has no network to assemble. Add network to its learners.")
    cohort, (rows, splits) = training.cohort, checked.training_side(0)
    shuffled = np.random.default_rng(resolved.train.seed).permutation(rows[splits[0].train])
    sides = shuffled, rows[splits[0].validation], checked.folds.test(0)
    outcome, preparation = training.fitter.prepare(replace(training.side(0), splits=splits[:1]))
    inputs = PreparedFeatures(preparation, cohort).tokens()
    network = Network(resolved, layout_of(inputs))
    size = len(cohort) if network.whole_graph else resolved.train.batch_size
    targets, ids = outcome.targets(checked.labels), np.asarray(cohort.shown_ids)
    train, validation, test = (PaddedBatches(inputs, targets, ids, side, size) for side in sides)
    compile_for_fit(network, outcome, len(train))
    return Assembly(network.model, train, validation, test)
