"""What a model asks of a sample, with the levels and ranges that it was trained on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kmm.base.errors import KmmError
from kmm.cohorts.expectations import GRAPH, Expected
from kmm.cohorts.scales import UsualRange
from kmm.evaluation.amounts import COVERAGE
from kmm.files.header import header_key
from kmm.model.model import Model
from kmm.model.sourcing import sample_form
from kmm.recipe.inputs import Image
from kmm.report.outcome_words import span
from kmm.roles.sample_form import RecordList, SampleField, SampleForm

_HINTS = {
    "date": "such as 2024-01-31 14:30",
    "image": "a JPEG, PNG or DICOM file",
    "vector": "a number or, where the column held lists, a list of numbers",
}
_TITLES = {
    "risk": "Risk",
    "value": "Predicted value",
    "low": f"Low end of the {COVERAGE:.0%} prediction interval",
    "high": f"High end of the {COVERAGE:.0%} prediction interval",
}
_GREY_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="
_EXAMPLES = {"number": 0, "date": "2024-01-31 14:30", "text": "A few words.", "image": _GREY_PIXEL}


@dataclass(frozen=True, eq=False)
class Served:
    """A model and its form. It describes no patient, since it says only what the model's file does."""

    model: Model
    form: SampleForm

    @classmethod
    def of(cls, model: Model) -> Served:
        if (form := sample_form(model.recipe)) is None:
            raise KmmError(
                f"A model of the source {model.recipe.source.name} reads a whole data set, which a request cannot "
                "hold, so it cannot be served. Score the data with `kmm predict`."
            )
        # An image is often named by a column that has another use, such as the id. Its content needs one of its own.
        fields = [*form.fields, *(field for records in form.lists for field in records.fields)]
        taken = set(map(header_key, [*form.keys, *(field.name for field in fields if field.kind != "image")]))
        for name, spec in model.recipe.inputs.items():
            if isinstance(spec, Image) and header_key(spec.column) in taken:
                recipe = model.recipe.override({f"inputs.{name}.column": f"{spec.column}_file"})
                return cls.of(replace(model, recipe=recipe))
        return cls(model, form)

    @cached_property
    def lists(self) -> dict[str, RecordList]:
        """The long tables by the key under which a sample lists its rows, which no column may have."""
        taken = {field.name for field in self.form.fields}
        return {f"{own.name}_records" if own.name in taken else own.name: own for own in self.form.lists}

    @property
    def takes_images(self) -> bool:
        return any(spec.kind == "image" for spec in self.model.recipe.inputs.values())

    @property
    def titles(self) -> dict[str, str]:
        """What the form calls each column of a prediction."""
        outcome, settings = self.model.outcome, self.model.recipe.outcome
        titles = {column: f"Probability of {name}" for name, column in outcome.class_columns.items()}
        titles |= {f"risk_{label}": f"Risk of {label}" for label in outcome.columns}
        unit = self.model.recipe.data.get("time_unit")
        for horizon in np.ravel(settings.get("horizon") or [])[::-1]:  # `risk` is that of the first
            within = f"Risk within {span(horizon, unit)}{'' if unit else ', in the unit of the follow-up'}"
            titles |= {"risk": within, f"risk_{horizon:.10g}": within}
        return {column: (_TITLES | titles).get(column, column) for column in outcome.prediction_columns}

    def expected(self, field: SampleField) -> Expected:
        spec, columns = self.model.recipe.inputs.get(field.input), self.model.expectations.get(field.input or GRAPH, {})
        if spec is not None and spec.kind == "events":
            return columns.get("code", {}) if field.kind == "category" else {}
        return columns.get(field.name, {}) if field.kind in ("number", "category") else {}

    def choices(self, field: SampleField) -> list[Any]:
        """The values that training had, where they are few enough to have been kept."""
        expected = self.expected(field)
        return expected.get("levels") or [int(own) if own.is_integer() else own for own in expected.get("pair", ())]

    def hint(self, field: SampleField) -> str:
        expected, usual = self.expected(field), _HINTS.get(field.kind)
        if "scale" in expected and "pair" not in expected:
            scale = UsualRange(*expected["scale"])
            usual = f"mostly {_rounded(scale.p1):g} to {_rounded(scale.p99):g}"
        return ", ".join(filter(None, [field.meaning, usual]))

    def example(self) -> dict[str, Any]:
        """A typical sample, with one record in each list."""

        def row(fields: Sequence[SampleField]) -> dict[str, Any]:
            return {field.name: self._typical(field) for field in fields if not field.optional}

        return row(self.form.fields) | {key: [row(records.fields)] for key, records in self.lists.items()}

    def _typical(self, field: SampleField) -> Any:
        if choices := self.choices(field):
            return choices[0]
        if scale := self.expected(field).get("scale"):
            return _rounded(UsualRange(*scale).median)
        return _EXAMPLES.get(field.kind, "")


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")
