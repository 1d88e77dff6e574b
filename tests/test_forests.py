"""A forest kept as arrays predicts as scikit-learn does, and no leaf of it describes fewer than five patients."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble

import kmm
from kmm.toolkit.forests import forest_predictions, forest_state

RANDOM = np.random.default_rng(0)
MATRIX = np.where(RANDOM.random((400, 6)) < 0.3, 0, RANDOM.normal(size=(400, 6))).astype(np.float32)
CLASSES = np.digitize(MATRIX[:, 0] - MATRIX[:, 1] + RANDOM.normal(size=400), [-0.5, 0.5])
FORESTS = ["RandomForestClassifier", "ExtraTreesClassifier", "RandomForestRegressor", "ExtraTreesRegressor"]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", FORESTS)
def test_it_predicts_as_scikit_learn_does(name, form):
    train, new = form(MATRIX[:300]), form(MATRIX[300:])
    forest = getattr(ensemble, name)(10, min_samples_leaf=5, random_state=0).fit(train, CLASSES[:300])
    expected = forest.predict_proba(new) if "Classifier" in name else forest.predict(new)[:, None]
    state = forest_state(forest, train, np.arange(300))
    np.testing.assert_allclose(forest_predictions(state, new), expected, atol=1e-12)
    np.testing.assert_allclose(forest_predictions(state, new[:1]), expected[:1], atol=1e-12)


@pytest.mark.parametrize("bootstrap", [False, True])
def test_every_leaf_has_five_patients_however_many_rows_each_has(bootstrap):
    patients = np.repeat(np.arange(80), 5)
    rows, values = MATRIX[patients], RANDOM.normal(size=80)[patients]
    forest = ensemble.RandomForestRegressor(1, bootstrap=bootstrap, random_state=0).fit(rows, values)
    [drawn] = forest.estimators_samples_
    leaves = forest_predictions(forest_state(forest, rows, patients), rows[drawn])[:, 0]
    assert len(np.unique(forest.predict(rows))) > 60
    assert min(len(set(patients[drawn][leaves == leaf])) for leaf in np.unique(leaves)) >= 5


def test_another_estimator_is_refused_by_name():
    with pytest.raises(kmm.KmmError, match=r"not this BaggingClassifier\. For boosted"):
        forest_state(ensemble.BaggingClassifier().fit(MATRIX, CLASSES), MATRIX, np.arange(400))
