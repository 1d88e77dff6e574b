"""One reading of the files, from a request to a cohort."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import Request
from kmm_mimic import layout
from kmm_mimic.daily import count_drugs, count_labs
from kmm_mimic.database import Database
from kmm_mimic.diagnoses import code_tables, visible_codes
from kmm_mimic.events import Parts, read_events
from kmm_mimic.files import Files
from kmm_mimic.films import count_studies, link_films, read_films, with_paths
from kmm_mimic.input_records import InputRecords, Linked, absent
from kmm_mimic.lace import charlson, lace
from kmm_mimic.notes import check_hindsight, extract_notes, has_summary, link_summaries, with_texts
from kmm_mimic.request import check_request
from kmm_mimic.rules import Rules
from kmm_mimic.stays import Selection, label, oddities, read_stays


class _Diagnoses(NamedTuple):
    """The file of the samples' codes, and each sample's Charlson index."""

    codes: Path
    charlson: np.ndarray


class Reading:
    """Selects the stays and links their inputs.

    Args:
        request: What to read.
        rules: The cohort's rules.
        places: The settings `drug_map`, `notes` and `films`.
    """

    def __init__(self, request: Request, rules: Rules, places: Mapping[str, str | None]) -> None:
        check_request(request)
        self.request, self.rules = request, rules
        self.files = Files(request, rules, places)
        self.database = Database(self.files.paths)
        self.everyone = read_stays(self.database)
        self.stays = self.everyone

    def cohort(self) -> kmm.Cohort:
        selection = self._select()
        stays = self.stays = selection.stays
        inputs = self.request.inputs
        events = {name: self._events(spec.last) for name, spec in inputs.items() if isinstance(spec, kmm.Events)}
        stays = stays.assign(lace=lace(self.everyone, stays, self._diagnoses.charlson), survivors=1.0 - stays["died"])
        wanted = [*self.request.attributes, "lace"]
        if self.request.purpose != "predict":
            wanted += self.request.outcome
        if "readmitted" in wanted:
            stays["readmitted"] = label(self.everyone, stays, self.rules.days, self.rules.published).astype(float)
        stays = stays.reset_index(drop=True)

        read = {name: events.get(name) or self._input(name, spec, stays) for name, spec in inputs.items()}
        counts = oddities(stays)
        for name, one in read.items():
            counts |= {f"{name}: {why}": count for why, count in one.counts.items()}
        samples = {"id": stays["hadm_id"].astype(TEXT), "patient": stays["subject_id"].astype(TEXT)}
        digests = {self.files.paths[table].name: digest for table, digest in self.database.digests.items()}
        digests |= {file.name: file.digest for file in self.files.vectors.values()}
        return kmm.Cohort(
            samples=pd.DataFrame(samples | {"time": stays["dischtime"], "row": stays["row"]}),
            attributes=stays[list(dict.fromkeys(wanted))],
            inputs={name: one.records for name, one in read.items()},
            origin=str(self.files.paths["admissions"]),
            flow=tuple(selection.flow),
            counts={why: count for why, count in counts.items() if count},
            late={name: one.late for name, one in read.items()},
            statements=tuple(self.rules.statements(self.files.parts.values())),
            warnings=(*self.rules.warnings(), *selection.warnings),
            files=dict(sorted(digests.items())),
            scores={"LACE": "lace"},
        )

    def _select(self) -> Selection:
        rules, selection = self.rules, Selection(self.everyone)
        selection.keep_sound()
        if self.request.purpose != "predict":
            selection.keep_eligible(rules)
            if rules.min_studies:
                reason = f"fewer than {rules.min_studies} studies with a frontal film"
                if layout.FILM_LIST not in self.files.paths:
                    selection.waive(reason)
                else:
                    selection.exclude(reason, count_studies(self._films, selection.stays) < rules.min_studies)
            if rules.needs_summary:
                self.stays = selection.stays
                if "discharge" not in self.files.paths:
                    selection.waive("no discharge summary")
                else:
                    selection.exclude("no discharge summary", ~has_summary(self._notes, selection.stays))
        selection.finish(self.files.paths["admissions"])
        return selection

    @cached_property
    def _films(self) -> pd.DataFrame:
        return read_films(self.database)

    @cached_property
    def _notes(self) -> Path:
        """The notes of the stays that were left when they were first asked for."""
        return extract_notes(self.database, self.stays, any(s.kind == "text" for s in self.request.inputs.values()))

    @cached_property
    def _windows(self) -> pd.DataFrame:
        """The cohort as the queries see it."""
        windows = self.stays[["subject_id", "hadm_id", "arrival", "admittime", "dischtime"]]
        return windows.assign(sample=np.arange(len(windows), dtype=np.int32))

    @cached_property
    def _diagnoses(self) -> _Diagnoses:
        codes = visible_codes(self.database, self._windows, self.everyone if self.rules.bedside else None)
        return _Diagnoses(codes, charlson(codes, len(self.stays), self.rules.edition))

    def _events(self, last: int | None) -> InputRecords:
        database, windows = self.database, self._windows
        parts = database.together(
            lambda: count_labs(database, windows, last, self.rules.bedside),
            lambda: count_drugs(database, windows, last),
            lambda: self._diagnoses.codes,
            code_tables,
        )
        return read_events(self.stays, Parts(*parts), last)

    def _input(self, name: str, spec: Any, stays: pd.DataFrame) -> InputRecords:
        if spec.kind == "table":
            frame = stays[list(spec.columns)].astype({name: TEXT for name in spec.categories if name in spec.columns})
            return InputRecords(kmm.Records(np.arange(len(stays) + 1), "table", frame), {})
        linked, optional = self._link(name, spec.last, stays), self.request.purpose != "train"
        if linked is None:
            return absent(spec.kind, len(stays))
        if spec.kind == "vectors":
            return self.files.vectors[name].attach(linked, len(stays), optional)
        if spec.kind == "text":
            return with_texts(linked, self._notes).as_records("text", ["text"], len(stays))
        folder = self.files.paths[layout.FILM_LIST].parent
        return with_paths(linked, folder, optional).as_records("image", ["path"], len(stays))

    def _link(self, name: str, last: int | None, stays: pd.DataFrame) -> Linked | None:
        """Return the input's films or notes, unless the table that lists them is missing."""
        part = self.files.parts.get(name)
        if part == "films" and layout.FILM_LIST in self.files.paths:
            return link_films(self._films, stays, last)
        if part == "notes" and "discharge" in self.files.paths:
            summaries = link_summaries(self._notes, stays, self.rules.bedside)
            if self.rules.bedside and self.request.purpose == "train":
                check_hindsight(name, summaries)
            return summaries
        if name in self.files.by_stay:
            return Linked(stays[["hadm_id"]].assign(sample=np.arange(len(stays))), {})
        return None
