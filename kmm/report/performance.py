"""Every number that the report gives on the held-out samples."""

from __future__ import annotations

import numpy as np
import pandas as pd

from kmm.evaluation.calibration import calibration_bins
from kmm.evaluation.comparison import paired_difference
from kmm.evaluation.decision import net_benefit
from kmm.evaluation.discrimination import curves, ranking_name
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.held_out import NETWORK_ALONE
from kmm.evaluation.metrics import as_columns, measure
from kmm.evaluation.observed import Observed
from kmm.evaluation.subgroups import by_fold, by_subgroup
from kmm.report.evidence import Evidence

MODEL = "This model"
FLAG_ALL = "Flag everyone"


class Performance:
    """The results, as estimates and as tables.

    Attributes:
        ranking: The metric that models are compared by.
        models: The risks of the model, under `MODEL`, and of each rival.
        prevalence: The share with the event, by Kaplan-Meier for time to event.
        subsets: For each subset, the metrics that rank.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.held_out = held_out = evidence.held_out
        self.seed = evidence.seed
        self.observed = observed = Observed(held_out.labels, held_out.patients)
        self.ranking = ranking_name(held_out.labels)
        self.models = {
            name: np.asarray(risks, float) for name, risks in {MODEL: held_out.risks, **held_out.rivals}.items()
        }
        self.prevalence = observed.mean(observed.event).value
        self.metrics = measure(observed, held_out.risks, held_out.thresholds, self.seed)
        attributes = evidence.cohort.attributes
        self.subsets = {name: self._subset(attributes[name].take(evidence.rows)) for name in evidence.subsets}
        self.subgroups = by_subgroup(
            observed, held_out, attributes[list(dict.fromkeys(evidence.subgroups))].take(evidence.rows)
        )
        self.folds = by_fold(observed, held_out)
        self.baselines = pd.DataFrame([self._rival(name) for name in held_out.rivals])
        self.calibration = calibration_bins(observed, self.models[MODEL])
        self.curves, self.decisions = (
            (self._curves(), self._decisions()) if observed.both_classes else [pd.DataFrame()] * 2
        )

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The content of metrics.json."""
        within = {f"{metric}_{name}": value for name, found in self.subsets.items() for metric, value in found.items()}
        return self.metrics | within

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

    def _subset(self, column: pd.Series) -> dict[str, Estimate]:
        rows = np.flatnonzero(pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan) == 1)
        metrics = measure(self.observed.take(rows), self.held_out.risks[rows], seed=self.seed) if len(rows) else {}
        return {name: metrics.get(name, Estimate()) for name in (self.ranking, "auroc")}

    def _rival(self, name: str) -> dict[str, object]:
        """`difference` is the model's lead over the rival; `network_difference` is the unblended network's."""
        held_out, risks = self.held_out, self.models[name]
        metrics = measure(self.observed, risks, seed=self.seed)
        for column, leader in ("difference", MODEL), ("network_difference", NETWORK_ALONE):
            if leader in self.models and leader != name:
                metrics[column] = paired_difference(
                    held_out.labels, self.models[leader], risks, held_out.patients, self.seed
                )
        return {"model": name, **as_columns(metrics)}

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
