"""A study's comparison of its variants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from kmm.base.writing import write_csv
from kmm.evaluation import bootstrap
from kmm.evaluation.discrimination import ranking_name
from kmm.evaluation.headline import judge, lead_over
from kmm.evaluation.held_out import HeldOut
from kmm.evaluation.metrics import as_columns
from kmm.evaluation.observed import Observed
from kmm.report.answer import cautions
from kmm.report.drawing import COLOURS, FULL_WIDTH, INK, Line, canvas, forest, shorten
from kmm.report.publishing import write_page
from kmm.report.wording import TITLES, estimate_in, listed, phrase


def write_study(
    folder: Path,
    name: str,
    variants: Mapping[str, HeldOut],
    lead: str,
    simulated: bool,
    seed: int = 0,
    warnings: Mapping[str, Sequence[str]] | None = None,
) -> pd.DataFrame:
    """Write comparison.csv and report.html, and return the comparison.

    Every variant must hold the same samples in the same order. `difference` is a variant's AUROC, or Harrell's C,
    minus that of `lead`, both on the lead's labels. `warnings` holds the source's, by variant.
    """
    leader, rows = variants[lead], []
    for variant, held_out in variants.items():
        results = judge(held_out, seed)
        metrics = results.headline
        metrics["difference"] = lead_over(replace(leader, risks=held_out.risks), leader.risks, seed)
        metrics |= {f"{metric}_prediction": summary.new_site for metric, summary in results.summaries.items()}
        rows.append({"variant": variant, **as_columns(metrics)})
    comparison = pd.DataFrame(rows)
    write_csv(folder / "comparison.csv", comparison)

    observed, ranking = Observed(leader.labels, leader.patients), ranking_name(leader.labels)
    drawings = {
        "forest": partial(_forest, comparison, lead, ranking, TITLES[ranking]),
        "differences": partial(_forest, comparison, lead, "difference", f"{TITLES[ranking]} minus the lead's"),
        "precision_recall_f1": partial(_bars, comparison),
    }
    write_page(
        folder,
        "study.html",
        drawings,
        simulated,
        name=name,
        lead=lead,
        rows=rows,
        sites=leader.sites,
        cautions=cautions(_attributed(warnings or {})),
        observed=observed,
        ranking=ranking,
        bootstrapped=bootstrap.suits(observed),
    )
    return comparison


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
    axes.set_xticks(range(len(labels)), labels, color=INK, rotation=30 * crowded, ha="right" if crowded else "center")
    axes.set(ylim=(0, 1), xlim=(-0.6, len(labels) - 0.4), ylabel="At the chosen threshold")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, handlelength=1)
    return figure
