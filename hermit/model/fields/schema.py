"""JSON Schemas, derived from the records' declarations."""

from hermit.model.fields import field_types
from hermit.model.fields.field_types import FieldType, Json, keys_of

_SCALAR = ["string", "number", "boolean"]


def schema_of(record: type, *, as_typed: bool) -> Json:
    """Return the JSON Schema of a record.

    `as_typed` describes the file as an editor's YAML parser sees it, where `title: 12` is a number
    and one value stands for a list. Without it, the schema describes the record's JSON form.
    """
    properties = {}
    for name, declared in keys_of(record).items():
        schema = {**_of_form(declared.form, as_typed), **declared.bounds}
        if as_typed and not declared.required:
            schema = _or_empty(schema)
        if declared.default and not declared.required:
            schema["default"] = declared.form.to_json(declared.default)
        properties[name] = {"description": declared.meaning, **schema}
    required = [name for name, declared in keys_of(record).items() if declared.required]
    return {"type": "object", "properties": properties, "required": required}


def _of_form(form: FieldType, as_typed: bool) -> Json:
    match form:
        case field_types.Nested():
            return schema_of(form.record, as_typed=as_typed)
        case field_types.ListOf():
            item = _of_form(form.item, as_typed)
            many = {"type": "array", "items": item}
            takes_one = as_typed or isinstance(form, field_types.TextOrList)
            return {"anyOf": [many, item]} if takes_one else many
        case field_types.MapOf():
            item = _of_form(form.item, as_typed)
            may_be_bare = as_typed and item.get("required") == []
            return {
                "type": "object",
                "additionalProperties": _or_empty(item) if may_be_bare else item,
            }
        case field_types.Choice():
            return {"type": "string", "enum": [str(option) for option in form.options]}
        case field_types.FlagOrName():
            return {"type": ["boolean", "string"]}
        case field_types.Flag():
            return {"type": ["boolean", "string"] if as_typed else "boolean"}
        case field_types.Integer():
            return {"type": "integer"}
        case field_types.Dollars() | field_types.Duration() | field_types.Share():
            return {"type": ["number", "string"] if as_typed else "number"}
    return {"type": _SCALAR if as_typed else "string"}


def _or_empty(schema: Json) -> Json:
    """Return the schema widened to allow null, which is what a key with no value parses as."""
    if "anyOf" in schema:
        return {**schema, "anyOf": [*schema["anyOf"], {"type": "null"}]}
    types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    widened = {**schema, "type": [*types, "null"]}
    if "enum" in schema:
        widened["enum"] = [*schema["enum"], None]
    return widened
