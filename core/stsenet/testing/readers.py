"""The checks of a `reader` component, on a valid file of its format."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from stsenet.data.io.readers import plugins
from stsenet.data.signals.creation import create_recording
from stsenet.testing.subject import Subject, require

MAX_SAMPLES = 10_000  # of each signal that a check reads


class ReaderSubject(Subject):
    """A reader. Its one option, ``path``, is the example file."""

    def __init__(self, kind: str, factory: type, options: dict[str, object]) -> None:
        super().__init__(kind, factory, options)
        if options.keys() != {"path"} or not self.path.exists():
            raise ValueError(
                f"The checks of {factory.__name__} take one option, `path`, an existing file in its format, "
                f"but the options are {options}."
            )

    @property
    def path(self) -> Path:
        """The example file."""
        return Path(str(self.options["path"]))


def check_suffixes(subject: ReaderSubject) -> None:
    """It claims the example file, and not a file of an unrelated format."""
    require(subject.factory().can_read(subject.path), f"can_read is False for {subject.path.name}")
    with TemporaryDirectory() as directory:
        (path := Path(directory, "recording.unrelated-format")).write_text("text", encoding="utf-8")
        require(not subject.factory().can_read(path), f"can_read is True for {path.name}")


def check_contents(subject: ReaderSubject) -> None:
    """What it reports is consistent, and includes an EEG channel."""
    plugins.check_contents(contents := subject.factory().read(subject.path))
    has_units = any(signal.unit for signal in contents.signals)
    create_recording(subject.path.name, subject.path.absolute(), contents, unit=None if has_units else "uV")


def check_block_independence(subject: ReaderSubject) -> None:
    """`load` returns the same samples for any range, and for the signals in any order."""
    contents = subject.factory().read(subject.path)
    for sfreq in {signal.sfreq for signal in contents.signals}:
        indices = [index for index, signal in enumerate(contents.signals) if signal.sfreq == sfreq]
        count = min(MAX_SAMPLES, round(contents.duration_s * sfreq))
        whole, expected = np.array(contents.load(indices, 0, count)), (len(indices), count)
        require(whole.shape == expected, f"load returns the shape {whole.shape}, not {expected}")
        for start, stop in ((count // 3, count), (0, 1), (count // 2, count // 2 + 1), (0, count)):
            for rows in (slice(None, None, -1), slice(-1, None)):
                block = contents.load(indices[rows], start, stop)
                require(
                    np.array_equal(block, whole[rows, start:stop], equal_nan=True),
                    f"load({indices[rows]}, {start}, {stop}) differs from that part of one larger read",
                )


def check_invalid_files(subject: ReaderSubject) -> None:
    """An empty file, or one in another format, raises no exception but ``ValueError``."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:  # a reader may keep the file open
        for index, content in enumerate((b"", b"not a recording\n", bytes(range(256)))):
            (path := Path(directory, f"{index}-{subject.path.name}")).write_bytes(content)
            with suppress(ValueError):
                subject.factory().read(path)


CHECKS = (check_suffixes, check_contents, check_block_independence, check_invalid_files)
