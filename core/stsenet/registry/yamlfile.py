"""Read YAML with unambiguous scalars and size limits, and record the file and line of each key."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import yaml

FORMAT = 1
MAX_BYTES = 200_000
MAX_DEPTH = 20
MAX_VALUES = 100_000  # with aliases expanded

# YAML 1.1 reads `1e-3` as text, `off` as false, `007` as 7 and `1:30` as 90. These patterns do not.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*(_[0-9]{3})*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class LocatedDict(dict[str, Any]):
    """A mapping from a file. `locations` holds "file, line n" for each key."""

    locations: dict[Any, str]


class LocatedList(list[Any]):
    """A list from a file, with the location of each item."""

    locations: dict[Any, str]


def get_location(data: Any, *keys: str | int) -> str:
    """Return "file, line n: " for the innermost of `keys` that was read from a file, or else nothing."""
    found = ""
    for key in keys:
        if isinstance(data, LocatedDict | LocatedList) and key in data.locations:
            found = f"{data.locations[key]}: "
        try:
            data = data[key]
        except (LookupError, TypeError):
            break
    return found


def update_mapping(mapping: Mapping[str, Any], changes: Mapping[str, Any]) -> LocatedDict:
    """Return a copy of `mapping` with `changes` applied, which keeps the locations of its keys."""
    updated = LocatedDict({**mapping, **changes})
    updated.locations = getattr(mapping, "locations", {})
    return updated


def read_yaml(path: Path) -> LocatedDict:
    """Return a file's settings, less the optional key `version`."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a YAML file.")
    data = parse_yaml(content, str(path))
    if not isinstance(data, LocatedDict):
        found = "is empty" if data is None else f"holds {str(data)[:60]!r}"
        raise ValueError(f"{path} {found}. It needs lines of the form `key: value`.")
    if (version := data.pop("version", FORMAT)) != FORMAT:
        raise ValueError(
            f"{path} has the format version {version!r}, and this release reads {FORMAT}. Upgrade stsenet."
        )
    return data


def parse_yaml(content: bytes, source: str) -> Any:
    """Parse one YAML document. `source` names it in locations and in error messages."""
    try:
        loader = _Loader(content)
        loader.name = source
        return loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = ", ".join(filter(None, (error.context, error.problem)))
        hint = " Indent with spaces, not tabs." if "'\\t'" in problem else ""
        if b":\xc2\xa0" in content:
            hint += " A colon is followed by a non-breaking space: retype it as a plain one."
        raise ValueError(f"{source}, line {line}: {problem}.{hint}") from error
    except yaml.YAMLError as error:
        raise ValueError(f"{source} is not plain text. Save it as UTF-8.") from error


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"({form})$")) for tag, form in _SCALARS.items()]
    }
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Measure each node with its aliases expanded, so that a small file cannot become a huge value."""
        mark = self.peek_event().start_mark
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _create_error(f"it is nested deeper than the limit of {MAX_DEPTH} levels", mark)
        is_alias = self.check_event(yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        if not is_alias:
            children = node.value if isinstance(node, yaml.SequenceNode) else []
            if isinstance(node, yaml.MappingNode):
                children = [child for pair in node.value for child in pair]
                _reject_duplicate_keys([key for key, _ in node.value])
            node.size = 1 + sum(child.size for child in children)
            node.height = 1 + max((child.height for child in children), default=0)
        if getattr(node, "size", MAX_VALUES) >= MAX_VALUES or node.height > MAX_DEPTH:
            raise _create_error(
                f"it expands past the limit of {MAX_VALUES:,} values in {MAX_DEPTH} levels", mark
            )
        self.depth -= 1
        return node

    def construct_located_dict(self, node: Any) -> LocatedDict:
        if not isinstance(node, yaml.MappingNode):
            raise _create_error("this is tagged as a mapping, and is none", node.start_mark)
        self.flatten_mapping(node)
        pairs = [(key, self.construct_object(value, deep=True)) for key, value in node.value]
        mapping = LocatedDict((key.value, value) for key, value in pairs)
        mapping.locations = {key.value: self._format_location(key) for key, _ in pairs}
        return mapping

    def construct_located_list(self, node: Any) -> LocatedList:
        items = LocatedList(self.construct_sequence(node, deep=True))
        items.locations = dict(enumerate(map(self._format_location, node.value)))
        return items

    def _format_location(self, node: Any) -> str:
        return f"{self.name}, line {node.start_mark.line + 1}"


_Loader.add_constructor("tag:yaml.org,2002:seq", _Loader.construct_located_list)
_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.construct_located_dict)


def _reject_duplicate_keys(keys: list[Any]) -> None:
    lines: dict[str, int] = {}
    for key in keys:
        if not isinstance(key, yaml.ScalarNode):
            raise _create_error("a key must be a scalar, not a list or a mapping", key.start_mark)
        if key.value in lines:
            raise _create_error(
                f"{key.value!r} is already set on line {lines[key.value]}. Keep one", key.start_mark
            )
        lines[key.value] = key.start_mark.line + 1


def _create_error(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
