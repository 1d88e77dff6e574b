"""What a recipe can ask of MIMIC."""

import kmm
from kmm.toolkit.sources import Request, suggest

CATEGORIES = ("gender", "ethnicity", "insurance", "admission_type", "anchor_year_group")
ATTRIBUTES = ("readmitted", "age", "stay_days", "survivors", "lace", *CATEGORIES)
_OUTCOMES = ("readmitted", "survivors")
_SETTINGS = {
    "events": ("last",),
    "image": ("last",),
    "text": ("last",),
    "vectors": ("file", "columns", "last"),
    "table": ("columns", "categories", "numbers"),
}


def check_request(request: Request) -> None:
    """Refuse, all at once, whatever this source cannot honour."""
    problems = []
    if request.samples is not None:
        problems.append(
            "mimic_iv reads PhysioNet's folders, not one table. Give the folder that holds hosp/ as the data."
        )
    columns = [("outcome", name) for name in request.outcome] + [("the recipe", name) for name in request.attributes]
    for name, spec in request.inputs.items():
        for setting in sorted(set(spec.model_dump(exclude_defaults=True, exclude={"prepare", "encode", "kind"}))):
            if setting not in _SETTINGS[spec.kind]:
                problems.append(f"inputs.{name}.{setting} does not apply to the source mimic_iv. Remove it.")
        if isinstance(spec, kmm.Vectors) and spec.file is None:
            problems.append(f"inputs.{name} needs a file of vectors with a dicom_id, note_id or hadm_id column.")
        if isinstance(spec, kmm.Table):
            columns += [(f"inputs.{name}", column) for column in spec.columns]
            problems += [
                f"inputs.{name}: {column!r} gives the outcome away, so it cannot be an input. Remove it."
                for column in spec.columns
                if column in _OUTCOMES
            ]
            problems += [
                f"inputs.{name}.numbers: {column!r} is a category. Remove it from that list."
                for column in spec.numbers
                if column in CATEGORIES
            ]
    problems += [
        f"{place} names the column {column!r}, which mimic_iv does not have. {suggest(column, ATTRIBUTES)}"
        for place, column in columns
        if column not in ATTRIBUTES
    ]
    if problems:
        raise kmm.KmmError(*problems)
