"""Each channel's bursts and asymmetries, which a spectrum does not show."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from stsenet.stages import Count, Spec
from stsenet_plugins.pooling.matrices import MIN_VARIANCE
from stsenet_plugins.pooling.whitened import ChannelPooling, Loading

OCTAVES_HZ = (32, 16, 8, 4, 2, 1)
BANDWIDTHS = (0.17, 0.35)
"""A wavelet's standard deviation in frequency over its centre, in the first and in the second order."""
SCALE_COUNT = 5
MIN_AMPLITUDE = MIN_VARIANCE**0.5


class Scattering(ChannelPooling):
    """Each channel's log wavelet scattering of the first and second order (Andén and Mallat 2014).

    The first order is the mean envelope under Gaussian wavelets at two centres an octave, from 32 down to 0.7
    Hz. The second order is the mean envelope of each such envelope, at octaves from a quarter of its own down
    to 0.25 Hz, relative to the first order. Each envelope's root mean square over its mean is added.
    """

    def __init__(self, spec: Spec, *, loading: Loading = 0.3, whiten: bool = False, width: Count = 2) -> None:
        super().__init__(spec, width, whiten, loading)
        self.out_features = self.width * sum(2 * (2 + len(_list_modulations(hz))) for hz in OCTAVES_HZ)

    def summarize(self, x: Tensor, band: int) -> Tensor:
        sample_count = int(x.shape[3])
        duration_s = sample_count * self.spec.bands[band].stride / self.spec.sfreq
        ramp = torch.linspace(0, 1, sample_count, dtype=x.dtype, device=x.device)
        spectrum = _compute_spectrum(x - (x[..., -1:] - x[..., :1]) * ramp)  # so that the ends meet
        values = []
        for hz in OCTAVES_HZ:
            envelopes = _compute_envelopes(spectrum, [hz, hz / 2**0.5], BANDWIDTHS[0], duration_s)
            modulations = _compute_envelopes(
                _compute_spectrum(envelopes), _list_modulations(hz), BANDWIDTHS[1], duration_s
            )
            first = envelopes.mean(-1, keepdim=True)
            others = torch.cat((envelopes.square().mean(-1, keepdim=True).sqrt(), modulations.mean(-1)), -1)
            values.append(torch.cat((first, others / first), -1).flatten(3))
        return torch.cat(values, 3).log()


class Shape(ChannelPooling):
    """The skewness, kurtosis and sparsity of each channel's slope and curvature, at five dyadic scales."""

    def __init__(self, spec: Spec, *, loading: Loading = 0.3, whiten: bool = False, width: Count = 2) -> None:
        super().__init__(spec, width, whiten, loading)
        self.out_features = self.width * 6 * SCALE_COUNT

    def summarize(self, x: Tensor, band: int) -> Tensor:
        values = []
        for _ in range(SCALE_COUNT):
            x = F.pad(x, (0, max(0, 4 - int(x.shape[3]))))  # a short window still has a curvature
            slope = x.diff()
            for signal in (slope, slope.diff()):
                square = signal.square()
                variance = square.mean(3) + MIN_VARIANCE
                values += [
                    ((square * signal).mean(3) / variance**1.5).asinh(),
                    (square.square().mean(3) / variance**2).log1p(),
                    signal.abs().mean(3) / variance.sqrt(),
                ]
            x = F.avg_pool2d(x, (1, 2))
        return torch.stack(values, 3)


def _list_modulations(octave_hz: float) -> list[float]:
    return [hz / 4 for hz in OCTAVES_HZ if hz <= octave_hz]


def _compute_spectrum(x: Tensor) -> Tensor:
    """(..., time) -> (..., frequencies, 2). A tone's coefficient is half its amplitude."""
    return torch.view_as_real(torch.fft.rfft(x, norm="forward"))


def _compute_envelopes(
    spectrum: Tensor, centres_hz: list[float], bandwidth: float, duration_s: float
) -> Tensor:
    """Return (..., centres, samples) moduli of the filtered signal, at twice the first centre's rate."""
    count = max(2, math.ceil(2 * centres_hz[0] * duration_s))
    frequencies_hz = torch.arange(count, dtype=spectrum.dtype, device=spectrum.device) / duration_s
    ratios = torch.stack([frequencies_hz / hz for hz in centres_hz])
    gains = (-((ratios - 1) / bandwidth).square() / 2).exp() * (ratios > 0)
    spectrum = F.pad(spectrum, (0, 0, 0, count - int(spectrum.shape[-2])))
    filtered = torch.view_as_complex(spectrum[..., None, :, :] * gains[..., None])
    analytic = torch.fft.ifft(filtered, norm="forward")
    return (analytic.real.square() + analytic.imag.square() + MIN_VARIANCE).sqrt()
