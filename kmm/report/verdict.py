"""The report's first section: its findings in plain words."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from kmm.cohorts.audit.audit import ALLOWED, LATE
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.metrics import ERRORS
from kmm.report.answer import Answer, Tone, cautions
from kmm.report.baseline_verdict import beside_baselines
from kmm.report.decision_verdict import decisions_answer
from kmm.report.evidence import Background, Evidence
from kmm.report.performance import Assessment, Performance
from kmm.report.site_verdict import differs, new_site, site_range
from kmm.report.wording import TITLES, counted, estimate_in, inline, listed, phrase

RELIANCE = "Which inputs does it rely on?"
_MOST_FINDINGS = _MOST_VARIABLES = 5


def verdict(evidence: Evidence, performance: Performance, further: Sequence[Answer] = ()) -> list[Answer]:
    return [
        *cautions(evidence.cohort.warnings),
        discrimination(performance),
        *([beside_baselines(performance, evidence.learners)] if evidence.learners else []),
        calibration_answer(performance),
        *further,
        *([decisions_answer(performance.risk_groups)] if len(performance.risk_groups) else []),
        *([new_site(performance)] if performance.summaries else []),
        subgroups_answer(performance),
        *([inputs_answer(evidence.importance, performance)] if evidence.learners else []),
        audit_answer(evidence),
        performance.sizes.answer(),
    ]


def discrimination(performance: Assessment) -> Answer:
    question, title = "Does it rank patients?", performance.titles[performance.ranking]
    overall, over_sites = performance.metrics[performance.ranking], bool(performance.summaries)
    if math.isnan(overall.value):
        reason = "no site has enough events" if over_sites else "no two held-out outcomes can be compared"
        return Answer(question, "unknown", f"{title} is undefined: {reason}.")
    details = within_subsets(performance)
    result = f"{inline(title)} {phrase(overall)}{' at the average site' if over_sites else ''}."
    if overall.low > 0.5:
        return Answer(question, "good", f"Better than chance: {result}", details)
    return Answer(question, "bad", f"Not shown to be better than chance: {result}", details)


def within_subsets(performance: Assessment) -> list[str]:
    ranking = performance.ranking
    return [
        f"Among {name}: {inline(performance.titles[ranking])} {phrase(metrics[ranking], ranking)}."
        for name, metrics in performance.subsets.items()
    ]


def calibration_answer(performance: Performance) -> Answer:
    question = "Is it calibrated?"
    names = "observed_expected", "calibration_slope"
    ratio, slope = (performance.metrics[name] for name in names)
    details = [
        ". ".join(f"{TITLES[name]} {phrase(performance.metrics[name], name)}" for name in names) + ". Both should be 1."
    ]
    if uneven := [name for name in names if differs(performance, name)]:
        ranges = " ".join(f"{TITLES[name]} runs from {site_range(performance, name)}." for name in uneven)
        return Answer(question, "bad", f"Not at every site. {ranges}", [f"At the average site: {details[0]}"])
    precise = ratio.low > 0.7 and ratio.high < 1.4
    return Answer(question, *miscalibration("risks", ratio, 1, 0.1, precise, slope), details)


def miscalibration(
    noun: str, level: Estimate, ideal: float, slight: float, precise: bool, slope: Estimate
) -> tuple[Tone, str]:
    """Judge a `level` that is above its `ideal` where predictions are too low, and `precise` enough or not to tell."""
    faults = {
        "too low": level.low > ideal,
        "too high": level.high < ideal,
        "too extreme": slope.high < 1,
        "too close to the average": slope.low > 1,
    }
    if shown := [fault for fault, clear in faults.items() if clear]:
        if abs(level.value - ideal) < slight and abs(slope.value - 1) < 0.1:
            return "doubtful", f"Nearly: the {noun} are slightly {listed(shown)}."
        return "bad", f"No: the {noun} are {listed(shown)}."
    if precise and slope.low > 0.7 and slope.high < 1.4:
        return "good", f"No miscalibration was found: neither the {noun}' level nor their spread is clearly off."
    return "unknown", "These patients cannot tell: the confidence intervals are too wide."


def subgroups_answer(performance: Assessment) -> Answer:
    question, ranking, table = "For whom does it do worst?", performance.ranking, performance.subgroups
    if table.empty:
        return Answer(question, "unknown", "Not examined. To find out, name columns under evaluate.subgroups.")
    shown = table[table[ranking].notna() & table["column"].duplicated(keep=False)]
    if shown.empty:
        return Answer(question, "unknown", "Unknown: no column has groups that are large enough to compare.")
    # Of several views, a group may have enough patients for only some. It is compared with everyone in those.
    shown = shown.assign(overall=shown.get("overall", performance.pooled[ranking].value))
    is_error = ranking in ERRORS
    worst = shown.loc[(shown[ranking] - shown["overall"]).agg("idxmax" if is_error else "idxmin")]
    estimate, overall = estimate_in(worst, ranking), worst["overall"]
    clear = estimate.low > overall if is_error else estimate.high < overall
    end, side = ("highest", "above") if is_error else ("lowest", "below")
    summary = (
        f"{'Clearly worse for' if clear else f'No group is clearly worse. {end.capitalize()} is'} {worst['column']}: "
        f"{worst['group']}, with {inline(performance.titles[ranking])} {phrase(estimate, ranking)}."
    )
    alike = "" if np.isclose(overall, performance.pooled[ranking].value) else ", in the classes or labels that it has"
    details = [
        f"Its interval {f'lies {side}' if clear else 'reaches'} "
        f"the {phrase(Estimate(overall), ranking)} of all patients together{alike}. "
        f"This is the {end} of {counted(len(shown), 'group')}, so chance plays a part."
    ]
    if clear and not is_error:
        details.append("Patients who are alike in a strong predictor, such as age, are harder to rank.")
    off = shown.iloc[:0]
    if "observed_expected" in shown:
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


def inputs_answer(importance: pd.DataFrame, performance: Assessment) -> Answer:
    question, ranking = RELIANCE, performance.ranking
    inputs = [] if importance.empty else importance[importance["variable"].fillna("") == ""].to_dict("records")
    drops = {row["input"]: Estimate(row["drop"], row["low"], row["high"]) for row in inputs if pd.notna(row["drop"])}
    if not drops:
        return Answer(question, "unknown", "Not measured.")
    used = [name for name, drop in drops.items() if drop.low > 0]
    sentences = [f"It relies on {listed(used)}."] if used else []
    if idle := [name for name in drops if name not in used]:
        sentences.append(f"It shows no clear reliance on {listed(idle, 'or')}.")
    change = f"{inline(performance.titles[ranking])} {'rises' if ranking in ERRORS else 'falls'}"
    details = [
        f"{name}: {change} by {phrase(drop, ranking)} when it is shuffled between samples."
        for name, drop in drops.items()
    ]
    variables = importance[importance["variable"].fillna("") != ""].nlargest(_MOST_VARIABLES, "drop")
    if strongest := list(variables["variable"][(variables["low"] > 0).cummin()]):  # up to the first that is unclear
        details.append(f"Of single variables, it relies most on {listed(strongest)}.")
    if len(drops) > 1:
        details.append("To learn whether an input is needed, add this line to the recipe: variants: without_each_input")
    return Answer(question, "doubtful" if idle else "good", " ".join(sentences), details)


def audit_answer(evidence: Background) -> Answer:
    question = "Did the audit find anything?"
    if evidence.audit.empty:
        return Answer(question, "good", "No sign that an input gives the outcome away, but no check can rule that out.")
    rows = sorted(evidence.audit.fillna("").to_dict("records"), key=lambda row: row["check"] != ALLOWED)
    details = [f"{row['input']}: {row['finding']}" if row["input"] else row["finding"] for row in rows]
    if len(details) > _MOST_FINDINGS:
        details[_MOST_FINDINGS:] = ["The section on the audit has the rest."]
    if all(row["check"] == LATE for row in rows):
        return Answer(
            question, "doubtful", "Only records from after the prediction, which the model never saw.", details
        )
    summary = f"Yes: {counted(len(rows), 'finding')} to read before trusting any result, in case the outcome leaks in."
    return Answer(question, "bad", summary, details)
