"""Changed copies of a cohort, which show what a model's risks rest on."""

from __future__ import annotations

from dataclasses import replace

from kmm.cohorts.cohort import Cohort
from kmm.cohorts.records import Records
from kmm.features.extraction import vectors_key


def with_records(cohort: Cohort, changed: dict[str, Records]) -> Cohort:
    return replace(cohort, inputs={**cohort.inputs, **changed})


def forms(cohort: Cohort, name: str) -> dict[str, Records]:
    """An input's raw records and, if it has them, its extracted vectors. They must change together."""
    return {key: cohort.inputs[key] for key in (name, vectors_key(name)) if key in cohort.inputs}
