"""A study's comparison of its variants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from kmm.base.writing import write_csv
from kmm.evaluation import bootstrap
from kmm.evaluation.discrimination import ranking_name
from kmm.evaluation.metrics import ERRORS
from kmm.evaluation.several_views import SeveralViews
from kmm.evaluation.whole import Whole
from kmm.report.answer import cautions
from kmm.report.drawing import COLOURS, FULL_WIDTH, INK, Line, canvas, forest, shorten
from kmm.report.outcome_words import samples_in_words
from kmm.report.publishing import write_page, write_tables
from kmm.report.study_tables import Repeat, study_tables
from kmm.report.whole_performance import titles_of
from kmm.report.wording import TITLES, estimate_in, listed, phrase, titles


@dataclass(frozen=True)
class Heading:
    """What a study's page says before its results. `warnings` holds the source's, by variant."""

    name: str
    lead: str
    simulated: bool = False
    warnings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    outcome: str = ""


def write_study(
    folder: Path, heading: Heading, repeats: Sequence[Repeat], seed: int = 0, thresholds: Sequence[float] = ()
) -> pd.DataFrame:
    """Write comparison.csv, the further tables and report.html, and return the comparison."""
    leader, tables = repeats[0].variants[heading.lead], study_tables(repeats, heading.lead, seed, thresholds)
    comparison = tables.pop("comparison")
    write_csv(folder / "comparison.csv", comparison)
    write_tables(folder, tables)
    context: dict[str, Any]
    if isinstance(leader, Whole):
        ranking, named, labels = leader.criterion, titles_of(leader), None
        context = {"whole": leader, "noun": leader.noun if isinstance(leader, SeveralViews) else ""}
    else:
        labels = leader.labels
        ranking, named = ranking_name(labels), titles(competing=labels.competing is not None)
        context = {"observed": leader.observed, "bootstrapped": bootstrap.suits(leader.observed), "noun": "horizon"}
    forest_of = partial(_forest, comparison, heading.lead, ranking)
    drawings = {
        "forest": partial(forest_of, ranking, named[ranking]),
        "differences": partial(forest_of, "difference", f"{named[ranking]} minus the reference's"),
        "precision_recall_f1": partial(_bars, comparison) if "f1" in comparison else None,
    }
    write_page(
        folder,
        "study.html",
        drawings,
        heading.simulated,
        name=heading.name,
        outcome=heading.outcome,
        held_out=samples_in_words(leader.patients, labels),
        has_horizon=leader.labels.horizon is not None,
        lead=heading.lead,
        rows=comparison.to_dict("records"),
        by_view=tables["views"].to_dict("records"),
        benefits=tables["net_benefit"].to_dict("records"),
        stated=bool(thresholds),
        repeats=len(repeats),
        sites=leader.sites,
        cautions=cautions(_attributed(heading.warnings)),
        ranking=ranking,
        lower_is_better=ranking in ERRORS,
        TITLES=named,
        VIEW_TITLES=titles(competing=leader.labels.competing is not None),
        **context,
    )
    return comparison


def _attributed(warnings: Mapping[str, Sequence[str]]) -> list[str]:
    """Return each warning once, with the variants that it concerns unless it concerns all."""
    sentences = []
    for warning in dict.fromkeys(warning for own in warnings.values() for warning in own):
        variants = [variant for variant, own in warnings.items() if warning in own]
        sentences.append(warning if len(variants) == len(warnings) else f"In {listed(variants)}: {warning}")
    return sentences


def _forest(comparison: pd.DataFrame, lead: str, ranking: str, column: str, title: str) -> Figure:
    estimates = {row["variant"]: estimate_in(row, column) for row in comparison.to_dict("records")}
    lines = [
        Line(
            f"{variant} (reference)" if variant == lead else variant, estimate, phrase(estimate, f"{ranking}_{column}")
        )
        for variant, estimate in estimates.items()
    ]
    return forest(lines, title, np.nan_to_num(estimates[lead].value))


def _bars(comparison: pd.DataFrame) -> Figure:
    """Plot precision, recall and F1 side by side for each variant."""
    labels = [shorten(variant, 24) for variant in comparison["variant"]]
    crowded = max(map(len, labels)) * len(labels) > 95
    figure, axes = canvas(
        FULL_WIDTH, 3.4 if crowded else 2.8, (0.9 if crowded else 0.55, 0.95 if crowded else 0.3, 0.15, 0.35)
    )
    for index, metric in enumerate(["precision", "recall", "f1"]):
        places = np.arange(len(labels)) + (index - 1) * 0.26
        axes.bar(places, comparison[metric], 0.24, color=COLOURS[index], label=TITLES[metric])
        axes.vlines(places, comparison[f"{metric}_low"], comparison[f"{metric}_high"], color=INK, linewidth=0.8)
    rotation, alignment = (30, "right") if crowded else (0, "center")
    axes.set_xticks(range(len(labels)), labels, color=INK, rotation=rotation, ha=alignment)
    axes.set(ylim=(0, 1), xlim=(-0.6, len(labels) - 0.4), ylabel="At the chosen threshold")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, handlelength=1)
    return figure
