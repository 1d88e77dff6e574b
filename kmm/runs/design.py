"""How a run held samples out and what it fitted where, in the report's words."""

from __future__ import annotations

from collections.abc import Iterator

from kmm.features.needs import has_network
from kmm.recipe.threshold import needs_validation
from kmm.report.wording import listed
from kmm.runs.checking import Checked


def design_in_words(checked: Checked) -> Iterator[str]:
    recipe, train, settings = checked.recipe, checked.recipe.train, checked.recipe.evaluate
    learners, network = recipe.learners or (), has_network(recipe)
    network_only = network and len({*learners, *recipe.baselines}) == 1
    yield checked.folds.statement
    if settings.repeats > 1:
        fixed = settings.split or settings.site or settings.time
        other = "the same held-out patients" if fixed else "the patients divided anew"
        yield f"This was done {settings.repeats} times, with {other} and other random starts."
    yield "All that was learned, even how to fill gaps and scale values, was learned without the held-out patients."
    choices = {
        "the settings that the recipe tunes": recipe.tune is not None,
        "the prediction intervals": checked.judging.is_amount,
        "the decision threshold": needs_validation(settings.threshold),
        "how long the neural network trained": network and (train.keeps_best or train.patience is not None),
        "the calibration": train.calibrate or not network_only,
        "any settings that a method chooses for itself": not network_only,
        "each method's weight": len(learners) > 1,
    }
    if chosen := [choice for choice, made in choices.items() if made]:
        yield f"Some of the training patients were set aside as validation patients, to decide {listed(chosen)}."
    _, splits = checked.training_side(0)
    if len({split.validation.tobytes() for split in splits}) > 1:
        yield f"Each method is the average of {len(splits)} fits, each with other validation patients."
    elif network and len(splits) > 1:
        yield f"The neural network is the average of {len(splits)} fits from different random starts."
    if network and train.positive_weight != 1:
        yield (
            f"Events had weight {train.positive_weight:g} in the neural network's training, and its risks were "
            "corrected for that."
        )
    if len(checked.folds) == 1:
        yield f"The saved model is the one that was tested{' in the first repeat' if settings.repeats > 1 else ''}."
    else:
        yield "The saved model was then fitted in the same way on all patients. The results estimate how it will do."
