"""`kmm.explain`: what one sample's risk rests on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.records import Records, columns_of
from kmm.cohorts.scales import UsualRange
from kmm.features.extraction import vectors_key
from kmm.files.numbers import spell
from kmm.model.loading import as_model
from kmm.model.model import Model
from kmm.model.sourcing import Data
from kmm.report.sample_page import require_page
from kmm.runs.event_questions import without_periods, without_summaries
from kmm.runs.explanation_page import as_rows, explain_on_page
from kmm.runs.occlusion import Occlusion
from kmm.runs.perturbation import forms, with_records

_MOST_PARTS = 200
_MOST_SUMMED_UP = 40
_WIDE = 1000
_CELLS_AT_ONCE = 1 << 23
_ITEMS = {"text": "note", "image": "film", "vectors": "item"}


class _Question(NamedTuple):
    """One way of taking something away: the changed records, and their weight among the ways for that part.

    For a table, `values` takes the place of records: what some of its columns hold instead.
    """

    input: str
    level: str
    part: str
    records: Mapping[str, Records]
    weight: float = 1.0
    values: Mapping[str, Any] = {}


def explain(model: Model | str | Path, data: Data, id: object, page: str | Path | None = None) -> pd.DataFrame:
    """Return how one sample's prediction changes without each input, variable, day, note and film.

    A table's variable is replaced by typical training values, over which the risk is averaged; all else is removed.
    Each code of events is also explained by its summaries, such as "pulse: trend". Effects need not add up to the
    risk, and they describe the model, not causes. A table of over 1,000 columns is tried in groups first, and only the
    200 or so columns of the strongest groups get a row.

    For the 40 most frequent codes, a first, last, lowest or highest value is removed, the level is shifted to the
    training median, the trend is shuffled away, or every second record is removed. A page tries 300 distinct words, in
    groups first if there are more, and covers each of the nine newest images by 49 overlapping windows, in a private
    temporary folder. A finding that is repeated or widespread shows little in any one part, and a covered image is
    unlike any in training, so trust only what stands out.

    Args:
        model: A model, or the path of its file.
        data: Samples among which this one is, as `Model.predict` takes them.
        id: The sample's id, as `Model.predict` gives it.
        page: An HTML file to write, which shows the sample's own values, notes and images, and so is patient data.
            Each word and each region of an image is then tried too, and has a row in the result.

    Returns:
        A row for each part: its `input`, its `level` (such as input, variable or day), the `part` itself, the `risk`,
        the risk `without` it, and the `effect`, which is their difference and positive if the part raised the risk.
        If a prediction has several columns, these rows come once for each, which `column` names.

    Raises:
        KmmError: If the model or the data cannot be read, or no sample has this id.

    Example:
        >>> import kmm
        >>> effects = kmm.explain("runs/example/model.kmm", "patients.csv", id=17)
        >>> sorted(effects["part"])
        ['age', 'clinical', 'creatinine', 'sex']
    """
    if page is not None:
        require_page(page := Path(page).expanduser())
    model = as_model(model)
    cohort = model.read(data, "predict", only=spell(id))
    if not len(cohort):
        raise KmmError(f"{cohort.origin} has no sample with the id {spell(id)!r}. `kmm predict` lists the ids.")
    table = _all_effects(model, cohort)
    table = table.drop(columns="column") if table["column"].nunique() == 1 else table
    return table if page is None else explain_on_page(page, model, cohort, table)


def effects_with_words(model: Model, cohort: Cohort) -> pd.DataFrame:
    """Return `explain`'s table for a cohort of one sample, with `column` and a row for each word. No file is made."""
    table, occlusion = _all_effects(model, cohort), Occlusion(model, cohort)
    predicted = table.groupby("column", sort=False)["risk"].first()
    texts = [name for name, records in cohort.inputs.items() if records.kind == "text" and len(records.frame)]
    return pd.concat([table, *(rows for name in texts for rows in as_rows(occlusion.words(name), predicted))])


def _all_effects(model: Model, cohort: Cohort) -> pd.DataFrame:
    questions = [question for name in sorted(model.recipe.inputs) for question in _questions(model, cohort, name)]
    answers = _answers(model, cohort, questions)
    effects = {column: _effects(questions, risks.iloc[0], risks.to_numpy()[1:]) for column, risks in answers.items()}
    return pd.concat(effects, names=["column"]).reset_index("column").reset_index(drop=True)


def _answers(model: Model, cohort: Cohort, questions: Sequence[_Question]) -> pd.DataFrame:
    """Return the one sample's own predictions, and then those under each question."""
    asked = [_Question("", "", "", {}), *questions]
    step = 1 + _CELLS_AT_ONCE // (1 + sum(records.frame.size for records in cohort.inputs.values()))
    return pd.concat(_scored(model, cohort, asked[start : start + step]) for start in range(0, len(asked), step))


def _scored(model: Model, cohort: Cohort, questions: Sequence[_Question]) -> pd.DataFrame:
    """Score a copy of the one sample for each question."""
    copies, changed = cohort.take(np.zeros(len(questions), int)), {}
    for key, own in cohort.inputs.items():
        places = [place for place, question in enumerate(questions) if key in question.records]
        versions = np.zeros(len(questions), int)
        versions[places] = np.arange(len(places)) + 1
        changed[key] = _stack([own, *(questions[place].records[key] for place in places)]).take(versions)
        if any(values := [question.values if question.input == key else {} for question in questions]):
            changed[key] = _with_values(changed[key], values)
    return pd.DataFrame(model.score(with_records(copies, changed)).predictions)


def _effects(questions: Sequence[_Question], risk: float, answers: np.ndarray) -> pd.DataFrame:
    """Average the answers to each part's questions."""
    table = pd.DataFrame(questions).drop(columns=["records", "values"])
    sums = table.assign(without=table["weight"] * answers).groupby(["input", "level", "part"], sort=False).sum()
    effects = pd.DataFrame({"risk": risk, "without": sums["without"] / sums["weight"]}).reset_index()
    return effects.assign(effect=effects["risk"] - effects["without"])


def _questions(model: Model, cohort: Cohort, name: str) -> Iterator[_Question]:
    records = cohort.inputs[name]
    if records.kind == "table" and len(records.frame):
        yield from _table_questions(model, cohort, name)
        return
    both = forms(cohort, name)
    yield _Question(name, "input", name, {key: own.where(np.zeros(len(own.frame), bool)) for key, own in both.items()})
    if records.kind == "events":
        yield from _event_questions(model, cohort, name)
    elif records.kind in _ITEMS:
        items = {key: np.asarray(own.frame.get("item", range(len(own.frame)))) for key, own in both.items()}
        numbers, level = np.unique(items[name]), _ITEMS[records.kind]
        for number in numbers[-_MOST_PARTS:]:
            part = f"{level} {number + 1} of {len(numbers)}"
            yield _Question(name, level, part, {key: own.where(items[key] != number) for key, own in both.items()})
            chunks = np.flatnonzero(items.get(vectors_key(name), np.empty(0)) == number)
            for place, chunk in enumerate(chunks if len(chunks) > 1 else ()):
                vectors = both[vectors_key(name)]
                kept = vectors.where(np.arange(len(vectors.frame)) != chunk)
                yield _Question(name, "chunk", f"{part}, chunk {place + 1}", {vectors_key(name): kept})


def _event_questions(model: Model, cohort: Cohort, name: str) -> Iterator[_Question]:
    records = cohort.inputs[name]
    frame, expected = records.frame, model.expectations.get(name, {}).get("code", {}).get("codes", {})
    counts = frame["code"].astype(str).value_counts().sort_index()  # so that ties go by name
    codes = counts.sort_values(ascending=False, kind="stable").index[:_MOST_PARTS]
    for code in codes:
        others = records.where((frame["code"] != code).to_numpy())
        yield _Question(name, "variable", cohort.name_of(str(code)), {name: others})
    for code in codes[:_MOST_SUMMED_UP]:
        typical = UsualRange(*expected[code]["scale"]).median if code in expected else None
        for summary, changed in without_summaries(records, code, typical):
            yield _Question(name, "summary", f"{cohort.name_of(str(code))}: {summary}", {name: changed})
    for day in sorted(frame["day"].dropna().unique())[:_MOST_PARTS]:
        part = {0: "the last day", 1: "1 day before"}.get(day, f"{day:g} days before")
        yield _Question(name, "day", part, {name: records.where((frame["day"] != day).to_numpy())})
    yield from (_Question(name, "period", period, {name: others}) for period, others in without_periods(records))


def _table_questions(model: Model, cohort: Cohort, name: str) -> Iterator[_Question]:
    records, profile = cohort.inputs[name], model.profile[name]
    typical = {
        column: summary.get("levels") or Counter(summary.get("typical", [np.nan]))
        for column, summary in profile.items()
        if column in records.frame
    }
    # Not the mean: that of a rare 0-or-1 column is above 0, which a tree takes for 1.
    middle = {
        column: max(values, key=values.__getitem__) if profile[column].get("levels") else median_low(values.elements())
        for column, values in typical.items()
    }
    yield _Question(name, "input", name, {}, values=middle)
    for column in typical if len(typical) <= _WIDE else _strongest_columns(model, cohort, name, middle):
        yield from (_Question(name, "variable", column, {}, share, {column: v}) for v, share in typical[column].items())
    for back in range(1, len(records.frame)):
        kept = np.arange(len(records.frame)) != len(records.frame) - 1 - back
        yield _Question(name, "history", f"{back} samples before", {name: records.where(kept)})


def _strongest_columns(model: Model, cohort: Cohort, name: str, middle: Mapping[str, Any]) -> list[str]:
    """Try a wide table's columns in groups, since a row for each would grow with the square of their number."""
    cells = list(middle.items())
    groups = [dict(cells[start::_WIDE]) for start in range(_WIDE)]
    answers = _answers(model, cohort, [_Question(name, "", "", {}, values=group) for group in groups]).to_numpy()
    strongest = np.argsort(-np.abs(answers[1:] - answers[0]).sum(axis=1), kind="stable")
    return sorted(column for place in strongest[: 1 + _MOST_PARTS // len(groups[0])] for column in groups[place])


def _stack(versions: list[Records]) -> Records:
    """Make each version of one sample's records a sample of its own."""
    frame = pd.concat([version.frame for version in versions], ignore_index=True)
    return replace(versions[0], offsets=Records.offsets_of([len(version.frame) for version in versions]), frame=frame)


def _with_values(records: Records, values: Sequence[Mapping[str, Any]]) -> Records:
    """Write each sample's `values` into all its rows of a table."""
    columns = columns_of(records.frame)
    changed = {column: np.array(columns[column]) for column in set().union(*values)}
    for own, start, end in zip(values, records.offsets, records.offsets[1:], strict=False):
        for column, value in own.items():
            changed[column][start:end] = value
    for column, cells in changed.items():
        columns[column] = pd.Series(cells, dtype=columns[column].dtype)
    return replace(records, frame=pd.DataFrame(columns))
