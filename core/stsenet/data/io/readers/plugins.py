"""Formats that plugins declare, as components of the kind `reader`."""

import logging
import math
from functools import cache
from pathlib import Path

import numpy as np

from stsenet.interfaces.reader import Contents, Reader
from stsenet.plugin import Component
from stsenet.registry.discovery import get_registry, load_class

logger = logging.getLogger(__name__)


def find_plugin_reader(path: Path) -> Reader | None:
    """Return the installed reader that claims `path`, or None. Raise if several do."""
    readers = {
        name: reader
        for name, component in get_registry().get_components("reader").items()
        if (reader := _create_reader(component)) and reader.can_read(path)
    }
    if len(readers) > 1:
        raise ValueError(f"The readers {' and '.join(readers)} both claim {path}. Uninstall all but one.")
    return next(iter(readers.values()), None)


def read_with_plugin(name: str, path: Path, reader: Reader) -> Contents:
    """Run a plugin's reader, and check what it returns."""
    try:
        contents = reader.read(path)
        check_contents(contents)
    except Exception as error:  # third-party code
        cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        raise ValueError(f"{name} cannot be read by {type(reader).__name__}: {cause}") from error
    return contents


def check_contents(contents: Contents) -> None:
    """Raise ``ValueError`` unless `contents` is consistent, and its loader returns what it declares."""
    if not isinstance(contents, Contents):
        raise ValueError(
            f"read must return stsenet.interfaces.reader.Contents, not {type(contents).__name__}."
        )
    if not contents.signals or not 0 < contents.duration_s < math.inf:
        raise ValueError("Contents needs one signal or more, and a positive duration_s.")
    if not all(0 < signal.sfreq < math.inf for signal in contents.signals):
        raise ValueError("Every signal needs a positive sfreq.")
    if not all(math.isfinite(onset) and 0 <= length < math.inf for onset, length, _ in contents.annotations):
        raise ValueError("Every annotation needs a finite onset, and a duration of 0 or more.")
    if not all(0 <= position <= contents.duration_s and length >= 0 for position, length in contents.gaps):
        raise ValueError("Every gap needs a position_s within duration_s, and a duration_s of 0 or more.")
    stop = round(contents.duration_s * contents.signals[0].sfreq)
    start = max(0, stop - 16)
    if (shape := np.shape(contents.load([0], start, stop))) != (1, stop - start):
        raise ValueError(f"load([0], {start}, {stop}) must have the shape (1, {stop - start}), not {shape}.")


@cache
def _create_reader(component: Component) -> Reader | None:
    """Construct a reader once. One that fails to load does not stop the other formats."""
    try:
        return load_class(component)()
    except Exception as error:  # third-party code
        logger.warning("The reader %s is not available: %s", component.name, error)
        return None
