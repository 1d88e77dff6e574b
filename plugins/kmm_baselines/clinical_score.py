"""An established score, such as LACE, as a comparator."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np

import kmm
from kmm.toolkit.settings import Split
from kmm_baselines.ridge import Ridge, linear_scores
from kmm_baselines.stages import without_departures

# Enough to keep the slope finite when the score separates the classes.
_PENALTY = np.array([0.01])

# The value that stands for certainty, on each scale that is already a risk.
_CERTAIN = {"risk": 1, "percent": 100}


@kmm.register("clinical_score")
class ClinicalScore(kmm.Baseline):
    """An established score to compare the model with. It never changes the model.

    A published risk is judged as it stands. Points are mapped to a risk, by a regression on the training samples.
    Samples without the score are counted, and left out of the comparison with it.

    Args:
        column: The column that holds the score.
        title: Its name in the report; by default the column's.
        scale: `risk` (0 to 1), `percent` (0 to 100) or `points`. By default whole numbers are points and fractions from
            0 to 1 are risks. Other fractions up to 100 could be either, so they need this setting. Points' calibration
            is then the regression's, not the score's own. For time to event, a risk must be for the same horizon.

    Example:
        >>> import kmm
        >>> kmm.Evaluate(baselines=[ClinicalScore("euroscore", scale="percent")]).baselines
        (Component({'clinical_score': {'column': 'euroscore', 'scale': 'percent'}}),)
    """

    comparator: ClassVar[bool] = True

    def __init__(
        self, column: str, title: str | None = None, scale: Literal["risk", "percent", "points"] | None = None
    ) -> None:
        self.column, self._title, self.scale = column, title, scale

    @property
    def title(self) -> str:
        return self._title or self.column

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def check(self, cohort: kmm.Cohort) -> None:
        self._risks(cohort, self.scale or self._evident_scale(self._known(cohort)))

    def fit(
        self, cohort: kmm.Cohort, labels: kmm.Labels, outcome: kmm.Outcome, splits: Sequence[Split]
    ) -> list[np.ndarray]:
        values, known = self._values(cohort), self._known(cohort)
        self.state = {"mean": float(known.mean()), "spread": float(known.std() or 1)}
        one_event = labels.amount is None and not outcome.class_columns
        self.state["scale"] = (self.scale or self._evident_scale(known)) if one_event else "points"
        scaled, fits, scores = self._scaled(values), [], []
        for train, validation in splits:
            objective = outcome.objectives(labels.take(train))[0]
            ridge = Ridge([scaled[train]], without_departures(objective, objective.start), len(train))
            fits.append(ridge.fit(_PENALTY, ridge.start, tolerance=1e-4))
            scores.append(linear_scores([scaled[validation]], fits[-1], len(validation))[:, 0])
        self.state["coefficients"] = np.mean(fits, axis=0)
        return scores

    def score(self, cohort: kmm.Cohort) -> np.ndarray:
        return linear_scores([self._scaled(self._values(cohort))], self.state["coefficients"], len(cohort))[:, 0]

    def published_risks(self, cohort: kmm.Cohort) -> np.ndarray | None:
        return self._risks(cohort, self.state.get("scale", "points"))  # Without a saved scale, every score was mapped.

    def _known(self, cohort: kmm.Cohort) -> np.ndarray:
        values = self._values(cohort)
        if not np.isfinite(values).any():
            raise kmm.KmmError(
                f"clinical_score: {cohort.origin} has no values in a column {self.column!r}. Check the column's name."
            )
        return values[np.isfinite(values)]

    def _risks(self, cohort: kmm.Cohort, scale: str) -> np.ndarray | None:
        if scale == "points":
            return None
        risks = self._values(cohort) / _CERTAIN[scale]
        if len(outside := np.flatnonzero((risks < 0) | (risks > 1))):
            raise kmm.KmmError(
                f"{cohort.place(outside[0], self.column)}: a {scale} must be from 0 to {_CERTAIN[scale]}. Leave "
                "unknown values empty, or set clinical_score's scale to what the column holds: risk, percent or points."
            )
        return risks

    def _evident_scale(self, known: np.ndarray) -> str:
        if not (known % 1).any():
            return "points"
        if known.min() >= 0 and known.max() <= 1:
            return "risk"
        # A few codes for "unknown", such as -1 or 999, must not turn a column of risks into points.
        if np.mean((known >= 0) & (known <= 100)) < 0.75:
            return "points"
        raise kmm.KmmError(
            f"clinical_score: the column {self.column!r} holds fractions, not all from 0 to 1, so it may be a risk or "
            "points. Add scale: percent or scale: risk to judge it as it stands, or scale: points to map it to a risk."
        )

    def _values(self, cohort: kmm.Cohort) -> np.ndarray:
        column = cohort.attributes.get(self.column)
        if column is None or column.isna().all():
            return np.full(len(cohort), np.nan)
        if column.dtype.kind not in "fiub":
            raise kmm.KmmError(f"clinical_score: the column {self.column!r} of {cohort.origin} must hold numbers.")
        return column.to_numpy(float)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(values), (values - self.state["mean"]) / self.state["spread"], 0)[:, None]
