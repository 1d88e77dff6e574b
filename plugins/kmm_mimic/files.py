"""The files that a request needs."""

from collections.abc import Mapping
from pathlib import Path

import kmm
from kmm.toolkit.files import log
from kmm.toolkit.sources import Request
from kmm_mimic import layout
from kmm_mimic.request import note_table
from kmm_mimic.rules import Rules
from kmm_mimic.vectors import VectorFile

_PARTS = {"events": "events", "image": "films", "text": "notes", "table": "table"}


class Files:
    """Finds them, or names all that are missing. A saved model can do without the notes and the films.

    Attributes:
        paths: The tables, by name.
        vectors: The file of each `vectors` input.
        parts: What each input holds: `events`, `films`, `notes`, `reports` or `table`. An input with no file of
            vectors has none.
        by_stay: The inputs of vectors that need no table of notes: they have a hadm_id, and storetime does not matter.
    """

    def __init__(self, request: Request, rules: Rules, places: Mapping[str, str | None]) -> None:
        self.paths: dict[str, Path] = {}
        self.vectors: dict[str, VectorFile] = {}
        self.parts = {name: _PARTS[spec.kind] for name, spec in request.inputs.items() if spec.kind in _PARTS}
        self.parts |= {name: "reports" for name, spec in request.inputs.items() if note_table(spec) == "radiology"}
        self._places = {name: request.folder / Path(place).expanduser() for name, place in places.items() if place}
        self._request = request

        lacking = self._open_vectors()
        parts, eligible = self.parts.values(), request.purpose != "predict"
        tables = layout.HOSPITAL.tables
        if "events" not in parts:
            tables = tables[:3]  # the others hold only events
        problems = self._find(layout.HOSPITAL, tables)
        undated = [name for name, file in self.vectors.items() if file.key == "hadm_id"]
        self.by_stay = set() if rules.bedside else set(undated)
        if "notes" in map(self.parts.get, self.parts.keys() - self.by_stay) or (eligible and rules.needs_summary):
            lacking += self._find(layout.NOTES, layout.NOTES.tables, "notes")
        if "reports" in parts:
            lacking += self._find(layout.REPORTS, layout.REPORTS.tables, "notes")
        if rules.bedside and "discharge" not in self.paths:
            lacking += [
                f"inputs.{name}: the view is bedside, and only MIMIC-IV-Note says which summaries were stored by "
                "discharge. Add it, or set data.view: retrospective to use these vectors with hindsight."
                for name in undated
            ]
        if "films" in parts or (eligible and rules.min_studies):
            lacking += self._find(layout.FILMS, layout.FILMS.tables, "films")
        if "events" in parts and (drug_map := self._places.get("drug_map")):
            self.paths["drug_map"] = drug_map
            if not drug_map.is_file():
                problems.append(f"data.drug_map: {drug_map} is not a file. Correct the path.")

        if problems or (lacking and request.purpose == "train"):
            raise kmm.KmmError(*problems, *lacking)
        for fault in lacking:
            log.warning("%s The stays are scored without it.", fault)

    def _open_vectors(self) -> list[str]:
        lacking = []
        for name, spec in self._request.inputs.items():
            if isinstance(spec, kmm.Vectors):
                path = self._request.folder / Path(str(spec.file)).expanduser()
                if path.exists():
                    self.vectors[name] = VectorFile(path, spec)
                    self.parts[name] = "films" if self.vectors[name].key == "dicom_id" else "notes"
                else:
                    lacking.append(f"inputs.{name}.file: {path} does not exist. Correct the path.")
        return lacking

    def _find(self, project: layout.Project, tables: tuple[str, ...], setting: str = "") -> list[str]:
        folder = self._places.get(setting, self._request.folder)
        self.paths |= layout.find(project, folder)
        return layout.missing(project, folder, tables, self.paths)
