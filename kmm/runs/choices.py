"""The tables of what tuning tried and chose."""

from __future__ import annotations

import json
from collections.abc import Mapping

import pandas as pd

from kmm.runs.fits import Trial
from kmm.runs.tuning import best


def tuning_tables(searches: Mapping[str, list[Trial]]) -> dict[str, pd.DataFrame]:
    """Return `tuning`, with a row for each fit by its name, and `trials`. Settings are written as in a recipe."""
    chosen, tried = [], []
    for fit, trials in searches.items():
        if trials:
            failed = sum(trial.loss is None for trial in trials)
            counts = {"trials": len(trials), "failed": failed, "first_loss": trials[0].loss}
            chosen.append({"fit": fit, **counts, **_row(best(trials))})
            tried += [{"fit": fit, "trial": number, **_row(trial)} for number, trial in enumerate(trials)]
    return {"tuning": pd.DataFrame(chosen), "trials": pd.DataFrame(tried)}


def _row(trial: Trial) -> dict[str, object]:
    written = {place: json.dumps(value, ensure_ascii=False).replace('"', "") for place, value in trial.settings.items()}
    return {"loss": trial.loss, **written}
