"""The page of `kmm.explain`: gathering what it shows of one sample."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from kmm.cohorts.cohort import Cohort
from kmm.model.model import Model
from kmm.report.sample_page import Notes, Picture, Sample, write_sample_page
from kmm.runs.occlusion import Occlusion


def explain_on_page(path: Path, model: Model, cohort: Cohort, effects: pd.DataFrame) -> pd.DataFrame:
    """Write the page, and return `effects` with a row for each word and region too."""
    occlusion, present = Occlusion(model, cohort), {name: cohort.inputs[name] for name in sorted(model.recipe.inputs)}
    kinds = {name: records.kind for name, records in present.items() if len(records.frame)}
    notes = [occlusion.words(name) for name, kind in kinds.items() if kind == "text"]
    pictures = [picture for name, kind in kinds.items() if kind == "image" for picture in occlusion.regions(name)]
    columns = model.outcome.prediction_columns
    named = effects if "column" in effects else effects.assign(column=columns[0])
    predicted = named.groupby("column", sort=False)["risk"].first()
    rows = cohort.with_names().inputs
    sample = Sample(
        id=cohort.samples["id"].iloc[0],
        model=model.recipe.name,
        outcome={"kind": model.recipe.target.name, **model.recipe.target.settings},
        predicted=predicted.to_dict(),
        leading=predicted.idxmax() if model.outcome.class_columns else columns[0],
        flags=cohort.samples["flags"].iloc[0],
        simulated=model.simulated or cohort.simulated,
        absent=[name for name in present if name not in kinds],
        values={name: rows[name].frame.iloc[-1] for name, kind in kinds.items() if kind == "table"},
        effects=named,
        notes=notes,
        pictures=pictures,
    )
    write_sample_page(path, sample)
    occluded: list[Notes | Picture] = [*notes, *pictures]
    added = [part[effects.columns] for shown in occluded for part in as_rows(shown, predicted)]
    return pd.concat([effects, *added], ignore_index=True)


def as_rows(shown: Notes | Picture, predicted: pd.Series) -> Iterator[pd.DataFrame]:
    level, parts = ("word", shown.effects.index) if isinstance(shown, Notes) else ("region", shown.places)
    for column, risk in predicted.items():
        effect = shown.effects[column].to_numpy()
        rows = {"part": list(parts), "risk": risk, "without": risk - effect, "effect": effect}
        yield pd.DataFrame({"column": column, "input": shown.input, "level": level, **rows})
