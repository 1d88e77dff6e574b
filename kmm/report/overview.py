"""The report on an outcome with several views: one verdict over all, which links to each view's own report."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmm.evaluation.estimate import Estimate
from kmm.evaluation.held_out import MODEL, NETWORK_ALONE, HeldOut
from kmm.evaluation.metrics import as_columns
from kmm.evaluation.several_views import judge_views, lead_over_views, shared_ranking
from kmm.report import figures
from kmm.report.answer import Answer, cautions
from kmm.report.baseline_verdict import beside_baselines, made_of
from kmm.report.evidence import Evidence
from kmm.report.page import write_report
from kmm.report.performance import Performance, metrics_as_json, subset_rows
from kmm.report.publishing import write_page, write_tables
from kmm.report.verdict import audit_answer, discrimination, view_answers
from kmm.report.wording import counted, listed

_WORST_FIRST = ("bad", "doubtful", "unknown", "good")
_MOST_DETAILS = 3
_LONGEST_NAME = 40


@dataclass(frozen=True, eq=False)
class Overview:
    """The evidence on all of an outcome's views.

    Attributes:
        views: That of each view that may be shown, by name.
        shared: That of any view, for what they have in common, such as the design and the audit.
        log_losses: The model's, under `MODEL`, and each baseline's.
        withheld: How many views have too few patients to be shown.
    """

    views: Mapping[str, Evidence]
    shared: Evidence
    log_losses: Mapping[str, Estimate]
    withheld: int


def write_overview(folder: Path, overview: Overview) -> dict[str, dict[str, Any]]:
    """Write report.html with its tables, and each view's report under views/. Return the content of metrics.json."""
    shared, held_out = overview.shared, [evidence.held_out for evidence in overview.views.values()]
    performances = {name: Performance(evidence) for name, evidence in overview.views.items()}
    by_view, rows = {}, []
    for place, (name, performance) in enumerate(performances.items(), 1):
        own_folder = f"views/{_folder_name(place, name)}"
        by_view[name] = write_report(folder / own_folder, replace(overview.views[name], view=name), performance)
        events = int(performance.observed.event.sum())
        rows.append({"view": name, "folder": own_folder, "events": events, **as_columns(performance.estimates)})

    ranking, results = shared_ranking(held_out), judge_views(held_out)
    metrics = results.headline | {"log_loss": overview.log_losses[MODEL]}
    subsets = {name: _among(held_out, subset_rows(shared, name)) for name in shared.subsets}
    metrics |= {f"{metric}_{name}": own[metric] for name, own in subsets.items() for metric in (ranking, "auroc")}
    titles = shared.held_out.baselines if held_out else ()
    tables = {
        "metrics": pd.DataFrame([{"metric": name, **value._asdict()} for name, value in metrics.items()]),
        "views": pd.DataFrame(rows),
        "baselines": pd.DataFrame([_baseline(overview, title) for title in titles]),
        "audit": shared.audit,
    }
    write_tables(folder, tables)

    ranks = discrimination(ranking, metrics[ranking], subsets, over_sites=bool(results.summaries))
    each_view = {name: view_answers(overview.views[name], performances[name]) for name in performances}
    verdict = [
        *cautions(shared.cohort.warnings),
        ranks._replace(details=[_about_the_mean(performances, ranking), *ranks.details]),
        *([beside_baselines(tables["baselines"], ranking, shared.learners)] if held_out else []),
        *(_worst(dict(zip(each_view, answers, strict=True))) for answers in zip(*each_view.values(), strict=True)),
        audit_answer(shared),
    ]
    drawings = {
        "views": partial(figures.views, tables["views"], ranking, metrics[ranking]) if rows else None,
    }
    write_page(
        folder,
        "overview.html",
        drawings,
        shared.cohort.simulated,
        name=shared.name,
        evidence=shared,
        observed=shared.held_out.observed,
        made_of=made_of(shared.learners),
        view_count=len(rows) + overview.withheld,
        withheld=overview.withheld,
        ranking=ranking,
        metrics=metrics,
        sites=shared.held_out.sites,
        summaries=results.summaries,
        headline={"model": MODEL, **as_columns(metrics)},
        verdict=verdict,
        tables={name: table.to_dict("records") for name, table in tables.items()},
    )
    return metrics_as_json(metrics, results) | {"views": by_view}


def _folder_name(place: int, view: str) -> str:
    """The number keeps apart names that differ only in case or punctuation, and defuses those that Windows reserves."""
    words = re.findall(r"\w+", unicodedata.normalize("NFKC", view)[:_LONGEST_NAME])
    return "-".join([str(place), *words])


def _among(views: Sequence[HeldOut], rows: np.ndarray) -> dict[str, Estimate]:
    metrics = judge_views([view.take(rows) for view in views]).headline if len(rows) else {}
    return {name: metrics.get(name, Estimate()) for name in (shared_ranking(views), "auroc")}


def _baseline(overview: Overview, title: str) -> dict[str, object]:
    """A row as in a view's table of baselines, of the means over the views."""
    shared, views = overview.shared.held_out, [evidence.held_out for evidence in overview.views.values()]
    known, ranking = np.flatnonzero(~np.isnan(shared.baselines[title])), shared_ranking(views)
    row = {"model": title, "comparator": shared.comparators.get(title, ""), "missing": len(shared.risks) - len(known)}
    views = [view.take(known) for view in views] if len(known) else []
    risks = [view.baselines[title] for view in views]
    metrics = {ranking: Estimate(), "log_loss": overview.log_losses[title]}
    metrics |= judge_views([replace(view, risks=view.baselines[title]) for view in views]).headline
    metrics["model_ranking"] = judge_views(views).headline.get(ranking, Estimate())
    metrics["difference"] = lead_over_views(views, risks)
    if NETWORK_ALONE in shared.baselines and title != NETWORK_ALONE:
        network = [replace(view, risks=view.baselines[NETWORK_ALONE]) for view in views]
        metrics["network_difference"] = lead_over_views(network, risks)
    return row | as_columns(metrics)


def _about_the_mean(performances: Mapping[str, Performance], ranking: str) -> str:
    estimates = {name: performance.metrics[ranking] for name, performance in performances.items()}
    undefined = [name for name, estimate in estimates.items() if math.isnan(estimate.value)]
    weak = [name for name, estimate in estimates.items() if not estimate.low > 0.5 and name not in undefined]
    sentences = [f"This is the mean over {counted(len(estimates) - len(undefined), 'view')}."]
    if undefined:
        sentences.append(f"It is undefined for {listed(undefined)}.")
    if weak:
        sentences.append(f"Not shown to be better than chance for {listed(weak)}.")
    return " ".join(sentences)


def _worst(answers: Mapping[str, Answer]) -> Answer:
    """Join the views' answers to one question. The worst leads, and views with the same answer share a line."""
    ranked = sorted(answers.values(), key=lambda answer: _WORST_FIRST.index(answer.tone))
    views_by_summary: dict[str, list[str]] = {answer.summary: [] for answer in ranked}
    for view, answer in answers.items():
        views_by_summary[answer.summary].append(view)
    if len(views_by_summary) == 1:
        return ranked[0]._replace(details=["The same in every view."])
    summary, *details = (
        f"{'View' if len(views) == 1 else 'Views'} {listed(views)}: {summary}"
        for summary, views in views_by_summary.items()
    )
    if len(details) > _MOST_DETAILS:
        details[_MOST_DETAILS:] = ["The other views' own reports have the rest."]
    return ranked[0]._replace(summary=summary, details=details)
