"""`kmm init`: a commented recipe for a table."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from kmm.errors import KmmError
from kmm.files.column import NO, YES, Column
from kmm.files.guessing import Guess, gives_away, guess, looks_like_follow_up, looks_like_patient
from kmm.files.table import RawTable, read_table
from kmm.roles import FEW_PATIENTS

_MOST_CLASSES = 5
_WIDTH = 110
_REASONS = {
    "id": "it is an identifier",
    "identifier": "it is an identifier",
    "split": "it divides the rows into training and test",
    "date": "it holds dates. To use them, name the prediction time in data.time, and add this column to a table's "
    "columns and dates",
}


def init(file: str | Path, outcome: str, patient: str | None = None) -> str:
    """Return a commented recipe that trains on a table as it stands.

    Args:
        file: The table, with one row per sample.
        outcome: Its column that says whether the event happened.
        patient: Its column of patients. Without it, a column whose name and values clearly say so is used.
    """
    path = Path(file).expanduser().absolute()
    given = [name for name in (outcome, patient) if name is not None]
    table = read_table(path, given)
    table.require(given)
    outcome, patient = table[outcome].name, patient and table[patient].name
    guesses = {name: _guess(table, name, path.parent) for name in table.header if name not in (outcome, patient)}
    candidates = [name for name, found in guesses.items() if found.use in ("id", "identifier")]
    chosen = patient or next(filter(looks_like_patient, sorted(candidates, key=lambda n: guesses[n].use == "id")), None)

    incomplete = [name for name in (outcome, chosen) if name and table[name].ids().isna().any()]
    complete = table.take(np.flatnonzero(table[outcome].ids().notna() & table[chosen or outcome].ids().notna()))
    events, outcome_lines = _outcome(complete[outcome])
    patients = pd.factorize(complete[chosen].ids())[0] if chosen else np.arange(len(complete))
    follow_ups = []
    for name, found in guesses.items():
        if found.use in ("number", "code") and table[name].kind == "numbers" and looks_like_follow_up(name, outcome):
            follow_ups.append(table[name])
            guesses[name] = Guess("unused", "it looks like the length of follow-up, which only the future tells")
        elif found.use in ("number", "code", "category", "text") and (
            reason := gives_away(complete[name], found.use == "number", events, patients)
        ):
            guesses[name] = Guess("unused", reason)

    sample_id = next((name for name in _having(guesses, "id") if name != chosen), None)
    split = next(iter(_having(guesses, "split")), None)
    left_out = [
        f"{_quoted(name)}: {found.detail or _REASONS[found.use]}."
        for name, found in guesses.items()
        if found.use in ("unused", *_REASONS) and name not in (chosen, sample_id, split)
    ]
    if not (inputs := list(_inputs(guesses))):
        raise KmmError(f"{path} has no column that could be an input.", *left_out[:20])

    lines = [f"name: {_quoted(re.sub(r'[^A-Za-z0-9]+', '-', path.name.split('.')[0]).strip('-') or 'model')}"]
    lines += ["", "data:", f"  samples: {_quoted(str(path))}"]
    lines += [f"  id: {_quoted(sample_id)}"] if sample_id else []
    lines += _patient(chosen, guessed=patient is None, candidates=[name for name in candidates if name != sample_id])
    if incomplete:
        lines += _comment(f"{len(table) - len(complete)} rows lack a value here. They are excluded and counted.", 1)
        lines += ["  exclude:", *(f"    {_quoted(name)}: [null]" for name in incomplete)]
    lines += ["", *outcome_lines, *(_survival(outcome, follow_ups[0]) if follow_ups else [])]
    lines += ["", "# Keep only what is known at the moment of prediction.", "inputs:", *inputs]
    if left_out:
        lines += ["", "# Left out:", *(line for reason in left_out for line in _comment(f"- {reason}"))]
    lines += ["", f"evaluate: {{split: {_quoted(split)}}}" if split else "evaluate: {folds: 5}"]
    return "\n".join(lines) + "\n"


def _guess(table: RawTable, name: str, folder: Path) -> Guess:
    if not name:
        return Guess("unused", "a column without a name, which usually holds row numbers")
    try:
        found = guess(table[name], folder)
        if found.use in ("id", "identifier"):
            table[name].ids()
    except KmmError as error:
        return Guess("unused", str(error).replace(table.name, Path(table.name).name).rstrip("."))
    return found


def _having(guesses: dict[str, Guess], *uses: str) -> list[str]:
    return [name for name, found in guesses.items() if found.use in uses]


def _outcome(column: Column) -> tuple[np.ndarray, list[str]]:
    """Choose the value that is the event. Return each row's event, and the recipe's lines."""
    labels = column.categories()
    counts = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    place, values = f"{column.origin.name}, column {column.name!r}", set(counts.index)
    if len(values) < 2 or values <= YES or values <= NO:
        raise KmmError(f"{place} has fewer than two classes, so there is nothing to predict. Name another outcome.")
    lines = ["outcome:", f"  column: {_quoted(column.name)}"]
    if values & YES and values & NO and not any(value.isdigit() for value in values - YES - NO):
        return column.answers("Correct it, or empty it if the outcome is unknown."), lines
    common = counts if len(counts) == 2 else counts[counts >= FEW_PATIENTS]
    if common.empty or 20 * common.iloc[0] < len(labels) or (column.kind == "numbers" and len(counts) > 20):
        raise KmmError(
            f"{place} has {len(counts)} different values. Name a column that says whether an event happened."
        )
    few = len(counts) <= _MOST_CLASSES
    positive = common.index[-1 if few else 0]
    listed = ", ".join(f"{_quoted(value[:40])} ({count})" for value, count in common.head(_MOST_CLASSES).items())
    choice = f"Of its {len(counts)} values, {'the rarest' if few else 'the most common'} is taken as the event"
    lines += _comment(f"{choice}; check this. It may be a list. Rows by value: {listed}.", 1)
    return (labels == positive).to_numpy(bool), [*lines, f"  positive: {_quoted(positive)}"]


def _survival(outcome: str, follow_up: Column) -> list[str]:
    horizon = float(f"{np.nanmedian(follow_up.numbers()):.1g}")
    settings = f"kind: survival, column: {_quoted(outcome)}, time: {_quoted(follow_up.name)}, horizon: {horizon:g}"
    advice = "If follow-up differs between patients, time to event is the fairer outcome. Choose its horizon:"
    return [*_comment(advice), f"# outcome: {{{settings}}}"]


def _patient(chosen: str | None, guessed: bool, candidates: list[str]) -> list[str]:
    if chosen:
        why = _comment("This looks like the patient, who is then never on two sides of a split.", 1) if guessed else []
        return [*why, f"  patient: {_quoted(chosen)}"]
    advice = (
        "Each row counts as its own patient. If patients repeat, name their column, or the result will be too good."
    )
    if candidates:
        advice += f" These look like identifiers: {', '.join(map(_quoted, candidates))}."
    return [*_comment(advice, 1), "  # patient: COLUMN"]


def _inputs(guesses: dict[str, Guess]) -> Iterator[str]:
    if columns := _having(guesses, "number", "code", "category"):
        yield from ("  clinical:", "    kind: table", *_listed("columns", columns))
        if categories := _having(guesses, "code", "category"):
            yield from _comment("The other columns are numbers.", 2)
            yield from _listed("categories", categories)
    if texts := _having(guesses, "text"):
        yield from ("  text:", "    kind: text", *_listed("column", texts))
    for number, name in enumerate(_having(guesses, "image"), 1):
        yield from (f"  image{'' if number == 1 else f'_{number}'}:", "    kind: image", f"    column: {_quoted(name)}")
        if guesses[name].detail != "{}":
            yield f"    pattern: {_quoted(guesses[name].detail)}"


def _listed(key: str, names: Iterable[str]) -> list[str]:
    lines = [f"    {key}: ["]
    for name in map(_quoted, names):
        if len(lines[-1]) + len(name) > _WIDTH:
            lines.append(" " * 6)
        lines[-1] += f"{name}, "
    lines[-1] = lines[-1].removesuffix(", ") + "]"
    return [line.rstrip() for line in lines]


def _quoted(text: str) -> str:
    """Spell text so that YAML reads it back as the same text, on one line and in ASCII."""
    if re.fullmatch(r"[A-Za-z/][\w/.-]*", text, re.ASCII) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', width=float("inf")).strip()


def _comment(text: str, depth: int = 0) -> list[str]:
    start = "  " * depth + "# "
    printable = re.sub(r"[^ -~]", lambda found: ascii(found[0])[1:-1], text)
    hanging = start + "  " * text.startswith("- ")
    return textwrap.wrap(printable, _WIDTH, initial_indent=start, subsequent_indent=hanging, break_on_hyphens=False)
