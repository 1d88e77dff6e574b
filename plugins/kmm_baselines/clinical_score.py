"""An established score, such as LACE, as a baseline."""

from collections.abc import Sequence

import numpy as np

import kmm
from kmm.toolkit.settings import Split
from kmm_baselines.ridge import Ridge, linear_scores

# Enough to keep the slope finite when the score separates the classes.
_PENALTY = np.array([0.01])


@kmm.register("clinical_score")
class ClinicalScore(kmm.Baseline):
    """Turns a column that holds a clinical score into a risk, by a regression on that one variable.

    A sample without the score counts as having the training samples' mean.

    Args:
        column: The column that holds the score.
        title: Its name in the report; by default the column's.
    """

    def __init__(self, column: str, title: str | None = None) -> None:
        self.column, self._title = column, title

    @property
    def title(self) -> str:
        return self._title or self.column

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def fit(
        self, cohort: kmm.Cohort, labels: kmm.Labels, outcome: kmm.Outcome, splits: Sequence[Split]
    ) -> list[np.ndarray]:
        values = self._values(cohort)
        known = values[np.isfinite(values)]
        if not len(known):
            raise kmm.KmmError(
                f"clinical_score: {cohort.origin} has no values in a column {self.column!r}. Check the column's name."
            )
        self.state = {"mean": float(known.mean()), "spread": float(known.std() or 1)}
        scaled, fits, scores = self._scaled(values), [], []
        for train, validation in splits:
            ridge = Ridge([scaled[train]], labels.take(train))
            fits.append(ridge.fit(_PENALTY, ridge.start, tolerance=1e-4))
            scores.append(linear_scores([scaled[validation]], fits[-1], len(validation)))
        self.state["coefficients"] = np.mean(fits, axis=0)
        return scores

    def score(self, cohort: kmm.Cohort) -> np.ndarray:
        return linear_scores([self._scaled(self._values(cohort))], self.state["coefficients"], len(cohort))

    def _values(self, cohort: kmm.Cohort) -> np.ndarray:
        column = cohort.attributes.get(self.column)
        if column is None or column.isna().all():
            return np.full(len(cohort), np.nan)
        if column.dtype.kind not in "fiub":
            raise kmm.KmmError(f"clinical_score: the column {self.column!r} of {cohort.origin} must hold numbers.")
        return column.to_numpy(float)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(values), (values - self.state["mean"]) / self.state["spread"], 0)[:, None]
