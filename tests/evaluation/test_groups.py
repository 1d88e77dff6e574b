import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from invented_evidence import invent_held_out
from kmm.base.text import TEXT
from kmm.evaluation.groups import MOST_GROUPS, Groups, divide, suppress
from kmm.evaluation.observed import Observed
from kmm.evaluation.subgroups import by_subgroup


def sizes(column, patients=None):
    groups = divide(column, np.arange(len(column)) if patients is None else patients)
    return dict(zip(groups.names, np.bincount(groups.codes).tolist(), strict=True))


def text(**counts):
    return pd.Series(
        [None if name == "gap" else name for name, count in counts.items() for _ in range(count)], dtype=TEXT
    )


def test_numbers_are_banded_and_missing_is_a_group():
    assert sizes(pd.Series([*range(1, 41), *[np.nan] * 5])) == {
        "Up to 10": 10,
        "Over 10, up to 20": 10,
        "Over 20, up to 30": 10,
        "Over 30": 10,
        "(missing)": 5,
    }
    assert sizes(pd.Series([0.0] * 80 + [*range(1, 21)])) == {"Up to 0": 80, "Over 0": 20}
    assert sizes(pd.Series([1.0, 0.0] * 6)) == {"0": 6, "1": 6}


def test_dates_are_banded_by_month():
    assert list(sizes(pd.Series(pd.date_range("2020-01-01", periods=24, freq="MS")))) == [
        "Up to 2020-06",
        "After 2020-06, up to 2020-12",
        "After 2020-12, up to 2021-06",
        "After 2021-06",
    ]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"a": 9, "b": 3, "c": 3}, {"a": 9, "(other)": 6}),
        ({"a": 9, "b": 20, "c": 2}, {"a": 9, "b, and a few other": 22}),
        ({"a": 9, "b": 20, "gap": 1}, {"a": 9, "b, and a few missing": 21}),
        ({"a": 9, "b": 4, "gap": 4}, {"a": 9, "(missing or other)": 8}),
        ({"a": 1, "gap": 9}, {"(missing), and a few other": 10}),
        ({"a": 2}, {"(other)": 2}),
        ({"gap": 6}, {"(missing)": 6}),
    ],
)
def test_rare_categories_are_neither_named_nor_left_to_subtraction(counts, expected):
    assert sizes(text(**counts)) == expected


def test_rarity_counts_patients_not_samples():
    assert sizes(text(a=10, b=30), np.r_[np.arange(10), np.full(30, 10)]) == {"a, and a few other": 40}


def test_many_levels_are_limited():
    given = sizes(text(**{f"ward{number}": 5 + number for number in range(40)}))
    assert set(given) == {"(other)", *(f"ward{number}" for number in range(40 - MOST_GROUPS, 40))}


@pytest.mark.parametrize(
    ("events", "hidden"),
    [([9, 20, 30], []), ([2, 20, 9], [0, 2]), ([3, 4, 30], [0, 1]), ([1, 1, 30], [0, 1, 2]), ([48, 9, 20], [0, 1])],
)
def test_a_suppressed_count_cannot_be_found_by_subtraction(events, hidden):
    event = (np.arange(50) < np.array(events)[:, None]).ravel()
    _, given = suppress(Groups(np.arange(3).repeat(50), list("abc")), event, np.arange(150))
    assert np.flatnonzero(given).tolist() == hidden


def test_subgroups_match_scikit_learn_and_hide_small_cells():
    held_out = invent_held_out(400)
    ward = text(a=250, b=142, c=8)
    table = by_subgroup(Observed(held_out.labels), held_out, ward.to_frame("ward")).set_index("group")
    for name in "ab":
        members = (ward == name).to_numpy()
        assert table.loc[name, "auroc"] == pytest.approx(
            roc_auc_score(held_out.labels.event[members], held_out.risks[members])
        )
    assert table.loc["a", "events"] == held_out.labels.event[:250].sum()
    assert table.loc["b", ["events", "observed_expected", "sensitivity", "brier", "auprc"]].isna().all()
    assert table.loc["c"].dropna().index.tolist() == ["column", "samples", "patients", "suppressed"]
