"""The text of a starting recipe, with the reason beside each choice."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping

from kmm.base.errors import KmmError
from kmm.files.numbers import spell
from kmm.runs.starter.choices import Choices
from kmm.runs.starter.columns import Guess

_WIDTH = 110
_REASONS_START = 32
# The only words that any YAML reads as something other than text.
_YAML_WORDS = {"yes", "no", "on", "off", "true", "false", "null"}
_NO_PATIENT = (
    "No column names the patient. If one does, give it here, or the result may be too good. A run still keeps rows "
    "together that look like one patient's, unless you add strangers: true."
)


def recipe_text(choices: Choices) -> str:
    """Write the recipe. Every column of the table is named in it."""
    guesses = choices.guesses
    sample_id, split = (next(iter(_having(guesses, use)), None) for use in ("id", "split"))
    left_out = [
        f"{_quoted(name)}: {guesses[name].why}."
        for name in _having(guesses, "unused", "site", "id", "identifier", "split")
        if name not in (sample_id, split)
    ]
    if not (inputs := list(_inputs(guesses))):
        raise KmmError(f"{choices.path} has no column that could be an input.", *left_out[:20])

    title = re.sub(r"[^A-Za-z0-9]+", "-", choices.path.name.split(".")[0]).strip("-") or "model"
    lines = [f"name: {_quoted(title)}", "", "data:", *_data(choices, sample_id), "", "outcome:", *_outcome(choices)]
    lines += ["", "# Keep only what is known at the moment of prediction.", "inputs:", *inputs]
    if left_out:
        lines += ["", "# Left out:", *(line for reason in left_out for line in _comment(f"- {reason}"))]
    evaluate = _because(f"evaluate: {{split: {_quoted(split)}}}", guesses[split].why) if split else None
    lines += ["", evaluate or "evaluate: {folds: 5}"]
    for site in _having(guesses, "site")[:1]:
        lines += ["# To hold out each site in turn, write this instead:", f"# evaluate: {{site: {_quoted(site)}}}"]
    return "\n".join(lines) + "\n"


def _having(guesses: Mapping[str, Guess], *uses: str) -> list[str]:
    return [name for name, guess in guesses.items() if guess.use in uses]


def _data(choices: Choices, sample_id: str | None) -> Iterator[str]:
    yield f"  samples: {_quoted(str(choices.path))}"
    if choices.encoding:
        yield f"  encoding: {_quoted(choices.encoding)}"
    if choices.time_unit:
        yield _because(f"  time_unit: {choices.time_unit}", "the name of the follow-up time says so")
    if sample_id:
        yield _because(f"  id: {_quoted(sample_id)}", choices.guesses[sample_id].why)
    elif choices.patient and choices.one_row_each:
        yield _because(f"  id: {_quoted(choices.patient.name)}", "each patient has one row")
    if choices.patient:
        yield from _comment(f"No patient is both trained and tested on. Why this column: {choices.patient.why}.", 1)
        yield f"  patient: {_quoted(choices.patient.name)}"
    else:
        yield from _comment(_NO_PATIENT, 1)
        yield "  # patient: COLUMN"
    if choices.exclude:
        yield from _comment(f"{choices.excluded:,} rows lack a usable value here. They are excluded and counted.", 1)
        yield "  exclude:"
        for name, values in choices.exclude.items():
            yield f"    {_quoted(name)}: [{', '.join('null' if value is None else _label(value) for value in values)}]"
    coded = {name: [spell(float(code)) for code in guess.missing] for name, guess in choices.guesses.items()}
    coded |= {name: list(map(_label, labels)) for name, labels in choices.target.missing.items()}
    if coded := {name: codes for name, codes in coded.items() if codes}:
        yield from _comment("These stand apart from their column, like codes for missing. Remove any that is real.", 1)
        yield "  missing:"
        for name, codes in coded.items():
            yield f"    {_quoted(name)}: [{', '.join(codes)}]"


def _outcome(choices: Choices) -> Iterator[str]:
    for key, (value, why) in choices.target.settings.items():
        if value is None:
            yield f"  # {why}"
            continue
        spelled = _quoted if key in ("column", "columns", "time", "entry") else _label
        if isinstance(value, tuple):
            line = f"  {key}: [{', '.join(map(spelled, value))}]"
        else:
            line = f"  {key}: {spelled(value) if isinstance(value, str) else spell(value)}"
        yield _because(line, why) if why else line


def _inputs(guesses: Mapping[str, Guess]) -> Iterator[str]:
    if columns := _having(guesses, "number", "category"):
        yield from ("  clinical:", "    kind: table", "    columns:")
        for name in columns:
            yield _because(f"      - {_quoted(name)}", f"{guesses[name].use}: {guesses[name].why}")
        for key, use in (("numbers", "number"), ("categories", "category")):
            if names := _having(guesses, use):
                yield from _listed(key, names)
    if texts := _having(guesses, "text"):
        yield from ("  text:", "    kind: text", "    column:")
        yield from (_because(f"      - {_quoted(name)}", guesses[name].why) for name in texts)
    for number, name in enumerate(_having(guesses, "image"), 1):
        yield from (f"  image{'' if number == 1 else f'_{number}'}:", "    kind: image")
        yield _because(f"    column: {_quoted(name)}", guesses[name].why)
        if guesses[name].pattern != "{}":
            yield f"    pattern: {_quoted(guesses[name].pattern)}"


def _listed(key: str, names: Iterable[str]) -> list[str]:
    lines = [f"    {key}: ["]
    for name in map(_quoted, names):
        if len(lines[-1]) + len(name) > _WIDTH:
            lines.append(" " * 6)
        lines[-1] += f"{name}, "
    lines[-1] = lines[-1].removesuffix(", ") + "]"
    return [line.rstrip() for line in lines]


def _label(value: str) -> str:
    return value if re.fullmatch(r"0|-?[1-9][0-9]{0,8}", value) else _quoted(value)


def _quoted(text: str) -> str:
    """Spell text so that YAML reads it back as the same text, on one line."""
    if re.fullmatch(r"([^\W\d]|/)[\w/.-]*", text) and text.lower() not in _YAML_WORDS:
        return text
    return '"' + _printable(re.sub(r'["\\]', r"\\\g<0>", text)) + '"'


def _printable(text: str) -> str:
    """Letters of any script stay as they are. Control characters become escapes, which YAML reads too."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _because(line: str, why: str) -> str:
    return f"{line:<{_REASONS_START}}  # {_printable(why)}"


def _comment(text: str, depth: int = 0) -> list[str]:
    start = "  " * depth + "# "
    hanging = start + "  " if text.startswith("- ") else start
    return textwrap.wrap(
        _printable(text), _WIDTH, initial_indent=start, subsequent_indent=hanging, break_on_hyphens=False
    )
