"""Hash the code of components, so that stored runs are not reused after an edit."""

import hashlib
import sys
import sysconfig
import uuid
from operator import attrgetter
from pathlib import Path
from weakref import WeakKeyDictionary

from stsenet.registry.discovery import BUILT_IN, get_registry
from stsenet.registry.parts import Part
from stsenet.registry.variants import Variant

LIBRARY_DIRECTORIES = tuple(sysconfig.get_paths()[key] for key in ("stdlib", "purelib", "platlib"))

_first_source_hashes: WeakKeyDictionary[type, str] = WeakKeyDictionary()


def compute_variant_digest(variant: Variant) -> list[str]:
    """Return `compute_part_digest` of each step, stage and model of `variant`, for a run's key."""
    return [compute_part_digest(part) for part in variant.list_components()]


def compute_part_digest(part: Part) -> str:
    """Hash the source files of a component and of its base classes: every Python file of their packages.

    The built-in components count only in an editable install, where they can change without a release, so
    that stored runs outlast an upgrade. If no source file determines a class, the digest is unique to this
    call, so compute it once for a study.
    """
    built_in = {plugin.module for plugin in get_registry().plugins if plugin.distribution == BUILT_IN}
    source_hashes = []
    for cls in part.factory.__mro__:
        package = cls.__module__.partition(".")[0]
        if package in built_in:
            is_installed = str(sys.modules[package].__file__).startswith(LIBRARY_DIRECTORIES)
            source_hashes.append("" if is_installed else _hash_sources(package))
        elif not _is_importable(cls):
            return uuid.uuid4().hex
        elif package not in (BUILT_IN, "torch", *sys.stdlib_module_names):
            source_hash = _hash_sources(package) or _hash_sources(cls.__module__)  # in a namespace package
            # After an edit without a reload, the loaded class is no longer the one in the files.
            if not source_hash or _first_source_hashes.setdefault(cls, source_hash) != source_hash:
                return uuid.uuid4().hex
            source_hashes.append(source_hash)
    return hashlib.sha256(repr(source_hashes).encode()).hexdigest()


def _is_importable(cls: type) -> bool:
    """A class in a notebook, a script or a function may depend on variables that no file holds."""
    try:
        imported = attrgetter(cls.__qualname__)(sys.modules[cls.__module__])
    except (AttributeError, KeyError):
        return False
    return imported is cls and cls.__module__ != "__main__"


def _hash_sources(module_name: str) -> str:
    """Hash a module's file, or all the Python files of a package. Without a file, return an empty string."""
    file = Path(getattr(sys.modules.get(module_name), "__file__", None) or "")
    if not file.is_file():
        return ""
    paths = sorted(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
