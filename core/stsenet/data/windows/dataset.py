"""Windows and their metadata: all that splitters, estimators and tasks see of the recordings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.windows.windowing import Windowing
from stsenet.objectives import Objective

BLOCK_VALUES = 2_000_000


@dataclass(frozen=True, eq=False)
class WindowDataset:
    """Windows of equal shape, with a row of metadata for each."""

    source: Path | np.ndarray  # the windows or, so that it pickles without samples, their .npy file
    metadata: pd.DataFrame  # the window table, as `Splitter.split` describes it
    sfreq: float
    objective: Objective
    windowing: Windowing | None = None  # None for arrays that a caller supplied
    attributes: Mapping[str, Any] = field(default_factory=dict)  # what the task knows of it, as JSON data
    digest: str = ""  # a hash of the samples

    @property
    def windows(self) -> np.ndarray:
        """Float32 (n, channels, time) in µV. A file is mapped until the returned array is released."""
        return np.load(self.source, mmap_mode="r") if isinstance(self.source, Path) else self.source

    @property
    def window_shape(self) -> tuple[int, int]:
        """The number of channels, and of samples in a window."""
        return self.windows.shape[1], self.windows.shape[2]

    def read_windows(self, indices: np.ndarray) -> np.ndarray:
        """Copy the windows at `indices` into memory, as (len(indices), channels, time)."""
        return np.asarray(self.windows[indices])

    def iterate_blocks(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the windows at `indices` in order, in blocks of at most `BLOCK_VALUES` samples."""
        channel_count, sample_count = self.window_shape
        block_size = max(1, BLOCK_VALUES // (channel_count * sample_count))
        for start in range(0, len(indices), block_size):
            yield self.read_windows(indices[start : start + block_size])
