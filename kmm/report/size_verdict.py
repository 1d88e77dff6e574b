"""Whether there are enough patients, in words and as a table. `kmm validate` says the same before training."""

from __future__ import annotations

import math
from typing import NamedTuple, Self

import pandas as pd

from kmm.evaluation.sample_size import Development, Requirement
from kmm.report.answer import Answer, Tone
from kmm.report.wording import counted, listed

QUESTION = "Are there enough patients?"
_R2 = "R\N{SUPERSCRIPT TWO}"
# Beyond this, a number only says that the model has found next to nothing.
_MOST_STATED = 10**7


class Sizes(NamedTuple):
    """What the criteria ask of one view. An outside cohort has only `validation`.

    Attributes:
        assumed: For development, at the strength that is assumed before training.
        curved: The same with the regression's curves, if it has any.
        hindsight: As `assumed`, at the strength that the held-out samples showed, if they showed any.
    """

    validation: Requirement
    development: Development | None = None
    assumed: Requirement | None = None
    curved: Requirement | None = None
    hindsight: Requirement | None = None

    @classmethod
    def of(cls, development: Development | None, validation: Requirement, strength: float = math.nan) -> Self:
        """`strength` is the held-out AUROC, C or R²."""
        if development is None:
            return cls(validation)
        # What other inputs explain is no credit to the counted parameters.
        r2 = math.nan if development.uncounted_inputs else development.r2_of(strength)
        curved = development.requirement(with_curves=True) if development.curves else None
        hindsight = None if math.isnan(r2) else development.requirement(r2)
        return cls(validation, development, development.requirement(), curved, hindsight)

    @property
    def shortfall(self) -> tuple[float, ...]:
        """How many times too few the patients are, for development and then for validation."""
        parts = [part for part in (self.assumed, self.validation) if part]
        return tuple(max(part.needed / max(part.patients, 1), 1) if part.needs else math.inf for part in parts)

    def answer(self) -> Answer:
        validation = self.validation
        if not validation.needs or (self.assumed and not self.assumed.needs):
            reason = "No: the overall risk cannot be estimated from these patients, so no criterion is met."
            return Answer(QUESTION, "bad", reason)
        precise = f"{'Enough' if validation.met else 'Too few'} to validate it precisely"
        details = [self._on_validation()]
        # With under half of what is needed, an interval is over 1.4 times as wide as it should be.
        far_short = 2 * validation.patients < validation.needed
        if self.development is None:
            tone: Tone = "good" if validation.met else "bad" if far_short else "doubtful"
            return Answer(QUESTION, tone, f"{precise}.", details)
        tone, finding = self._finding()
        details.insert(0, self._on_development())
        if beyond := self.development.uncounted:
            details.append(f"The criteria do not cover {listed(beyond)}, so more patients are probably needed.")
        if tone == "bad" or far_short:
            tone = "bad"
        elif beyond or not validation.met:
            tone = "doubtful"
        return Answer(QUESTION, tone, f"{finding}. {precise}.", details)

    def table(self) -> pd.DataFrame:
        """A row for each criterion under each set of assumptions."""
        parts = {
            "To develop it, at the assumed strength": self.assumed,
            "To develop it, with the regression's curves": self.curved,
            "To develop it, at the held-out strength": self.hindsight,
            "To validate it": self.validation,
        }
        table = pd.DataFrame(
            {"purpose": purpose, "criterion": criterion, "parameters": part.parameters, "r2": part.r2}
            | {"needed": int(needed) if needed < _MOST_STATED else None, "patients": part.patients}
            | {"met": "yes" if part.patients >= needed else "no"}
            for purpose, part in parts.items()
            if part
            for criterion, needed in part.needs.items()
        )
        return table if table.empty else table.astype({"parameters": "Int64", "needed": "Int64"})

    def _finding(self) -> tuple[Tone, str]:
        assert self.assumed is not None and self.development is not None
        straight, beyond = [part.met for part in (self.assumed, self.hindsight) if part], self.development.uncounted
        if not any(straight):
            return "bad", "Too few to develop it"
        if beyond and not self.assumed.parameters:
            return "doubtful", "Unknown for development, since no formula covers its inputs"
        if not all(straight) or (self.curved and not self.curved.met):
            return "doubtful", "Perhaps too few to develop it"
        return "good", "Enough to develop a regression" if beyond else "Enough to develop it"

    def _on_development(self) -> str:
        assumed, curved, hindsight = self.assumed, self.curved, self.hindsight
        assert assumed is not None and assumed.parameters is not None
        regression = f"a regression with {counted(assumed.parameters, 'parameter')}"
        needs = [f"{_needed(assumed)} for {regression} that explains little ({_R2} {assumed.r2:g})"]
        if not assumed.parameters:
            needs = [f"{_needed(assumed)} before any predictor is counted"]
        if curved:
            needs.append(f"{_needed(curved)} if effects may be curved ({curved.parameters:,} parameters)")
        if hindsight:
            needs.append(f"{_needed(hindsight)} if it explains as much as this model did ({_R2} {hindsight.r2:.2f})")
        return (
            f"Development has {counted(assumed.patients, 'patient')}. Riley's criteria ask for {', or '.join(needs)}."
        )

    def _on_validation(self) -> str:
        validation = self.validation
        hardest = max(validation.needs, key=validation.needs.__getitem__)
        hardest = hardest if hardest.startswith(("AUROC", _R2)) else hardest[0].lower() + hardest[1:]
        assumed = "" if math.isnan(validation.r2) else " if it explains little"
        return (
            f"Testing has {counted(validation.patients, 'held-out patient')}, "
            f"and needs {_needed(validation)}{assumed}, so that {hardest}."
        )


def _needed(requirement: Requirement) -> str:
    return f"{requirement.needed:,.0f}" if requirement.needed < _MOST_STATED else "many millions"
