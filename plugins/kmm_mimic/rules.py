"""The cohort's rules, and the sentences in which the report states them."""

from collections.abc import Collection
from typing import NamedTuple

import kmm

_PUBLISHED_WARNING = (
    "The published label counts a death in hospital as a readmission, and a stay's last labs and its summary give a "
    "death away, so performance is overstated. It also misses returns that are not in the cohort. Use label: survivors."
)
_HINDSIGHT_WARNING = (
    "These results use hindsight: view: retrospective admits records that are written after discharge, such as the "
    "stay's own diagnosis codes and discharge summary, so they can overstate what is possible on the day. "
    "Use view: bedside to measure that."
)
_SELECTION_WARNING = (
    "min_hours, needs_summary and paper_exclusions choose stays by how they ended. If the prediction is earlier, "
    "the model will meet stays unlike those that it was tested on."
)


class Rules(NamedTuple):
    task: kmm.Task
    min_hours: float
    min_studies: int
    needs_summary: bool
    paper_exclusions: bool
    published: bool
    days: int
    bedside: bool
    daily: bool
    edition: int

    @property
    def of_readmission(self) -> bool:
        return "readmitted" in self.task.columns

    @property
    def moment(self) -> str:
        """What the report calls the prediction time."""
        return "discharge" if self.of_readmission else "the prediction time"

    def warnings(self) -> tuple[str, ...]:
        """Say in what ways these rules flatter a model."""
        warnings = []
        if not self.bedside:
            warnings.append(_HINDSIGHT_WARNING)
        if self.published:
            warnings.append(_PUBLISHED_WARNING)
        if not self.of_readmission and (self.min_hours or self.needs_summary or self.paper_exclusions):
            warnings.append(_SELECTION_WARNING)
        return tuple(warnings)

    def published_label(self) -> str:
        return (
            "Each sample is one stay, and its prediction time is the discharge. It is positive if the patient died in "
            f"it, or if another stay in the cohort starts less than {self.days + 1} days after discharge."
        )

    def statements(self, parts: Collection[str]) -> list[str]:
        """Say when a record of these `parts` counts as available."""
        now = self.moment
        if self.bedside:
            view = (
                f"This is the bedside view: it uses only what was stored by {now}. Diagnosis codes, LACE's too, "
                "come from stays that ended before this one began."
            )
            if not self.task.of_stays:
                view += " From 30 days after its discharge, they come from every stay that ended that long ago."
            summary = f"The discharge summary is used only if its storetime is no later than {now}."
        else:
            view = (
                "This is a retrospective view: the stay's own diagnosis codes count as part of the discharge, although "
                "they are assigned afterwards."
            )
            summary = "The discharge summary counts as part of the discharge, even if it was stored later."
        unstored = "is withheld" if self.bedside else "counts from when it was taken"
        stored = f"between arrival and {now}, and stored by {now}; one with no storetime {unstored}."
        available = {
            "events": f"Lab results count if they were taken {stored} Prescriptions count from when they start.",
            "films": f"Frontal films count if they were taken between arrival and {now}.",
            "notes": f"{summary} Addenda are never used.",
            "reports": f"Radiology reports and their addenda count if they were charted {stored}",
        }
        return [
            "Arrival is the registration in the emergency department, or the admission if there was none before it. "
            "The admission's type, the insurance and the ethnicity are taken to be known on admission.",
            view,
            *(sentence for part, sentence in available.items() if part in parts),
        ]
