"""The columns that a new sample needs, for `kmm serve`."""

from collections.abc import Iterator, Mapping, Sequence

import kmm
from kmm.toolkit.sources import Input, Long, RecordList, SampleField, SampleForm
from kmm_tables.order import CHUNK
from kmm_tables.samples import named
from kmm_tables.settling import own_columns
from kmm_tables.stays import TableTask

_KINDS = {"numbers": "number", "dates": "date", "text": "category", None: "any"}
_NOW = "The time of the prediction"
_MADE, _AVAILABLE = "When it was recorded", "When it could first be seen"
_COURSE = {
    "discharged": "The discharge, if it has happened",
    "died": "The death, if it has happened",
    "followed_until": "The end of follow-up, if it has ended",
}


def tables_form(
    own: Mapping[str, Input],
    filed: Mapping[str, Long],
    features: Sequence[str],
    *,
    id: str | None,
    patient: str | None,
    time: str | None,
    types: Mapping[str, str],
    task: TableTask | None,
) -> SampleForm:
    """Describe a sample whose `own` inputs are among its columns, and whose `filed` ones are in long files."""
    clock = _KINDS[types.get(str(time))]
    fields: list[SampleField] = []
    if task:
        fields += _stay_fields(task, clock)
    elif time and any(map(_needs_time, [*own.values(), *filed.values()])):
        fields.append(SampleField(time, clock, meaning=_NOW))
    if patient and any(isinstance(spec, kmm.Table) and spec.history for spec in own.values()):
        fields.append(SampleField(patient, "any", meaning="Joins a patient's samples in one request", optional=True))
    fields += [field for name, spec in own.items() for field in _input_fields(name, spec, clock)]
    fields += [SampleField(name, _KINDS[types.get(name)]) for name in features]
    lists = list(_record_lists(filed, id, patient, clock))
    if task and (events := task.stays.get("events")) and (patient or id):
        code = SampleField(events.get("code", "code"), "category", meaning="Whoever has had the outcome is not scored")
        when = SampleField(events.get("time", "time"), clock, meaning=_MADE)
        lists.append(RecordList("outcome_events", str(patient or id), [when, code]))
    return SampleForm(_distinct(fields), named([id, patient]), id, lists, picks=task is not None)


def meds_form(inputs: Mapping[str, Input], features: Sequence[str]) -> SampleForm:
    """A subject's record is one list of events, from which every input is read."""
    fields = [
        SampleField("time", "date", meaning=f"{_MADE}; empty for what holds at all times"),
        SampleField("code", "category", next((name for name, spec in inputs.items() if spec.kind == "events"), "")),
        SampleField("numeric_value", "number", optional=True),
        SampleField("text_value", "text", optional=True),
    ]
    for spec in inputs.values():
        if isinstance(spec, Long):
            fields += [SampleField(column, "date") for column in named([spec.time, spec.available])]
        if isinstance(spec, kmm.Events):
            fields += [SampleField(column, "any") for column in named([spec.code, spec.value])]
    own = [SampleField("prediction_time", "date", meaning=_NOW)]
    own += [SampleField(name, "any", meaning="If the labels had this column", optional=True) for name in features]
    return SampleForm(own, ["subject_id"], "subject_id", [RecordList("events", "subject_id", _distinct(fields))])


def _input_fields(name: str, spec: Input, clock: str) -> Iterator[SampleField]:
    """Yield an input's columns. Those that a model of kmm 0.1.0 left open go by their usual names."""
    if isinstance(spec, Long):
        if spec.time:
            yield SampleField(spec.time, clock, meaning=_MADE)
        elif spec.time is None and spec.file and not spec.available:
            yield SampleField("time", clock, meaning=_MADE, optional=True)
        if spec.available:
            yield SampleField(spec.available, clock, meaning=_AVAILABLE)
        if spec.order == "chunk":
            yield SampleField(CHUNK, "number", meaning="The number of this piece")
    for column in own_columns(spec):
        yield SampleField(column, _kind(spec, column), name)
    if isinstance(spec, kmm.Events) and spec.value is None and not spec.columns:
        yield SampleField("value", "any", name, optional=True)


def _stay_fields(task: TableTask, clock: str) -> Iterator[SampleField]:
    yield SampleField(task.stays["admitted"], clock, meaning="The admission, or the start of follow-up")
    for key, meaning in _COURSE.items():
        if column := task.stays.get(key):
            yield SampleField(column, "any" if key == "died" else clock, meaning=meaning, optional=True)


def _needs_time(spec: Input) -> bool:
    if isinstance(spec, kmm.Table):
        return bool(spec.history or spec.dates)
    return isinstance(spec, Long) and bool(spec.time or spec.available or (spec.time is None and spec.file))


def _record_lists(inputs: Mapping[str, Long], id: str | None, patient: str | None, clock: str) -> Iterator[RecordList]:
    """Yield a list for each long file. Inputs that share a file share the list, which is named after the first."""
    for file in dict.fromkeys(spec.file for spec in inputs.values()):
        sharing = {name: spec for name, spec in inputs.items() if spec.file == file}
        name, first = next(iter(sharing.items()))
        fields = [field for own, spec in sharing.items() for field in _input_fields(own, spec, clock)]
        yield RecordList(
            name, named([patient] if first.joined_by == "patient" else [id, patient])[0], _distinct(fields)
        )


def _distinct(fields: Sequence[SampleField]) -> list[SampleField]:
    """Keep the first field of each name, but an image's column only if it has no other use."""
    first: dict[str, SampleField] = {}
    for field in fields:
        if first.setdefault(field.name, field).kind == "image":
            first[field.name] = field
    return list(first.values())


def _kind(spec: Input, column: str) -> str:
    if isinstance(spec, kmm.Table):
        kinds = {"date": spec.dates, "category": spec.categories, "number": spec.numbers}
        return next((kind for kind, columns in kinds.items() if column in columns), "any")
    if isinstance(spec, kmm.Events):
        return "category" if column == spec.code and not spec.columns else "any"
    if isinstance(spec, kmm.Vectors):
        return "vector"
    return "image" if isinstance(spec, kmm.Image) else "text"
