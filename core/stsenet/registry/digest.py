"""Hash the code of components, so that stored runs are not reused after an edit."""

import hashlib
import inspect
import sys
import sysconfig
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from stsenet.registry.discovery import BUILT_IN, get_registry
from stsenet.registry.parts import Part
from stsenet.registry.variants import Variant

LIBRARY_DIRECTORIES = tuple(sysconfig.get_paths()[key] for key in ("stdlib", "purelib", "platlib"))


def compute_variant_digest(variant: Variant) -> list[str]:
    """Return `compute_part_digest` of each step, stage and model of `variant`, for a run's key."""
    return [compute_part_digest(part) for part in variant.list_components()]


def compute_part_digest(part: Part) -> str:
    """Hash the code of a component and of its base classes.

    For a class in a package, that is every Python file of the package. For one in a notebook or a script, it
    is its methods and everything that they refer to. The built-in components count only in an editable
    install, where they can change without a release, so that stored runs outlast an upgrade.

    Returns
    -------
    str
        A SHA-256 digest in hexadecimal.
    """
    built_in = {plugin.module for plugin in get_registry().plugins if plugin.distribution == BUILT_IN}
    description: list[Any] = []
    for cls in part.factory.__mro__:
        package = cls.__module__.partition(".")[0]
        if package in built_in:
            description.append(_hash_editable_sources(package))
        elif package not in (BUILT_IN, "torch", *sys.stdlib_module_names):
            description += [_hash_sources(package), _describe_class(cls, {id(cls)})]
    return hashlib.sha256(repr(description).encode()).hexdigest()


def _hash_sources(module_name: str) -> str:
    """Hash a module's file, or all the Python files of a package. A notebook or a script has none."""
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if not file or module_name == "__main__":
        return ""
    paths = sorted(Path(file).parent.rglob("*.py")) if Path(file).stem == "__init__" else [Path(file)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _hash_editable_sources(module_name: str) -> str:
    """As `_hash_sources`, but empty for an installed library and for the core of stsenet."""
    file = str(getattr(sys.modules.get(module_name), "__file__", ""))
    is_library = file.startswith(LIBRARY_DIRECTORIES) or module_name.partition(".")[0] == BUILT_IN
    return "" if is_library else _hash_sources(module_name)


def _describe_value(value: Any, visited: set[int]) -> Any:
    """Convert a value that code refers to into nested lists, which are the same in every process."""
    if isinstance(value, bool | int | float | str | bytes | None):
        return value
    if hasattr(value, "tolist") and not isinstance(value, type):  # an array or a tensor
        return value.tolist()
    match value:
        case set() | frozenset():
            return sorted(map(repr, value))
        case tuple():
            return [_describe_value(item, visited) for item in value]
        case staticmethod() | classmethod():
            return _describe_value(value.__func__, visited)
        case property():
            return _describe_value(value.fget, visited)
    if id(value) in visited:
        return None
    visited.add(id(value))
    match value:
        case list():
            return _describe_value(tuple(value), visited)
        case dict():
            return _describe_value(tuple(value.items()), visited)
        case CodeType():
            return _describe_value((value.co_code, value.co_names, value.co_consts), visited)
        case FunctionType():
            return _describe_function(value, visited)
        case type(__module__="__main__"):
            return _describe_class(value, visited)
        case ModuleType():
            return _hash_editable_sources(value.__name__)
    return _hash_editable_sources(getattr(value, "__module__", None) or "")


def _describe_class(cls: type, visited: set[int]) -> Any:
    return _describe_value(tuple(v for name, v in vars(cls).items() if name != "__firstlineno__"), visited)


def _describe_function(function: FunctionType, visited: set[int]) -> Any:
    """Describe a function's bytecode and, in a notebook or a script, the variables that it reads."""
    function = inspect.unwrap(function)
    values = [function.__code__, function.__defaults__, function.__kwdefaults__]
    if function.__module__ == "__main__":
        values += [cell.cell_contents for cell in function.__closure__ or ()]
        values += [function.__globals__.get(name) for name in _list_names(function.__code__)]
    return [_hash_editable_sources(function.__module__), _describe_value(tuple(values), visited)]


def _list_names(code: CodeType) -> list[str]:
    """List the global and attribute names in `code` and in the functions nested in it."""
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for inner in nested for name in _list_names(inner))]
