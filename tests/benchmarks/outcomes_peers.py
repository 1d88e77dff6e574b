"""The references, on the samples that outcomes.py wrote. It runs in the peers' own environment.

Penalties and the number of trees are chosen on a fifth of the training patients, and the fit is then made on all.
"""

import sys
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

FOLDER, KIND, HORIZONS = Path(sys.argv[1]), sys.argv[2], [float(time) for time in sys.argv[3:]]
SAMPLES = pd.read_parquet(FOLDER / "samples.parquet")
CLASSES = 0 if KIND == "regression" else SAMPLES["label"].max() + 1


def matrices(train, test, dense=False):
    inputs = train.filter(regex="^(table|many) ")
    numbers = list(inputs.select_dtypes("number"))
    clipped = FunctionTransformer(lambda scaled: scaled.clip(-5, 5))
    parts = [
        (
            "numbers",
            make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler(), clipped),
            numbers,
        ),
        ("levels", OneHotEncoder(handle_unknown="ignore", min_frequency=5), [c for c in inputs if c not in numbers]),
    ]
    if "text" in train:
        words = TfidfVectorizer(min_df=2, ngram_range=(1, 2), max_features=20_000, sublinear_tf=True)
        parts.append(("text", make_pipeline(words, TruncatedSVD(50, random_state=0)) if dense else words, "text"))
    columns = ColumnTransformer(parts, sparse_threshold=0 if dense else 0.3)
    filled = [side.fillna(dict.fromkeys(side.select_dtypes(exclude="number"), "")) for side in (train, test)]
    return columns.fit_transform(filled[0]), columns.transform(filled[1])


def checked(train):
    return (train["patient"] % 5 == 0).to_numpy()


def loss(label, predicted):
    if KIND == "regression":
        return np.abs(label - predicted).mean()
    return -np.log(predicted[np.arange(len(label)), label].clip(min=1e-6)).mean()


def tuned(fit, settings, train, test):
    (x, new), y, held = matrices(train, test), train["label"].to_numpy(), checked(train)
    best = min(settings, key=lambda setting: loss(y[held], fit(setting, x[~held], y[~held], x[held])))
    return fit(best, x, y, new)


def all_classes(chances, seen):
    filled = np.zeros((len(chances), CLASSES))
    filled[:, seen] = chances
    return filled


def multinomial(train, test):
    def fit(c, x, y, new):
        return all_classes(LogisticRegression(C=c, max_iter=300).fit(x, y).predict_proba(new), np.unique(y))

    return tuned(fit, np.geomspace(0.001, 10, 9), train, test)


def proportional_odds(train, test):
    """Ridge proportional odds, as one logistic regression on all cuts."""

    def stacked(x):
        cuts = sparse.kron(10 * sparse.eye(CLASSES - 1), np.ones((x.shape[0], 1)))
        return sparse.hstack([sparse.vstack([sparse.csr_matrix(x)] * (CLASSES - 1)), cuts], format="csr")

    def fit(c, x, y, new):
        above = np.concatenate([y > cut for cut in range(CLASSES - 1)])
        scores = LogisticRegression(C=c, max_iter=500).fit(stacked(x), above).decision_function(stacked(new))
        return -np.diff(np.c_[np.ones(new.shape[0]), expit(scores).reshape(CLASSES - 1, -1).T, np.zeros(new.shape[0])])

    return tuned(fit, np.geomspace(0.001, 10, 9), train, test)


def ridge(train, test):
    """On the amount or on its logarithm, whichever validates better."""

    def fit(setting, x, y, new):
        model, logged = Ridge(setting[0]), setting[1]
        return np.expm1(model.fit(x, np.log1p(y)).predict(new)) if logged else model.fit(x, y).predict(new)

    return tuned(fit, [(alpha, logged) for alpha in (1, 10, 100, 1000) for logged in (False, True)], train, test)


def boosted(train, test):
    (x, new), y, held = matrices(train, test), train["label"].to_numpy(), checked(train)
    aim = {"objective": "l1"} if KIND == "regression" else {"objective": "multiclass", "num_class": CLASSES}
    shared = aim | {"learning_rate": 0.05, "feature_fraction": 0.3, "lambda_l2": 5, "max_bin": 63, "verbosity": -1}
    trials = []
    for settings in (shared | {"num_leaves": leaves, "min_data_in_leaf": 10} for leaves in (4, 16)):
        fitting = lightgbm.Dataset(x[~held], y[~held])
        stopping = [lightgbm.early_stopping(30, verbose=False)]
        booster = lightgbm.train(settings, fitting, 2000, [fitting.create_valid(x[held], y[held])], callbacks=stopping)
        trials.append((loss(y[held], booster.predict(x[held])), booster.best_iteration, settings))
    _, rounds, settings = min(trials, key=lambda trial: trial[0])
    return lightgbm.train(settings, lightgbm.Dataset(x, y), rounds).predict(new)


def autogluon(train, test):
    """Its default preset, on the table and any text column."""
    from autogluon.tabular import TabularPredictor

    table, held = train.filter(regex="^(table |text|label)"), checked(train)
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            "label", "multiclass", "log_loss", folder, 0, learner_kwargs={"label_count_threshold": 1}
        )
        chances = predictor.fit(table[~held], table[held]).predict_proba(test)
    return all_classes(chances.to_numpy(), list(chances))


def cause_specific_cox(train, test):
    from lifelines import CoxPHFitter

    x, new = (pd.DataFrame(side).add_prefix("x") for side in matrices(train, test, dense=True))
    held, times, rises = checked(train), np.unique(train["time"]), []
    for cause in (1, 2):
        frame = x.loc[:, x[~held].std() > 0].assign(time=train["time"].array, event=train["label"].array == cause)
        penalties = (0.003, 0.03, 0.3, 3)
        best = max(
            penalties, key=lambda p: CoxPHFitter(penalizer=p).fit(frame[~held], "time", "event").score(frame[held])
        )
        hazard = CoxPHFitter(penalizer=best).fit(frame, "time", "event").predict_cumulative_hazard(new, times)
        rises.append(np.diff(hazard.to_numpy(), axis=0, prepend=0))
    total = rises[0] + rises[1]
    leaving = -np.diff(np.exp(-total.cumsum(axis=0)), axis=0, prepend=1)
    incidence = (leaving * rises[0] / total.clip(min=1e-300)).cumsum(axis=0)
    return incidence[np.searchsorted(times, HORIZONS, "right") - 1].T


def survival_boost(train, test):
    from hazardous import SurvivalBoost

    x, new = matrices(train, test, dense=True)
    y = pd.DataFrame({"event": train["label"].array, "duration": train["time"].array})
    model = SurvivalBoost(show_progressbar=False, random_state=0).fit(x, y)
    return model.predict_cumulative_incidence(new, np.array(HORIZONS))[:, 1]


REFERENCES = {
    "survival": [cause_specific_cox, survival_boost],
    "multiclass": [multinomial, boosted, autogluon],
    "ordinal": [multinomial, proportional_odds, boosted, autogluon],
    "regression": [ridge, boosted],
}

if __name__ == "__main__":
    samples = SAMPLES.astype(dict.fromkeys(SAMPLES.select_dtypes(exclude="number"), object))
    for reference in REFERENCES[KIND]:
        if not (path := FOLDER / f"{reference.__name__}.csv").exists():
            folds = [
                (samples[samples["fold"] != k], samples[samples["fold"] == k]) for k in range(samples["fold"].max() + 1)
            ]
            pd.concat([pd.DataFrame(reference(train, test), test.index) for train, test in folds]).to_csv(path)
