"""Write outputs whole or not at all, and replace nothing unasked."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_output_path(path: PathLike, overwrite: bool) -> None:
    """Raise ValueError if `path` cannot be written, or exists and `overwrite` is false."""
    path = Path(path)
    if not overwrite and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ValueError(
            f"{path} already exists. Choose another name, or pass --overwrite (in Python, overwrite=True)."
        )
    parent = next((directory for directory in path.absolute().parents if directory.exists()), path.parent)
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise ValueError(f"{path} cannot be written, as {parent} is not a directory that you may write to.")


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, and rename that to `path` on success."""
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_directory = path.with_name(f".{uuid.uuid4().hex}.tmp")
    temporary_directory.mkdir()
    try:
        yield temporary_directory / path.name
        (temporary_directory / path.name).replace(path)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def remove_temporary_files(directory: Path) -> None:
    """Delete what `write_atomically` left in `directory` when its process was killed."""
    for path in directory.glob(f".{'[0-9a-f]' * 32}.tmp"):
        shutil.rmtree(path, ignore_errors=True)
