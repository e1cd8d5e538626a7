"""Validate settings with a pydantic model, and report each error with its file, line and key."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from stsenet.errors import suggest_choice
from stsenet.registry.yamlfile import get_location

Schema = TypeVar("Schema", bound=BaseModel)
KeyPath = tuple[str | int, ...]

STRICT = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())
"""The `model_config` of every schema."""

# What to remove from pydantic's "Input should be a valid integer" to obtain "integer".
MESSAGE_FRAME = re.compile(r"^\w+ should (be |have )?(a valid |an )?| after validation.*")
YAML_TYPE_NAMES = {"array": "a list", "object": "`key: value` pairs"}


def validate_settings(
    schema: type[Schema], data: Mapping[str, Any], prefix: str = "", location: str = ""
) -> Schema:
    """Validate `data` by the rules of strict JSON: a list is a tuple and 1 is a float, but true is not 1.

    Keys that are numbers become text. The ``ValueError`` has one line for each invalid key, which starts with
    the key's own location or else `location`, and then `prefix`, such as ``"train."``.
    """
    text = json.dumps(data, default=_convert_to_json)
    try:
        return schema.model_validate_json(text, strict=True)
    except ValidationError as failure:
        json_data, errors_by_path = json.loads(text), defaultdict(list)
        for error in failure.errors():  # a union gives one error for each of its members
            errors_by_path[_find_key_path(json_data, error)].append(error)
    # Where one member of a union matched far enough to fail on an inner key, only that error is relevant.
    parents = {path[:length] for path in errors_by_path for length in range(len(path))}
    lines = []
    for path, errors in errors_by_path.items():
        if path not in parents:
            key = f"{prefix}{'.'.join(map(str, path))}".rstrip(".")
            label = f"{get_location(data, *path) or location}{key}{': ' if key else ''}"
            lines.append(label + _format_errors(schema, path, errors))
    raise ValueError("\n".join(lines))


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise ValueError(f"A setting is a number, text, list or mapping, and {value!r} is none of them.")


def _find_key_path(data: Any, error: ErrorDetails) -> KeyPath:
    """Return the keys in `data` that lead to an error. Its `loc` also has the names of union members."""
    path = []
    for key in error["loc"]:
        keys = range(len(data)) if isinstance(data, list) else data if isinstance(data, dict) else ()
        if key in keys:
            data = data[key]
            path.append(key)
    if error["type"] == "missing" and isinstance(error["loc"][-1], str):
        path.append(error["loc"][-1])
    return tuple(path)


def _format_errors(schema: type[BaseModel], path: KeyPath, errors: list[ErrorDetails]) -> str:
    """Return one message for the errors of the key at `path`."""
    first, value, hint = errors[0], errors[0]["input"], ""
    match first["type"]:
        case "extra_forbidden":
            return f"there is no such option. {suggest_choice(path[-1], _list_keys(schema, path[:-1]))}"
        case "missing":
            return "a value is missing."
        case "value_error":
            return str(first["ctx"]["error"])
        case "literal_error":
            hint = suggest_choice(value, re.findall(r"'(.*?)'", first["msg"])).partition("The choices")[0]
        case "string_type" if isinstance(value, int | float):
            hint = "Put it in quotes."
        case "bool_type":
            hint = "Write true or false."
    constraints = (MESSAGE_FRAME.sub("", error["msg"]) for error in errors)
    expected = ", or ".join(dict.fromkeys(YAML_TYPE_NAMES.get(text, text) for text in constraints))
    return f"expected {expected}, but found {json.dumps(value, ensure_ascii=False)[:80]}. {hint}".strip()


def _list_keys(annotation: Any, path: KeyPath) -> list[str]:
    """Return the keys of the model at `path`, which may be optional or inside a list or a dict."""
    if not hasattr(annotation, "model_fields"):
        return [key for argument in get_args(annotation) for key in _list_keys(argument, path)]
    fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    for index, key in enumerate(path):  # list indices and dict keys are not fields
        if key in fields:
            return _list_keys(fields[key], path[index + 1 :])
    return list(fields)
