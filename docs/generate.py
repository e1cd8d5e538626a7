"""Write the reference pages that follow from the code: `python docs/generate.py`."""

import inspect
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from typer.main import get_command

from stsenet.cli import app
from stsenet.plugin import KINDS
from stsenet.registry.discovery import BUILT_IN, get_registry, get_short_name, load_class
from stsenet.registry.options import create_options_schema
from stsenet.tasks.catalogue import TASKS


def generate_pages() -> dict[Path, str]:
    """Return each page's text by its path."""
    pages = {
        "Catalogue": describe_catalogue(),
        "Study keys": describe_keys(),
        "Commands": describe_commands(),
    }
    return {
        Path(__file__).with_name(f"{title.lower().replace(' ', '-')}.md"): "\n\n".join(
            [f"# {title}", "<!-- Written by docs/generate.py from the code. -->", *blocks]
        )
        + "\n"
        for title, blocks in pages.items()
    }


def describe_catalogue() -> Iterator[str]:
    yield (
        "`stsenet list` shows these, and those of installed plugins. An option that is `null` follows from "
        "the data or\nthe other stages, or is unset. `boundary` is `wrap`, `zero`, `reflect` or `symmetric`."
    )
    yield "## Variants"
    variants = select_built_in(get_registry().get_variants())
    yield format_table(
        ["name", "what it is"],
        ([f"`{name}`", variant.settings["summary"]] for name, variant in variants.items()),
    )
    for kind in KINDS:
        rows = []
        for name, component in select_built_in(get_registry().get_components(kind)).items():
            factory = load_class(component)
            fields = create_options_schema(factory).model_fields.values()
            options = "<br>".join(f"`{field.alias}: {format_default(field)}`" for field in fields)
            text = inspect.cleandoc(factory.__doc__ or f"{component.summary}.").partition("\nParameters\n")[0]
            rows.append([f"`{name}`", options, text])
        if rows:
            yield f"## Components for `{kind}`"
            yield format_table(["`use`", "options", "what it does"], rows)


def describe_keys() -> Iterator[str]:
    yield "[Studies](studies.md) explains `task`, `variants`, `grid` and `preprocess`. These are the others."
    tasks_by_settings: dict[type[BaseModel], list[str]] = {}
    for name, task in TASKS.items():
        tasks_by_settings.setdefault(task.settings_type, []).append(f"`{name}`")
    for settings_type, names in tasks_by_settings.items():
        yield f"## For {' and '.join(names)}"
        yield format_table(["key", "default", "meaning"], list_key_rows(settings_type))


def list_key_rows(settings_type: type[BaseModel], prefix: str = "") -> Iterator[list[str]]:
    for name, field in settings_type.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from list_key_rows(field.annotation, f"{prefix}{name}.")
        else:
            yield [f"`{prefix}{name}`", f"`{format_default(field)}`", field.description or ""]


def describe_commands() -> Iterator[str]:
    yield "Bad input ends in a message and a non-zero status. `STSENET_DEBUG=1` adds the traceback."
    group: Any = get_command(app)
    for name, command in group.commands.items():
        yield f"## `stsenet {name}`"
        yield command.help
        rows = [
            [
                f"`{parameter.name.upper()}`"
                if parameter.param_type_name == "argument"
                else f"`{'`, `'.join(parameter.opts)}`",
                "required" if parameter.required else f"`{parameter.default}`" * bool(parameter.default),
                parameter.help or "",
            ]
            for parameter in command.params
        ]
        if rows:
            yield format_table(["argument", "default", "meaning"], rows)


def select_built_in(table: Mapping[str, Any]) -> dict[str, Any]:
    return {get_short_name(name): value for name, value in table.items() if name.startswith(f"{BUILT_IN}:")}


def format_default(field: FieldInfo) -> str:
    return (
        "required" if field.is_required() else json.dumps(to_jsonable_python(field.default)).replace('"', "")
    )


def format_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(' '.join(cell.split()) for cell in line)} |" for line in lines)


if __name__ == "__main__":
    for path, page in generate_pages().items():
        path.write_text(page, encoding="utf-8")
