"""A study's output directory: its format marker, its lock, its window cache, and its replaced outputs."""

import filecmp
import json
import logging
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from stsenet.files import PathLike, check_output_path, remove_temporary_files, write_atomically

logger = logging.getLogger(__name__)
FORMAT = 3
MARKER, MANIFEST = "stsenet.json", "study.npz"
RUNS, CACHE, EARLIER, FIGURES = "runs", "windows.tmp", "earlier", "figures"
RESERVED_NAMES = (
    *(MANIFEST, RUNS, CACHE),
    *("results.csv", "summary.csv", "units.csv", "predictions.csv", "summary.tex", "report.html"),
)
Outputs = Mapping[str, Iterable[bytes]]
"""Each file's path within the directory, and its content in chunks."""


@contextmanager
def open_output_directory(path: PathLike | None) -> Iterator[Path]:
    """Yield `path` once it is known to be usable or, for None, a temporary directory. Nothing is written."""
    if path is None:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            yield Path(name)
    else:
        check_output_directory(Path(path))
        yield Path(path)


def check_output_directory(directory: Path) -> None:
    """Refuse a directory in which a study would replace files that are not a study's."""
    check_output_path(directory / MARKER, overwrite=True)
    foreign = [name for name in RESERVED_NAMES if (directory / name).exists()]
    if (directory / MARKER).exists():  # after the listing, as another process writes the marker first
        _read_marker(directory)
    elif foreign:
        raise ValueError(
            f"{directory / foreign[0]} exists and is not from a study. Choose another directory."
        )


@contextmanager
def lock_output_directory(directory: Path) -> Iterator[None]:
    """Exclude other processes. The lock ends with its process, however that ends."""
    directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(directory / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        logger.info("Another study is running in %s. Waiting for it.", directory)
        lock.acquire()
    try:
        for name in ("", RUNS, FIGURES, EARLIER):
            remove_temporary_files(directory / name)
        if not (directory / MARKER).exists():
            with write_atomically(directory / MARKER) as path:
                path.write_bytes(_encode_marker([]))
        yield
    finally:
        lock.release()


@contextmanager
def create_window_cache(directory: Path) -> Iterator[Path]:
    """Yield an empty directory for the windows, and delete it afterwards."""
    shutil.rmtree(directory / CACHE, ignore_errors=True)
    (directory / CACHE).mkdir(exist_ok=True)
    try:
        yield directory / CACHE
    finally:
        shutil.rmtree(directory / CACHE, ignore_errors=True)


def publish_outputs(directory: Path, outputs: Outputs) -> None:
    """Write all outputs before any is replaced. If one that exists would change, copy those to `earlier`."""
    previous_names = _read_marker(directory)
    candidates = (
        path.relative_to(directory).as_posix()
        for pattern in ("*", f"{FIGURES}/*")
        for path in directory.glob(pattern)
    )
    existing = [name for name in candidates if name in outputs or name in previous_names]
    with ExitStack() as stack:
        stack.enter_context(write_atomically(directory / MARKER)).write_bytes(_encode_marker(list(outputs)))
        new_paths = {name: stack.enter_context(write_atomically(directory / name)) for name in outputs}
        for name, chunks in outputs.items():
            with new_paths[name].open("wb") as file:
                file.writelines(chunks)
        if not all(
            name in outputs and filecmp.cmp(directory / name, new_paths[name], shallow=False)
            for name in existing
        ):
            _archive_outputs(directory, existing)
    for name in set(existing) - set(outputs):
        (directory / name).unlink()


def _archive_outputs(directory: Path, names: Iterable[str]) -> None:
    archive = next(path for number in count(1) if not (path := directory / EARLIER / str(number)).exists())
    with write_atomically(archive) as temporary_directory:
        for name in names:
            (temporary_directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(directory / name, temporary_directory / name)
    logger.info("The earlier results are now in %s.", archive)


def _encode_marker(output_names: list[str]) -> bytes:
    return json.dumps({"format": FORMAT, "outputs": output_names}).encode() + b"\n"


def _read_marker(directory: Path) -> set[str]:
    """Return the names of the outputs that were last published."""
    try:
        marker = json.loads((directory / MARKER).read_bytes())
        is_newer, output_names = marker["format"] > FORMAT, set(marker.get("outputs", ()))
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(
            f'{directory / MARKER} is damaged. It should hold {{"format": {FORMAT}}}.'
        ) from error
    if is_newer:
        raise ValueError(f"{directory} was written by a newer release. Upgrade stsenet, or use another one.")
    return output_names
