"""Steps that combine or select channels, one sample at a time."""

from contextlib import suppress
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from stsenet.interfaces.transform import BIPOLAR_CHANNELS, SignalSpec, Transform

Names = Annotated[list[str], Field(min_length=1)]
Pairs = Annotated[list[str | tuple[str, str]], Field(min_length=1)]


class AverageReference(Transform):
    """An average reference over the EEG channels."""

    def __init__(self, spec: SignalSpec) -> None:
        super().__init__(spec)
        if len(spec.eeg_rows) < 2:
            raise ValueError("it needs two channels or more of EEG: one channel less its own mean is zero.")

    def apply(self, samples: np.ndarray) -> np.ndarray:
        rows, output = self.spec.eeg_rows, samples.copy()
        output[rows] -= samples[rows].mean(axis=0)
        return output


class Bipolar(Transform):
    """A bipolar montage.

    It replaces the channels with the differences of `pairs`, each written as `Fp1-F7` or `[Fp1, F7]`.

    By default they are the pairs of the longitudinal ("double banana") montage whose channels are present.
    EOG, EMG and ECG channels follow them unchanged.
    """

    def __init__(self, spec: SignalSpec, *, pairs: Pairs | None = None) -> None:
        super().__init__(spec)
        indices = list(map(self.find_pair, pairs)) if pairs else self.find_longitudinal_pairs()
        self.anodes, self.cathodes = np.transpose(indices)
        self.auxiliary_rows = np.delete(np.arange(len(spec.channels)), spec.eeg_rows)
        names = [f"{spec.channels[anode]}-{spec.channels[cathode]}" for anode, cathode in indices]
        self.channels = (*names, *(spec.channels[row] for row in self.auxiliary_rows))

    def find_pair(self, pair: str | tuple[str, str]) -> tuple[int, int]:
        """Return the rows of a pair's two channels."""
        names = pair.split("-") if isinstance(pair, str) else pair
        if len(names) != 2:
            raise ValueError(f"{pair!r} is no pair of channels. Write each pair as Fp1-F7 or [Fp1, F7].")
        anode, cathode = (self.spec.find_channel(name.strip()) for name in names)
        if anode == cathode:
            raise ValueError(f"the pair {pair!r} names one channel twice, so its difference is zero.")
        if not {anode, cathode} <= set(self.spec.eeg_rows):
            raise ValueError(f"the pair {pair!r} names an EOG, EMG or ECG channel. Pair only EEG channels.")
        return anode, cathode

    def find_longitudinal_pairs(self) -> list[tuple[int, int]]:
        """Return the rows of the default pairs."""
        indices = []
        for pair in BIPOLAR_CHANNELS:
            with suppress(ValueError):
                indices.append(self.find_pair(pair))
        if not indices:
            raise ValueError(
                f"the channels ({', '.join(self.spec.channels)}) hold no pair of the longitudinal montage. "
                "List the pairs under `pairs`."
            )
        return indices

    def apply(self, samples: np.ndarray) -> np.ndarray:
        return np.vstack([samples[self.anodes] - samples[self.cathodes], samples[self.auxiliary_rows]])


class SelectChannels(Transform):
    """A selection of channels.

    It keeps `channels`, in that order, or all but those in `exclude`.
    """

    example_options: ClassVar[dict[str, Any]] = {"channels": ["C3", "C4"]}

    def __init__(
        self, spec: SignalSpec, *, channels: Names | None = None, exclude: Names | None = None
    ) -> None:
        super().__init__(spec)
        if bool(channels) == bool(exclude):
            raise ValueError("it needs either `channels` or `exclude`, as a list of names.")
        named = [spec.find_channel(name) for name in channels or exclude or ()]
        self.indices = named if channels else [i for i in range(len(spec.channels)) if i not in named]
        self.channels = tuple(spec.channels[index] for index in self.indices)

    def apply(self, samples: np.ndarray) -> np.ndarray:
        return samples[self.indices]
