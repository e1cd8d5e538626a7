"""Orthogonal filter pairs as lattices of rotations (Vaidyanathan and Hoang 1988).

K angles give two filters of 2K taps. Any angles give an orthogonal pair, and the sum of the angles alone
decides the gains at 0 Hz.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def compute_lattice_taps(angles: Tensor) -> Tensor:
    """(..., K) angles -> (..., 2, 2K) low-pass and high-pass."""
    cos, sin = angles.cos(), angles.sin()
    rotations = torch.stack((cos, sin, -sin, cos), -1).unflatten(-1, (2, 2)).unbind(-3)
    pair = rotations[0]
    for rotation in rotations[1:]:
        low, high = pair.unbind(-2)
        delayed = torch.stack((F.pad(low, (0, 2)), F.pad(high, (2, 0))), -2)
        # Not a matrix product, which autocast and TF32 would round.
        pair = (rotation[..., None] * delayed[..., None, :, :]).sum(-2)
    return pair


def is_orthogonal(taps: Tensor) -> bool:
    """Whether the (2, length) pair is orthonormal to its own shifts by two."""
    products = F.conv1d(taps[:, None], taps[:, None], stride=2, padding=taps.shape[1] - 2)
    products[:, :, products.shape[2] // 2] -= torch.eye(2)
    return bool(products.abs().max() < 1e-6)


def compute_lattice_angles(low: Tensor) -> Tensor:
    """Return the angles whose lattice has this orthogonal low-pass, by undoing one rotation at a time."""
    taps, angles = low.numpy().copy(), []
    while len(taps) > 2:
        taps = _restore_orthogonality(taps)  # or rounding errors grow with each step of a long filter
        high = taps[::-1] * np.resize([-1, 1], len(taps))
        i = int(abs(taps[1]) + abs(high[1]) > abs(taps[0]) + abs(high[0]))
        angle = math.atan2(-high[i], taps[i])
        taps = (math.cos(angle) * taps - math.sin(angle) * high)[:-2]
        angles.append(angle)
    return torch.tensor([math.atan2(taps[1], taps[0]), *reversed(angles)], dtype=torch.float64)


def _restore_orthogonality(taps: np.ndarray) -> np.ndarray:
    """Remove rounding errors by Newton steps, in which each tap moves in proportion to its size."""
    for _ in range(3):
        padded = np.pad(taps, len(taps))
        lags = range(0, len(taps), 2)
        slopes = np.array(
            [(np.roll(padded, lag) + np.roll(padded, -lag))[len(taps) : -len(taps)] for lag in lags]
        )
        errors = slopes @ taps / 2 - np.eye(len(lags))[0]
        slopes *= abs(taps)
        sizes = np.linalg.norm(slopes, axis=1) + 1e-300
        taps = taps - abs(taps) * np.linalg.lstsq(slopes / sizes[:, None], errors / sizes)[0]
    return taps


def compute_lower_share(low: Tensor) -> float:
    """Return the share of a filter's energy that lies in the lower half of the spectrum."""
    lags = torch.arange(len(low), dtype=low.dtype)
    return float(low @ torch.sinc((lags - lags[:, None]) / 2) @ low / (2 * low @ low))
