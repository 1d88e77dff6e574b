"""Every number that the report gives on the held-out samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kmm.evaluation.calibration import calibration_bins, calibration_curve
from kmm.evaluation.decision import net_benefit
from kmm.evaluation.discrimination import curves, ranking_name
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.headline import judge, lead_over
from kmm.evaluation.held_out import FLAG_ALL, MODEL, NETWORK_ALONE
from kmm.evaluation.meta_analysis import PooledEstimate
from kmm.evaluation.metrics import as_columns
from kmm.evaluation.observed import Observed
from kmm.evaluation.repeats import mean_metrics, mean_summary, mean_table
from kmm.evaluation.risk_groups import mean_groups, risk_groups
from kmm.evaluation.sample_size import to_validate
from kmm.evaluation.sites import name_sites
from kmm.evaluation.subgroups import by_fold, by_subgroup
from kmm.recipe.threshold import stated_thresholds
from kmm.report.evidence import Evidence
from kmm.report.size_verdict import Sizes
from kmm.report.wording import estimate_in, titles


class Assessment:
    """The results that every kind of outcome has, as estimates and as tables.

    Attributes:
        ranking: The metric that models are compared by.
        titles: What the report calls each metric.
        metrics: The headline. With sites, `summaries` holds the summaries among them, and `pooled` what they replace.
        subsets: For each subset, the metrics that rank.
        by_repeat: With repeats, the `estimates` of each.
    """

    ranking: str
    titles: Mapping[str, str]
    metrics: dict[str, Estimate]
    pooled: dict[str, Estimate]
    summaries: dict[str, PooledEstimate]
    subsets: dict[str, dict[str, Estimate]]
    subgroups: pd.DataFrame
    folds: pd.DataFrame
    baselines: pd.DataFrame
    sizes_in_all: Mapping[str, int]
    by_repeat: Sequence[Mapping[str, Estimate]] = ()

    def average_with(self, later: Sequence[Assessment]) -> None:
        """Turn the first repeat's estimates into means over all. Folds stay the first's, unless they are sites."""
        if not later:
            return
        repeats = [self, *later]
        self.by_repeat = [own.estimates for own in repeats]
        self.metrics = mean_metrics([own.metrics for own in repeats])
        self.pooled = mean_metrics([own.pooled for own in repeats])
        self.summaries = {name: mean_summary([own.summaries[name] for own in repeats]) for name in self.summaries}
        self.subsets = {name: mean_metrics([own.subsets[name] for own in repeats]) for name in self.subsets}
        self.subgroups = mean_table([own.subgroups for own in repeats], ["column", "group"])
        self.baselines = mean_table([own.baselines for own in repeats], ["model"])
        if "site" in self.folds:
            self.folds = mean_table([own.folds for own in repeats], ["site"])

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The headline, and the metrics of each subset."""
        within = {f"{metric}_{name}": value for name, own in self.subsets.items() for metric, value in own.items()}
        return self.metrics | within

    @property
    def all_together(self) -> dict[str, Any]:
        """The row that closes a table of folds or subgroups."""
        return {**self.sizes_in_all, **as_columns(self.pooled)}

    def as_json(self) -> dict[str, dict[str, Any]]:
        """The content of metrics.json."""
        content: dict[str, dict[str, Any]] = {name: estimate.as_json() for name, estimate in self.estimates.items()}
        for name in content if self.by_repeat else ():
            values = pd.Series([own.get(name, Estimate()).value for own in self.by_repeat])
            sd, *each = (Estimate(value).as_json()["value"] for value in (values.std(), *values))
            content[name] |= {"sd": sd, "repeats": each}
        for name, summary in self.summaries.items():
            new_site = summary.new_site.as_json()
            content[name] |= {
                "prediction_low": new_site["low"],
                "prediction_high": new_site["high"],
                "pooled": self.pooled[name].as_json(),
                "sites": {row["site"]: estimate_in(row, name).as_json() for row in self.folds.to_dict("records")},
            }
        return content

    @property
    def site_summary(self) -> pd.DataFrame:
        """A row for each metric that was summarised over sites."""
        return pd.DataFrame(
            {"metric": name, "sites": summary.sites, "tau": summary.tau}
            | as_columns({"summary": summary.average, "prediction": summary.new_site, "pooled": self.pooled[name]})
            for name, summary in self.summaries.items()
        )


class Performance(Assessment):
    """The results on one event's risks.

    Attributes:
        models: The risks of the model, under `MODEL`, and of each baseline that has one for every sample.
        prevalence: The share with the event; for time to event, the observed risk by the horizon.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.held_out = held_out = evidence.held_out
        self.seed = evidence.seed
        self.observed = observed = Observed(held_out.labels, held_out.patients)
        self.ranking = ranking_name(held_out.labels)
        self.titles = titles(competing=held_out.labels.competing is not None)
        models = {MODEL: held_out.risks, **held_out.baselines}
        self.models = {name: np.asarray(risks, float) for name, risks in models.items() if not np.isnan(risks).any()}
        self.sizes_in_all = {"samples": len(observed), "events": int(observed.event.sum())}
        self.prevalence = observed.mean(observed.event).value
        results = judge(held_out, self.seed)
        self.metrics, self.pooled, self.summaries = results.headline, results.pooled, results.summaries
        self.subsets = {name: self._subset(evidence.subset_rows(name)) for name in evidence.subsets}
        other_classes = [members[evidence.rows] for members in evidence.other_classes]
        self.subgroups = by_subgroup(observed, held_out, evidence.subgroup_columns, other_classes)
        folds = by_fold(observed, held_out)
        self.folds = name_sites(folds, held_out) if held_out.sites else folds
        self.baselines = pd.DataFrame([self._baseline(name) for name in held_out.baselines])
        self.calibration = calibration_bins(observed, self.models[MODEL])
        self.calibration_curve = calibration_curve(observed, self.models[MODEL])
        stated = stated_thresholds(evidence.threshold)
        self.risk_groups = risk_groups(observed, self.models[MODEL], stated) if stated else pd.DataFrame()
        self.curves = self._curves() if observed.both_classes else pd.DataFrame()
        self.decisions = self._decisions() if observed.both_classes else pd.DataFrame()
        self.average_with(later := [Performance(own) for own in evidence.repeats])
        if stated and later:
            self.risk_groups = mean_groups([own.risk_groups for own in (self, *later)])
        validation = to_validate(observed, self.models[MODEL])
        self.sizes = Sizes.of(evidence.development, validation, self.metrics[self.ranking].value)

    @property
    def spread(self) -> pd.DataFrame:
        if (spread := self.held_out.spread) is None:
            return pd.DataFrame()
        borderline = np.abs(self.held_out.risks - self.held_out.thresholds) < spread
        rows = {
            "Mean standard deviation": spread.mean(),
            "Median standard deviation": np.median(spread),
            "95th percentile of the standard deviation": np.quantile(spread, 0.95),
            "Share of samples within one standard deviation of the threshold": borderline.mean(),
        }
        return pd.DataFrame({"measure": list(rows), "value": np.array(list(rows.values()), float)})

    def _subset(self, rows: np.ndarray) -> dict[str, Estimate]:
        metrics = judge(self.held_out.take(rows), self.seed, at_threshold=False).headline if len(rows) else {}
        return {name: metrics.get(name, Estimate()) for name in (self.ranking, "auroc")}

    def _baseline(self, name: str) -> dict[str, object]:
        """`difference` is the model's lead over the baseline; `network_difference` is the unblended network's.

        Both, and the model's own `model_ranking`, are measured on the samples that the baseline has a risk for.
        """
        known = np.flatnonzero(~np.isnan(self.held_out.baselines[name]))
        missing = len(self.observed) - len(known)
        row = {"model": name, "comparator": self.held_out.comparators.get(name, ""), "missing": missing}
        leaders = {"difference": MODEL, "network_difference": NETWORK_ALONE}
        leaders = {column: leader for column, leader in leaders.items() if leader in self.models and leader != name}
        if not len(known):
            return row | as_columns(dict.fromkeys([*self.metrics, "model_ranking", *leaders], Estimate()))
        shared = self.held_out.take(known)
        risks = np.asarray(shared.baselines[name], float)
        metrics = judge(replace(shared, risks=risks), self.seed, at_threshold=False).headline
        own = judge(shared, self.seed, at_threshold=False).headline if missing else self.metrics
        metrics["model_ranking"] = own[self.ranking]
        for column, leader in leaders.items():
            metrics[column] = lead_over(replace(shared, risks=self.models[leader][known]), risks, self.seed)
        return row | as_columns(metrics)

    def _curves(self) -> pd.DataFrame:
        """Read at 1 - specificity, `at` gives the ROC curve; read as recall, the precision-recall curve."""
        grid = np.linspace(0, 1, 201)
        tables = []
        for name, risks in self.models.items():
            sensitivity, precision = curves(self.observed, risks, grid)
            tables.append(pd.DataFrame({"model": name, "at": grid, "sensitivity": sensitivity, "precision": precision}))
        return pd.concat(tables, ignore_index=True)

    def _decisions(self) -> pd.DataFrame:
        """Net benefit, at thresholds up to where hardly anyone is flagged."""
        reach = max(np.quantile(self.models[MODEL], 0.99), 1.5 * self.prevalence)
        thresholds = np.linspace(0, min(np.ceil(reach * 20) / 20, 0.95), 51).round(6)
        strategies = self.models | {FLAG_ALL: np.ones(len(self.observed))}
        benefits = {name: net_benefit(self.held_out.labels, risks, thresholds) for name, risks in strategies.items()}
        return pd.DataFrame({"threshold": thresholds, **benefits})
