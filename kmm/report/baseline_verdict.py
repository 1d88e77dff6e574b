"""What the verdict says of the model's make-up, and of how it stands beside the baselines."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kmm.evaluation.estimate import Estimate
from kmm.evaluation.held_out import BLENDED, MAPPED, NETWORK_ALONE, PUBLISHED
from kmm.evaluation.metrics import ERRORS
from kmm.report.answer import Answer
from kmm.report.performance import Assessment
from kmm.report.update_verdict import is_update, update_answer
from kmm.report.wording import cell, counted, estimate_in, inline, listed, number, phrase

_METHODS = {
    NETWORK_ALONE: "a neural network",
    "LightGBM": "LightGBM's decision trees",
    "Logistic regression": "logistic regression",
    "Linear regression": "linear regression",
}
_COMPARATORS = {
    PUBLISHED: "It is a published risk, judged as it stands",
    MAPPED: "It is a score in points, turned into a risk on the training patients",
    BLENDED: "It is part of this model, so the comparison is unfair to it. It was turned into a risk in training",
}


def made_of(learners: Mapping[str, float]) -> str:
    """Say what the model is, given each learner's title and weight."""
    if not learners:
        return "These risks are a published model's, read from the data."
    names = [_METHODS.get(title, title) for title in learners]
    if len(names) == 1:
        return f"The model uses one method: {names[0]}."
    shares = [f"{name} ({weight:.0%})" for name, weight in zip(names, learners.values(), strict=True)]
    return f"The model is a weighted average of {len(names)} methods: {listed(shares)}."


def beside_baselines(performance: Assessment, learners: Mapping[str, float]) -> Answer:
    """Answer from the table of baselines, which for a blend has a row for each of its own learners too."""
    if is_update(performance):
        return update_answer(performance)
    question = "Does it beat a simple model?" if NETWORK_ALONE in learners else "Does it beat other models?"
    rows = {row["model"]: row for row in performance.baselines.to_dict("records")}
    alone = rows.pop(NETWORK_ALONE, None) if NETWORK_ALONE in learners else None
    if not rows:
        return Answer(question, "unknown", "Unknown: no other model was fitted to compare it with.")
    leads = {name: estimate_in(row, "difference") for name, row in rows.items()}
    summary = _standing("It", leads)
    details = [_detail(row, performance, name in learners) for name, row in rows.items()]
    if alone:
        own_leads = {name: estimate_in(row, "network_difference") for name, row in rows.items()}
        details.append(f"{_detail(alone, performance, True)} {_standing('The network alone', own_leads)}")
    if all(lead.low > 0 for lead in leads.values()):
        return Answer(question, "good", summary, details)
    return Answer(question, "bad" if any(lead.high < 0 for lead in leads.values()) else "doubtful", summary, details)


def _detail(row: Mapping[str, Any], performance: Assessment, is_learner: bool) -> str:
    result = f"{inline(performance.titles[performance.ranking])} {cell(row, performance.ranking)[0]}"
    lead = phrase(estimate_in(row, "difference"), f"{performance.ranking}_difference")
    name = f"{row['model']}, which is part of this model" if is_learner else row["model"]
    sentences = [f"{name}: {result}.", f"This model's advantage is {lead}."]
    if row["comparator"]:
        reading = _COMPARATORS[row["comparator"]]
        if performance.ranking in ERRORS:
            reading = reading.replace("a risk", "a predicted value")
        if "observed_expected" in row:
            reading += f": observed / expected {phrase(estimate_in(row, 'observed_expected'), 'observed_expected')}"
        sentences.append(f"{reading}.")
    if row["missing"]:
        sentences.append(
            f"It is missing for {counted(row['missing'], 'sample')}, so both are judged on the rest, where this model "
            f"has {number(row['model_ranking'])}."
        )
    return " ".join(sentences)


def _standing(subject: str, leads: dict[str, Estimate]) -> str:
    beaten = [name for name, lead in leads.items() if lead.low > 0]
    better = [name for name, lead in leads.items() if lead.high < 0]
    sentences = [f"{subject} beats {listed(beaten)}."] if beaten else []
    if level := [name for name in leads if name not in beaten + better]:
        sentences.append(f"{subject} is not clearly better than {listed(level, 'or')}.")
    if better:
        sentences.append(f"{subject} is worse than {listed(better)}.")
    return " ".join(sentences)
