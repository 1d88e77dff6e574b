"""What the report says of the threshold: where it came from, and whether acting on it would help."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from kmm.evaluation.risk_groups import percent
from kmm.recipe.threshold import ThresholdRule
from kmm.report.answer import Answer, Tone
from kmm.report.wording import estimate_in, listed, phrase

_MOST_DETAILS = 3
_NET_BENEFIT = "Each 0.01 is as good as finding one event in 100 patients, with no false alarm."


def threshold_in_words(rule: ThresholdRule, fitted: bool) -> str:
    """Say where the threshold came from. A published risk was not `fitted`, and takes its prevalence from here."""
    if isinstance(rule, Mapping):
        return f"It is the highest that gave a sensitivity of {percent(rule['sensitivity'])} on validation patients."
    if rule == "f1":
        return "It gave the best F1 on validation patients, which says nothing of the harm of each kind of error."
    if rule == "prevalence":
        patients = "the patients that the model was fitted on" if fitted else "these patients"
        return (
            f"It is the event's observed risk among {patients}. For clinical use, set "
            "evaluate.threshold to the risk at which you would act."
        )
    return f"It is the {'first ' if isinstance(rule, tuple) and len(rule) > 1 else ''}one that the recipe states."


def decisions_answer(groups: pd.DataFrame) -> Answer:
    """Compare acting on the model with treating everyone or nobody, at each stated threshold."""
    question = "Would acting on it help?"
    rows = {percent(row["threshold"]): row for row in groups.to_dict("records")[1:]}
    gains = {at: estimate_in(row, "gain") for at, row in rows.items()}
    better, worse = [at for at in gains if gains[at].low > 0], [at for at in gains if gains[at].high < 0]
    findings = {
        "It is worse than": worse,
        "It beats": better,
        "It is not shown to beat": [at for at in gains if at not in better + worse],
    }
    sentences: list[str] = []
    for finding, places in findings.items():
        if places:
            rival = "them" if sentences else "flagging everyone or nobody"
            sentences.append(f"{finding} {rival} at a threshold of {listed(places)}.")
    measured = {at: estimate_in(row, "net_benefit") for at, row in rows.items() if pd.notna(row["net_benefit"])}
    benefits = [f"{phrase(benefit)} at {at}" for at, benefit in measured.items()]
    details = [f"Net benefit {listed(benefits)}. {_NET_BENEFIT}"] if 0 < len(benefits) <= _MOST_DETAILS else []
    tone: Tone = "good" if len(better) == len(gains) else "bad" if worse else "doubtful"
    return Answer(question, tone, " ".join(sentences), details)
