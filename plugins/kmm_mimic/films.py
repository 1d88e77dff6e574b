"""Chest films, which have no admission number and are linked to stays by patient and time."""

from pathlib import Path

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT, log
from kmm_mimic.availability import available
from kmm_mimic.database import Database
from kmm_mimic.input_records import Linked
from kmm_mimic.layout import FILM_LIST

_COLUMNS = ("dicom_id", "subject_id", "study_id", "viewposition", "studydate", "studytime")
_DAY = pd.Timedelta(days=1)


def read_films(database: Database) -> pd.DataFrame:
    """Return the list of films, oldest first, with `taken` and `frontal`."""
    films = database.read(FILM_LIST, _COLUMNS)
    # StudyTime is HHMMSS as a number: 512.25 is 00:05:12.
    clock = films["studytime"]
    seconds = clock // 10000 * 3600 + clock // 100 % 100 * 60 + clock % 100
    date = pd.to_datetime(films["studydate"].astype("Int64").astype(TEXT), format="%Y%m%d", errors="coerce")
    films["taken"] = date + pd.to_timedelta(seconds.where(clock.between(0, 240000)), unit="s")
    films["frontal"] = films["viewposition"].isin(["AP", "PA"])
    return films.sort_values(["taken", "dicom_id"], ignore_index=True)


def count_studies(films: pd.DataFrame, stays: pd.DataFrame) -> pd.Series:
    """Return how many studies with a frontal film each sample has by its prediction time."""
    pairs = _pairs(films, stays)
    studies = pairs.take(available(pairs, stays["time"], bedside=True).records).groupby("sample")["study_id"].nunique()
    return pd.Series(studies.reindex(range(len(stays)), fill_value=0).to_numpy(), stays.index)


def link_films(films: pd.DataFrame, cohort: pd.DataFrame, last: int | None) -> Linked:
    """Return each sample's newest frontal films."""
    pairs = _pairs(films, cohort)
    seen = available(pairs, cohort["time"], bedside=True, last=last)
    usable = _usable(films)
    counts = {
        "films that are not frontal": int((~films["frontal"]).sum()),
        "frontal films that lack an id or a time": int(films["frontal"].sum() - usable.sum()),
        "frontal films outside the cohort's stays": int(usable.sum() - pairs["film"].nunique()),
        "frontal films taken within 24 hours after {moment}": seen.late,
        "frontal films older than those that are kept": seen.old,
    }
    return Linked(pairs.take(seen.records), counts, seen.late)


def with_paths(linked: Linked, folder: Path, optional: bool) -> Linked:
    """Add each film's `path`. A film whose file is missing is an error or, if films are `optional`, left out."""
    films = linked.items
    ids = zip(films["subject_id"].astype(int), films["study_id"].astype(int), films["dicom_id"], strict=True)
    root = folder.absolute() / "files"
    paths = [f"{root}/p{str(patient)[:2]}/p{patient}/s{study}/{dicom}.jpg" for patient, study, dicom in ids]
    there = np.array([Path(path).is_file() for path in paths], bool)
    if not there.all():
        fault = f"{(~there).sum()} of the cohort's {len(paths)} films are missing, such as {paths[there.argmin()]}."
        if not optional:
            raise kmm.KmmError(f"{fault} Download MIMIC-CXR-JPG's files/ folder, or give the films as kind: vectors.")
        log.warning("%s The stays are scored without them.", fault)
    return linked._replace(items=films.assign(path=pd.array(paths, TEXT))).keep(there, "films whose file is missing")


def _usable(films: pd.DataFrame) -> pd.Series:
    return films["frontal"] & films[["dicom_id", "subject_id", "study_id", "taken"]].notna().all(axis=1)


def _pairs(films: pd.DataFrame, stays: pd.DataFrame) -> pd.DataFrame:
    """Pair each sample with the frontal films from its patient's arrival until a day after its prediction time."""
    windows = stays[["subject_id", "arrival", "time"]].assign(sample=np.arange(len(stays)))
    times = films.loc[_usable(films), ["subject_id", "taken"]].reset_index(names="film")
    pairs = times.rename(columns={"taken": "made"}).merge(windows, on="subject_id")
    pairs = pairs[pairs["made"].between(pairs["arrival"], pairs["time"] + _DAY)].sort_values(["sample", "film"])
    return pairs.join(films[["dicom_id", "study_id"]], on="film")
