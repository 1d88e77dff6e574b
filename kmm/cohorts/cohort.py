"""What a source is asked for and what it returns."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from kmm.base.text import TEXT
from kmm.cohorts.records import Records
from kmm.cohorts.timeline import TimeUnit

if TYPE_CHECKING:
    from kmm.recipe.inputs import Input

_INTEGER = r"0|[1-9][0-9]{0,17}"


def all_integers(ids: pd.Series) -> bool:
    """Whether identifiers can be integers without losing anything, such as a leading zero.

    Args:
        ids: The identifiers, as text.

    Example:
        >>> import pandas as pd
        >>> all_integers(pd.Series(["7", "12"])), all_integers(pd.Series(["007", "12"]))
        (True, False)
    """
    return bool(ids.str.fullmatch(_INTEGER).all())


@dataclass(frozen=True, eq=False)
class Request:
    """What a source must read.

    Attributes:
        folder: Where relative paths start.
        samples: A file or frame that replaces the recipe's samples. Image paths then resolve beside that file.
        inputs: The recipe's inputs.
        attributes: Columns wanted beside the inputs: the split, subgroups and graph features.
        outcome: The outcome's columns. They are read into `attributes` unless `purpose` is `predict`.
        purpose: To `predict` or `evaluate` with a saved model, an input may be missing altogether. To `predict`, no
            outcome is needed, and no sample is excluded for a reason that only training has.
        refuse: Whether new data that are unlike the training data are refused. If not, they are read and counted.
        features: The attributes that the model itself reads, whose types must be the same in new data.
        frames: If the data are a mapping of DataFrames, each by the file of `Source.table_files` that it replaces. A
            saved model then opens no other table.

    Example:
        >>> from pathlib import Path
        >>> import kmm
        >>> from kmm_tables import Tables
        >>> request = Request(Path("."), {"clinical": kmm.Table(columns=["age"])}, outcome=("died",))
        >>> len(Tables(samples="patients.csv", id="patient_id").read(request))
        300
    """

    folder: Path
    inputs: Mapping[str, Input]
    samples: Path | pd.DataFrame | None = None
    attributes: tuple[str, ...] = ()
    outcome: tuple[str, ...] = ()
    purpose: str = "train"
    refuse: bool = True
    features: tuple[str, ...] = ()
    frames: Mapping[str, pd.DataFrame] | None = None

    def model_columns(self) -> list[tuple[str, str]]:
        """Return each column that the model reads, after the place in the recipe that names it.

        Example:
            >>> from pathlib import Path
            >>> import kmm
            >>> Request(Path("."), {"clinical": kmm.Table(columns=["age"])}, features=("ward",)).model_columns()
            [('inputs.clinical', 'age'), ('graph or learners', 'ward')]
        """
        tables = {name: getattr(spec, "columns", ()) for name, spec in self.inputs.items() if spec.kind == "table"}
        columns = [(f"inputs.{name}", column) for name, own in tables.items() for column in own]
        return columns + [("graph or learners", column) for column in self.features]

    def unsupported(self, source: str, settings: Mapping[str, Collection[str]]) -> list[str]:
        """Return a problem for each kind of input, and each setting of one, that a source would silently ignore.

        Args:
            source: The source's name.
            settings: For each kind that it reads, the settings that it honours beside `prepare` and `encode`.

        Example:
            >>> from pathlib import Path
            >>> import kmm
            >>> Request(Path("."), {"notes": kmm.Text(file="a.csv", last=3)}).unsupported("ward", {"text": ["last"]})
            ['inputs.notes.file does not apply to the source ward. Remove it.']
        """
        problems = []
        for name, spec in self.inputs.items():
            place = f"inputs.{name}"
            if spec.kind not in settings:
                problems.append(
                    f"{place}: the source {source} has no {spec.kind}. Its kinds are {', '.join(settings)}."
                )
                continue
            given = spec.model_dump(exclude_defaults=True, exclude={"prepare", "encode", "kind", *settings[spec.kind]})
            problems += [f"{place}.{setting} does not apply to the source {source}. Remove it." for setting in given]
        return problems


class Exclusion(NamedTuple):
    """A line of the flow table. A rule that excludes nobody still has its line.

    Attributes:
        reason: Who was left out.
        samples: How many samples were.

    Example:
        >>> Exclusion("younger than 18", samples=12)
        Exclusion(reason='younger than 18', samples=12)
    """

    reason: str
    samples: int


class Notice(NamedTuple):
    """A finding for the audit that only the source can make.

    Attributes:
        check: What was looked for, in a few words.
        input: The input that it concerns, or an empty text for none in particular.
        finding: A sentence for the report, which quotes no patient's text.

    Example:
        >>> Notice(check="mixed units", input="labs", finding="Glucose has two units.").input
        'labs'
    """

    check: str
    input: str
    finding: str


@dataclass(frozen=True, eq=False)
class Cohort:
    """One row per prediction, in the input's order.

    Attributes:
        samples: `id` and `patient` as text; `time`, the prediction time, where known; `row`, the line of `origin`.
        attributes: The requested columns: float64 for numbers, datetime64 for dates, `TEXT` otherwise.
        inputs: Each input's records.
        origin: The file that the samples came from, for messages.
        flow: The samples that each rule excluded, in order.
        counts: Records dropped, filled or cut short, such as `{"films: taken after the prediction time": 3}`.
        late: For each input, how many records were dated after the prediction time and therefore withheld.
        statements: Sentences for the report: how the outcome was defined, and when each record counts as available.
        warnings: Sentences about leaks that the recipe chose to allow. The audit repeats them.
        files: The SHA-256 of each table that was read, by name.
        scores: Attributes that hold a clinical score, by the score's name. Each becomes a baseline.
        named_patients: False when `patient` is only the row number, which names nobody outside this file.
        simulated: Whether the data are invented. kmm sets this from the simulator's marker file.
        settled: What reading for training made of all that the recipe left open, by dotted place in the recipe, such as
            `{"inputs.labs.time": "drawn_at"}`. It is written into the run's recipe and the model, so that new data
            are read in the same way.
        integer_ids: Whether the training samples' ids were integers, if that is known.
        notices: Signs that something was read otherwise than its owner meant. The audit repeats them.
        value_labels: For an attribute whose codes have labels, as in an SPSS file, each code's label.
        code_names: What the report calls a code of events, or a category, that is not named in words. A model keeps
            the codes themselves, so new data need not have the names.
        time_unit: What plain numbers in columns of times count, such as a follow-up and its horizon, if that is known.

    Example:
        >>> import kmm
        >>> import pandas as pd
        >>> ages = kmm.Records.of("table", pd.DataFrame({"age": [71.0, 72.0, 58.0]}), owners=[0, 1, 2], samples=3)
        >>> cohort = kmm.Cohort(
        ...     samples=pd.DataFrame({"id": ["a1", "a2", "b1"], "patient": ["a", "a", "b"]}),
        ...     attributes=pd.DataFrame({"died": [0.0, 1.0, 0.0]}),
        ...     inputs={"clinical": ages},
        ... )
        >>> len(cohort), cohort.patients.tolist()
        (3, [0, 0, 1])
    """

    samples: pd.DataFrame
    attributes: pd.DataFrame
    inputs: Mapping[str, Records]
    origin: str = "the data"
    flow: tuple[Exclusion, ...] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    late: Mapping[str, int] = field(default_factory=dict)
    statements: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    scores: Mapping[str, str] = field(default_factory=dict)
    named_patients: bool = True
    simulated: bool = False
    settled: Mapping[str, Any] = field(default_factory=dict)
    integer_ids: bool | None = None
    notices: tuple[Notice, ...] = ()
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    code_names: Mapping[str, str] = field(default_factory=dict)
    time_unit: TimeUnit | None = None

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def patients(self) -> np.ndarray:
        """Each sample's patient as a number from 0."""
        return pd.factorize(self.samples["patient"])[0]

    @property
    def shown_ids(self) -> pd.Series:
        """The ids for the caller. One is an integer if it reads as one and training's did, whatever the others are."""
        ids = self.samples["id"]
        if self.integer_ids is False:
            return ids
        if all_integers(ids):
            return ids.astype("int64")
        if self.integer_ids is None:
            return ids
        return pd.Series([int(text) if re.fullmatch(_INTEGER, text) else text for text in ids], ids.index, object)

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            samples=self.samples.take(rows).reset_index(drop=True),
            attributes=self.attributes.take(rows).reset_index(drop=True),
            inputs={name: records.take(rows) for name, records in self.inputs.items()},
        )

    def name_of(self, code: Any) -> Any:
        return self.code_names.get(code, code)

    def with_names(self) -> Self:
        """Return the cohort as people should see it, with `code_names` in place of the codes."""
        if not self.code_names:
            return self

        def named(frame: pd.DataFrame) -> pd.DataFrame:
            frame = frame.copy(deep=False)
            for column, values in frame.select_dtypes(exclude=["number", "datetime"]).items():
                frame[column] = values.map(self.name_of).astype("category" if values.dtype == "category" else TEXT)
            return frame

        inputs = {
            name: replace(records, frame=named(records.frame)) if records.kind in ("events", "table") else records
            for name, records in self.inputs.items()
        }
        return replace(self, attributes=named(self.attributes), inputs=inputs)

    def place(self, sample: int, column: str) -> str:
        """Name a cell for a message."""
        row = f"row {self.samples['row'].iloc[sample]}" if "row" in self.samples else f"sample {sample + 1}"
        return f"{self.origin}, {row}, column {column!r}"


@dataclass(frozen=True, eq=False)
class Labels:
    """The outcome as numbers, with one entry for each sample.

    Attributes:
        event: 0 or 1. For an outcome with more classes, the class's number from 0. For an `amount`, always 0.
        time: For time to event, the length of follow-up.
        horizon: For time to event, the time by which risk is reported; of several, the latest.
        counts: What reading them merged, for the report.
        values: Anything else that an outcome's targets are made of, with a row for each sample.
        competing: Marks the samples whose follow-up ended in an event that rules this one out. Their `event` is 0.
        entry: With delayed entry, the time after which each sample was followed. 0 means from the start.
        known: Marks the samples whose event is known, if some are not. The others' `event` is 0, and means nothing.
        amount: For a continuous outcome, its value.

    Example:
        >>> import numpy as np
        >>> labels = Labels(np.array([1, 1, 0]), time=np.array([3.0, 9.0, 4.0]), horizon=5)
        >>> labels.until_horizon().event
        array([1, 0, 0])
    """

    event: np.ndarray
    time: np.ndarray | None = None
    horizon: float | None = None
    counts: Mapping[str, int] = field(default_factory=dict)
    values: np.ndarray | None = None
    competing: np.ndarray | None = None
    entry: np.ndarray | None = None
    known: np.ndarray | None = None
    amount: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.event)

    @property
    def strata(self) -> np.ndarray:
        """A whole number for each sample, which splits spread evenly over their parts. The highest matters most.

        It is the tenth that an amount is in. Of more than two classes, the rarest has the highest.
        """
        if self.amount is not None:
            return np.searchsorted(np.quantile(self.amount, np.arange(1, 10) / 10), self.amount)
        if self.event.max(initial=0) < 2:
            return self.event if self.competing is None else 2 * self.event + self.competing
        _, classes, sizes = np.unique(self.event, return_inverse=True, return_counts=True)
        return np.argsort(np.argsort(-sizes, kind="stable"))[classes]

    def take(self, rows: np.ndarray) -> Self:
        columns: dict[str, Any] = {name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        return replace(self, **columns)

    def until_horizon(self) -> Self:
        """The same labels with follow-up censored at the horizon. Any other outcome stays as it is."""
        if self.time is None or self.horizon is None:
            return self
        in_time = self.time <= self.horizon
        return replace(
            self,
            event=np.where(in_time, self.event, 0).astype(self.event.dtype),
            time=np.minimum(self.time, self.horizon),
            competing=None if self.competing is None else self.competing & in_time,
        )
