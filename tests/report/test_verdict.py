import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from invented_amounts import invent_amounts
from invented_evidence import invent_evidence, invent_sites
from kmm.cohorts.audit.audit import ALLOWED, LATE
from kmm.cohorts.cohort import Labels
from kmm.evaluation.held_out import NETWORK_ALONE, PUBLISHED
from kmm.report.amount_verdict import amount_verdict
from kmm.report.evidence import WholeEvidence
from kmm.report.performance import Performance
from kmm.report.verdict import verdict
from kmm.report.whole_performance import WholePerformance

EVIDENCE = invent_evidence(4000)
TRUE, WEAK = EVIDENCE.held_out.risks, EVIDENCE.held_out.baselines["Logistic regression"]


def answer(topic, evidence=EVIDENCE, **changes):
    evidence = replace(evidence, held_out=replace(evidence.held_out, **changes))
    (given,) = [answer for answer in verdict(evidence, Performance(evidence)) if topic in answer.question]
    return given


@pytest.mark.parametrize(
    ("risks", "baselines", "tone", "summary"),
    [
        (TRUE, {"Cox": WEAK}, "good", "It beats Cox."),
        (TRUE, {"Cox": WEAK, "Trees": TRUE}, "doubtful", "It beats Cox. It is not clearly better than Trees."),
        (WEAK, {"Cox": WEAK, "Trees": TRUE}, "bad", "It is not clearly better than Cox. It is worse than Trees."),
        (TRUE, {"Cox": WEAK, NETWORK_ALONE: WEAK}, "good", "It beats Cox."),
        (TRUE, {}, "unknown", "Unknown: no other model was fitted to compare it with."),
    ],
)
def test_says_plainly_whether_the_baselines_are_beaten(risks, baselines, tone, summary):
    learners = dict.fromkeys(baselines if NETWORK_ALONE in baselines else [NETWORK_ALONE], 0.5)
    given = answer("simple model", replace(EVIDENCE, learners=learners), risks=risks, baselines=baselines)
    assert (given.tone, given.summary) == (tone, summary)
    assert ("The network alone is not clearly better than Cox." in " ".join(given.details)) == (len(learners) > 1)


@pytest.mark.parametrize(
    ("slope", "shift", "expected"),
    [(1, 0, "No miscalibration"), (1, 1, "too high"), (1, -1, "too low"), (2, 0, "too extreme"), (0.5, 0, "too close")],
)
def test_names_the_planted_miscalibration(slope, shift, expected):
    # An event falls wherever the running sum of the risks passes a whole number, so they are exactly calibrated.
    risks = np.sort(TRUE)
    labels = Labels(np.diff(risks.cumsum().astype(int), prepend=0))
    given = answer("calibrated", labels=labels, risks=expit(slope * logit(risks) + shift))
    assert expected in given.summary
    assert given.tone == ("good" if (slope, shift) == (1, 0) else "bad")


def test_finds_the_group_whose_risks_are_noise():
    risks = np.where(EVIDENCE.cohort.attributes["sex"] == "male", TRUE[::-1], TRUE)
    assert answer("whom", risks=risks).summary.startswith("Clearly worse for sex: male")


def test_tells_useful_inputs_from_idle_ones():
    assert answer("input").summary == "It relies on clinical. It shows no clear reliance on notes."
    assert "Of single variables, it relies most on age." in answer("input").details


def test_a_sources_warning_opens_the_verdict():
    evidence = replace(EVIDENCE, cohort=replace(EVIDENCE.cohort, warnings=("Codes were written after discharge.",)))
    first = verdict(evidence, Performance(evidence))[0]
    assert (first.tone, first.summary) == ("bad", "Codes were written after discharge.")


def test_sites_whose_errors_cancel_are_not_called_calibrated():
    uneven, even = (vars(invent_sites(shifts)) for shifts in ([-1, 0, 0, 0, 0.8], [0] * 5))
    assert re.match(
        r"Not at every site.* 0\.\d\d at site A to 1\.\d\d at site E", answer("calibrated", **uneven).summary
    )
    assert (answer("new site", **uneven).tone, answer("calibrated", **even).tone) == ("bad", "good")
    assert "0.00 at site D" in answer("calibrated", **vars(invent_sites([0, 0, 0, -50, 0]))).summary


def test_a_comparator_that_no_held_out_sample_has_is_not_beaten():
    absent = answer("simple model", baselines={"Score": np.full(4000, np.nan)}, comparators={"Score": PUBLISHED})
    assert absent.tone == "doubtful"
    assert "missing for 4,000 samples" in absent.details[0]


def test_a_leak_comes_before_records_that_were_safely_withheld():
    rows = [(LATE, "notes", "Withheld.")] * 6 + [(ALLOWED, "", "Deaths count as events.")]
    audit = pd.DataFrame(rows, columns=["check", "input", "finding"])
    given = answer("audit", replace(EVIDENCE, audit=audit))
    assert (given.tone, given.details[:2]) == ("bad", ["Deaths count as events.", "notes: Withheld."])
    assert answer("audit", replace(EVIDENCE, audit=audit[:6])).tone == "doubtful"


@pytest.mark.parametrize("centre", ["mean", "median"])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda column, values: values, ("No miscalibration", "Yes")),
        (lambda column, values: values + 1.5, ("too high", "too narrow")),
        (lambda column, values: values * 0.7, ("too low and too close", "too narrow")),
        (lambda column, values: values * {"low": 0.5, "high": 2}.get(column, 1), ("No miscalibration", "wider")),
    ],
)
def test_names_what_is_wrong_with_predicted_amounts(centre, change, expected):
    amounts = invent_amounts(4000, centre)
    amounts = replace(amounts, predictions={name: change(name, own) for name, own in amounts.predictions.items()})
    parts = {name: getattr(EVIDENCE, name) for name in ("name", "recipe", "cohort", "rows", "learners")}
    evidence = WholeEvidence(**parts, labels=amounts.labels, held_out=amounts)
    answers = {own.question: own.summary for own in amount_verdict(evidence, amounts, WholePerformance(evidence))}
    assert expected[0] in answers["Is it calibrated?"]
    assert expected[1] in answers["Do its intervals hold?"]
