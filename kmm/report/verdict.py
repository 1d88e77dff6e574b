"""The report's first section: its findings in plain words."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from kmm.cohorts.audit.audit import ALLOWED, LATE
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.held_out import BLENDED, MAPPED, NETWORK_ALONE, PUBLISHED
from kmm.report.answer import Answer, cautions
from kmm.report.evidence import Evidence
from kmm.report.performance import Performance
from kmm.report.site_verdict import differs, new_site, site_range
from kmm.report.wording import TITLES, counted, estimate_in, listed, number, phrase

# The usual floor for validating a model, in each class.
ENOUGH_EVENTS = 100

_MOST_FINDINGS = 5

_COMPARATORS = {
    PUBLISHED: "It is a published risk, judged as it stands",
    MAPPED: "It was read as points, and mapped to a risk on the training patients",
    BLENDED: "It is part of this model's blend, so the comparison is unfair to it. It was mapped to a risk in training",
}


def verdict(evidence: Evidence, performance: Performance) -> list[Answer]:
    return [
        *cautions(evidence.cohort.warnings),
        _discrimination(performance),
        _baselines(performance),
        _calibration(performance),
        *([new_site(performance)] if performance.summaries else []),
        _subgroups(performance),
        _inputs(evidence.importance, TITLES[performance.ranking]),
        _audit(evidence),
        _size(performance),
    ]


def _discrimination(performance: Performance) -> Answer:
    question, title = "Does it rank patients?", TITLES[performance.ranking]
    overall = performance.metrics[performance.ranking]
    if math.isnan(overall.value):
        reason = "no site has enough events" if performance.summaries else "no two held-out outcomes can be compared"
        return Answer(question, "unknown", f"{title} is undefined: {reason}.")
    details = [
        f"Among {name}: {title} {phrase(metrics[performance.ranking])}."
        for name, metrics in performance.subsets.items()
    ]
    result = f"{title} {phrase(overall)}{' at the average site' if performance.summaries else ''}."
    if overall.low > 0.5:
        return Answer(question, "good", f"Better than chance: {result}", details)
    return Answer(question, "bad", f"Not shown to be better than chance: {result}", details)


def _baselines(performance: Performance) -> Answer:
    question, ranking = "Does it beat a simple model?", performance.ranking
    rivals = {row["model"]: row for row in performance.baselines.to_dict("records")}
    alone = rivals.pop(NETWORK_ALONE, None)
    if not rivals:
        return Answer(question, "unknown", "Unknown: no baseline was fitted.")
    leads = {name: estimate_in(row, "difference") for name, row in rivals.items()}
    summary = _standing("The blend" if alone else "The network", leads)
    details = [_rival_detail(row, ranking) for row in rivals.values()]
    if alone:
        own_leads = {name: estimate_in(row, "network_difference") for name, row in rivals.items()}
        summary += " " + _standing("The network alone", own_leads)
        details.append(
            f"This model blends the network with baselines. {NETWORK_ALONE}: {TITLES[ranking]} "
            f"{number(alone[ranking])}. Blending adds {phrase(estimate_in(alone, 'difference'), 'difference')}."
        )
    if all(lead.low > 0 for lead in leads.values()):
        return Answer(question, "good", summary, details)
    return Answer(question, "bad" if any(lead.high < 0 for lead in leads.values()) else "doubtful", summary, details)


def _rival_detail(row: Mapping[str, Any], ranking: str) -> str:
    lead = phrase(estimate_in(row, "difference"), "difference")
    sentences = [f"{row['model']}: {TITLES[ranking]} {number(row[ranking])}.", f"This model's lead is {lead}."]
    if row["comparator"]:
        ratio = phrase(estimate_in(row, "observed_expected"), "observed_expected")
        sentences.append(f"{_COMPARATORS[row['comparator']]}: observed / expected {ratio}.")
    if row["missing"]:
        sentences.append(
            f"It is missing for {counted(row['missing'], 'sample')}, so both are judged on the rest, where this model "
            f"has {number(row['model_ranking'])}."
        )
    return " ".join(sentences)


def _standing(subject: str, leads: dict[str, Estimate]) -> str:
    beaten = [name for name, lead in leads.items() if lead.low > 0]
    better = [name for name, lead in leads.items() if lead.high < 0]
    clauses = [f"beats {listed(beaten)}"] if beaten else []
    if unbeaten := [name for name in leads if name not in beaten]:
        clauses.append(f"does not beat {listed(unbeaten, 'or')}")
    sentence = f"{subject} {', but '.join(clauses)}"
    return f"{sentence}: it is worse than {listed(better)}." if better else f"{sentence}."


def _calibration(performance: Performance) -> Answer:
    question = "Is it calibrated?"
    names = "observed_expected", "calibration_slope"
    ratio, slope = (performance.metrics[name] for name in names)
    details = [
        ". ".join(f"{TITLES[name]} {phrase(performance.metrics[name], name)}" for name in names) + ". Both should be 1."
    ]
    if uneven := [name for name in names if differs(performance, name)]:
        ranges = " ".join(f"{TITLES[name]} runs from {site_range(performance, name)}." for name in uneven)
        return Answer(question, "bad", f"Not at every site. {ranges}", [f"At the average site: {details[0]}"])
    faults = {
        "too low": ratio.low > 1,
        "too high": ratio.high < 1,
        "too extreme": slope.high < 1,
        "too close to the average": slope.low > 1,
    }
    if shown := [fault for fault, clear in faults.items() if clear]:
        if abs(ratio.value - 1) < 0.1 and abs(slope.value - 1) < 0.1:
            return Answer(question, "doubtful", f"Nearly: the risks are slightly {listed(shown)}.", details)
        return Answer(question, "bad", f"No: the risks are {listed(shown)}.", details)
    if all(estimate.low > 0.7 and estimate.high < 1.4 for estimate in (ratio, slope)):
        return Answer(question, "good", "No miscalibration was found in the risks' level or spread.", details)
    return Answer(question, "unknown", "These samples cannot tell: the intervals are too wide or undefined.", details)


def _subgroups(performance: Performance) -> Answer:
    question, ranking, table = "For whom does it do worst?", performance.ranking, performance.subgroups
    if table.empty:
        return Answer(question, "unknown", "Not examined. Name columns under evaluate.subgroups to find out.")
    shown = table[table[ranking].notna() & table["column"].duplicated(keep=False)]
    if shown.empty:
        return Answer(question, "unknown", "Unknown: no column has groups that are large enough to compare.")
    worst, overall = shown.loc[shown[ranking].idxmin()], performance.pooled[ranking].value
    clear = worst[f"{ranking}_high"] < overall
    summary = (
        f"{'Clearly worse for' if clear else 'No group is clearly worse. Lowest is'} {worst['column']}: "
        f"{worst['group']}, with {TITLES[ranking]} {phrase(estimate_in(worst, ranking))}."
    )
    details = [
        f"The interval {'lies below' if clear else 'does not rule out'} "
        f"the {'pooled' if performance.summaries else 'overall'} {number(overall)}. "
        f"This is the lowest of {counted(len(shown), 'group')}, so chance plays a part."
    ]
    off = shown[(shown["observed_expected_low"] > 1) | (shown["observed_expected_high"] < 1)]
    if len(off):
        row = off.loc[np.log(off["observed_expected"]).abs().idxmax()]
        ratio = phrase(estimate_in(row, "observed_expected"), "observed_expected")
        details.append(f"Risks are furthest off for {row['column']}: {row['group']}, at observed / expected {ratio}.")
    if unmeasured := int(table[ranking].isna().sum()):
        details.append(f"{counted(unmeasured, 'group')} had too few patients to tell.")
    if clear or len(off):
        return Answer(question, "doubtful", summary, details)
    return Answer(question, "unknown" if unmeasured else "good", summary, details)


def _inputs(importance: pd.DataFrame, title: str) -> Answer:
    question = "Which inputs does it rely on?"
    inputs = [] if importance.empty else importance[importance["variable"].fillna("") == ""].to_dict("records")
    drops = {row["input"]: Estimate(row["drop"], row["low"], row["high"]) for row in inputs}
    if not drops:
        return Answer(question, "unknown", "Not measured.")
    used = [name for name, drop in drops.items() if drop.low > 0]
    sentences = [f"This fitted model relies on {listed(used)}."] if used else []
    if idle := [name for name in drops if name not in used]:
        sentences.append(f"It shows no clear reliance on {listed(idle, 'or')}.")
    details = [
        f"{name}: {title} falls by {phrase(drop)} when it is exchanged between samples." for name, drop in drops.items()
    ]
    details.append("This does not show whether an input is needed. For that, run a study with a variant without it.")
    return Answer(question, "doubtful" if idle else "good", " ".join(sentences), details)


def _audit(evidence: Evidence) -> Answer:
    question = "Did the audit find anything?"
    if evidence.audit.empty:
        return Answer(question, "good", "No. Its checks cannot rule out every leak.")
    rows = sorted(evidence.audit.fillna("").to_dict("records"), key=lambda row: row["check"] != ALLOWED)
    details = [f"{row['input']}: {row['finding']}" if row["input"] else row["finding"] for row in rows]
    if len(details) > _MOST_FINDINGS:
        details[_MOST_FINDINGS:] = ["The section on the audit has the rest."]
    if all(row["check"] == LATE for row in rows):
        return Answer(question, "doubtful", "Only late records, which the model never saw.", details)
    return Answer(question, "bad", f"Yes: {counted(len(rows), 'finding')} to read before trusting any result.", details)


def _size(performance: Performance) -> Answer:
    question, observed = "Are there enough events?", performance.observed
    events, others = int(observed.event.sum()), int(np.count_nonzero(observed.controls))
    details = [f"Held out: {counted(events, 'sample')} with the event and {others:,} known to be without it."]
    if min(events, others) >= ENOUGH_EVENTS:
        return Answer(question, "good", f"Both classes reach the usual minimum of {ENOUGH_EVENTS}.", details)
    scarce = "events" if events < ENOUGH_EVENTS else "samples without the event"
    summary = f"Too few {scarce}: below {ENOUGH_EVENTS}, every estimate here is imprecise, and so are the intervals."
    return Answer(question, "bad", summary, details)
