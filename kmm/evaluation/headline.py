"""The results that a run is judged by: pooled over the held-out samples or, when each fold is a site, summarised."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmm.evaluation import sites
from kmm.evaluation.comparison import paired_difference
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.held_out import HeldOut
from kmm.evaluation.meta_analysis import PooledEstimate
from kmm.evaluation.metrics import measure


class Headline(NamedTuple):
    """The metrics of all samples together, and with sites the summaries of discrimination and calibration."""

    pooled: dict[str, Estimate]
    summaries: dict[str, PooledEstimate]

    @property
    def headline(self) -> dict[str, Estimate]:
        """Each metric's summary where it has one, and else its pooled value."""
        return self.pooled | {name: summary.average for name, summary in self.summaries.items()}


def judge(held_out: HeldOut, seed: int, *, at_threshold: bool = True) -> Headline:
    """Measure the held-out risks, as in `judge(held_out, 0).headline["auroc"]`."""
    observed = held_out.observed
    pooled = measure(observed, held_out.risks, held_out.thresholds if at_threshold else None, seed)
    return Headline(pooled, sites.summarise(held_out))


def lead_over(held_out: HeldOut, other: np.ndarray, seed: int) -> Estimate:
    """Return the AUROC, or Harrell's C, of the held-out risks minus that of the `other` risks for the same samples."""
    if held_out.sites:
        return sites.summarise_difference(held_out, other).average
    return paired_difference(held_out.labels, held_out.risks, other, held_out.patients, seed)
