"""Finding PhysioNet's files under a folder."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import kmm


class Project(NamedTuple):
    """One download from PhysioNet. Its folder is recognised by its first table."""

    title: str
    tables: tuple[str, ...]
    subfolders: tuple[str, ...]
    source: str
    setting: str


FILM_LIST = "mimic-cxr-2.0.0-metadata"
HOSPITAL = Project(
    title="MIMIC-IV",
    tables=("admissions", "patients", "diagnoses_icd", "labevents", "d_labitems", "prescriptions"),
    subfolders=("hosp", "core", ""),
    source="https://physionet.org/content/mimiciv/ (credentialed) "
    "or https://physionet.org/content/mimic-iv-demo/ (open)",
    setting="--data",
)
NOTES = Project(
    title="MIMIC-IV-Note",
    tables=("discharge",),
    subfolders=("note", ""),
    source="https://physionet.org/content/mimic-iv-note/ (credentialed)",
    setting="data.notes",
)
REPORTS = NOTES._replace(tables=("radiology",))
FILMS = Project(
    title="MIMIC-CXR-JPG",
    tables=(FILM_LIST,),
    subfolders=("",),
    source="https://physionet.org/content/mimic-cxr-jpg/ (credentialed)",
    setting="data.films",
)

# Where an unzipped archive or PhysioNet's wget command leaves a project. None of these enters the tree of images.
_DOWNLOADS = [
    f"{site}[Mm][Ii][Mm][Ii][Cc]*{version}" for site in ("", "physionet.org/files/") for version in ("", "/[0-9]*")
]


def find(project: Project, folder: Path) -> dict[str, Path]:
    """Return those of the project's tables that lie in `folder`, or else in the one download folder below it."""
    anchor = project.tables[0]
    if not _table(project, folder, anchor):
        below = {home.resolve(): home for pattern in _DOWNLOADS for home in sorted(folder.glob(pattern))}
        homes = [home for home in below.values() if _table(project, home, anchor)]
        if len(homes) > 1:
            raise kmm.KmmError(
                f"{folder} holds several copies of {project.title}: {', '.join(map(str, homes))}. "
                f"Name the one to use with {project.setting}."
            )
        folder = homes[0] if homes else folder
    return {table: path for table in project.tables if (path := _table(project, folder, table))}


def missing(project: Project, folder: Path, tables: Iterable[str], paths: Mapping[str, Path]) -> list[str]:
    """Return one message for those of `tables` that were not found, if any, saying where to get them."""
    names = [Path(project.subfolders[0], f"{table}.csv.gz").as_posix() for table in tables if table not in paths]
    if not names:
        return []
    return [
        f"{folder} lacks {project.title}'s {', '.join(names)}. Download it from {project.source}, "
        f"or name its folder with {project.setting}."
    ]


def _table(project: Project, folder: Path, table: str) -> Path | None:
    paths = (
        folder / subfolder / (table + suffix) for subfolder in project.subfolders for suffix in (".csv.gz", ".csv")
    )
    return next((path for path in paths if path.is_file()), None)
