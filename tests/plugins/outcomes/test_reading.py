"""What each kind of outcome makes of its columns, and what it asks about."""

import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.model.sourcing import read, with_outcome_settled
from kmm.toolkit.settings import create
from kmm_outcomes import Survival


def outcome_of(settings, **columns):
    """Read the columns as a run does, and return the settled outcome and its labels."""
    table = pd.DataFrame(columns)
    inputs = {"clinical": kmm.Table(columns=["x"])}
    recipe = kmm.Recipe(data={"folder": ".", "id": "id"}, outcome=settings, inputs=inputs)
    cohort = read(recipe, table.assign(x=table.index / 7, id=table.index))
    outcome = create(with_outcome_settled(recipe, cohort).target, kmm.Outcome)
    return outcome, outcome.labels(cohort)


def survival(status, **settings):
    settings = {"kind": "survival", "column": "y", "time": "t", "horizon": 4, **settings}
    return outcome_of(settings, y=status, t=[1, 2, 3, 4], entered=[0, 1, 3, 0])[1]


@pytest.mark.parametrize(
    ("status", "settings"),
    [
        ([1, 2, 0, 1], {"competing": [2]}),
        ([1, 9, 0, 1], {"competing": 9, "positive": 1}),
        (["Yes", "Died", "no", "yes"], {"competing": ["died"]}),
        (["stroke", "death ", "alive", "Stroke"], {"competing": ["Death"], "positive": "stroke"}),
        ([2, 1, 0, 2], {"competing": [1], "positive": 2}),
    ],
)
def test_spellings_of_a_competing_event(status, settings):
    labels = survival(status, **settings)
    assert (labels.event.tolist(), labels.competing.tolist()) == ([1, 0, 0, 1], [False, True, False, False])


@pytest.mark.parametrize(
    ("status", "settings", "expected"),
    [
        ([1, 2, 0, 1], {}, "outcome.competing"),
        ([1, 2, 0, 1], {"positive": 1}, "outcome.competing.*2 values"),
        (["stroke", "death", "alive", "alive"], {"positive": "stroke"}, "outcome.competing"),
        ([1, 2, 0, 1], {"competing": [3]}, "nobody has the value 3"),
        ([1, 2, 0, 1], {"competing": [1, 2], "positive": 1}, "compete with itself"),
        ([1, 0, 0, 1], {"entry": "entered"}, "row 3.*entry is not before"),
        ([1, 0, 0, 1], {"horizon": [2, 2]}, "each once"),
        ([1, 0, 0, 1], {"horizon": [2, 9]}, "earlier horizon"),
    ],
)
def test_what_follow_up_leaves_open_is_asked(status, settings, expected):
    with pytest.raises(kmm.KmmError, match=expected):
        survival(status, **settings)


@pytest.mark.parametrize("positive", [None, 1])
def test_further_values_are_censored_on_request_and_counted(positive):
    labels = survival([1, 2, 0, 1], competing=[], positive=positive)
    assert (labels.event.tolist(), labels.competing, list(labels.counts.values())) == ([1, 0, 0, 1], None, [2])


def test_a_model_that_was_never_asked_goes_on_censoring_further_values():
    outcome = Survival("y", "t", 2, positive=1)
    outcome.state = {"knots": np.arange(3), "hazard": np.arange(3)}
    attributes = pd.DataFrame({"y": [1.0, 2, 0], "t": [1.0, 2, 3]})
    assert outcome.labels(kmm.Cohort(attributes, attributes, {})).event.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("kind", "values", "columns"),
    [
        ("multiclass", ["Ward", "ICU", "Ward", "ward ", "Home"], ["p_Home", "p_ICU", "p_Ward"]),
        ("multiclass", [10, 2, 1], ["p_1", "p_2", "p_10"]),
        ("ordinal", ["10", "2.0", "0.5"], ["p_0.5", "p_2", "p_10"]),
    ],
)
def test_classes_keep_their_commonest_spelling(kind, values, columns):
    outcome, labels = outcome_of({"kind": kind, "column": "y"}, y=values * 5)
    assert (outcome.prediction_columns, labels.event[0]) == (columns, 2)


@pytest.mark.parametrize(
    ("settings", "values", "expected"),
    [
        ({"kind": "multiclass"}, ["a", "b"] * 5 + ["secret"], "row 11.*fewer than 5"),
        ({"kind": "multiclass"}, list(range(200)), "regression"),
        ({"kind": "multiclass"}, ["a", "b", None] * 5, "row 3.*missing"),
        ({"kind": "ordinal"}, ["mild", "severe"] * 5, "outcome.order"),
        ({"kind": "ordinal", "order": ["a", "b"]}, ["a", "b", "secret"], "row 3.*none of the classes"),
        ({"kind": "ordinal", "order": ["a", "b", "A"]}, ["a", "b"], "each once"),
        ({"kind": "regression"}, [3, 5, 8, 2, 13, 4, -1], "row 7.*-1 stands apart"),
        ({"kind": "regression"}, [3, 5, None], "row 3.*missing"),
        ({"kind": "regression"}, ["3", "5", "secret"], "row 3.*not a number"),
        ({"kind": "regression", "limits": [0, 10]}, [3, 11], "row 2.*outside"),
    ],
)
def test_an_unclear_value_is_refused_by_its_place_alone(settings, values, expected):
    with pytest.raises(kmm.KmmError, match=expected) as refusal:
        outcome_of({"column": "y", **settings}, y=values)
    assert "secret" not in str(refusal.value)


def test_a_class_may_be_called_none():
    outcome, labels = outcome_of({"kind": "ordinal", "column": "y", "order": ["none", "some"]}, y=["None", "some"])
    assert (outcome.prediction_columns, labels.event.tolist()) == (["p_none", "p_some"], [0, 1])


def test_an_unknown_label_is_counted_and_teaches_nothing():
    settings = {"kind": "multilabel", "columns": ["a", "b"]}
    outcome, labels = outcome_of(settings, a=["yes", "no", None, None], b=[0, 1, 1, None])
    assert list(labels.counts.values()) == [2, 1]
    losses = outcome.loss(outcome.targets(labels), np.zeros((4, 2)), np)
    assert losses.ravel() / np.log(2) == pytest.approx([2, 2, 1, 0])
    with pytest.raises(kmm.KmmError, match="write 0 where"):
        outcome_of(settings, a=[1, None, 1], b=[0, 1, 1])
