from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

import kmm
from kmm.toolkit.settings import FEW_PATIENTS
from kmm.toolkit.sources import read_table


@kmm.register("classes")
class Classes(kmm.Outcome):
    """One of several classes. Scores are log-probabilities, up to a constant.

    Args:
        column: The column that holds the class.
        classes: Their names, in lower case. By default, those in the training data.
    """

    def __init__(self, column: str, classes: tuple[str, ...] | None = None) -> None:
        self.column, self.classes = column, classes or ()

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def width(self) -> int:
        return len(self.classes)

    def settle(self, cohort: kmm.Cohort) -> dict[str, Any]:
        patients = cohort.samples["patient"].groupby(self._names(cohort)).nunique()
        return {"classes": list(patients.index[patients >= FEW_PATIENTS])}

    def labels(self, cohort: kmm.Cohort) -> kmm.Labels:
        numbers = pd.Index(self.classes).get_indexer(self._names(cohort))
        if (numbers < 0).any():
            place = cohort.place(int(numbers.argmin()), self.column)
            raise kmm.KmmError(f"{place}: the class is missing, rare or unknown. Correct it, or use data.exclude.")
        return kmm.Labels(numbers)

    def targets(self, labels: kmm.Labels) -> np.ndarray:
        return np.eye(self.width, dtype=np.float32)[labels.event]

    def loss(self, targets: Any, scores: Any, ops: Any) -> Any:
        shifted = scores - ops.max(scores, axis=1, keepdims=True)
        log_chances = shifted - ops.log(ops.sum(ops.exp(shifted), axis=1, keepdims=True))
        return -ops.sum(targets * log_chances, axis=1, keepdims=True)

    def predict(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        chances = softmax(scores, axis=1)
        return {f"p_{name}": chances[:, number] for number, name in enumerate(self.classes)}

    def views(self, labels: kmm.Labels) -> dict[str, kmm.View]:
        return {
            name: kmm.View(kmm.Labels((labels.event == number).astype(int)), columns=(f"p_{name}",))
            for number, name in enumerate(self.classes)
        }

    def _names(self, cohort: kmm.Cohort) -> pd.Series:
        return read_table(cohort.attributes)[self.column].categories()  # in lower case, and 2.0 as "2"
