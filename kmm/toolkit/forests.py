"""A scikit-learn forest as plain arrays, since a saved model holds no pickle."""

from typing import Any

import numpy as np
from scipy import sparse

from kmm.base.errors import KmmError
from kmm.base.privacy import FEW_PATIENTS
from kmm.base.state import State

__all__ = ["forest_predictions", "forest_state"]


def forest_state(forest: Any, matrix: Any, patients: np.ndarray) -> State:
    """Return a fitted forest as arrays, without any split that would leave fewer than five patients on one side.

    Args:
        forest: scikit-learn's random forest or extra trees, as a classifier or a regressor of one output.
        matrix: The rows that it was fitted on.
        patients: Each of those rows' patient, as a number.

    Returns:
        What `forest_predictions` takes. It may be kept in a learner's `state`.

    Raises:
        KmmError: If the estimator is of another kind.

    Example:
        >>> import numpy as np
        >>> from sklearn.ensemble import RandomForestClassifier
        >>> ages = np.arange(50, 90)[:, None]
        >>> forest = RandomForestClassifier(3, bootstrap=False).fit(ages, ages[:, 0] >= 70)
        >>> forest_predictions(forest_state(forest, ages, patients=np.arange(40)), np.array([[55], [85]]))
        array([[1., 0.],
               [0., 1.]])
    """
    from sklearn import ensemble  # slow, and not needed to predict

    classifiers = ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier
    regressors = ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor
    if not isinstance(forest, classifiers + regressors) or forest.n_outputs_ != 1:
        raise KmmError(
            f"forest_state takes a random forest or extra trees of one output, not this {type(forest).__name__}. "
            "For boosted trees, use the learner lightgbm."
        )
    trees = zip(forest.estimators_, map(np.unique, forest.estimators_samples_), strict=True)
    return {"trees": [_tree_state(tree, matrix[drawn], patients[drawn]) for tree, drawn in trees]}


def forest_predictions(state: State, matrix: Any) -> np.ndarray:
    """Return the mean prediction of a forest's trees.

    Args:
        state: What `forest_state` returned.
        matrix: A NumPy array or a SciPy CSR array with no gaps, as `Features.matrix` gives.

    Returns:
        A classifier's `(samples, classes)` probabilities, or a regressor's `(samples, 1)` values.

    Example:
        >>> import numpy as np
        >>> from sklearn.ensemble import RandomForestRegressor
        >>> ages = np.arange(50, 90)[:, None]
        >>> forest = RandomForestRegressor(3, bootstrap=False).fit(ages, ages[:, 0] // 10)
        >>> forest_predictions(forest_state(forest, ages, patients=np.arange(40)), np.array([[74]]))
        array([[7.]])
    """
    matrix = matrix.astype(np.float32, copy=False)  # as scikit-learn compares them
    total = np.zeros((matrix.shape[0], state["trees"][0]["values"].shape[1]))
    for tree in state["trees"]:
        total += tree["values"][_leaves(tree, matrix)]
    return total / len(state["trees"])


def _tree_state(estimator: Any, matrix: Any, patients: np.ndarray) -> State:
    """Nodes are numbered level by level. A node's right child follows its `left` one, and a leaf's `left` is 0."""
    tree, rows = estimator.tree_, np.arange(len(patients))
    rows_of_patients = sparse.csr_array((np.ones(len(rows)), (patients, rows)))
    enough = np.bincount((rows_of_patients @ estimator.decision_path(matrix)).nonzero()[1]) >= FEW_PATIENTS
    children = np.column_stack([tree.children_left, tree.children_right])
    splits = (tree.children_left > 0) & enough[children].all(axis=1)
    levels = [np.array([0])]
    while len(parents := levels[-1][splits[levels[-1]]]):
        levels.append(children[parents].ravel())
    nodes = np.concatenate(levels)
    splits = splits[nodes]
    return {
        "depth": len(levels) - 1,
        "left": np.where(splits, 2 * splits.cumsum() - 1, 0).astype(np.int32),
        "feature": np.where(splits, tree.feature[nodes], 0).astype(np.int32),
        "threshold": np.where(splits, tree.threshold[nodes], 0),
        "values": tree.value[nodes, 0],
    }


def _leaves(tree: State, matrix: Any) -> np.ndarray:
    nodes, rows = np.zeros(matrix.shape[0], int), np.arange(matrix.shape[0])
    for _ in range(tree["depth"]):
        left, below = tree["left"][nodes], matrix[rows, tree["feature"][nodes]] <= tree["threshold"][nodes]
        nodes = np.where(left == 0, nodes, np.where(below, left, left + 1))
    return nodes
