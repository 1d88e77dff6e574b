"""One reading of the files, from a request to a cohort."""

from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT, log
from kmm.toolkit.sources import Request
from kmm_mimic import layout
from kmm_mimic.daily import count_drugs, count_labs
from kmm_mimic.database import Database
from kmm_mimic.diagnoses import code_tables, visible_codes
from kmm_mimic.events import Parts, read_events
from kmm_mimic.films import count_studies, link_films, read_films, with_paths
from kmm_mimic.found import Found, Linked
from kmm_mimic.lace import charlson, lace
from kmm_mimic.notes import extract_notes, has_summary, link_summaries, with_texts
from kmm_mimic.request import check_request
from kmm_mimic.rules import Rules
from kmm_mimic.stays import Selection, label, oddities, read_stays

_PARTS = {"events": "events", "image": "films", "text": "notes", "table": "table"}
_COLUMNS = {"image": "path", "text": "text"}


class Reading:
    """Finds the files that a request needs, selects the stays and links their inputs.

    Args:
        request: What to read.
        rules: The cohort's rules.
        places: The settings `drug_map`, `notes` and `films`.
    """

    def __init__(self, request: Request, rules: Rules, places: Mapping[str, str | None]) -> None:
        check_request(request)
        self.request, self.rules = request, rules
        self.places = {name: request.folder / Path(place).expanduser() for name, place in places.items() if place}
        self.parts = {name: _PARTS[spec.kind] for name, spec in request.inputs.items()}
        self.database = Database(self._find_files())
        self.everyone = read_stays(self.database)
        self.stays = self.everyone

    def cohort(self) -> kmm.Cohort:
        selection = self._select()
        stays = self.stays = selection.stays
        lasts = list({spec.last for spec in self.request.inputs.values() if isinstance(spec, kmm.Events)})
        comorbidity, events = self._read_record(lasts)
        stays = stays.assign(lace=lace(self.everyone, stays, comorbidity), survivors=1.0 - stays["died"])
        wanted = [*self.request.attributes, "lace"]
        if self.request.purpose != "predict":
            wanted += self.request.outcome
        if "readmitted" in wanted:
            stays["readmitted"] = label(self.everyone, stays, self.rules.days, self.rules.published).astype(float)
        stays = stays.reset_index(drop=True)

        found = {name: self._input(name, spec, stays, events) for name, spec in self.request.inputs.items()}
        counts = oddities(stays) | {f"{name}: {why}": n for name in found for why, n in found[name].counts.items()}
        samples = {"id": stays["hadm_id"].astype(TEXT), "patient": stays["subject_id"].astype(TEXT)}
        return kmm.Cohort(
            samples=pd.DataFrame(samples | {"time": stays["dischtime"], "row": stays["row"]}),
            attributes=stays[list(dict.fromkeys(wanted))],
            inputs={name: one.records for name, one in found.items()},
            origin=str(self.database.paths["admissions"]),
            flow=tuple(selection.flow),
            counts={why: count for why, count in counts.items() if count},
            late={name: one.late for name, one in found.items()},
            statements=tuple(self.rules.statements(self.parts.values())),
            warnings=(*self.rules.warnings(), *selection.warnings),
            files={self.database.paths[table].name: digest for table, digest in sorted(self.database.digests.items())},
            scores={"LACE": "lace"},
        )

    def _find_files(self) -> dict[str, Path]:
        """Return the files that are needed. A saved model can do without the notes and films."""
        parts, rules, eligible = self.parts.values(), self.rules, self.request.purpose != "predict"
        needed = {
            layout.HOSPITAL: layout.HOSPITAL.tables[: None if "events" in parts else 3],
            layout.NOTES: layout.NOTES.tables if "notes" in parts or (eligible and rules.needs_summary) else (),
            layout.FILMS: layout.FILMS.tables if "films" in parts or (eligible and rules.min_studies) else (),
        }
        folders = {layout.NOTES: self.places.get("notes"), layout.FILMS: self.places.get("films")}
        paths: dict[str, Path] = {}
        problems = []
        for project, tables in needed.items():
            folder = folders.get(project) or self.request.folder
            paths |= layout.find(project, folder) if tables else {}
            if fault := layout.missing(project, folder, tables, paths):
                if project is layout.HOSPITAL or self.request.purpose == "train":
                    problems.append(fault)
                else:
                    log.warning("%s The stays are scored without it.", fault)
        if "events" in parts and (drug_map := self.places.get("drug_map")):
            paths["drug_map"] = drug_map
            if not drug_map.is_file():
                problems.append(f"data.drug_map: {drug_map} is not a file. Correct the path.")
        if problems:
            raise kmm.KmmError(*problems)
        return paths

    def _select(self) -> Selection:
        rules, selection = self.rules, Selection(self.everyone)
        selection.keep_sound()
        if self.request.purpose != "predict":
            selection.keep_eligible(rules)
            if rules.min_studies:
                reason = f"fewer than {rules.min_studies} studies with a frontal film"
                if self._films is None:
                    selection.waive(reason)
                else:
                    selection.exclude(reason, count_studies(self._films, selection.stays) < rules.min_studies)
            if rules.needs_summary:
                self.stays = selection.stays
                if self._notes is None:
                    selection.waive("no discharge summary")
                else:
                    selection.exclude("no discharge summary", ~has_summary(self._notes, selection.stays))
        selection.finish(self.database.paths["admissions"])
        return selection

    @cached_property
    def _films(self) -> pd.DataFrame | None:
        return read_films(self.database) if layout.FILM_LIST in self.database.paths else None

    @cached_property
    def _notes(self) -> Path | None:
        """The notes of the stays that were left when they were first asked for."""
        if "discharge" not in self.database.paths:
            return None
        return extract_notes(self.database, self.stays, any(s.kind == "text" for s in self.request.inputs.values()))

    def _read_record(self, lasts: list[int | None]) -> tuple[np.ndarray, dict[int | None, Parts]]:
        """Read the large tables side by side. Return the Charlson index, and the events' parts for each of `lasts`."""
        database, bedside = self.database, self.rules.bedside
        stays = self.stays[["subject_id", "hadm_id", "arrival", "admittime", "dischtime"]]
        stays = stays.assign(sample=np.arange(len(stays), dtype=np.int32))

        def diagnoses() -> tuple[Path, np.ndarray]:
            codes = visible_codes(database, stays, self.everyone if bedside else None)
            return codes, charlson(codes, len(stays))

        labs = [partial(count_labs, database, stays, last, bedside) for last in lasts]
        drugs = [partial(count_drugs, database, stays, last) for last in lasts]
        *daily, (codes, comorbidity) = database.together(*labs, *drugs, *([code_tables] if lasts else []), diagnoses)
        return comorbidity, {
            last: Parts(codes, daily[-1], daily[place], daily[len(lasts) + place]) for place, last in enumerate(lasts)
        }

    def _input(self, name: str, spec: Any, stays: pd.DataFrame, events: Mapping[int | None, Parts]) -> Found:
        part = self.parts[name]
        if part == "events":
            return read_events(stays, events[spec.last], spec.last)
        if part == "table":
            frame = stays[list(spec.columns)]
            frame = frame.astype({column: TEXT for column in spec.categories if column in frame})
            return Found(kmm.Records(np.arange(len(stays) + 1), "table", frame), {})
        column = _COLUMNS[spec.kind]
        linked = Linked(pd.DataFrame({"sample": np.arange(0), column: pd.array([], TEXT)}), {})
        if part == "films" and self._films is not None:
            folder, optional = self.database.paths[layout.FILM_LIST].parent, self.request.purpose != "train"
            linked = with_paths(link_films(self._films, stays, spec.last), folder, optional)
        elif part == "notes" and self._notes is not None:
            linked = with_texts(link_summaries(self._notes, stays, self.rules.bedside), self._notes)
        return linked.found(spec.kind, [column], len(stays))
