"""Variants in words. A component describes itself by the first paragraph of its docstring."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from stsenet.registry.discovery import BUILT_IN, get_short_name
from stsenet.registry.parts import resolve_part
from stsenet.report.answer import join_sentences

NOUNS = {
    "preprocess": "preprocessing",
    "embedding": "embedding",
    "spectral": "spectral branch",
    "temporal": "temporal branch",
    "gcse": "refinement of each band",
    "pooling": "pooling",
    "context": "context",
    "head": "head",
    "model": "model",
}
UNITS = {"hz": " Hz", "s": " s"}
ALIGNMENT = (
    "Each subject's mean features were subtracted. That used all of a held-out subject's windows, without "
    "their labels."
)


def describe_variant(variant: Mapping[str, Any], first: Mapping[str, Any]) -> str:
    """Describe a filled-in variant: in full or, if both have stages, by what differs from the `first`."""
    base = {} if variant is first or "model" in variant or "model" in first else first
    sentences = [f"The variant {variant['name']} was as {first['name']}, with these changes." if base else ""]
    for kind, noun in NOUNS.items():
        text, is_changed = describe_parts(kind, variant.get(kind, [])), variant.get(kind) != base.get(kind)
        old, new = (_list_items(settings.get(kind, [])) for settings in (base, variant))
        if kind == "pooling" and len(new) < len(old) and all(item in old for item in new):
            sentences.append(f"It lacked {describe_parts(kind, [x for x in old if x not in new])}.")
        elif is_changed and (text or base):
            subject = f"The {noun}" if any(sentences) else f"The {noun} of {variant['name']}"
            sentences.append(f"{subject} was {text}." if text else f"It had no {noun}.")
    if variant.get("align") != base.get("align"):
        sentences.append(ALIGNMENT if "align" in variant else "Subjects were not aligned.")
    return join_sentences(*sentences)


def describe_parts(kind: str, settings: Any) -> str:
    """Return a noun phrase for a filled-in component or a list of them. It is empty for `none`."""
    phrases = [_describe_part(kind, x) for x in _list_items(settings) if x["use"] != f"{BUILT_IN}:none"]
    if kind == "pooling" and len(phrases) > 1:
        return f"{'; '.join(phrases[:-1])}; and {phrases[-1]}"
    return "; then ".join(phrases)


def _list_items(settings: Any) -> list[Any]:
    return settings if isinstance(settings, list) else [settings]


def _describe_part(kind: str, setting: Mapping[str, Any]) -> str:
    """An option's name in backticks stands for its value. Others follow unless they have their default."""
    name, options = (
        get_short_name(setting["use"]),
        {key: value for key, value in setting.items() if key != "use"},
    )
    try:
        part = resolve_part(kind, setting)
        text, parameters = (
            inspect.cleandoc(part.factory.__doc__ or ""),
            inspect.signature(part.factory).parameters,
        )
        defaults = {
            key for key in options if key in parameters and parameters[key].default == part.options[key]
        }
    except ValueError:  # its plugin is no longer installed
        text, defaults = "", set()
    text = " ".join(text.partition("\n\n")[0].split()).removesuffix(".")
    others = [
        key for key in options if key not in defaults and f"`{key}`" not in text and options[key] is not None
    ]
    text = re.sub(r"`(\w+)`", lambda match: _format_value(options.get(match[1], match[1])), text)
    text = re.sub(r"^[A-Z](?=[a-z ])", lambda match: match[0].lower(), text)
    text = text if setting["use"].startswith(f"{BUILT_IN}:") else f"{name}{': ' * bool(text)}{text}"
    details = ", ".join(_format_option(key, options[key]) for key in others)
    return f"{text}, with {details}" if details else text


def _format_option(key: str, value: Any) -> str:
    *words, last = key.split("_")
    words += [] if last in UNITS else [last]
    return " ".join([*words, _format_value(value)]) + UNITS.get(last, "")


def _format_value(value: Any) -> str:
    match value:
        case bool():
            return "on" if value else "off"
        case float():
            return f"{value:g}"
        case dict():
            return ", ".join(f"{key} {_format_value([item])}" for key, item in value.items())
        case list():
            return ", ".join(
                f"[{_format_value(x)}]" if isinstance(x, list) else _format_value(x) for x in value
            )
    return str(value)
