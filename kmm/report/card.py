"""The model card: one printed page that is handed over with the model.

The page is a fixed number of lines. Each paragraph is allotted its lines, and the two tables share those that are left.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.evaluation.several_views import SeveralViews
from kmm.report.answer import CAUTIONS, Answer
from kmm.report.baseline_verdict import made_of
from kmm.report.evidence import Background, Evidence
from kmm.report.outcome_words import samples_in_words
from kmm.report.performance import Assessment
from kmm.report.publishing import write_html
from kmm.report.update_verdict import is_update
from kmm.report.verdict import RELIANCE
from kmm.report.wording import counted, estimate_in, listed, phrase

# What A4 and US Letter both leave beside the headings and notes of card.html, and the fewest characters in a line.
_LINES, _CHARACTERS = 43, 125
_HEADLINE = ("r2", "coverage", "log_loss", "observed_expected", "calibration_slope")
_BY_GROUP = ("observed_expected", "sensitivity", "specificity", "mean_error", "coverage")


class _Paragraph(NamedTuple):
    """Text that is cut short in print if it needs more than its `lines`. The `lead` is set in bold."""

    lead: str
    text: str
    lines: int


def write_card(
    folder: Path,
    evidence: Background,
    performance: Assessment,
    verdict: Sequence[Answer],
    tables: Mapping[str, pd.DataFrame],
) -> None:
    """Write the card from the report's own verdict and tables."""
    prose = {
        "purpose": list(_purpose(evidence)),
        "population": list(_population(evidence, is_update(performance))),
        "results": list(_results(evidence, performance, tables.get("views", pd.DataFrame()))),
        "limits": list(_limits(evidence, verdict, is_update(performance))),
    }
    lines = _LINES - sum(paragraph.lines for paragraphs in prose.values() for paragraph in paragraphs)
    inputs, groups = _inputs(tables["inputs"], tables["missingness"], evidence.importance), performance.subgroups
    input_lines = min(math.ceil(len(inputs) / 2), max(lines // 2, lines - len(groups)))  # They are set in two columns.
    shown_inputs, group_lines = inputs.head(2 * input_lines).sort_index(), lines - input_lines
    ranking = performance.ranking
    write_html(
        folder / "model-card.html",
        "card.html",
        **prose,
        name=evidence.name,
        simulated=evidence.cohort.simulated,
        version=evidence.provenance.get("versions", {}).get("kmm", ""),
        inputs=shown_inputs.to_dict("records"),
        inputs_left_off=len(inputs) - len(shown_inputs),
        TITLES=performance.titles,
        ranking=ranking,
        metrics=performance.metrics,
        summaries=performance.summaries,
        tiles=[ranking, *(name for name in _HEADLINE if name in performance.metrics)],
        groups=groups.head(group_lines).to_dict("records"),
        groups_left_off=max(len(groups) - group_lines, 0),
        group_columns=[name for name in ("samples", "events", ranking, *_BY_GROUP) if name in groups],
        of_several=isinstance(evidence.held_out, SeveralViews) and not evidence.held_out.ordered,
        everyone=performance.all_together,
    )


def _paragraph(text: str, most_lines: int = 2, lead: str = "") -> _Paragraph:
    return _Paragraph(lead, text, min(math.ceil((len(lead) + len(text)) / _CHARACTERS), most_lines))


def _purpose(evidence: Background) -> Iterator[_Paragraph]:
    gives = "It predicts:" if evidence.labels.amount is not None else "It gives the probability of:"
    horizon = "" if evidence.labels.horizon is None else " That time is called the horizon."
    yield _paragraph(evidence.outcome + horizon, 3, gives)
    yield _paragraph(made_of(evidence.weights))


def _population(evidence: Background, updated: bool) -> Iterator[_Paragraph]:
    cohort = evidence.cohort
    everyone = samples_in_words(cohort.patients, evidence.labels if isinstance(evidence, Evidence) else None)
    if not _was_trained_here(evidence):
        done = "recalibrated and tested" if updated else "tested"
        yield _paragraph(f"It was developed earlier, on patients not described here, and now {done} on {everyone}.")
    else:
        sites = f", at {counted(len(evidence.held_out.sites), 'site')}" if evidence.held_out.sites else ""
        yield _paragraph(f"It was developed and tested on {everyone}{sites}.")
    if cohort.flow:
        # A rule that caught only a few may quote their value.
        named = [step for step in cohort.flow if not 0 < step.samples < FEW_PATIENTS]
        reasons = [f"{step.reason} ({step.samples:,})" for step in sorted(named, key=lambda step: -step.samples)]
        if unnamed := len(cohort.flow) - len(named):
            reasons.append(f"a few by {counted(unnamed, 'rule')} that only the report names")
        yield _paragraph(f"{'; '.join(reasons)}.", lead="Left out:")
    if cohort.statements:
        yield _paragraph(" ".join(cohort.statements), 3)


def _was_trained_here(evidence: Background) -> bool:
    return not evidence.sides.empty


def _inputs(ranges: pd.DataFrame, missingness: pd.DataFrame, importance: pd.DataFrame) -> pd.DataFrame:
    """Put the rows in their order of claim to the page: whole inputs, what the model relies on, each input's first."""
    keys = ["input", "variable"]
    rows = ranges.merge(missingness.loc[~missingness["complete"], [*keys, "missing"]], "left", keys)
    rows = rows.merge(importance.reindex(columns=[*keys, "drop"]).astype(dict.fromkeys(keys, str)), "left", keys)
    claims = pd.DataFrame(
        {
            "is_variable": rows["variable"] != "",
            "reliance": -rows["drop"].astype(float).fillna(0).clip(lower=0),
            "place": rows.groupby("input").cumcount(),
        }
    )
    return rows.fillna({"missing": ""}).loc[claims.sort_values(list(claims)).index]


def _results(evidence: Background, performance: Assessment, views: pd.DataFrame) -> Iterator[_Paragraph]:
    """Say whom the results were measured on, at which threshold, and what they were for each class or horizon."""
    sentences = [f"Measured on {samples_in_words(evidence.held_out.patients)} that were held out of the fitting."]
    if not _was_trained_here(evidence) and not is_update(performance):
        sentences = ["Measured on all of these patients, with nothing refitted."]
    if isinstance(evidence, Evidence) and evidence.saved and evidence.saved.thresholds:
        threshold = next(iter(evidence.saved.thresholds.values()))
        sentences.append(f"It flags a risk of {100 * threshold:.3g}% or more as high.")
    yield _paragraph(" ".join(sentences), 1)
    if len(views):
        noun = evidence.held_out.noun if isinstance(evidence.held_out, SeveralViews) else "horizon"
        rows = views.to_dict("records")
        each = [f"{row.get('horizon', row['view'])}: {phrase(estimate_in(row, 'auroc'))}" for row in rows]
        yield _paragraph(f"{'; '.join(each)}.", 3, f"AUROC for each {noun}.")


def _limits(evidence: Background, verdict: Sequence[Answer], updated: bool) -> Iterator[_Paragraph]:
    """Every answer of the verdict that is not plainly good, and what no run can show."""
    for answer in verdict:
        if answer.tone != "good" and answer.question != RELIANCE:
            yield _paragraph(answer.summary, 4 if answer.question == CAUTIONS else 2, answer.question)
    if updated:
        yield _paragraph("It was tested where it was recalibrated. Whether that lasts needs later patients.")
    elif _was_trained_here(evidence):
        yield _paragraph("It was tested only within the data that it was developed on. Test it on your own patients.")
    if evidence.checkpoints:
        names = listed(dict.fromkeys(checkpoint["name"] for checkpoint in evidence.checkpoints))
        yield _paragraph(f"It builds on the published weights of {names}, and shares their limits.", 1)
    if evidence.saved and evidence.saved.has_graph:
        yield _paragraph("It needs the file model.patient-data.kmm, which holds its training patients' data.")
    yield _paragraph("It shows association, not cause, and cannot say what a treatment would change.")
