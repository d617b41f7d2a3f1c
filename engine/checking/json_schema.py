"""The JSON Schema of process files, from the declarations of the installed operators."""

from typing import Any

from oddflow.engine import registry
from oddflow.engine.checking.composite import Composite
from oddflow.engine.operator import Operator
from oddflow.engine.ports import PORT_TYPES
from oddflow.engine.process.document import UNSUPPORTED, VERSION

Json = dict[str, Any]

_TEXT = {"type": "string"}
_WIRE = {"type": "string", "pattern": r"^[^.]+\.[^.]+$"}
_VARIABLE = {"type": "string", "pattern": r"\$"}
_PAIR = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}


def process_schema() -> Json:
    operators, _ = registry.load_all()
    note = _closed({"text": _TEXT, "at": _PAIR, "size": _PAIR})
    body = {
        "description": _TEXT,
        "inputs": _each({"enum": list(PORT_TYPES)}),
        "steps": _each({"$ref": "#/$defs/step"}),
        "outputs": _each(_WIRE),
        "notes": {"type": "array", "items": {"anyOf": [_TEXT, note]}},
        "layout": _each(_PAIR),
    }
    top = {
        "oddflow": {"const": VERSION},
        "name": _TEXT,
        "seed": {"type": "integer", "minimum": 0},
        "vars": {"type": "object"},
    }
    step = {
        "type": "object",
        "required": ["op"],
        "properties": {"op": {"enum": [*operators, UNSUPPORTED]}},
        "allOf": [
            {"if": {"properties": {"op": {"const": key}}}, "then": _step(operator)}
            for key, operator in operators.items()
        ],
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "oddflow process",
        **_closed(top | body),
        "required": ["oddflow"],
        "$defs": {"step": step, "body": _closed(body)},
    }


def _step(operator: type[Operator]) -> Json:
    declared = operator.model_json_schema()
    parameters = _inlined(declared["properties"], declared.get("$defs", {}))
    keys: Json = {"op": True, "bypass": {"type": "boolean"}}
    if issubclass(operator, Composite):
        keys |= {"in": _each(_WIRE), "body": {"$ref": "#/$defs/body"}}
    else:
        inputs = operator.declared_ports().inputs
        stems = (name.rpartition("_")[0] for name, port in inputs.items() if port.repeats)
        more = {f"^{stem}_[0-9]+$": _WIRE for stem in stems}
        keys["in"] = _closed(dict.fromkeys(inputs, _WIRE)) | {"patternProperties": more}
    for name, rule in parameters.items():
        notes = {key: rule.pop(key) for key in ("title", "description", "default") if key in rule}
        notes["description"] = operator.parameters()[name].help
        keys[name] = {**notes, "anyOf": [rule, _VARIABLE]}
    return {"description": operator.summary(), **_closed(keys)}


def _inlined(rule: Any, definitions: Json) -> Any:
    if isinstance(rule, list):
        return [_inlined(item, definitions) for item in rule]
    if not isinstance(rule, dict):
        return rule
    if "$ref" in rule:
        rule = definitions[rule.pop("$ref").rpartition("/")[2]] | rule
    return {key: _inlined(item, definitions) for key, item in rule.items()}


def _closed(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _each(rule: Json) -> Json:
    return {"type": "object", "additionalProperties": rule}
