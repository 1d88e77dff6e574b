"""The audit and the splits for classes, several labels, amounts and competing events."""

import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.base.text import TEXT
from kmm.cohorts.audit.audit import audit
from kmm.cohorts.audit.counts import LabelledRows
from kmm.cohorts.audit.pairs import pair_findings
from kmm.cohorts.splits import hold_out

N = 600
RANDOM = np.random.default_rng(0)
NOISE, AMOUNT, TIME = RANDOM.normal(size=N), RANDOM.lognormal(size=N).round(2), RANDOM.uniform(1, 90, N).round(1)
CLASS, ENTRY = RANDOM.choice(4, N, p=[0.5, 0.03, 0.3, 0.17]), (TIME * RANDOM.random(N)).round(1)
KNOWN = RANDOM.random((N, 2)) < 0.4
TRUE = RANDOM.random((N, 2)) < [0.3, 0.1]
STATUS = CLASS % 3
OUTCOMES = {
    "classes": kmm.Labels(CLASS),
    "labels": kmm.Labels((TRUE & KNOWN) @ [1, 2]),
    "amount": kmm.Labels(np.zeros(N, int), amount=AMOUNT),
    "competing": kmm.Labels((STATUS == 2).astype(int), TIME, 30, competing=STATUS == 1, entry=ENTRY),
}
VIEWS = {
    "classes": {name: kmm.Labels((number == CLASS).astype(int)) for number, name in enumerate("abcd")},
    "labels": {name: kmm.Labels((TRUE & KNOWN)[:, n] * 1, known=KNOWN[:, n]) for n, name in enumerate("ab")},
    "competing": dict.fromkeys(["30", "60"], OUTCOMES["competing"]),
}


def cohort(patients=range(N), **inputs):
    samples = pd.DataFrame({"id": range(N), "patient": patients}).astype(TEXT)
    return kmm.Cohort(samples, pd.DataFrame(index=samples.index), inputs)


def findings(kind, values, of="table"):
    frame = pd.DataFrame({"x" if of == "table" else of: values})
    records = kmm.Records.of(of, frame.astype(float if values.dtype.kind in "bif" else TEXT), np.arange(N), N)
    found = audit(cohort(x=records), OUTCOMES[kind], outcome_columns=(), folds=np.zeros(N), views=VIEWS.get(kind))
    return found["finding"].tolist()


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        ("classes", 7 - CLASS, "a copy or a grouping"),
        ("classes", np.where(CLASS < 2, "benign", "malignant"), "a copy or a grouping"),
        ("labels", TRUE[:, 1], r"a copy of the outcome.* \(for b\)"),
        ("amount", np.log(AMOUNT), "the outcome's value, perhaps in another unit"),
        ("amount", AMOUNT > 3, "a copy or a grouping"),
        ("amount", np.array(["short", "usual", "long"])[np.digitize(AMOUNT, [0.5, 2])], "a copy or a grouping"),
        ("competing", STATUS == 1, r"\(for a competing event\)"),
        ("competing", STATUS > 0, r"\(for an event of any kind\)"),
        ("competing", (TIME - ENTRY).round(1), "the outcome's time from entry"),
    ],
)
def test_a_copy_is_refused_once(kind, values, message):
    with pytest.raises(kmm.KmmError, match=message) as error:
        findings(kind, values)
    assert len(error.value.problems) == 1


@pytest.mark.parametrize("kind", OUTCOMES)
def test_an_honest_predictor_passes(kind):
    signal = {"amount": np.log(AMOUNT), "labels": TRUE[:, 0]}.get(kind, OUTCOMES[kind].event)
    for values in (signal + NOISE, (signal + 2 * NOISE).round().clip(0, 2), np.arange(N) == AMOUNT.argmax()):
        assert findings(kind, values) == []


def test_near_copies_are_reported_with_their_event():
    assert "rank correlation of 0.99" in findings("amount", np.log(AMOUNT) + NOISE / 10)[0]
    [word] = findings("classes", np.where(CLASS == 3, "melanoma w", "w") + (np.arange(N) % 99).astype(str), "text")
    assert word.startswith("For d: ") and "'melanoma'" in word
    [gap] = findings("amount", np.where((AMOUNT > 2) & (NOISE < 1), np.nan, NOISE))
    assert gap.startswith("For an amount in the upper half: ")
    strong = findings("competing", np.where(STATUS == 2, 3, 0) + NOISE / 2)
    assert [finding[:9] for finding in strong] == ["By itself"]


@pytest.mark.parametrize("seed", range(5))
def test_a_column_that_corrects_a_strong_one_is_found_and_honest_ones_are_not(seed):
    random = np.random.default_rng(seed)
    reading = (CLASS + random.choice([-1, 0, 1], N, p=[0.1, 0.8, 0.1])).clip(0, 3)
    columns = {f"honest {n}": (CLASS / 2 + random.normal(size=N)).round().clip(0, n % 6 + 1) for n in range(30)}
    columns |= {"reading": reading, "misread": np.sign(reading - CLASS)}
    found = dict(pair_findings(columns, LabelledRows(OUTCOMES["classes"], np.arange(N))))
    assert list(found) == ["misread"] and found["misread"].decisive


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "rare"),
    [("classes", CLASS == 1), ("competing", STATUS == 2)],
    ids=["classes", "competing"],
)
def test_the_patients_with_the_rarest_outcome_are_spread_evenly(kind, rare, seed):
    found = cohort(np.random.default_rng(seed).integers(250, size=N))
    folds = hold_out(found, OUTCOMES[kind], kmm.Evaluate(folds=5, seed=seed)).of
    assert np.ptp(pd.Series(found.patients[rare]).groupby(folds[rare]).nunique()) <= 1
    assert pd.Series(folds).groupby(found.patients).nunique().max() == 1


def test_amounts_are_spread_evenly_and_the_seed_still_matters():
    first, second = (hold_out(cohort(), OUTCOMES["amount"], kmm.Evaluate(holdout=0.2, seed=s)).of == 0 for s in (0, 1))
    assert (first != second).any()
    assert (AMOUNT[first] > np.quantile(AMOUNT, 0.9)).sum() == 12
