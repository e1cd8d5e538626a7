"""A linear model on filter-bank covariances in tangent space (Barachant et al. 2012)."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy import signal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from stsenet.interfaces.model import Model, ModelSpec
from stsenet.stages import Spec, paper_bands
from stsenet_plugins.models.extras import import_extra
from stsenet_plugins.spectral.bands import Edges, list_band_steps, resolve_bands

DEFAULT_BANDS_HZ = ((0.5, 4.0), (4.0, 8.0), (8.0, 13.0), (13.0, 30.0), (30.0, 45.0))
FILTER_ORDER = 4
RELATIVE_FLOOR = 1e-10  # of a band's mean variance; keeps a flat window's covariance positive definite
MIN_SIGNAL_FRACTION = 0.1  # about 1 in unfiltered EEG, and under 0.01 in a band that a filter has removed
SIGNAL_FRACTION_WINDOWS = 64
BLOCK_VALUES = 1_000_000  # samples that are filtered at a time


class Riemann(Model):
    """A logistic or ridge regression on each band's covariance in tangent space (Barachant et al. 2012), from
    pyRiemann.

    `bands` is `clinical`, or names with `[low, high]`. By default their edges are 0.5, 4, 8, 13, 30 and 45
    Hz. `regularization` is the weight of the L2 penalty: scikit-learn's `alpha`, or 1 / `C`.
    """

    libraries = ("pyriemann",)

    def __init__(
        self,
        spec: ModelSpec,
        *,
        bands: Edges | None = None,
        regularization: Annotated[float, Field(gt=0)] = 1.0,
    ) -> None:
        super().__init__(spec)
        import_extra("pyriemann", "riemann")
        if spec.n_times < 2:
            raise ValueError(
                f"a covariance needs 2 samples, and a window has {spec.n_times}. Raise window_s."
            )
        self.regularization = regularization
        if bands is None:
            self.bands_hz = [(low, high) for low, high in DEFAULT_BANDS_HZ if low < spec.sfreq / 2]
        else:
            named = resolve_bands(bands, Spec(1, spec.n_chans, spec.sfreq, paper_bands(spec.sfreq)))
            self.bands_hz = [(band.low_hz, band.high_hz) for band in reversed(named)]
            self.preprocess = list_band_steps(bands, named)

    def build(self) -> Any:
        if self.spec.n_outputs == 1:
            linear = Ridge(alpha=self.regularization)
        else:
            linear = LogisticRegression(C=1 / self.regularization, class_weight="balanced", max_iter=1000)
        return make_pipeline(FilterBankTangentSpace(self.bands_hz, self.spec.sfreq), linear)


class FilterBankTangentSpace(TransformerMixin, BaseEstimator):
    """Map (windows, channels, time) to the concatenated tangent vectors of each band's covariance.

    Each band's tangent space lies at the Riemannian mean of the covariances that `fit` receives. A band that
    preprocessing has removed is left out: its filter returns only transients at the windows' edges, which the
    tangent space would scale up to the size of the other bands.

    Parameters
    ----------
    bands_hz : list of (float, float)
        Each band's low and high edge.
    sfreq : float
        The sampling rate, in Hz.
    """

    def __init__(self, bands_hz: list[tuple[float, float]], sfreq: float) -> None:
        self.bands_hz = bands_hz
        self.sfreq = sfreq

    def fit(self, X: np.ndarray, y: Any = None) -> "FilterBankTangentSpace":
        self.fit_transform(X)
        return self

    def fit_transform(self, X: np.ndarray, y: Any = None) -> np.ndarray:
        from pyriemann.tangentspace import TangentSpace

        sample = np.asarray(X[:: max(1, len(X) // SIGNAL_FRACTION_WINDOWS)], np.float64)
        occupied = [band for band in self.bands_hz if _contains_signal(sample, *band, self.sfreq)]
        self.bands_hz_ = occupied or self.bands_hz
        self.floors_, self.references_, vectors = [], [], []
        for band in self.bands_hz_:
            covariances = _estimate_covariances(X, *band, self.sfreq)
            mean_variance = np.einsum("wcc->wc", covariances).mean() or 1.0
            self.floors_.append(RELATIVE_FLOOR * mean_variance * np.eye(X.shape[1]))
            space = TangentSpace(metric="riemann")
            vectors.append(space.fit_transform(covariances + self.floors_[-1]))
            self.references_.append(space.reference_)  # an array is stored alike by every pyRiemann version
        return np.hstack(vectors)

    def transform(self, X: np.ndarray) -> np.ndarray:
        from pyriemann.geometry.tangentspace import tangent_space

        return np.hstack(
            [
                tangent_space(_estimate_covariances(X, *band, self.sfreq) + floor, reference)
                for band, floor, reference in zip(self.bands_hz_, self.floors_, self.references_, strict=True)
            ]
        )


def _filter_band(windows: np.ndarray, low_hz: float, high_hz: float, sfreq: float) -> np.ndarray:
    """Filter as ``mne.filter.filter_data(method="iir")`` does, without an edge at 0 Hz or above Nyquist."""
    edges = [hz for hz in (low_hz, high_hz) if 0 < hz < sfreq / 2]
    if not edges:
        return windows
    kind = "bandpass" if len(edges) == 2 else "highpass" if low_hz else "lowpass"
    sections = signal.butter(FILTER_ORDER, np.squeeze(edges), kind, fs=sfreq, output="sos")
    return signal.sosfiltfilt(sections, windows, padlen=windows.shape[-1] - 1)


def _contains_signal(windows: np.ndarray, low_hz: float, high_hz: float, sfreq: float) -> bool:
    """Whether the power inside the band, by a tapered periodogram, accounts for its filter's output."""
    hz, density = signal.periodogram(windows, sfreq, "hann")
    band_power = density[..., (low_hz <= hz) & (hz <= high_hz)].sum(-1).mean() * hz[1]
    return band_power > MIN_SIGNAL_FRACTION * _filter_band(windows, low_hz, high_hz, sfreq).var(-1).mean()


def _estimate_covariances(windows: np.ndarray, low_hz: float, high_hz: float, sfreq: float) -> np.ndarray:
    """Return (windows, channels, channels). Shrinkage keeps them invertible after an average reference."""
    from pyriemann.estimation import Covariances

    block_size, covariances = max(1, BLOCK_VALUES // windows[0].size), []
    for start in range(0, len(windows), block_size):
        block = np.asarray(windows[start : start + block_size], np.float64)
        covariances.append(Covariances("oas").transform(_filter_band(block, low_hz, high_hz, sfreq)))
    return np.concatenate(covariances)
