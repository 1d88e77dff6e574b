"""One reading of the files, from a request to a cohort."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import Picked, Request, pick_samples
from kmm_mimic import layout
from kmm_mimic.database import Database
from kmm_mimic.diagnoses import code_tables, visible_codes
from kmm_mimic.events import Parts, read_events
from kmm_mimic.files import Files
from kmm_mimic.films import count_studies, link_films, read_films, with_paths
from kmm_mimic.history import FOLLOW_UP, history_of, lacks_later_deaths
from kmm_mimic.input_records import InputRecords, Linked
from kmm_mimic.lace import charlson, lace
from kmm_mimic.notes import check_hindsight, extract_notes, has_summary, link_summaries, with_texts
from kmm_mimic.queries import link_drugs, link_labs
from kmm_mimic.reports import link_reports
from kmm_mimic.request import AT_DISCHARGE, check_request
from kmm_mimic.rules import Rules
from kmm_mimic.stays import Selection, oddities, published_label, read_stays

_NO_LATER_DEATHS = (
    "No patient's dod follows their last discharge, as in MIMIC-IV 1.0, so deaths outside hospital are probably not "
    "recorded and count as survival. Use release 2.0 or later."
)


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
        check_request(request, rules.task)
        self.request, self.rules = request, rules
        self.files = Files(request, rules, places)
        self.database = Database(self.files.paths)
        self.everyone = read_stays(self.database)
        self.stays = self.everyone

    def cohort(self) -> kmm.Cohort:
        request, rules = self.request, self.rules
        selection, picked = self._select()
        outcomes = picked.outcomes.loc[selection.stays.index].reset_index(drop=True)
        stays = self.stays = selection.stays.reset_index(drop=True)
        self._refuse_hindsight()
        statements, warnings = list(picked.statements), [*rules.warnings(), *selection.warnings]
        if rules.published:
            statements = [rules.published_label()]
            outcomes["readmitted"] = published_label(stays, rules.days)
        if not rules.task.of_stays:
            statements.append(FOLLOW_UP)
            if request.purpose != "predict" and lacks_later_deaths(self.everyone):
                warnings.append(_NO_LATER_DEATHS)

        inputs = request.inputs
        events = {name: self._events(spec.last) for name, spec in inputs.items() if isinstance(spec, kmm.Events)}
        columns = self._columns()
        read = {name: events.get(name) or self._input(name, spec, columns) for name, spec in inputs.items()}
        counts = oddities(stays)
        for name, one in read.items():
            counts |= {f"{name}: {why.format(moment=rules.moment)}": count for why, count in one.counts.items()}
        scores = {"LACE": "lace"} if rules.of_readmission else {}
        wanted = [*request.attributes, *scores.values(), *(() if request.purpose == "predict" else request.outcome)]
        digests = {self.files.paths[table].name: digest for table, digest in self.database.digests.items()}
        digests |= {file.name: file.digest for file in self.files.vectors.values()}
        return kmm.Cohort(
            samples=stays[["id", "patient", "time", "row"]],
            attributes=columns.assign(**outcomes)[list(dict.fromkeys(wanted))],
            inputs={name: one.records for name, one in read.items()},
            origin=str(self.files.paths["admissions"]),
            flow=tuple(selection.flow),
            counts={why: count for why, count in counts.items() if count},
            late={name: one.late for name, one in read.items()},
            statements=(*statements, *rules.statements(self.files.parts.values())),
            warnings=tuple(warnings),
            files=dict(sorted(digests.items())),
            scores=scores,
            settled={"data.health_record": "daily" if rules.daily else "timed"} if request.purpose == "train" else {},
            time_unit="days",
        )

    def _select(self) -> tuple[Selection, Picked]:
        rules, selection = self.rules, Selection(self.everyone)
        selection.keep_sound(rules)
        history = history_of(self.database, self.everyone, selection.stays, rules.task)
        # The published label keeps the stays that the task would not label.
        request = replace(self.request, purpose="predict") if rules.published else self.request
        picked = pick_samples(rules.task, history, request)
        selection.keep_picked(picked)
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
        return selection, picked

    def _refuse_hindsight(self) -> None:
        """Refuse what would tell the model how a stay ends before it has."""
        ended, problems = self.stays["dischtime"] <= self.stays["time"], []
        if not (self.rules.bedside or ended.all()):
            problems.append(
                "data.view: retrospective reads a stay's own codes and summary, but this task predicts before the "
                "discharge. Use view: bedside."
            )
        if self.request.purpose == "train" and not ended.any():
            problems += [
                f"{place}: {column!r} is known only at discharge, and this task predicts before it. Remove it."
                for place, column in self.request.model_columns()
                if column in AT_DISCHARGE
            ]
        if problems:
            raise kmm.KmmError(*problems)

    def _columns(self) -> pd.DataFrame:
        """Return the samples with their attributes, as far as those were known at the prediction time."""
        stays = self.stays
        stays = stays.assign(lace=lace(self.everyone, stays, self._diagnoses.charlson), survivors=1.0 - stays["died"])
        ended = stays["dischtime"] <= stays["time"]
        return stays.assign(**{column: stays[column].where(ended) for column in AT_DISCHARGE})

    @cached_property
    def _films(self) -> pd.DataFrame:
        return read_films(self.database)

    @cached_property
    def _notes(self) -> Path:
        """The notes of the stays that were left when they were first asked for."""
        return extract_notes(self.database, self.stays, any(s.kind == "text" for s in self.request.inputs.values()))

    @cached_property
    def _windows(self) -> pd.DataFrame:
        """The samples as the queries see them. Records are linked up to `reach`, so that the late ones are counted."""
        windows = self.stays[["subject_id", "hadm_id", "arrival", "admittime", "dischtime", "time"]]
        reach = windows[["dischtime", "time"]].max(axis=1)
        return windows.assign(reach=reach, sample=np.arange(len(windows), dtype=np.int32))

    @cached_property
    def _diagnoses(self) -> _Diagnoses:
        codes = visible_codes(self.database, self._windows, self.everyone if self.rules.bedside else None)
        return _Diagnoses(codes, charlson(codes, len(self.stays), self.rules.edition))

    def _events(self, last: int | None) -> InputRecords:
        database, windows = self.database, self._windows
        parts = database.together(
            lambda: link_labs(database, windows, self.rules.daily),
            lambda: link_drugs(database, windows),
            lambda: self._diagnoses.codes,
            code_tables,
        )
        return read_events(self.stays, Parts(*parts), self.rules, last)

    def _input(self, name: str, spec: Any, stays: pd.DataFrame) -> InputRecords:
        if spec.kind == "table":
            frame = stays[list(spec.columns)].astype({name: TEXT for name in spec.categories if name in spec.columns})
            return InputRecords(kmm.Records(np.arange(len(stays) + 1), "table", frame), {})
        linked, optional = self._link(name, spec.last, stays), self.request.purpose != "train"
        if linked is None:
            return InputRecords(kmm.Records.absent(spec.kind, len(stays)), {})
        if spec.kind == "vectors":
            return self.files.vectors[name].attach(linked, len(stays), optional)
        if spec.kind == "text":
            with_text = linked if "text" in linked.items else with_texts(linked, self._notes)
            return with_text.as_records("text", ["text"], len(stays))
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
        if part == "reports" and "radiology" in self.files.paths:
            return link_reports(self.database, self._windows, self.rules.bedside, last)
        if name in self.files.by_stay:
            return Linked(stays[["hadm_id"]].assign(sample=np.arange(len(stays))), {})
        return None
