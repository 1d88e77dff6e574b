"""What each input held in training, in words. All of it is read from the model, so it shows no more than that does."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.expectations import GRAPH, Expected
from kmm.cohorts.profile import CHARACTERS, RECORDS
from kmm.cohorts.scales import UsualRange
from kmm.evaluation.groups import decimals
from kmm.recipe.inputs import Input, Table
from kmm.report.wording import counted, listed

if TYPE_CHECKING:
    from kmm.model.model import Model

_MOST_LEVELS = 12
_KINDS = {"text": "free text", "image": "images", "events": "coded events", "vectors": "rows of numbers made elsewhere"}


def input_ranges(model: Model, cohort: Cohort) -> pd.DataFrame:
    """Return a row for each `input`, with an empty `variable`, and after it one for each of its columns or codes.

    The cohort only supplies the names of codes.
    """
    rows = []
    for name, spec in model.recipe.inputs.items():
        expected = model.expectations.get(name, {})
        rows.append((name, "", _whole_input(spec, expected, model.profile.get(name, {}))))
        rows += [(name, variable, values) for variable, values in _variables(spec, expected, cohort)]
    if features := model.expectations.get(GRAPH):
        rows.append((GRAPH, "", "what similar patients are matched on"))
        rows += [(GRAPH, column, _values(own, cohort)) for column, own in features.items()]
    return pd.DataFrame(rows, columns=["input", "variable", "values"])


def _whole_input(spec: Input, expected: Mapping[str, Expected], profile: Mapping[str, Mapping[str, Any]]) -> str:
    if isinstance(spec, Table):
        history = f", with up to {counted(spec.history, 'earlier row')}" if spec.history else ""
        return f"a table of {counted(len(spec.columns), 'variable')}{history}"
    words = _KINDS[spec.kind]
    if codes := expected.get("code", Expected()).get("levels"):
        words += f" of {counted(len(codes), 'kind')}"
    measure, unit = (CHARACTERS, " characters") if spec.kind == "text" else (RECORDS, "")
    if mean := profile.get(measure, {}).get("mean"):
        words += f", about {float(f'{mean:.2g}'):,.0f}{unit} a sample"
    return words


def _variables(spec: Input, expected: Mapping[str, Expected], cohort: Cohort) -> Iterator[tuple[str, str]]:
    if isinstance(spec, Table):
        for column in spec.columns:
            unit = " days before the prediction" if column in spec.dates else ""
            yield column, _values(expected.get(column, Expected()), cohort, unit)
    elif spec.kind == "events" and "code" in expected:
        measured = expected["code"]["codes"]
        for code in sorted(expected["code"]["levels"], key=lambda code: code not in measured):
            yield cohort.name_of(code), _values(measured[code], cohort) if code in measured else ""


def _values(expected: Expected, cohort: Cohort, unit: str = "") -> str:
    if "pair" in expected:
        return listed((f"{value:.10g}" for value in expected["pair"]), "or") + unit
    if "levels" in expected:
        return _levels([cohort.name_of(level) for level in expected["levels"]], expected["rare"] > 0)
    if "scale" not in expected:
        return "too few values to show"
    usual = UsualRange(*expected["scale"])
    if not usual.p5 <= usual.median <= usual.p95:  # A model of version 0.1.0 kept no percentiles.
        return f"about {_rounded(usual.median, 0)}{unit}"
    low, median, high = (_rounded(value, usual.p95 - usual.p5) for value in (usual.p5, usual.median, usual.p95))
    return f"nearly always {median}{unit}" if low == high else f"{median} ({low} to {high}){unit}"


def _levels(names: Sequence[str], has_rare: bool) -> str:
    if not names:
        return f"no category that {FEW_PATIENTS} patients share"
    more = [f"{len(names) - _MOST_LEVELS:,} more"] if len(names) > _MOST_LEVELS else []
    return "; ".join([*names[:_MOST_LEVELS], *(more or (["rare others"] if has_rare else []))])


def _rounded(value: float, spread: float) -> str:
    """Keep two digits of the value itself, and as many as tell the ends of its range apart."""
    return f"{round(value, max(decimals(abs(value)), decimals(spread))):z.10g}"
