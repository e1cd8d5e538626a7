"""The installed plugins, each loaded separately so that a broken one affects no other."""

import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from itertools import chain
from pathlib import Path
from typing import Any

import pluggy

from stsenet.errors import suggest_choice
from stsenet.plugin import KINDS, Component, Hooks
from stsenet.registry.yamlfile import read_yaml

BUILT_IN = "stsenet"  # the distribution of the built-in components, whose variant file names the default
LOCAL = "local"  # the distribution name of a component that is registered without a package
INTERFACES = {  # named as text, because listing components must not import torch
    "embedding": "stsenet.stages:Embedding",
    "spectral": "stsenet.stages:Spectral",
    "temporal": "stsenet.stages:Temporal",
    "gcse": "stsenet.stages:GcSE",
    "pooling": "stsenet.stages:Pooling",
    "head": "stsenet.stages:Head",
    "context": "stsenet.stages:Context",
    "preprocess": "stsenet.interfaces.transform:Transform",
    "model": "stsenet.interfaces.model:Model",
    "reader": "stsenet.interfaces.reader:Reader",
    "splitter": "stsenet.interfaces.splitter:Splitter",
    "metric": "stsenet.interfaces.metric:Metric",
}


@dataclass(frozen=True)
class VariantDefinition:
    """A named variant as it is written, with the directory that its relative paths start from."""

    settings: Mapping[str, Any]
    base_directory: Path


@dataclass(frozen=True)
class Plugin:
    """What one entry point declares. One that failed to load has an `error` and declares nothing."""

    distribution: str
    version: str = ""
    module: str = ""
    components: dict[tuple[str, str], Component] = field(default_factory=dict)  # by kind and name
    variants: dict[str, VariantDefinition] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # the other keys of its variant files
    converters: list[str] = field(default_factory=list)
    error: str = ""


class Registry:
    """Components and variants by full name, ``distribution:name``. A short name works while it is unique."""

    def __init__(self, plugins: Iterable[Plugin]) -> None:
        self.plugins = sorted(plugins, key=lambda p: (p.distribution != BUILT_IN, p.distribution))
        self._local = Plugin(LOCAL)

    def register_component(self, component: Component) -> None:
        """Add a component without a package, or replace the one that was added under its name."""
        self._local.components[component.stage, component.name] = component

    def get_components(self, kind: str) -> dict[str, Component]:
        """Return the components of one of `stsenet.plugin.KINDS`, by full name."""
        return {
            f"{plugin.distribution}:{name}": component
            for plugin in (*self.plugins, self._local)
            for (component_kind, name), component in plugin.components.items()
            if component_kind == kind
        }

    def get_variants(self) -> dict[str, VariantDefinition]:
        """Return the named variants, by full name."""
        return {
            f"{plugin.distribution}:{name}": definition
            for plugin in self.plugins
            for name, definition in plugin.variants.items()
        }

    def get_setting(self, key: str) -> Any:
        """Return ``default`` or ``ablations`` from the built-in variant file."""
        for plugin in self.plugins:
            if plugin.distribution == BUILT_IN and key in plugin.settings:
                return plugin.settings[key]
        raise ValueError(f"The built-in plugins are missing. Reinstall stsenet.{self.describe_load_errors()}")

    def find_component(self, kind: str, name: str, distribution: str = "") -> str:
        """Return the full name of the component that has the short or full `name`.

        If a `distribution` ships the text with `name`, its components come first, and then the built-in ones.
        """
        return self._find_full_name(f"{kind} component", name, self.get_components(kind), distribution)

    def find_variant(self, name: str, distribution: str = "") -> str:
        """Return a variant's full name, as `find_component` does. No plugin can override the default."""
        distribution = BUILT_IN if name == self.get_setting("default") else distribution
        return self._find_full_name("variant", name, self.get_variants(), distribution)

    def list_name_conflicts(self) -> list[list[str]]:
        """Return each group of full names that share a short name."""
        tables: list[Any] = [self.get_variants(), *map(self.get_components, KINDS)]
        groups = (
            _match_short_name(name, table)
            for table in tables
            for name in sorted(set(map(get_short_name, table)))
        )
        return [group for group in groups if len(group) > 1]

    def describe_load_errors(self) -> str:
        """Return a sentence for each plugin that failed to load, to append to an error message."""
        return "".join(
            f" The plugin {p.distribution} failed to load: {p.error}" for p in self.plugins if p.error
        )

    def _find_full_name(self, noun: str, name: str, table: Mapping[str, Any], distribution: str) -> str:
        for full_name in (name, f"{distribution}:{name}", f"{BUILT_IN}:{name}" if distribution else name):
            if full_name in table:
                return full_name
        matches = _match_short_name(name, table)
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ValueError(f"several plugins have a {noun} {name!r}. Write {' or '.join(matches)}.")
        prefix = name.rpartition(":")[0]
        if prefix == LOCAL:
            hint = "Call stsenet.register on it first."
        elif prefix and prefix not in (plugin.distribution for plugin in self.plugins):
            hint = f"Install the plugin {prefix!r}."
        else:
            hint = suggest_choice(name, table if prefix else map(get_short_name, table))
        raise ValueError(f"there is no {noun} {name!r}. {hint}{self.describe_load_errors()}")


def get_short_name(full_name: str) -> str:
    """Return the part of ``distribution:name`` after the colon."""
    return full_name.rpartition(":")[2]


def get_display_name(full_name: str, table: Iterable[str]) -> str:
    """Return the short name if it is unique among the full names in `table`, or else `full_name`."""
    short_name = get_short_name(full_name)
    return short_name if len(_match_short_name(short_name, table)) == 1 else full_name


def _match_short_name(name: str, table: Iterable[str]) -> list[str]:
    return [full_name for full_name in table if get_short_name(full_name) == name]


@cache
def get_registry() -> Registry:
    """Return the registry of this process, and load the installed plugins on the first call."""
    plugins: list[Plugin] = []
    for entry_point in metadata.entry_points(group="stsenet"):
        plugins.append(_load_plugin(entry_point, plugins))
    return Registry(plugins)


def _load_plugin(entry_point: Any, loaded: Iterable[Plugin]) -> Plugin:
    identity = (entry_point.dist.name, entry_point.dist.version, entry_point.value)
    try:
        manager = pluggy.PluginManager("stsenet")
        manager.add_hookspecs(Hooks)
        manager.register(entry_point.load())
        manager.check_pending()
        plugin = _collect_declarations(Plugin(*identity), manager.hook)
        for other in (other for other in loaded if other.distribution == plugin.distribution):
            if other.components.keys() & plugin.components or other.variants.keys() & plugin.variants:
                raise ValueError(f"it repeats a name that {other.module} declares.")
        return plugin
    except (Exception, SystemExit) as error:
        return Plugin(*identity, error=f"{type(error).__name__}: {error}")


def _collect_declarations(plugin: Plugin, hooks: Any) -> Plugin:
    for component in chain(*hooks.stsenet_components()):
        if plugin.components.setdefault((component.stage, component.name), component) is not component:
            raise ValueError(f"it declares the {component.stage} component {component.name!r} twice.")
    for path in map(Path, chain(*hooks.stsenet_variant_files())):
        content = read_yaml(path)
        variants = content.pop("variants", None)
        if not isinstance(variants, dict) or not all(isinstance(v, dict) for v in variants.values()):
            raise ValueError(f"{path} needs the key `variants`, with each variant's settings under its name.")
        if repeated := plugin.variants.keys() & variants:
            raise ValueError(f"it declares the variant {min(repeated)!r} twice.")
        plugin.variants.update({name: VariantDefinition(v, path.parent) for name, v in variants.items()})
        plugin.settings.update(content)
    plugin.converters.extend(chain(*hooks.stsenet_checkpoint_converters()))
    if not (plugin.components or plugin.variants or plugin.converters):
        raise ValueError("it declares nothing. Mark its hooks with @stsenet.plugin.hookimpl.")
    return plugin


def load_class(component: Component) -> Any:
    """Import a component's class, and check that it implements the interface of its kind."""
    target, interface = component.target, pkgutil.resolve_name(INTERFACES[component.stage])
    try:
        factory = pkgutil.resolve_name(target) if isinstance(target, str) else target
    except Exception as error:
        raise ValueError(f"{target} failed to load: {type(error).__name__}: {error}") from error
    if not (isinstance(factory, type) and issubclass(factory, interface)):
        raise ValueError(f"{target} must subclass {interface.__module__}.{interface.__name__}.")
    return factory


def get_component_kind(factory: type) -> str:
    """Return the one of `stsenet.plugin.KINDS` whose interface `factory` subclasses."""
    for kind, interface in INTERFACES.items():
        if isinstance(factory, type) and issubclass(factory, pkgutil.resolve_name(interface)):
            return kind
    names = ", ".join(interface.replace(":", ".") for interface in INTERFACES.values())
    raise ValueError(f"{factory!r} is no component. Subclass one of these: {names}.")


def register(factory: type, name: str, summary: str = "") -> None:
    """Make a component usable by name in this process, without a package.

    Parameters
    ----------
    factory : type
        A subclass of one of the six stages, or of a class in `stsenet.interfaces`.
    name : str
        Its name in variants and studies. Registering a name again replaces its class.
    summary : str
        A one-line description.
    """
    get_registry().register_component(Component(get_component_kind(factory), name, factory, summary))
