"""Resolve a variant's name, file or dict to its preprocessing steps, and its six stages or its model."""

import os
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stsenet.errors import suggest_choice
from stsenet.plugin import STAGES
from stsenet.registry.discovery import get_registry
from stsenet.registry.parts import Part, names_component, resolve_members, resolve_part, resolve_part_list
from stsenet.registry.yamlfile import get_location, read_yaml

PART_KINDS = (*STAGES[:-1], "context", "head")
KEYS = ("name", "summary", "extends", "preprocess", *PART_KINDS, "align", "model")
MAX_EXTENDS = 32


@dataclass(frozen=True)
class Variant:
    """A fully specified network or model.

    Attributes
    ----------
    name : str
        Its label in tables and messages.
    parts : dict of str to Part
        The component of each stage, and any context. It is empty if `model` is set.
    summary : str
        A one-line description.
    preprocess : tuple of Part
        The steps applied to the continuous signal, in order.
    model : Part or None
        A whole model in place of the stages.
    align : bool
        Whether each subject's mean features are subtracted, ahead of any context.
    """

    name: str
    parts: dict[str, Part]
    summary: str = ""
    preprocess: tuple[Part, ...] = ()
    model: Part | None = None
    align: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return every component and option as JSON data, which resolves to this variant again."""
        steps: dict[str, Any] = (
            {"preprocess": [step.to_dict() for step in self.preprocess]} if self.preprocess else {}
        )
        parts = {"model": self.model} if self.model else self.parts
        steps |= {"align": "subject"} if self.align else {}
        return steps | {
            kind: [member.to_dict() for member in part.members] or part.to_dict()
            for kind, part in parts.items()
        }

    def uses_ica(self, setting: bool | None) -> bool:
        """Apply `data.ica`. None spares a head without epochs, whose folds can then share the features."""
        return bool(self.model or self.parts["head"].factory.needs_epochs) if setting is None else setting

    def list_components(self) -> list[Part]:
        """Return every component: the steps, then those of the stages or the model."""
        parts = (*self.preprocess, *self.parts.values(), self.model)
        return [component for part in parts if part for component in part.list_components()]


VariantLike = str | os.PathLike[str] | Mapping[str, Any] | Variant | None


def resolve_variant(
    source: VariantLike,
    base_directory: Path = Path(),
    known: Mapping[str, Variant] | None = None,
    location: str = "",
) -> Variant:
    """Validate a variant, and fill in what it inherits and the defaults.

    Parameters
    ----------
    source : str, path, mapping, Variant or None
        A registered name, a YAML file, or the content of such a file. None is the default variant.
    base_directory : Path
        The directory that relative paths start from.
    known : mapping of str to Variant, optional
        Further names, which take precedence over the registered ones.
    location : str
        The location of `source`, as ``"file, line n: "``, for error messages.

    Raises
    ------
    ValueError
        With one line for each invalid setting.
    """
    return _resolve_source(source, _Context(base_directory, known or {}), location)


def resolve_steps(raw_steps: Any, location: str = "", *, distribution: str = "") -> tuple[Part, ...]:
    """Validate the value of a ``preprocess`` key.

    Parameters
    ----------
    raw_steps : list
        Each item is a component's name, or its options with the name under ``use``.
    location : str
        The location of the list, for the errors of an item that has no location of its own.
    distribution : str
        The distribution that ships the list. A short name means that distribution's component first.

    Raises
    ------
    ValueError
        With one line for each invalid setting.
    """
    if not isinstance(raw_steps, list | tuple):
        found = "nothing" if raw_steps is None else f"{raw_steps!r:.80}"
        raise ValueError(
            f"{location}preprocess: expected a list of steps, but found {found}. "
            "Start each step with `- `, or write [] for no steps."
        )
    return resolve_part_list("preprocess", raw_steps, location, distribution=distribution)


@dataclass(frozen=True)
class _Context:
    base_directory: Path
    known: Mapping[str, Variant] = field(default_factory=dict)
    distribution: str = ""  # the one that ships the text being read
    extends_chain: tuple[str, ...] = ()  # the full names and paths of the variants being resolved


def _resolve_source(source: Any, context: _Context, location: str = "") -> Variant:
    if isinstance(source, Variant):
        return source
    if isinstance(source, Mapping):
        return _resolve_settings(source, "custom", context)
    if source is None:
        source = get_registry().get_setting("default")
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"{location}a variant is a name, a YAML file or a mapping, and {source!r} is none.")
    if source in context.known:
        return context.known[str(source)]
    try:
        if isinstance(source, os.PathLike) or source.lower().endswith((".yaml", ".yml")):
            path = context.base_directory / Path(os.fspath(source).replace("\\", "/")).expanduser()
            settings: Mapping[str, Any] = read_yaml(path)
            name, identity = path.stem, str(path.resolve())
            base_directory, distribution = path.parent, context.distribution
        else:
            name, identity = source, get_registry().find_variant(source, context.distribution)
            definition = get_registry().get_variants()[identity]
            settings, base_directory = definition.settings, definition.base_directory
            distribution = identity.rpartition(":")[0]
        chain = (*context.extends_chain, identity)
        if identity in context.extends_chain:
            raise ValueError(f"`extends` forms a cycle: {' -> '.join(chain)}. Remove one of its links.")
        if len(chain) > MAX_EXTENDS:
            raise ValueError(f"the chain of `extends` exceeds the limit of {MAX_EXTENDS} variants.")
    except ValueError as error:
        raise ValueError(f"{location}{error}") from None
    return _resolve_settings(settings, name, _Context(base_directory, {}, distribution, chain))


def _resolve_settings(settings: Mapping[str, Any], default_name: str, context: _Context) -> Variant:
    name = str(settings.get("name", default_name))
    base = _resolve_base(settings, context)
    errors = _check_keys(settings, name, base)
    parts = {"model": base.model} if base.model else dict(base.parts)
    steps, distribution = base.preprocess, context.distribution
    for kind in (kind for kind in ("preprocess", *PART_KINDS, "model") if kind in settings):
        setting, location, inherited = settings[kind], get_location(settings, kind), parts.get(kind)
        try:
            if kind == "preprocess":
                steps = resolve_steps(setting, location, distribution=distribution)
            elif kind == "context" and setting in ("none", {"use": "none"}):
                parts.pop(kind, None)
            elif kind in ("pooling", "context"):
                parts[kind] = resolve_members(
                    kind, setting, location, base=inherited, distribution=distribution
                )
            else:
                parts[kind] = resolve_part(kind, setting, location, base=inherited, distribution=distribution)
        except ValueError as error:
            errors.append(str(error))
    if errors:
        raise ValueError("\n".join(errors))
    model = parts.get("model")
    parts = {} if model else {kind: parts[kind] for kind in PART_KINDS if kind in parts}
    align = settings["align"] == "subject" if "align" in settings else base.align and not model
    return Variant(name, parts, str(settings.get("summary", "")), steps, model, align)


def _resolve_base(settings: Mapping[str, Any], context: _Context) -> Variant:
    """Return the variant that `settings` extends, or an empty one if `settings` inherits nothing."""
    names_every_stage = all(names_component(settings.get(stage)) for stage in STAGES)
    if "extends" not in settings and ("model" in settings or names_every_stage):
        return Variant("", {})
    location = get_location(settings, "extends")
    if isinstance(settings.get("extends"), Mapping):
        raise ValueError(f"{location}`extends` takes a variant's name or file.")
    return _resolve_source(settings.get("extends"), context, location)


def _check_keys(settings: Mapping[str, Any], name: str, base: Variant) -> list[str]:
    """Return the errors of unknown keys, of the name, and of stages beside a model."""
    errors = [
        f"{get_location(settings, key)}a variant has no key {key!r}. {suggest_choice(key, KEYS)}"
        for key in settings
        if key not in KEYS and (key, settings[key]) != ("version", 1)
    ]
    if (align := settings.get("align", "none")) not in ("subject", "none"):
        errors.append(f"{get_location(settings, 'align')}align: expected subject or none, not {align!r:.80}.")
    has_control_code = any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name)
    if not name.strip() or has_control_code or len(name) > 200:
        errors.append(
            f"{get_location(settings, 'name')}a name is one line of up to 200 characters, not {name!r:.80}."
        )
    if "model" in settings or base.model:
        origin = "this variant sets `model`" if "model" in settings else f"{base.name} sets `model`"
        errors += [
            f"{get_location(settings, stage)}{stage}: {origin}, which replaces all six stages. "
            f"Remove `{stage}`, or use a variant without `model`."
            for stage in (*PART_KINDS, "align")
            if stage in settings
        ]
    return errors
