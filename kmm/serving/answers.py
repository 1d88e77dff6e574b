"""The answer to one request, through the reading, checks and scoring of `Model.predict`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.records import Records
from kmm.model.model import Scored, all_counts
from kmm.runs.explanation import effects_with_words
from kmm.serving.description import Served
from kmm.serving.samples import Row, as_frames

Answer = dict[str, Any]

# Explaining copies a sample's records some hundreds of times.
_MOST_RECORDS, _MOST_CHARACTERS = 20_000, 200_000


def predicted(served: Served, samples: Sequence[Row]) -> Answer:
    cohort = _read(served, samples)
    scored = served.model.score(cohort)
    return answer(served, predictions(served, samples, cohort, scored), own_counts(served, cohort, scored))


def explained(served: Served, samples: Sequence[Row]) -> Answer:
    """Also say what moved the prediction. Of a task's several prediction times, the last is explained."""
    if len(samples) > 1:
        raise KmmError("One sample is explained at a time. Send each by itself.")
    cohort = _read(served, samples)
    scored = served.model.score(cohort)
    last = cohort.take(np.array([len(cohort) - 1]))
    if any(map(_is_too_long, last.inputs.values())):
        raise KmmError(
            f"An input has over {_MOST_RECORDS:,} records or {_MOST_CHARACTERS:,} characters, too many to explain "
            "here. Ask /predict, or use `kmm explain`."
        )
    effects = effects_with_words(served.model, last)
    rows = effects[["column", "input", "level", "part", "effect"]].to_dict("records")
    return answer(served, predictions(served, samples, cohort, scored), all_counts(cohort, scored)) | {"effects": rows}


def answer(served: Served, rows: list[Row], counts: dict[str, int]) -> Answer:
    counts = {what: int(count) for what, count in counts.items()}
    return {"predictions": rows, "counts": counts} | ({"simulated": True} if served.model.simulated else {})


def predictions(served: Served, samples: Sequence[Row], cohort: Cohort, scored: Scored) -> list[Row]:
    places = (cohort.samples["row"].to_numpy() - 1).tolist()
    columns = {column: values.tolist() for column, values in scored.predictions.items()}
    if scored.spread is not None:
        columns["spread"] = scored.spread.tolist()
    columns |= {"flags": cohort.samples["flags"].tolist(), "missing": _missing(cohort)}
    if served.form.picks:
        times = cohort.samples["time"]
        columns |= {"sample": places, "time": (times.map(pd.Timestamp.isoformat) if times.dtype.kind == "M" else times)}
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    ids = [samples[place].get(served.form.id) if served.form.id else None for place in places]
    return [{"id": id} | row if isinstance(id, str | int) else row for id, row in zip(ids, rows, strict=True)]


def own_counts(served: Served, cohort: Cohort, scored: Scored) -> dict[str, int]:
    """Leave out what was counted in preparing tables, since requests may share that. `missing` names their gaps."""
    tables = tuple(f"{name}: " for name, spec in served.model.recipe.inputs.items() if spec.kind == "table")
    others = {what: count for what, count in scored.counts.items() if not what.startswith(tables)}
    return all_counts(cohort, scored._replace(counts=others))


def _read(served: Served, samples: Sequence[Row]) -> Cohort:
    cohort = served.model.read(as_frames(served, samples), "predict")
    if len(left_out := np.setdiff1d(np.arange(len(samples)) + 1, cohort.samples["row"])):
        reasons = "; ".join(reason for reason, count in cohort.flow if count)
        raise KmmError(f"Sample {left_out[0]} gets no prediction. The model's task excludes samples for: {reasons}.")
    return cohort


def _is_too_long(records: Records) -> bool:
    characters = records.frame["text"].str.len().sum() if records.kind == "text" else 0
    return len(records.frame) > _MOST_RECORDS or characters > _MOST_CHARACTERS


def _missing(cohort: Cohort) -> list[list[str]]:
    """Name the columns of tables in which each sample has no value."""
    missing: list[list[str]] = [[] for _ in range(len(cohort))]
    for records in cohort.inputs.values():
        if records.kind == "table":
            names = records.frame.columns.to_numpy()
            # A sample's own row is its last. One without the input takes the row of gaps that is added here.
            gaps = np.vstack([records.frame.isna().to_numpy(bool), np.ones(len(names), bool)])
            for own, row in zip(missing, np.where(records.lengths > 0, records.offsets[1:] - 1, -1), strict=True):
                own += names[gaps[row]].tolist()
    return missing
