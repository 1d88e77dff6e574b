"""What outcomes share in which each sample is in one of several classes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.settings import FEW_PATIENTS
from kmm_outcomes.cells import Value, categories, refuse, require_known
from kmm_outcomes.likelihood import ByObjectives

_MOST_CLASSES = 100


class Classes(ByObjectives):
    """One of the `classes` that the named `setting` lists. A prediction has a probability for each."""

    column: str
    setting: str
    classes: Sequence[Value] | None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def names(self) -> list[str]:
        assert self.classes is not None
        return [str(_plain(value)) for value in self.classes]

    @property
    def class_columns(self) -> Mapping[str, str]:
        return {name: f"p_{name}" for name in self.names}

    def labels(self, cohort: kmm.Cohort) -> kmm.Labels:
        values, classes = categories(cohort, self.column), pd.Index(categories(cohort, self.column, self.names))
        if len(classes) < 2 or classes.has_duplicates or classes.hasnans:
            raise kmm.KmmError(
                f"outcome.{self.setting} must list two classes or more, each once, and no word for a missing value."
            )
        require_known(cohort, self.column, values.isna())
        numbers = classes.get_indexer(values)
        cure = "Correct it, or leave those rows out with data.exclude."
        refuse(cohort, self.column, numbers < 0, f"this is none of the classes in outcome.{self.setting}", cure)
        return kmm.Labels(numbers)

    def label_columns(self, labels: kmm.Labels) -> Mapping[str, np.ndarray]:
        return {"label": np.array(self.names, object)[labels.event]}

    def targets(self, labels: kmm.Labels) -> np.ndarray:
        return np.eye(len(self.names), dtype=np.float32)[labels.event]

    def predict(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.class_columns.values(), self.probabilities(scores).T, strict=True))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def classes_in(self, cohort: kmm.Cohort) -> list[Value]:
        """Return the column's classes in ascending order, each in its commonest spelling."""
        values = categories(cohort, self.column)
        require_known(cohort, self.column, values.isna())
        if values.nunique() > _MOST_CLASSES:
            raise kmm.KmmError(
                f"outcome.column: {self.column!r} has {values.nunique()} different values, and an outcome may have "
                f"{_MOST_CLASSES} classes. Group them or, if it is an amount, set outcome.kind to regression."
            )
        frame = pd.DataFrame({"value": values.array, "written": cohort.attributes[self.column].array})
        holders = frame.assign(patient=cohort.patients).groupby("value")["patient"].transform("nunique")
        refuse(
            cohort,
            self.column,
            holders < FEW_PATIENTS,
            f"fewer than {FEW_PATIENTS} patients share this sample's class, so the saved model may not name it",
            "Correct it, merge it with another class, or leave it out with data.exclude. "
            f"To keep it, list all the classes in outcome.{self.setting}.",
        )
        commonest = frame.groupby("value")["written"].agg(lambda written: written.mode().iloc[0])
        return sorted(map(_plain, commonest), key=_numbers_first)


def _plain(value: Value) -> Value:
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(value)
    return value.strip() if isinstance(value, str) else value


def _numbers_first(value: Value) -> tuple[float, str]:
    number = pd.to_numeric(value, errors="coerce")
    return (np.inf if np.isnan(number) else number), str(value).casefold()
