from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

import kmm
from kmm.toolkit.settings import Positive, Split


@kmm.register("ridge")
class Ridge(kmm.Learner):
    """Penalised logistic regression, for two classes or more.

    Args:
        penalty: How strongly the coefficients are drawn towards 0.
    """

    title = "Ridge regression"

    def __init__(self, penalty: Positive = 1.0) -> None:
        self.penalty = penalty

    def suits(self, outcome: kmm.Outcome, labels: kmm.Labels) -> bool:
        classes = len(np.unique(labels.event))
        return labels.time is None and outcome.width == (1 if classes == 2 else classes)

    def fit(
        self, features: kmm.Features, labels: kmm.Labels, outcome: kmm.Outcome, splits: Sequence[Split]
    ) -> list[np.ndarray]:
        matrix, fits, scores = features.matrix(), [], []
        for split in splits:
            estimator = LogisticRegression(C=1 / self.penalty, max_iter=1000)
            estimator.fit(matrix[split.train], labels.event[split.train])
            fits.append({"slopes": estimator.coef_.T, "intercepts": estimator.intercept_})
            scores.append(matrix[split.validation] @ estimator.coef_.T + estimator.intercept_)
        self.state = {"fits": fits}
        return scores

    def score(self, features: kmm.Features) -> np.ndarray:
        matrix = features.matrix()
        return np.mean([matrix @ fit["slopes"] + fit["intercepts"] for fit in self.state["fits"]], axis=0)
