"""Derive the schema of a component's options from the signature of its constructor."""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any, get_type_hints

from pydantic import BaseModel, Field, JsonValue, create_model

from stsenet.registry.schema import STRICT, validate_settings

FIELD_PREFIX = "option_"  # lets an option have a name that pydantic reserves, such as `copy`


@cache
def create_options_schema(factory: type) -> type[BaseModel]:
    """Return a pydantic model with a field for each keyword-only argument of `factory`.

    ``**options`` adds the arguments of the base class. ``**options: pydantic.JsonValue`` also admits any
    other key, which the constructor must then validate.
    """
    fields: dict[str, Any] = {}
    config = STRICT.copy()
    for constructor in (vars(cls)["__init__"] for cls in factory.__mro__ if "__init__" in vars(cls)):
        hints = get_type_hints(constructor, include_extras=True)
        parameters = inspect.signature(constructor).parameters.values()
        declared = {
            FIELD_PREFIX + p.name: (
                hints.get(p.name, Any),
                Field(... if p.default is p.empty else p.default, alias=p.name),
            )
            for p in parameters
            if p.kind is p.KEYWORD_ONLY
        }
        fields = declared | fields  # a base class's options come first, and a subclass overrides them
        variadic = [p.name for p in parameters if p.kind is p.VAR_KEYWORD]
        if not variadic:
            break
        if hints.get(variadic[0]) is JsonValue:
            config["extra"] = "allow"
    return create_model(factory.__name__, __config__=config, **fields)


def list_option_names(factory: type) -> list[str]:
    """Return the names of the options that the constructor of `factory` declares."""
    return [name.removeprefix(FIELD_PREFIX) for name in create_options_schema(factory).model_fields]


def validate_options(
    factory: type, given: Mapping[str, Any], prefix: str, location: str = ""
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return every option, validated and with defaults: as the constructor takes it, and as JSON data."""
    validated = validate_settings(create_options_schema(factory), given, prefix, location)
    options = {name.removeprefix(FIELD_PREFIX): value for name, value in validated}
    return options, validated.model_dump(mode="json", by_alias=True)
