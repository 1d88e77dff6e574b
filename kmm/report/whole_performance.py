"""Every number that the report gives on an amount, or on several views together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from kmm.evaluation.estimate import Estimate
from kmm.evaluation.held_out import NETWORK_ALONE
from kmm.evaluation.metrics import as_columns
from kmm.evaluation.several_views import SeveralViews
from kmm.evaluation.sites import name_sites
from kmm.evaluation.whole import Whole
from kmm.report.evidence import WholeEvidence
from kmm.report.performance import Assessment
from kmm.report.wording import titles


def titles_of(whole: Whole) -> Mapping[str, str]:
    several = isinstance(whole, SeveralViews)
    ordered = isinstance(whole, SeveralViews) and whole.ordered
    return titles(means=several, ordered=ordered, competing=whole.labels.competing is not None)


class WholePerformance(Assessment):
    """The results, as estimates and as tables."""

    def __init__(self, evidence: WholeEvidence) -> None:
        self._evidence, whole = evidence, evidence.held_out
        self.ranking, self.titles = whole.criterion, titles_of(whole)
        self.sizes_in_all = {"samples": len(whole)}
        results = whole.judge()
        self.metrics, self.pooled, self.summaries = results.headline, results.pooled, results.summaries
        self.subsets = {name: self._subset(evidence.subset_rows(name)) for name in evidence.subsets}
        self.subgroups = whole.by_subgroup(evidence.subgroup_columns)
        self.folds = name_sites(whole.by_fold(), whole) if whole.sites else whole.by_fold()
        self.baselines = pd.DataFrame([self._baseline(title) for title in evidence.baselines])
        self.average_with([WholePerformance(own) for own in evidence.repeats])

    def _subset(self, rows: np.ndarray) -> dict[str, Estimate]:
        metrics = self._evidence.held_out.take(rows).judge().headline
        return {name: metrics.get(name, Estimate()) for name in (self.ranking, "auroc") if name in self.metrics}

    def _baseline(self, title: str) -> dict[str, object]:
        """The columns are those of `Performance`, and are measured on the samples that the baseline can predict."""
        whole, baselines = self._evidence.held_out, self._evidence.baselines
        known = np.flatnonzero(pd.DataFrame(baselines[title]).notna().all(axis=1))
        own, other = whole.take(known), replace(whole, predictions=baselines[title]).take(known)
        missing = len(whole) - len(known)
        metrics = dict.fromkeys(self.metrics, Estimate()) | other.judge().headline
        metrics["model_ranking"] = (own.judge().headline if missing else self.metrics).get(self.ranking, Estimate())
        metrics["difference"] = own.lead_over(other.predictions)
        if NETWORK_ALONE in baselines and title != NETWORK_ALONE:
            network = replace(whole, predictions=baselines[NETWORK_ALONE]).take(known)
            metrics["network_difference"] = network.lead_over(other.predictions)
        row = {"model": title, "comparator": self._evidence.comparators.get(title, ""), "missing": missing}
        return row | as_columns(metrics)
