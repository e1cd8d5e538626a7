"""Compute a fixed function of each window once, for all folds, seeds and processes of a study."""

import hashlib
import json
import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from stsenet.data.windows.dataset import BLOCK_VALUES, WindowDataset

MAX_SLOT_COUNT = 16
"""The most windows that are computed at once."""
CHECKSUM_BYTES = 4
PROBE_AMPLITUDE_UV = 20


class FeatureStore:
    """The features of a dataset's windows, in a sparse file beside the windows' file.

    Each window has a record at a fixed offset, which ends in a checksum. A record that is absent, truncated
    or half written fails it, and is computed. All writers of a record write the same bytes, so none locks.

    Parameters
    ----------
    dataset : WindowDataset
        `has_feature_store` must hold for it.
    key : JSON data
        The settings and state of `compute`. Its result for a window of noise is added to the key, and
        stands for its code and any other state. The file lasts only for one study.
    compute : callable
        Maps (n, channels, time) windows to (n, ...) features, each from its own window alone.
    """

    def __init__(self, dataset: WindowDataset, key: Any, compute: Callable[[np.ndarray], np.ndarray]) -> None:
        assert isinstance(dataset.source, Path)
        self.dataset, self.compute = dataset, compute
        noise = np.random.default_rng(0).standard_normal((1, *dataset.window_shape), dtype=np.float32)
        self._example = compute(PROBE_AMPLITUDE_UV * noise)[0]
        self._record_bytes = self._example.nbytes + CHECKSUM_BYTES
        digest = hashlib.sha256(json.dumps([dataset.digest, key]).encode() + self._example.tobytes())
        self.path = dataset.source.with_suffix(f".{digest.hexdigest()[:32]}.features")
        self._slot_count = min(MAX_SLOT_COUNT, get_block_size(dataset))
        with explain_write_error(self.path.parent):
            self.path.touch()

    def iterate_features(self, batches: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield the features of each array of window indices. No other window is read."""
        missing = {index for batch in batches for index in batch.tolist() - self._read_records(batch).keys()}
        for indices in self._group_by_slot(missing):
            if len(self._read_records(indices)) < len(indices):  # or another process has been faster
                self._compute_records(indices)
        for batch in batches:
            records = self._read_records(batch)
            for indices in self._group_by_slot(batch.tolist() - records.keys()):  # damaged in the meantime
                records |= self._compute_records(indices)
            content = bytearray().join(records[index] for index in batch.tolist())
            yield np.frombuffer(content, self._example.dtype).reshape(len(batch), *self._example.shape)

    def _get_slot(self, index: int) -> int:
        """Return the window's position in any batch, on which its rounding errors may depend.

        A block of consecutive windows fills a batch. Blocks are rotated, so that evenly spaced ones do too.
        """
        return (index + zlib.crc32(str(index // self._slot_count).encode())) % self._slot_count

    def _group_by_slot(self, indices: Iterable[int]) -> list[np.ndarray]:
        """Form batches without two windows in one slot, in random order so that processes divide the work."""
        batches, slot_sizes = defaultdict(list), [0] * self._slot_count
        for index in sorted(indices):
            slot = self._get_slot(index)
            batches[slot_sizes[slot]].append(index)
            slot_sizes[slot] += 1
        return [np.array(batches[number]) for number in np.random.default_rng().permutation(len(batches))]

    def _compute_records(self, indices: np.ndarray) -> dict[int, bytes]:
        slots = [self._get_slot(index) for index in indices.tolist()]
        padded_indices = np.full(self._slot_count, indices[0])
        padded_indices[slots] = indices
        features = self.compute(self.dataset.read_windows(padded_indices))[slots]
        records = {index: row.tobytes() for index, row in zip(indices.tolist(), features, strict=True)}
        with explain_write_error(self.path.parent), self.path.open("r+b") as file:
            for index, content in records.items():
                file.seek(index * self._record_bytes)
                file.write(content + _compute_checksum(content))
                file.flush()
        return records

    def _read_records(self, indices: np.ndarray) -> dict[int, bytes]:
        """Return the contents of the intact records. Unlike a memory map, `read` survives a truncation."""
        records = {}
        with self.path.open("rb") as file:
            for index in indices.tolist():
                file.seek(index * self._record_bytes)
                content = file.read(self._example.nbytes)
                if file.read(CHECKSUM_BYTES) == _compute_checksum(content):
                    records[index] = content
        return records


def has_feature_store(dataset: WindowDataset) -> bool:
    """Return whether the samples are in a file that the digest identifies. An array may be a changed copy."""
    return isinstance(dataset.source, Path) and bool(dataset.digest)


def get_block_size(dataset: WindowDataset) -> int:
    """Return the number of windows that may be in memory at once."""
    return max(1, BLOCK_VALUES // math.prod(dataset.window_shape))


@contextmanager
def explain_write_error(directory: Path) -> Iterator[None]:
    """Turn an ``OSError``, such as that of a full disk, into a ``ValueError`` that names `directory`."""
    try:
        yield
    except OSError as error:
        raise ValueError(
            f"The features of the windows cannot be written to {directory}: {error.strerror}. "
            "Free space on that disk, or use fewer windows."
        ) from error


def _compute_checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(CHECKSUM_BYTES)
