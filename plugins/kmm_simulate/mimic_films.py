"""Chest films and their metadata."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from kmm.toolkit.files import progress
from kmm_simulate import chest
from kmm_simulate.physionet import DAY, HOUR, pick, scrambled, timestamps

_PIXELS_AT_ONCE = 1 << 18


def metadata(rng: np.random.Generator, stays: pd.DataFrame, size: int) -> pd.DataFrame:
    """Return a row for each film. Those taken after the discharge give a return away."""
    stays = stays[["subject_id", "day", "admittime", "dischtime", "studies", "opacity", "returns", "died"]]
    stays = stays[stays["studies"] > 0]
    stays = stays.assign(side=rng.choice([-1, 1], len(stays)))

    during = stays.loc[stays.index.repeat(stays["studies"])]
    during = during.assign(taken=rng.uniform((during["day"] + 1) * DAY, during["dischtime"] - 3 * HOUR))
    before = stays[rng.random(len(stays)) < 0.03]
    before = before.assign(taken=before["admittime"] - rng.uniform(10, HOUR, len(before)))
    after = stays[~stays["died"] & (rng.random(len(stays)) < 0.04)]
    after = after.assign(taken=after["dischtime"] + rng.uniform(10, 4 * HOUR, len(after)), opacity=after["returns"])

    frontal = pd.concat([during, before, after]).sort_values(["subject_id", "taken"], ignore_index=True)
    frontal["study_id"] = scrambled(np.arange(len(frontal)), 5)
    frontal["ViewPosition"] = pick(rng, {"AP": 85, "PA": 15}, len(frontal))
    lateral = frontal[(frontal["ViewPosition"] == "PA") & (rng.random(len(frontal)) < 0.5)]
    lateral = lateral.assign(ViewPosition=pick(rng, {"LATERAL": 7, "LL": 3}, len(lateral)), opacity=False)
    films = pd.concat([frontal, lateral]).sort_index(kind="stable").reset_index(drop=True)

    portable = films["ViewPosition"] == "AP"
    procedure = np.where(portable, "CHEST (PORTABLE AP)", "CHEST (PA AND LAT)")
    clock = pd.DatetimeIndex(timestamps(films["taken"]))
    return films.assign(
        dicom_id=[rng.bytes(20).hex("-", 4) for _ in range(len(films))],
        PerformedProcedureStepDescription=procedure,
        Rows=size,
        Columns=size,
        StudyDate=clock.year * 10_000 + clock.month * 100 + clock.day,
        StudyTime=(clock.hour * 10_000 + clock.minute * 100 + films["taken"] % 1 * 59).round(3),
        ProcedureCodeSequence_CodeMeaning=procedure,
        ViewCodeSequence_CodeMeaning=films["ViewPosition"].map(
            {"AP": "antero-posterior", "PA": "postero-anterior", "LATERAL": "lateral", "LL": "left lateral"}
        ),
        PatientOrientationCodeSequence_CodeMeaning="Erect",
    )


def write_films(rng: np.random.Generator, folder: Path, films: pd.DataFrame, size: int) -> None:
    lateral = ~films["ViewPosition"].isin(["AP", "PA"]).to_numpy()
    opacity = np.where(films["opacity"], films["side"], 0)
    names = films[["subject_id", "study_id", "dicom_id"]].to_numpy()
    step = max(1, _PIXELS_AT_ONCE // size**2)
    for start in progress(range(0, len(films), step), "Drawing films", unit="batch"):
        batch = slice(start, start + step)
        pictures = chest.draw(rng, size, lateral[batch], opacity[batch])
        for (subject, study, dicom), picture in zip(names[batch], pictures, strict=True):
            path = folder / f"files/p{subject // 10**6}/p{subject}/s{study}/{dicom}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(path, quality=85)
