"""The source and its settings."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

import kmm
from kmm.toolkit.settings import Component, Folder, Location, create
from kmm.toolkit.sources import Request, TaskSetting
from kmm_mimic.building import Reading
from kmm_mimic.rules import Rules


@kmm.register("mimic_iv")
class MimicIV(kmm.Source):
    """The stays of MIMIC-IV 1.0, 2.2 or 3.1, from the files as PhysioNet publishes them.

    An input's kind says what it holds: `events` the health record, `image` the frontal films of MIMIC-CXR-JPG, `text`
    the discharge summary of MIMIC-IV-Note or with `file: radiology` its reports, `vectors` features of films or
    summaries, and `table` some of the attributes. These are the task's outcomes, `age`, `gender`, `ethnicity`,
    `insurance`, `admission_type`, `stay_days`, `survivors`, `anchor_year_group` and `lace`.

    Always present as events are `age` (`anchor_age` plus the years since `anchor_year`), `gender: F`, the stay's own
    `ethnicity: WHITE`, and `diagnosis: I10-I1A`, the number of codes in an ICD-10-CM block, with ICD-9 converted and
    chapter Z left out. Timed are `in hospital` at each midnight, `lab: Sodium (Blood), mEq/L` with its `valuenum`,
    `lab: Sodium (Blood), abnormal` and `drug: heparin`.

    A file of `vectors` has `dicom_id` for films, or `note_id` or `hadm_id` for summaries, whose several rows are
    chunks. The tables that date them are still needed, except for `hadm_id` in the retrospective view.

    Args:
        task: Picks the samples, their prediction times and their labels. By default, readmission by `label` and `days`.
            For `first_event`, a code is `death` or the start of a diagnosis code, such as `I50` or `ICD9:V42`. The
            event is the arrival for the first stay with it, so that stay is no sample. A death outside hospital is
            `dod`, which release 1.0 lacks.
        health_record: `timed` gives every lab result, with its value and flag, and every prescription, each at its
            time. `daily`, the papers' form, says which of 44 tests were abnormal and what was prescribed on each day.
        min_hours: Leave out shorter stays.
        min_studies: Leave out stays with fewer studies that have a frontal film.
        needs_summary: Leave out stays without a discharge summary.
        paper_exclusions: Leave out observation stays, and discharges to another hospital or facility, against advice or
            to no recorded place. Those are the types `AMBULATORY OBSERVATION`, `EU OBSERVATION` and `DIRECT
            OBSERVATION`, and the locations `ACUTE HOSPITAL`, `HEALTHCARE FACILITY` and `AGAINST ADVICE`.
        label: `survivors` leaves deaths out and counts any admission as a return. `published`, the label behind the
            papers' figures, counts deaths as positive and looks for the return only within the cohort.
        days: A return counts if it starts within this many times 24 hours of discharge. Under `published`, within less
            than one day more. Planned returns count, and deaths after discharge do not.
        view: `bedside` takes only what was stored in time, and the diagnosis codes of earlier stays.
            `retrospective`, the papers' view, adds hindsight: the stay's own codes and a summary written afterwards.
        drug_map: A CSV file with the columns `class` and either `ndc` or `drug`. Without it, drugs go by name.
            Prescriptions that it does not list are left out and counted.
        notes: MIMIC-IV-Note's folder, if it is not under the data folder.
        films: MIMIC-CXR-JPG's folder, likewise.
        edition: The rules of reading. Models saved by kmm 0.1.0 keep 1, in which LACE has Charlson's weights of 1987.

    Example:
        >>> import kmm
        >>> from kmm_mimic import MimicIV
        >>> recipe = kmm.Recipe(
        ...     data=MimicIV(min_hours=48), outcome={"column": "readmitted"}, inputs={"ehr": kmm.Events(last=9)}
        ... )
        >>> recipe.data
        {'source': 'mimic_iv', 'min_hours': 48}
    """

    def __init__(
        self,
        min_hours: Annotated[float, Field(ge=0, le=100_000)] = 0,
        min_studies: Annotated[int, Field(ge=0, le=1000)] = 0,
        needs_summary: bool = False,
        paper_exclusions: bool = False,
        label: Literal["survivors", "published"] = "survivors",
        days: Annotated[int, Field(ge=1, le=10_000)] = 30,
        view: Literal["bedside", "retrospective"] = "bedside",
        drug_map: Location | None = None,
        notes: Folder | None = None,
        films: Folder | None = None,
        edition: Literal[1, 2] = 2,
        task: TaskSetting | None = None,
        health_record: Literal["timed", "daily"] = "timed",
    ) -> None:
        if task is not None and (label, days) != ("survivors", 30):
            raise kmm.KmmError(
                "data.label and data.days define readmission where no task is named. Remove them or data.task; "
                "a task takes its own days, as in task: {readmission: {days: 90}}."
            )
        self.rules = Rules(
            task=create(task or Component("readmission", days=days), kmm.Task),
            min_hours=min_hours,
            min_studies=min_studies,
            needs_summary=needs_summary,
            paper_exclusions=paper_exclusions,
            published=label == "published",
            days=days,
            bedside=view == "bedside",
            daily=health_record == "daily",
            edition=edition,
        )
        self.places = {"drug_map": drug_map, "notes": notes, "films": films}

    @staticmethod
    def saved_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
        """A model names all of its settings, so one that lacks these is older than they are."""
        return {"edition": 1, "health_record": "daily", **settings}

    def read(self, request: Request) -> kmm.Cohort:
        return Reading(request, self.rules, self.places).cohort()
