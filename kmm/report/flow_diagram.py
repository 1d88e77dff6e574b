"""The diagram of how the samples that were read became those that were scored."""

from __future__ import annotations

import textwrap

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from kmm.evaluation.groups import count_patients
from kmm.report.drawing import FULL_WIDTH, GREY, shorten
from kmm.report.evidence import Background, Evidence
from kmm.report.outcome_words import event_counts
from kmm.report.wording import counted

_LINE, _PADDING, _GAP = 0.16, 0.08, 0.3
_BOX_HEIGHT = 3 * _LINE + 2 * _PADDING
_BOX_WIDTH = 2.1
_SIDES = {"train": "Training", "validation": "Validation"}


def flow_diagram(evidence: Background) -> Figure:
    """Draw the boxes from the top down, in inches."""
    cohort, held_out = evidence.cohort, evidence.held_out
    excluded = sum(step.samples for step in cohort.flow)
    reasons = [
        line
        for step in cohort.flow
        for line in textwrap.wrap(f"{shorten(step.reason, 200)}: {step.samples:,}", 58, subsequent_indent="\xa0" * 4)
    ]
    read_height = 2 * _LINE + 2 * _PADDING
    reasons_height = (len(reasons) + 1) * _LINE + 2 * _PADDING
    cohort_top = 0.15 + (read_height + reasons_height + _GAP if reasons else 0)
    last_top = cohort_top + _BOX_HEIGHT + 1.5 * _GAP
    figure = Figure((FULL_WIDTH, last_top + _BOX_HEIGHT + 0.03))
    pen = _Pen(figure)
    centre = 2.2 if reasons else FULL_WIDTH / 2
    if reasons:
        pen.box(centre, 0.15, "Read", [counted(len(cohort) + excluded, "sample")])
        pen.arrow([centre, centre], [0.15 + read_height, cohort_top])
        top = 0.15 + read_height + _GAP / 2
        pen.box(5.3, top, f"Excluded: {excluded:,}", reasons, width=3.7, fill="white")
        pen.arrow([centre, 3.45], [top + reasons_height / 2] * 2)
    pen.box(centre, cohort_top, "Cohort", _describe(evidence, np.arange(len(cohort))))

    folds, boxes = len(np.unique(held_out.folds)), {}
    if folds == 1 and len(evidence.sides):
        for row in evidence.sides[evidence.sides["fold"] == held_out.folds[0]].to_dict("records"):
            if row["side"] in _SIDES:
                events = [counted(row["events"], "event")] if "events" in row else []
                boxes[_SIDES[row["side"]]] = _sizes(row["samples"], row["patients"], events)
    boxes["Held out" if folds == 1 else f"Held out, over {folds} folds"] = _describe(evidence, evidence.rows)
    places = np.linspace(1.1, FULL_WIDTH - 1.1, len(boxes)) if len(boxes) > 1 else [centre]
    fork = last_top - 0.75 * _GAP
    for place, (title, lines) in zip(places, boxes.items(), strict=True):
        pen.arrow([centre, centre, place, place], [cohort_top + _BOX_HEIGHT, fork, fork, last_top])
        pen.box(place, last_top, title, lines)
    return figure


def _describe(evidence: Background, rows: np.ndarray) -> list[str]:
    events = event_counts(evidence.labels.take(rows)) if isinstance(evidence, Evidence) else []
    return _sizes(len(rows), count_patients(evidence.cohort.patients[rows]), events)


def _sizes(samples: int, patients: int, events: list[str]) -> list[str]:
    sizes = [counted(samples, "sample"), counted(patients, "patient")]
    return [", ".join(sizes), ", ".join(events)] if events else sizes


class _Pen:
    def __init__(self, figure: Figure) -> None:
        self.axes = figure.add_axes((0, 0, 1, 1), xlim=(0, FULL_WIDTH), ylim=(figure.get_figheight(), 0))
        self.axes.set_axis_off()

    def box(
        self, centre: float, top: float, title: str, lines: list[str], width: float = _BOX_WIDTH, fill: str = "#eef4f9"
    ) -> None:
        left, height = centre - width / 2, (len(lines) + 1) * _LINE + 2 * _PADDING
        self.axes.add_artist(Rectangle((left, top), width, height, facecolor=fill, edgecolor=GREY, linewidth=0.7))
        for row, line in enumerate([title, *lines]):
            baseline = top + _PADDING + (row + 0.75) * _LINE
            self.axes.text(left + 0.1, baseline, line, weight="normal" if row else "bold")

    def arrow(self, xs: list[float], ys: list[float]) -> None:
        self.axes.plot(xs, ys, color=GREY, linewidth=0.7)
        down = ys[-1] > ys[-2]
        tip = (xs[-1], ys[-1] - 0.035) if down else (xs[-1] - 0.035, ys[-1])
        self.axes.plot(*tip, marker="v" if down else ">", color=GREY, markersize=4)
