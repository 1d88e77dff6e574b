"""A study's comparison of its variants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from kmm.base.writing import write_csv
from kmm.evaluation import bootstrap
from kmm.evaluation.discrimination import ranking_name
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.headline import Headline, judge, lead_over
from kmm.evaluation.held_out import HeldOut
from kmm.evaluation.metrics import as_columns
from kmm.evaluation.several_views import judge_views, lead_over_views, shared_ranking
from kmm.report.answer import cautions
from kmm.report.drawing import COLOURS, FULL_WIDTH, INK, Line, canvas, forest, shorten
from kmm.report.publishing import write_page, write_tables
from kmm.report.wording import TITLES, estimate_in, listed, phrase


class Variant(NamedTuple):
    """A variant's held-out predictions in each of several views, and their log loss over all."""

    views: Mapping[str, HeldOut]
    log_loss: Estimate


@dataclass(frozen=True)
class Heading:
    """What a study's page says before its results. `warnings` holds the source's, by variant."""

    name: str
    lead: str
    simulated: bool = False
    warnings: Mapping[str, Sequence[str]] = field(default_factory=dict)


def write_study(folder: Path, heading: Heading, variants: Mapping[str, HeldOut], seed: int = 0) -> pd.DataFrame:
    """Write comparison.csv and report.html, and return the comparison.

    Every variant must hold the same samples in the same order. `difference` is a variant's AUROC, or Harrell's C,
    minus that of the lead, both on the lead's labels.
    """
    leader, rows = variants[heading.lead], _compare(variants, heading.lead, seed)
    _write(folder, heading, rows, leader, ranking_name(leader.labels), view_count=1)
    return pd.DataFrame(rows)


def write_study_of_views(
    folder: Path, heading: Heading, variants: Mapping[str, Variant], shown: Sequence[str], seed: int = 0
) -> None:
    """As `write_study`, with the means over the `shown` views. tables/views.csv has the comparison in each."""
    all_views = variants[heading.lead].views
    leader, rows = [all_views[view] for view in shown], []
    for name, variant in variants.items():
        own = [variant.views[view] for view in shown]
        on_leads_labels = [replace(lead, risks=view.risks) for lead, view in zip(leader, own, strict=True)]
        difference = lead_over_views(on_leads_labels, [lead.risks for lead in leader])
        rows.append(_row(name, judge_views(own), log_loss=variant.log_loss, difference=difference))
    by_view = [
        {"view": view, **row}
        for view in shown
        for row in _compare({name: variant.views[view] for name, variant in variants.items()}, heading.lead, seed)
    ]
    write_tables(folder, {"views": pd.DataFrame(by_view)})
    any_view = next(iter(all_views.values()))
    _write(folder, heading, rows, any_view, shared_ranking(leader), len(all_views), by_view)


def _compare(variants: Mapping[str, HeldOut], lead: str, seed: int) -> list[dict[str, Any]]:
    leader, rows = variants[lead], []
    for name, held_out in variants.items():
        difference = lead_over(replace(leader, risks=held_out.risks), leader.risks, seed)
        rows.append(_row(name, judge(held_out, seed), difference=difference))
    return rows


def _row(variant: str, results: Headline, **others: Estimate) -> dict[str, Any]:
    new_site = {f"{metric}_prediction": summary.new_site for metric, summary in results.summaries.items()}
    return {"variant": variant, **as_columns(results.headline | others | new_site)}


def _write(
    folder: Path,
    heading: Heading,
    rows: Sequence[Mapping[str, Any]],
    leader: HeldOut,
    ranking: str,
    view_count: int,
    by_view: Sequence[Mapping[str, Any]] = (),
) -> None:
    comparison = pd.DataFrame(rows)
    write_csv(folder / "comparison.csv", comparison)
    title = TITLES[ranking] if view_count == 1 else f"Mean {TITLES[ranking]}"
    drawings = {
        "forest": partial(_forest, comparison, heading.lead, ranking, title),
        "differences": partial(_forest, comparison, heading.lead, "difference", f"{title} minus the lead's"),
        "precision_recall_f1": partial(_bars, comparison) if view_count == 1 else None,
    }
    write_page(
        folder,
        "study.html",
        drawings,
        heading.simulated,
        name=heading.name,
        lead=heading.lead,
        rows=rows,
        view_count=view_count,
        by_view=by_view,
        sites=leader.sites,
        cautions=cautions(_attributed(heading.warnings)),
        observed=leader.observed,
        ranking=ranking,
        title=title,
        bootstrapped=bootstrap.suits(leader.observed),
    )


def _attributed(warnings: Mapping[str, Sequence[str]]) -> list[str]:
    """Return each warning once, with the variants that it concerns unless it concerns all."""
    sentences = []
    for warning in dict.fromkeys(warning for own in warnings.values() for warning in own):
        variants = [variant for variant, own in warnings.items() if warning in own]
        sentences.append(warning if len(variants) == len(warnings) else f"In {listed(variants)}: {warning}")
    return sentences


def _forest(comparison: pd.DataFrame, lead: str, column: str, title: str) -> Figure:
    estimates = {row["variant"]: estimate_in(row, column) for row in comparison.to_dict("records")}
    lines = [
        Line(f"{variant} (lead)" if variant == lead else variant, estimate, phrase(estimate, column))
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
