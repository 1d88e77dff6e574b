from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import kmm
from kmm.toolkit.forests import forest_predictions, forest_state
from kmm.toolkit.settings import Size, Split


@kmm.register("forest")
class Forest(kmm.Learner):
    """A random forest, for two classes or more.

    Args:
        trees: How many trees each fit has.
    """

    def __init__(self, trees: Size = 100) -> None:
        self.trees = trees

    def suits(self, outcome: kmm.Outcome, labels: kmm.Labels) -> bool:
        classes = len(np.unique(labels.event))
        return labels.time is None and outcome.width == (1 if classes == 2 else classes)

    def fit(
        self, features: kmm.Features, labels: kmm.Labels, outcome: kmm.Outcome, splits: Sequence[Split]
    ) -> list[np.ndarray]:
        matrix, patients, fits = features.matrix(), features.cohort.patients, []
        for split in splits:
            forest = RandomForestClassifier(self.trees, min_samples_leaf=5, random_state=0)
            forest.fit(matrix[split.train], labels.event[split.train])
            fits.append(forest_state(forest, matrix[split.train], patients[split.train]))
        self.state = {"fits": fits}
        return [scores_of(fit, matrix[split.validation]) for fit, split in zip(fits, splits, strict=True)]

    def score(self, features: kmm.Features) -> np.ndarray:
        matrix = features.matrix()
        return np.mean([scores_of(fit, matrix) for fit in self.state["fits"]], axis=0)


def scores_of(fit: dict[str, Any], matrix: Any) -> np.ndarray:
    logs = np.log(forest_predictions(fit, matrix).clip(min=0.001))
    return logs[:, 1:] - logs[:, :1] if logs.shape[1] == 2 else logs
