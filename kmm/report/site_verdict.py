"""What the verdict says when each site was held out in turn."""

from __future__ import annotations

import math

from kmm.base.privacy import FEW_PATIENTS
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.sites import FEW_EVENTS, small_sites
from kmm.report.answer import Answer
from kmm.report.performance import Assessment, Performance
from kmm.report.wording import counted, parts

# In the slope, or the logarithm of observed / expected, a difference between sites below this is slight.
_SLIGHT = 0.1


def differs(performance: Assessment, metric: str, slight: float = _SLIGHT) -> bool:
    """Whether the sites differ in this metric by more than chance, and by enough to matter."""
    summary = performance.summaries.get(metric)
    return summary is not None and summary.p_alike < 0.05 and max(summary.tau, summary.furthest) > slight


def site_range(performance: Assessment, metric: str) -> str:
    """Name the sites with the lowest and the highest value: `0.20 at site A to 2.72 at site F`."""
    sites = performance.folds.set_index("site")
    if metric != "observed_expected" and "events" in sites:  # As in the summaries, the others need enough events.
        sites = sites[sites["events"].between(FEW_EVENTS, sites["samples"] - FEW_EVENTS)]
    values = sites[metric].dropna().sort_values(kind="stable")
    ends = [
        f"{parts(Estimate(values.iloc[end]), metric)[0]} at site {values.index[end]}" for end in (0, -1) if len(values)
    ]
    return " to ".join(ends)


def new_site(performance: Performance) -> Answer:
    """Give the prediction intervals, and the range of the sites that were seen."""
    question, ranking, titles = "How would it do at a new site?", performance.ranking, performance.titles
    metrics = ranking, "observed_expected", "calibration_slope"
    summaries, total = performance.summaries, len(performance.held_out.sites)
    details = [f"{titles[metric]} runs from {seen}." for metric in metrics if (seen := site_range(performance, metric))]
    if (used := summaries[ranking].sites) < total:
        details.append(
            f"The summary of {titles[ranking]} rests on {used} of the {total} sites. It needs {FEW_EVENTS} samples "
            "with the event at a site, and as many without."
        )
    if small := len(small_sites(performance.held_out)):
        details.append(f"Nothing is shown for {counted(small, 'site')} of fewer than {FEW_PATIENTS} patients.")
    if math.isnan(summaries[ranking].new_site.low):
        return Answer(question, "unknown", "Unknown: that needs three sites with enough events.", details)
    expected = [
        f"{titles[metric]} {interval}"
        for metric in metrics
        if (interval := parts(summaries[metric].new_site, metric)[1])
    ]
    summary = f"At 95% of sites like these, expect: {'; '.join(expected)}."
    if summaries[ranking].new_site.low <= 0.5 or any(differs(performance, metric) for metric in metrics[1:]):
        return Answer(question, "bad", summary, details)
    steady = all(
        summaries[metric].new_site.low > 0.7 and summaries[metric].new_site.high < 1.4 for metric in metrics[1:]
    )
    return Answer(question, "good" if steady else "doubtful", summary, details)
