"""`kmm.validate`: all that can be said of a recipe and its data without training."""

from __future__ import annotations

import pandas as pd

from kmm.base.errors import KmmError
from kmm.model.sourcing import Data
from kmm.recipe.recipe import RecipeLike, as_recipe
from kmm.runs.checking import SharedWork, check_recipes, check_variants, each_variant
from kmm.runs.planning import size_before_training
from kmm.runs.rehearsal import rehearse
from kmm.runs.tally import events_in_words


def validate(recipe: RecipeLike, data: Data = None) -> pd.DataFrame:
    """Check a recipe and its data without training. Each variant's weights are fetched, and its network is built.

    The audit refuses the outcome, a copy or grouping of it, or its follow-up time among the inputs. It reports a column
    with an AUROC of 0.93 or a rank correlation of 0.95 by itself; a value, code, word or gap that nearly decides the
    outcome; a weak column that corrects 30% of a strong one's errors; one text or image under two patients across the
    split; and late records, which are withheld. Each class, cut, label and competing event is examined as an event of
    its own, and so is an amount's upper half.

    Args:
        recipe: A `Recipe`, a shipped recipe's name or a file.
        data: As for `kmm.run`. A recipe that names no data, and is given none, is checked by itself.

    Returns:
        The audit's findings: `check`, `input` and `finding`. Its `attrs` hold the number of `samples`, those `excluded`
        by each rule, the `counts` of what reading converted or left out, and in words the `outcome`, its `events`
        and whether the `size` is enough.

    Raises:
        KmmError: With every problem that would stop a run.

    Example:
        >>> findings = validate("recipe.yaml")
        >>> len(findings), findings.attrs["samples"]
        (0, 300)
    """
    recipe = as_recipe(recipe)
    variants = each_variant(recipe)
    check_recipes(variants)
    if data is None and "folder" not in recipe.data:
        return pd.DataFrame(columns=["check", "input", "finding"])
    checked = check_variants(variants, data, SharedWork())
    for name, variant in checked.items():
        try:
            rehearse(variant.recipe, variant.cohort, variant.training_side(0)[0])
        except KmmError as error:
            place = f"variants.{name}: " if recipe.variants else ""
            raise KmmError(*(place + problem for problem in error.problems)) from None
    cohorts = [variant.cohort for variant in checked.values()]
    findings = pd.concat([variant.audit for variant in checked.values()]).drop_duplicates(ignore_index=True)
    lead = next(iter(checked.values()))
    judging, size = lead.judging, size_before_training(lead)
    findings.attrs = {
        "outcome": judging.words,
        "events": events_in_words(judging),
        "size": [size.summary, *size.details],
        "samples": len(cohorts[0]),
        "excluded": {reason: count for reason, count in cohorts[0].flow if count},
        "counts": {what: count for read in cohorts for what, count in read.counts.items() if count},
    }
    return findings
