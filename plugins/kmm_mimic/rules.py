"""The cohort's rules, and the sentences in which the report states them."""

from collections.abc import Collection
from typing import NamedTuple

_PUBLISHED_WARNING = (
    "The published label counts a death in hospital as a readmission, and a stay's last labs and its summary give a "
    "death away, so performance is overstated. It also misses returns that are not in the cohort. Use label: survivors."
)
_HINDSIGHT_WARNING = (
    "These results use hindsight: view: retrospective admits records that are written after discharge, such as the "
    "stay's own diagnosis codes and discharge summary, so they can overstate what is possible on the day. "
    "Use view: bedside to measure that."
)


class Rules(NamedTuple):
    min_hours: float
    min_studies: int
    needs_summary: bool
    paper_exclusions: bool
    published: bool
    days: int
    bedside: bool
    edition: int

    def warnings(self) -> tuple[str, ...]:
        """Say in what ways these rules flatter a model."""
        warnings = []
        if not self.bedside:
            warnings.append(_HINDSIGHT_WARNING)
        if self.published:
            warnings.append(_PUBLISHED_WARNING)
        return tuple(warnings)

    def statements(self, parts: Collection[str]) -> list[str]:
        """Say what the outcome is, and when a record of these `parts` counts as available."""
        if self.published:
            outcome = (
                "A stay is positive if the patient died in it, or if another stay in the cohort starts less than "
                f"{self.days + 1} days after discharge."
            )
        else:
            outcome = (
                "A stay is positive if the patient left alive and any admission, planned or not, starts after "
                f"discharge and at most {self.days} x 24 hours later. Deaths after discharge do not count."
            )
        if self.bedside:
            view = (
                "This is the bedside view: it uses only what was stored by discharge. Diagnosis codes, LACE's too, "
                "come from stays that ended before this one began."
            )
            summary = "The discharge summary is used only if its storetime is no later than discharge."
        else:
            view = (
                "This is a retrospective view: the stay's own diagnosis codes count as part of the discharge, although "
                "they are assigned afterwards."
            )
            summary = "The discharge summary counts as part of the discharge, even if it was stored later."
        unstored = "is withheld" if self.bedside else "counts from when it was taken"
        available = {
            "events": (
                "Lab results count if they were taken between arrival and discharge, and stored by discharge; one with "
                f"no storetime {unstored}. Prescriptions count on the day they start, if that is by discharge."
            ),
            "films": "Frontal films count if they were taken between arrival and discharge.",
            "notes": f"{summary} Addenda are never used.",
        }
        return [
            "Each sample is one admission, and its prediction time is the discharge time. Arrival is the registration "
            "in the emergency department, or the admission if there was none before it.",
            outcome,
            view,
            *(sentence for part, sentence in available.items() if part in parts),
        ]
