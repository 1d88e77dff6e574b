"""Every number that a study gives on its variants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from kmm.evaluation.added_value import benefits, brier_difference
from kmm.evaluation.discrimination import ranking_name
from kmm.evaluation.headline import judge, lead_over
from kmm.evaluation.held_out import HeldOut
from kmm.evaluation.metrics import as_columns
from kmm.evaluation.repeats import mean_table
from kmm.evaluation.whole import Whole


class Repeat(NamedTuple):
    """Each variant's predictions in one repeat, for the same samples in the same order; and those of each view."""

    variants: Mapping[str, HeldOut] | Mapping[str, Whole]
    views: Mapping[str, Mapping[str, HeldOut]] = {}

    @property
    def events(self) -> Mapping[str, Mapping[str, Any]]:
        """The variants of each view, or of the sole one."""
        return self.views or {"": self.variants}


def study_tables(
    repeats: Sequence[Repeat], lead: str, seed: int, stated: Sequence[float] = ()
) -> dict[str, pd.DataFrame]:
    """Return the `comparison` and the further tables, as means over the repeats.

    A difference is a variant's value minus the lead's. Net benefit is measured at the `stated` thresholds or else at
    the lead's own, since it can only be compared at one threshold. The comparison has it at the first.
    """
    thresholds = {
        view: stated or [float(leader.thresholds.mean())]
        for view, variants in repeats[0].events.items()
        if isinstance(leader := variants[lead], HeldOut)
    }
    each = [_tables(repeat, lead, seed, thresholds) for repeat in repeats]
    keys = {"comparison": ["variant"], "views": ["view", "variant"], "net_benefit": ["view", "threshold", "variant"]}
    tables = {name: mean_table([own[name] for own in each], keys[name]) for name in keys}
    if len(repeats) > 1:
        by_repeat = pd.concat([own["comparison"] for own in each], keys=range(len(each)), names=["repeat", None])
        spread = by_repeat.groupby("variant", sort=False)[[by_repeat.columns[1], "difference"]].std()
        tables["comparison"] = tables["comparison"].join(spread.add_suffix("_sd"), on="variant")
        tables["repeats"] = by_repeat.reset_index("repeat")
    return tables


def _tables(repeat: Repeat, lead: str, seed: int, thresholds: Mapping[str, Sequence[float]]) -> dict[str, pd.DataFrame]:
    by_view = [
        {"view": view, **row}
        for view, variants in repeat.views.items()
        for row in _compare(variants, lead, seed, thresholds[view])
    ]
    by_threshold = [
        {"view": view, "variant": name, **_benefit(variants[lead], own, threshold)}
        for view, variants in repeat.events.items()
        for threshold in thresholds.get(view, ())
        for name, own in variants.items()
    ]
    comparison = _compare(repeat.variants, lead, seed, next(iter(thresholds.values()), ()))
    tables = {"comparison": comparison, "views": by_view, "net_benefit": by_threshold}
    return {name: pd.DataFrame(rows) for name, rows in tables.items()}


def _compare(variants: Mapping[str, Any], lead: str, seed: int, thresholds: Sequence[float]) -> list[dict[str, Any]]:
    """Return a row for each variant, in which the metric that they are compared by comes first."""
    leader, rows = variants[lead], []
    for name, own in variants.items():
        if isinstance(own, Whole):
            results, first, added = own.judge(), own.criterion, {}
            difference = replace(leader, predictions=own.predictions).difference(leader.predictions)
        else:
            results, first = judge(own, seed), ranking_name(own.labels)
            difference = lead_over(replace(leader, risks=own.risks), leader.risks, seed)
            added = brier_difference(leader.observed, own.risks, leader.risks).as_columns("brier_difference")
            added |= _benefit(leader, own, thresholds[0])
        metrics = {first: results.headline[first]} | results.headline | {"difference": difference}
        new_site = {f"{metric}_prediction": summary.new_site for metric, summary in results.summaries.items()}
        rows.append({"variant": name, **as_columns(metrics | new_site), **added})
    return rows


def _benefit(leader: Any, own: Any, threshold: float) -> dict[str, float]:
    return {"threshold": threshold, **as_columns(benefits(leader.observed, own.risks, leader.risks, threshold))}
