"""The OpenAPI description of a request and its answer, from the model's own columns."""

from collections.abc import Mapping, Sequence
from typing import Any

from kmm.roles.sample_form import SampleField
from kmm.serving.description import Served
from kmm.serving.samples import MOST_SAMPLES

Schema = dict[str, Any]

_TYPES = {
    "number": ["number"],
    "category": ["string", "number", "boolean"],
    "vector": ["number", "array"],
    "any": ["number", "string", "boolean"],
}
_REFUSALS = {
    "400": "The body is not JSON.",
    "401": "The server has a token, and the request lacks it.",
    "403": "The request is addressed to another host, or comes from another site's page.",
    "413": "The body is too large.",
    "415": "The Content-Type is not application/json.",
    "422": "The samples are refused, as `kmm predict` would refuse them.",
}


def operation(served: Served, explains: bool) -> Schema:
    """Return what OpenAPI says of `/predict` or, if it `explains`, of `/explain`."""
    samples = _array(_sample(served)) | {"minItems": 1, "maxItems": 1 if explains else MOST_SAMPLES}
    body = _object({"samples": samples}) | {"additionalProperties": False}
    example = {"example": {"samples": [served.example()]}}
    responses = {"200": {"description": "The predictions, in the samples' order."} | _json(_answer(served, explains))}
    refusal = _json(_object({"detail": _described("string", "The place, the cause and the cure.")}))
    responses |= {status: {"description": meaning} | refusal for status, meaning in _REFUSALS.items()}
    return {"requestBody": {"required": True} | _json(body, **example), "responses": responses}


def _sample(served: Served) -> Schema:
    sample, id = _row(served, served.form.fields), served.form.id
    for key, records in served.lists.items():
        sample["properties"][key] = _array(_row(served, records.fields)) | {"description": "This sample's records."}
    if id is not None:
        sample["properties"].setdefault(id, _described(["string", "integer"], "Handed back as the prediction's id."))
    return sample


def _row(served: Served, fields: Sequence[SampleField]) -> Schema:
    optional = [field.name for field in fields if field.optional]
    row = _object({field.name: _cell(served, field) for field in fields}, optional)
    return row | {"description": "A missing value is null. Other columns are ignored."}


def _cell(served: Served, field: SampleField) -> Schema:
    cell: Schema = {"type": [*_TYPES.get(field.kind, ["string"]), "null"]}
    if hint := served.hint(field):
        cell["description"] = hint
    if choices := served.choices(field):
        cell["examples"] = choices
    if field.kind == "image":
        cell["contentEncoding"] = "base64"
    if field.kind == "vector":
        cell["items"] = {"type": "number"}
    return cell


def _answer(served: Served, explains: bool) -> Schema:
    columns = {column: _described("number", title) for column, title in served.titles.items()}
    prediction = columns | {
        "flags": _described("string", "The columns in which the sample lies outside the training data."),
        "missing": _array({"type": "string"}) | {"description": "The columns of tables that had no value."},
        "id": _described(["string", "integer"], "The sample's own, if it gave one."),
        "spread": _described("number", "The standard deviation between imputations, if there are several."),
    }
    if served.form.picks:
        prediction["sample"] = _described("integer", "The sample's place in the request, from 0.")
        prediction["time"] = _described(["string", "number"], "The prediction time that the model's task chose.")
    omitted = "" if explains else " What was filled or capped in preparing a table is counted only by /explain."
    counts = _described("object", f"What was converted, withheld or cut short.{omitted}")
    answer = {
        "predictions": _array(_object(prediction, optional=["id", "spread"])),
        "counts": counts | {"additionalProperties": {"type": "integer"}},
    }
    if served.model.simulated:
        answer["simulated"] = _described("boolean", "The model was trained on invented patients.")
    if explains:
        effect = {name: {"type": "string"} for name in ("column", "input", "level", "part")}
        effect |= {"effect": _described("number", "The prediction, less what it would be without this part.")}
        answer["effects"] = _array(_object(effect))
    return _object(answer)


def _object(properties: Mapping[str, Schema], optional: Sequence[str] = ()) -> Schema:
    return {"type": "object", "properties": properties, "required": [key for key in properties if key not in optional]}


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _described(types: str | list[str], description: str) -> Schema:
    return {"type": types, "description": description}


def _json(schema: Schema, **more: Any) -> Schema:
    return {"content": {"application/json": {"schema": schema, **more}}}
