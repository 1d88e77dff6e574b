"""What a recipe can ask of MIMIC."""

from pathlib import PurePath

import kmm
from kmm.toolkit.sources import Input, Request, suggest

CATEGORIES = ("gender", "ethnicity", "insurance", "admission_type", "anchor_year_group")
ATTRIBUTES = ("age", "stay_days", "survivors", "lace", *CATEGORIES)
# What is known only once the stay has ended.
AT_DISCHARGE = ("stay_days", "lace")
_NOTE_TABLES = ("discharge", "radiology")
_SETTINGS = {
    "events": ("last",),
    "image": ("last",),
    "text": ("file", "last"),
    "vectors": ("file", "columns", "last"),
    "table": ("columns", "categories", "numbers", "levels"),
}


def note_table(spec: Input) -> str | None:
    """Return the table of MIMIC-IV-Note that an input of text names, with or without its folder and suffixes."""
    return PurePath(spec.file or "discharge").name.partition(".")[0] if isinstance(spec, kmm.Text) else None


def check_request(request: Request, task: kmm.Task) -> None:
    """Refuse, all at once, whatever this source cannot honour."""
    problems = request.unsupported("mimic_iv", _SETTINGS)
    if request.samples is not None:
        problems.append(
            "mimic_iv reads PhysioNet's folders, not one table. Give the folder that holds hosp/ as the data."
        )
    columns = [("outcome", name) for name in request.outcome] + [("the recipe", name) for name in request.attributes]
    for name, spec in request.inputs.items():
        if isinstance(spec, kmm.Vectors) and spec.file is None:
            problems.append(f"inputs.{name} needs a file of vectors with a dicom_id, note_id or hadm_id column.")
        if note_table(spec) not in (None, *_NOTE_TABLES):
            problems.append(f"inputs.{name}.file must name a table of MIMIC-IV-Note: {' or '.join(_NOTE_TABLES)}.")
        if isinstance(spec, kmm.Table):
            columns += [(f"inputs.{name}", column) for column in spec.columns]
            problems += [
                f"inputs.{name}.numbers: {column!r} is a category. Remove it from that list."
                for column in spec.numbers
                if column in CATEGORIES
            ]
    problems += [
        f"{place}: {column!r} gives the outcome away, so it cannot be an input. Remove it."
        for place, column in request.model_columns()
        if column in (*task.columns, "survivors")
    ]
    known = (*task.columns, *ATTRIBUTES)
    problems += [
        f"{place} names the column {column!r}, which mimic_iv does not have for this task. {suggest(column, known)}"
        for place, column in columns
        if column not in known
    ]
    if problems:
        raise kmm.KmmError(*problems)
