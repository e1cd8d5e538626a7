"""Resolve the YAML of a component, a name or `{use: name, option: value}`, to its class and options."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stsenet.plugin import STAGES
from stsenet.registry.discovery import BUILT_IN, get_registry, get_short_name, load_class
from stsenet.registry.options import create_options_schema, list_option_names, validate_options
from stsenet.registry.yamlfile import LocatedDict, get_location

MAX_LIST_LENGTH = 32  # of preprocessing steps, poolings or contexts


@dataclass(frozen=True)
class Part:
    """A component with validated options: a stage, a preprocessing step or a model of a variant."""

    use: str  # the component's full name
    factory: Any  # its class
    options: dict[str, Any]  # every option, as the constructor takes it
    settings: dict[str, Any]  # the same options as JSON data
    location: str = field(default="", compare=False)  # "file, line n: " for its constructor's errors, or ""
    members: tuple["Part", ...] = ()  # the components of a list, which has no options of its own

    def to_dict(self) -> dict[str, Any]:
        """Return ``{"use": full name, **options}`` as JSON data."""
        return {"use": self.use, **self.settings}

    def list_components(self) -> tuple["Part", ...]:
        """Return the members of a list, or else this part alone."""
        return self.members or (self,)

    def has_option(self, name: str) -> bool:
        """Return whether the component, or any member of a list, takes the option `name`."""
        schemas = [create_options_schema(part.factory) for part in self.list_components()]
        is_open = any(schema.model_config["extra"] == "allow" for schema in schemas)
        return is_open or any(name in part.settings for part in self.list_components())


def resolve_part(
    kind: str, setting: Any, location: str = "", *, base: Part | None = None, distribution: str = ""
) -> Part:
    """Look up the component of `setting`, a name or options with ``use``, and validate its options.

    `location` prefixes error messages. A component that the inherited `base` contains keeps its options.
    `distribution` is as in `Registry.find_component`.
    """
    given = setting if isinstance(setting, Mapping) else {"use": setting}
    name = given.get("use", base and base.use)
    try:
        if not isinstance(name, str):
            found = "nothing" if name is None else f"{name!r:.80}"
            hint = " `none` leaves a stage out." if kind in STAGES[:4] else ""
            raise ValueError(f"expected a name, or options with a name under `use`, but found {found}.{hint}")
        name = get_registry().find_component(kind, name, distribution)
        factory = load_class(get_registry().get_components(kind)[name])
        create_options_schema(factory)
    except (ValueError, NameError, RuntimeError) as error:  # the last two: type hints that are no schema
        raise ValueError(f"{get_location(given, 'use') or location}{kind}: {error}") from None

    inherited = (part.settings for part in (base.list_components() if base else ()) if part.use == name)
    options = LocatedDict(next(inherited, {}))
    options.update((key, value) for key, value in given.items() if key != "use")
    options.locations = getattr(given, "locations", {})
    try:
        return Part(name, factory, *validate_options(factory, options, f"{kind}.", location), location)
    except ValueError as error:
        raise ValueError(f"{error}{_suggest_components(kind, name, factory, given)}") from None


def resolve_part_list(
    kind: str, items: Sequence[Any], location: str = "", *, base: Part | None = None, distribution: str = ""
) -> tuple[Part, ...]:
    """Apply `resolve_part` to items that each name their component, and raise all their errors at once."""
    if len(items) > MAX_LIST_LENGTH:
        raise ValueError(
            f"{location}{kind}: the list has {len(items)} items. The limit is {MAX_LIST_LENGTH}."
        )
    parts, errors = [], []
    for index, item in enumerate(items):
        item_location = get_location(items, index) or location
        item_base = base if names_component(item) else None
        try:
            parts.append(resolve_part(kind, item, item_location, base=item_base, distribution=distribution))
        except ValueError as error:
            errors.append(str(error))
    if errors:
        raise ValueError("\n".join(errors))
    return tuple(parts)


def resolve_members(
    kind: str, setting: Any, location: str = "", *, base: Part | None = None, distribution: str = ""
) -> Part:
    """As `resolve_part` for `pooling` and `context`, which also take a list.

    Over an inherited list, options without ``use`` go to each member that has them.
    """
    if isinstance(setting, list | tuple):
        members = resolve_part_list(kind, setting, location, base=base, distribution=distribution)
    elif base and base.members and isinstance(setting, Mapping) and "use" not in setting:
        members = _update_members(kind, base, setting, location)
    else:
        return resolve_part(kind, setting, location, base=base, distribution=distribution)
    if not members:
        raise ValueError(f"{location}{kind}: the list is empty. Name at least one {kind}.")
    if len(members) == 1:
        return members[0]
    name = "+".join(get_short_name(member.use) for member in members)
    return Part(name, pkgutil.resolve_name(f"stsenet.stages:{kind.title()}List"), {}, {}, location, members)


def names_component(setting: Any) -> bool:
    """Return whether `setting` names its component, and so needs no inherited one."""
    return isinstance(setting, str | list | tuple) or (isinstance(setting, Mapping) and "use" in setting)


def _update_members(kind: str, base: Part, options: Mapping[str, Any], location: str) -> tuple[Part, ...]:
    if unknown := [name for name in options if not base.has_option(name)]:
        raise ValueError(
            f"{get_location(options, unknown[0]) or location}{kind}.{unknown[0]}: none of the inherited "
            f"{kind}s ({base.use}) has this option. Name a {kind} with `use`, or write the whole list."
        )
    return tuple(
        resolve_part(kind, {k: v for k, v in options.items() if member.has_option(k)}, location, base=member)
        for member in base.members
    )


def _suggest_components(kind: str, name: str, factory: type, given: Mapping[str, Any]) -> str:
    """Name the built-in components that have the options which `factory` lacks."""
    unknown = given.keys() - {"use", *list_option_names(factory)}
    candidates = [
        f"`use: {component.name}`"
        for full_name, component in get_registry().get_components(kind).items()
        if unknown
        and full_name.startswith(f"{BUILT_IN}:")
        and unknown <= set(list_option_names(load_class(component)))
    ]
    if not candidates:
        return ""
    return f"\nThe component is {get_short_name(name)}. Did you mean {' or '.join(candidates)}?"
