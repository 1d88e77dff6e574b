"""Whether a cohort is large enough: the criteria of development and of validation, applied to its outcome."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from kmm.evaluation import development_size, validation_size
from kmm.evaluation.development_size import Needs, most_r2, most_r2_in_time
from kmm.evaluation.discrimination import auroc
from kmm.evaluation.estimate import Z
from kmm.evaluation.observed import Observed
from kmm.evaluation.strength import auroc_of_r2, r2_of_auroc, r2_of_c_index, typical_log_odds

# What Riley and others (BMJ 2020) advise assuming where nothing is known. For events, it is Nagelkerke's.
ASSUMED_R2 = 0.15
_STRONGEST = 0.999


class Requirement(NamedTuple):
    """What the criteria ask for under one set of assumptions.

    Attributes:
        patients: How many there are.
        needs: How many each criterion asks for. It is empty if the outcome does not allow the calculation.
        r2: How strong the model is taken to be, where the criteria take that as an R².
        parameters: For development, the candidate parameters.
    """

    patients: int
    needs: Mapping[str, float]
    r2: float = math.nan
    parameters: int | None = None

    @property
    def needed(self) -> float:
        return max(self.needs.values(), default=math.nan)

    @property
    def met(self) -> bool:
        return self.patients >= self.needed


@dataclass(frozen=True, eq=False)
class Development:
    """What the saved model is fitted on, for one view.

    Attributes:
        observed: The training side's samples whose outcome is known.
        parameters: Those of a regression with a straight line for each of the tables' columns.
        curves: The further parameters with which the model's regression may bend.
        uncounted_inputs, uncounted_learners: What else the model has, whose parameters no formula counts.
        class_shares: If the view is one of three or more classes without an order, each class's share.
    """

    observed: Observed
    parameters: int
    curves: int = 0
    uncounted_inputs: Sequence[str] = ()
    uncounted_learners: Sequence[str] = ()
    class_shares: Sequence[float] = ()

    @property
    def uncounted(self) -> list[str]:
        return [*self.uncounted_learners, *self.uncounted_inputs]

    def requirement(self, r2: float = ASSUMED_R2, *, with_curves: bool = False) -> Requirement:
        observed, parameters = self.observed, self.parameters + self.curves * with_curves
        needs: Needs = {}
        if (amounts := observed.labels.amount) is not None:
            variation = amounts.std(ddof=1) / amounts.mean() if amounts.min() >= 0 and amounts.any() else None
            needs = development_size.for_an_amount(parameters, r2, variation)
        elif self.class_shares:
            needs = development_size.for_classes(parameters, r2, self.class_shares)
        elif observed.both_classes:
            # A patient's further samples add something, but no criterion says how much, so they add nothing here.
            variance = _risk(observed) * (1 - _risk(observed)) * max(design_effect(observed), 1)
            needs = development_size.for_an_event(parameters, r2 * self._most_r2, self._most_r2, variance)
        return Requirement(observed.patient_count, _whole(needs), r2, parameters)

    def r2_of(self, strength: float) -> float:
        """Return the R² that goes with a held-out AUROC or C, or with an amount's own R². NaN if there is no signal."""
        observed = self.observed
        if observed.labels.amount is not None:
            return min(strength, _STRONGEST) if strength >= 0.01 else math.nan
        if self.class_shares or not observed.both_classes or not strength >= 0.51:
            return math.nan
        if observed.labels.time is None:
            return r2_of_auroc(min(strength, _STRONGEST), _risk(observed)) / self._most_r2
        return r2_of_c_index(strength, observed.event.mean()) / self._most_r2

    def to_validate(self, patients: int) -> Requirement:
        """Return what validation on this many patients would ask for, if the model is as strong as is assumed."""
        observed, needs = self.observed, {}
        if observed.labels.amount is not None:
            needs = validation_size.for_an_amount(ASSUMED_R2)
        elif observed.both_classes:
            risk = _risk(observed)
            area = auroc_of_r2(ASSUMED_R2 * most_r2([risk, 1 - risk]), risk)
            needs = _to_validate(observed, area, *typical_log_odds(area, risk))
        return Requirement(patients, _whole(needs), ASSUMED_R2)

    @property
    def _most_r2(self) -> float:
        share = float(self.observed.event.mean())
        return most_r2([share, 1 - share]) if self.observed.labels.time is None else most_r2_in_time(share)


def to_validate(observed: Observed, predicted: np.ndarray) -> Requirement:
    """Return what validation asks for, given these held-out samples' risks or predicted amounts."""
    needs: Needs = {}
    if (amounts := observed.labels.amount) is not None:
        r2 = np.corrcoef(amounts, predicted)[0, 1] ** 2 if np.ptp(amounts) and np.ptp(predicted) else 0
        needs = validation_size.for_an_amount(min(r2, _STRONGEST))
    elif observed.both_classes and not math.isnan(area := auroc(observed, predicted).value):
        log_odds = logit(np.clip(predicted, 1e-7, 1 - 1e-7))
        needs = _to_validate(observed, min(area, _STRONGEST), log_odds, observed.starting_weights)
    return Requirement(observed.patient_count, _whole(needs))


def design_effect(observed: Observed) -> float:
    """Return how many of these patients tell as much of the risk as one with a single sample and a known outcome.

    Censoring raises it above 1, and repeated samples lower it.
    """
    risk = observed.mean(observed.event)
    return observed.patient_count * (risk.margin / Z) ** 2 / (risk.value * (1 - risk.value))


def _to_validate(observed: Observed, area: float, log_odds: np.ndarray, weights: np.ndarray) -> Needs:
    needs, effect = validation_size.for_an_event(_risk(observed), area, log_odds, weights), design_effect(observed)
    return {criterion: patients * effect for criterion, patients in needs.items()} if effect > 0 else {}


def _risk(observed: Observed) -> float:
    return observed.mean(observed.event).value


def _whole(needs: Needs) -> Needs:
    return {criterion: float(np.ceil(patients - 1e-9)) for criterion, patients in needs.items()}
