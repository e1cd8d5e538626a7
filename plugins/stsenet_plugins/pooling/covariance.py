"""Logarithms of the covariances between channels."""

from bisect import bisect_left
from itertools import pairwise
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from stsenet.stages import Count, Pooling, Spec, TrainingBatches
from stsenet_plugins.pooling.fourier import SegmentTransform, list_frequencies
from stsenet_plugins.pooling.matrices import (
    MIN_VARIANCE,
    compute_logarithm,
    compute_mean_variance,
    create_identity,
    load_diagonal,
)
from stsenet_plugins.pooling.whitened import Frequency, Loading, WhitenedPooling

Edges = Annotated[tuple[Frequency, ...], Field(min_length=2, max_length=65)]
EDGES_HZ = (1, 4, 8, 13, 30, 45)
SEGMENT_S = 1.0
SUB_BAND_FLOOR = 0.01
"""The share of the whole band's mean power that a sub-band's diagonal gets, so that an empty one is quiet."""


class LogCovariance(WhitenedPooling):
    """The matrix logarithm of the whitened covariance between channels (Barachant et al. 2012).

    Each band gives the covariance from the first to the last of `edges_hz`, and one for each sub-band between
    two of them. A covariance is the mean of Welch's co-spectra at steps of 1 Hz. It gets `loading` on its
    diagonal, and is whitened by the training windows' log-Euclidean mean. A channel's features are its row
    of each matrix. The whole band and the sub-bands are two branches.
    """

    def __init__(
        self,
        spec: Spec,
        *,
        edges_hz: Edges = EDGES_HZ,
        loading: Loading = 0.02,
        whiten: bool = True,
        width: Count = 2,
    ) -> None:
        super().__init__(spec, width, whiten)
        if any(low >= high for low, high in pairwise(edges_hz)):
            raise ValueError(f"edges_hz must increase, and is {list(edges_hz)}.")
        self.loading, self.transforms = loading, nn.ModuleList()
        self.bin_counts: list[list[int]] = []  # per band and sub-band
        for band in spec.bands:
            frequencies = list_frequencies(band, 1 / SEGMENT_S, edges_hz[-1])
            frequencies = [hz for hz in frequencies if hz >= edges_hz[0]] or frequencies
            self.transforms.append(SegmentTransform(frequencies, spec.sfreq / band.stride, SEGMENT_S))
            self.bin_counts.append(_count_bins(frequencies, edges_hz[1:-1]))
        self.matrix_counts = [len(counts) + (len(counts) > 1) for counts in self.bin_counts]
        self.register_whitening(sum(self.matrix_counts))
        self.out_features = max(self.matrix_counts) * spec.n_chans * self.width

    @property
    def branches(self) -> tuple[int, ...]:
        whole_band_width = self.out_features // max(self.matrix_counts)
        return tuple(width for width in (whole_band_width, self.out_features - whole_band_width) if width)

    def compute_covariances(self, bands: list[Tensor]) -> Tensor:
        """Return the loaded covariances of all bands: (batch, width, matrices, channels, channels)."""
        matrices = []
        for x, transform, bin_counts in zip(bands, self.transforms, self.bin_counts, strict=True):
            coefficients = transform(x)
            samples = [sub_band.flatten(3) for sub_band in coefficients.split(bin_counts, 4)]
            sums = [sub_band @ sub_band.mT / int(coefficients.shape[3]) for sub_band in samples]
            whole_band = torch.stack(sums).sum(0) / sum(bin_counts)
            matrices.append(whole_band)
            if len(sums) > 1:
                floor = SUB_BAND_FLOOR * compute_mean_variance(whole_band) * create_identity(whole_band)
                matrices += [total / count + floor for total, count in zip(sums, bin_counts, strict=True)]
        return load_diagonal(torch.stack(matrices, 2), self.loading, MIN_VARIANCE)

    def compute_statistics(self, bands: list[Tensor]) -> list[Tensor]:
        return self._map_to_tangent_space(self.compute_covariances(bands))

    def compute_fixed_part(self, bands: list[Tensor]) -> Tensor:
        return self.compute_covariances(self.project_bands(bands))

    def apply_fitted_part(self, values: Tensor) -> list[Tensor]:
        return self.pad_statistics(self._map_to_tangent_space(values))

    def estimate_log_covariance(self, batches: TrainingBatches) -> Tensor:
        return self.average_windows(batches, self._compute_log_covariances)

    def _compute_log_covariances(self, bands: list[Tensor]) -> Tensor:
        return compute_logarithm(self.compute_fixed_part(bands))

    def _map_to_tangent_space(self, covariances: Tensor) -> list[Tensor]:
        logarithms = compute_logarithm(self.whitening @ covariances @ self.whitening)
        return [y.flatten(2, 3).mT for y in logarithms.split(self.matrix_counts, 2)]


class LogEuclidean(LogCovariance):
    """The matrix logarithms (Arsigny et al. 2007) of the covariances between channels, in the bands with the
    edges `edges_hz` Hz and in their union.

    Unlike `log-covariance` it has no whitening, so that folds share it, and it holds each pair once.

    More channels than `components` are first reduced to the training windows' principal components, which
    bounds the cost of the logarithm and the number of features.
    """

    compute_fixed_part, apply_fitted_part = Pooling.compute_fixed_part, Pooling.apply_fitted_part
    axes: Tensor
    pairs: Tensor

    def __init__(
        self,
        spec: Spec,
        *,
        edges_hz: Edges = EDGES_HZ,
        loading: Loading = 0.02,
        components: Count = 32,
        width: Count = 2,
    ) -> None:
        super().__init__(spec, edges_hz=edges_hz, loading=loading, whiten=False, width=width)
        size = min(components, spec.n_chans)
        offsets, rows = torch.arange(size // 2 + 1)[:, None], torch.arange(size)
        self.register_buffer("pairs", (rows * size + (rows + offsets) % size).flatten(), persistent=False)
        self.register_buffer("axes", torch.eye(size, spec.n_chans))
        self.out_features = max(self.matrix_counts) * -(-len(self.pairs) // spec.n_chans) * self.width

    @property
    def has_fixed_part(self) -> bool:
        return len(self.axes) == self.spec.n_chans

    def fit_statistics(self, batches: TrainingBatches) -> None:
        if not self.has_fixed_part:
            covariance = self.average_windows(batches, self.correlate_bands).mean((0, 1))
            self.axes.copy_(torch.linalg.eigh(covariance).eigenvectors.T[-len(self.axes) :])

    def compute_statistics(self, bands: list[Tensor]) -> list[Tensor]:
        logarithms = compute_logarithm(self.compute_covariances([self.axes @ x for x in bands]))
        values = F.pad(logarithms.flatten(3)[..., self.pairs], (0, -len(self.pairs) % self.spec.n_chans))
        return [
            y.flatten(2).unflatten(2, (-1, self.spec.n_chans)).mT for y in values.split(self.matrix_counts, 2)
        ]


def _count_bins(frequencies_hz: list[float], inner_edges_hz: tuple[float, ...]) -> list[int]:
    """Count the frequencies of each sub-band. One on an edge belongs to the sub-band that begins there.

    The last frequency begins no sub-band, so that a band which ends on an edge is not divided there.
    """
    starts = [bisect_left(frequencies_hz, hz) for hz in inner_edges_hz if hz < frequencies_hz[-1]]
    return [stop - start for start, stop in pairwise(sorted({0, *starts, len(frequencies_hz)}))]
