"""An outcome of several classes and a learner, written as a stranger would, and a cohort for them."""

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import kmm


@kmm.register("reported_classes")
class Classes(kmm.Outcome):
    """One of several classes."""

    takes_class_weight = False

    def __init__(self, column: str, classes: list[str]) -> None:
        self.column, self.classes = column, classes

    @property
    def width(self):
        return len(self.classes)

    @property
    def columns(self):
        return (self.column,)

    def labels(self, cohort):
        names = cohort.attributes[self.column].astype(str).str.removesuffix(".0")
        return kmm.Labels(np.array([self.classes.index(name) for name in names]))

    def targets(self, labels):
        return np.eye(self.width, dtype=np.float32)[labels.event]

    def loss(self, targets, scores, ops):
        shifted = scores - ops.max(scores, axis=1, keepdims=True)
        normaliser = ops.log(ops.sum(ops.exp(shifted), axis=1, keepdims=True))
        return normaliser - ops.sum(targets * shifted, axis=1, keepdims=True)

    def predict(self, scores):
        return {f"p_{name}": chances for name, chances in zip(self.classes, softmax(scores, axis=1).T, strict=True)}

    def views(self, labels):
        return {
            name: kmm.View(kmm.Labels((labels.event == number).astype(np.int8)), (f"p_{name}",))
            for number, name in enumerate(self.classes)
        }


@kmm.register("reported_softmax")
class Softmax(kmm.Learner):
    """Multinomial regression."""

    def __init__(self, strength: float = 1.0) -> None:
        self.strength = strength

    def fit(self, features, labels, outcome, splits):
        rows, fits = features.matrix(), []
        for split in splits:
            fit = LogisticRegression(C=self.strength, max_iter=500).fit(rows[split.train], labels.event[split.train])
            weights, offsets = np.zeros((rows.shape[1], outcome.width)), np.full(outcome.width, -20.0)
            weights[:, fit.classes_], offsets[fit.classes_] = fit.coef_.T, fit.intercept_
            fits.append({"weights": weights, "offsets": offsets})
        self.state = {"fits": fits}
        pairs = zip(splits, fits, strict=True)
        return [rows[split.validation] @ fit["weights"] + fit["offsets"] for split, fit in pairs]

    def score(self, features):
        return np.mean([features.matrix() @ fit["weights"] + fit["offsets"] for fit in self.state["fits"]], axis=0)


def invent_discharges(size, classes=("home", "ward", "died"), seed=0):
    """Frailty raises the chance of the second class, and lactate that of the third."""
    random = np.random.default_rng(seed)
    frailty, lactate = random.normal(size=(2, size))
    scores = np.column_stack([np.zeros(size), 1.5 * frailty - 0.5, 1.5 * lactate - 1])
    chosen = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    columns = {"frailty": frailty.round(2), "lactate": lactate.round(2), "went": np.array(classes)[chosen]}
    return pd.DataFrame(columns).assign(sex=random.choice(["f", "m"], size), site=random.choice(list("ABCD"), size))
