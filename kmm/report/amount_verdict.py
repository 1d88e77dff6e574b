"""The verdict on a continuous outcome."""

from __future__ import annotations

import math
from dataclasses import replace

from kmm.evaluation.amounts import COVERAGE, Amounts
from kmm.evaluation.estimate import Estimate
from kmm.report.answer import Answer, cautions
from kmm.report.baseline_verdict import beside_baselines
from kmm.report.evidence import WholeEvidence
from kmm.report.performance import Assessment
from kmm.report.site_verdict import differs, site_range
from kmm.report.verdict import audit_answer, inputs_answer, miscalibration, subgroups_answer, within_subsets
from kmm.report.wording import estimate_in, inline, parts, phrase

# How far the level may be off and still be nearly right: in the share above a median, or in standard deviations.
_SLIGHT_SHARE, _SLIGHT_ERROR = 0.05, 0.1
_SLIGHT_COVERAGE = 0.02


def amount_verdict(evidence: WholeEvidence, amounts: Amounts, performance: Assessment) -> list[Answer]:
    return [
        *cautions(evidence.cohort.warnings),
        _nearness(amounts, performance),
        beside_baselines(performance, evidence.learners),
        _calibration(amounts, performance),
        *([_intervals(performance)] if amounts.view.interval else []),
        *([_new_site(amounts, performance)] if amounts.sites else []),
        _subgroups(performance),
        inputs_answer(evidence.importance, performance),
        audit_answer(evidence),
    ]


def _nearness(amounts: Amounts, performance: Assessment) -> Answer:
    question, name, same = "Does it beat one value for all?", amounts.criterion, amounts.without_inputs()
    lead, theirs = amounts.lead_over(same), replace(amounts, predictions=same).judge().headline[name].value
    place = " at the average site" if amounts.sites else ""
    result = f"{inline(performance.titles[name])} {phrase(performance.metrics[name], name)}{place}."
    details = [
        f"Giving everyone the {amounts.view.centre} would make that {phrase(Estimate(theirs), name)}. "
        f"This model's advantage is {phrase(lead, f'{name}_difference')}.",
        *within_subsets(performance),
    ]
    if lead.low > 0:
        return Answer(question, "good", f"Yes: {result}", details)
    return Answer(question, "bad", f"Not shown: {result}", details)


def _calibration(amounts: Amounts, performance: Assessment) -> Answer:
    question, titles, name = "Is it calibrated?", performance.titles, amounts.level
    level, slope = performance.metrics[name], performance.metrics["calibration_slope"]
    ideal, slight = 0.5 if name == "share_above" else 0, _slight(amounts)
    details = [
        f"{titles[name]} {phrase(level, name)}, which should be {ideal:g}. "
        f"Calibration slope {phrase(slope, 'calibration_slope')}, which should be 1."
    ]
    if differs(performance, name, slight):
        uneven = f"Not at every site. {titles[name]} runs from {site_range(performance, name)}."
        return Answer(question, "bad", uneven, [f"At the average site: {details[0]}"])
    precise = level.high - level.low < 4 * slight
    return Answer(question, *miscalibration("values", level, ideal, slight, precise, slope), details)


def _slight(amounts: Amounts) -> float:
    return _SLIGHT_SHARE if amounts.level == "share_above" else _SLIGHT_ERROR * amounts.amounts.std()


def _intervals(performance: Assessment) -> Answer:
    question, coverage = "Do its intervals hold?", performance.metrics["coverage"]
    width = parts(performance.metrics["interval_width"], "interval_width")[0]
    details = [f"Coverage {phrase(coverage)}, which should be {COVERAGE:g}. Their mean width is {width}."]
    held = f"{coverage.value:.1%} of the outcomes lie in the range that it predicts for them."
    if coverage.high < COVERAGE or coverage.low > COVERAGE:
        if abs(coverage.value - COVERAGE) <= _SLIGHT_COVERAGE:
            return Answer(question, "good", f"Nearly: {held}", details)
        if coverage.high < COVERAGE:
            return Answer(question, "bad", f"No, they are too narrow: {held}", details)
        return Answer(question, "doubtful", f"They are wider than they need be: {held}", details)
    if coverage.low > COVERAGE - 0.1:
        return Answer(question, "good", f"Yes: {held}", details)
    return Answer(question, "unknown", "These patients cannot tell: there are too few.", details)


def _new_site(amounts: Amounts, performance: Assessment) -> Answer:
    question, summaries, titles = "How would it do at a new site?", performance.summaries, performance.titles
    names = [name for name in (amounts.criterion, amounts.level, "coverage") if name in summaries]
    details = [f"{titles[name]} runs from {seen}." for name in names if (seen := site_range(performance, name))]
    error = summaries[amounts.criterion]
    if error.sites < len(amounts.sites):
        details.append(
            f"The summaries rest on {error.sites} of the {len(amounts.sites)} sites. The rest are too small."
        )
    if math.isnan(error.new_site.low):
        return Answer(question, "unknown", "Unknown: that needs three sites.", details)
    expected = [f"{titles[name]} {parts(summaries[name].new_site, name)[1]}" for name in names]
    summary = f"At 95% of sites like these, expect: {'; '.join(expected)}."
    if differs(performance, amounts.level, _slight(amounts)):
        return Answer(question, "bad", summary, details)
    return Answer(
        question, "good" if error.new_site.high < 1.4 * error.new_site.value else "doubtful", summary, details
    )


def _subgroups(performance: Assessment) -> Answer:
    answer, table = subgroups_answer(performance), performance.subgroups
    if "coverage" not in table or (short := table[table["coverage_high"] < COVERAGE]).empty:
        return answer
    row = short.sort_values("coverage").to_dict("records")[0]
    detail = f"The intervals hold least often for {row['column']}: {row['group']}, with coverage "
    detail += f"{phrase(estimate_in(row, 'coverage'))}."
    return answer._replace(tone="doubtful", details=[*answer.details, detail])
