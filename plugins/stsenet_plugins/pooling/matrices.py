"""Functions of covariance matrices. Those that `forward` uses need no eigendecomposition."""

import math

import numpy as np
import torch
from numpy.polynomial import chebyshev, polynomial
from torch import Tensor

MIN_VARIANCE = 1e-6
"""Added to each variance, so that a flat signal has a logarithm. Stages receive about unit variance."""
MIN_LOADING = 1e-3

_NODES = (chebyshev.chebpts2(7) + 1) / 2
_COEFFICIENTS = polynomial.polyfit(_NODES, np.log(2 - _NODES), 6).tolist()  # log(2 - x) on [0, 1], ± 3e-6


def compute_mean_variance(covariances: Tensor) -> Tensor:
    """Return the mean of the diagonal of (..., n, n) matrices, as (..., 1, 1)."""
    return (covariances * create_identity(covariances)).sum((-2, -1), keepdim=True) / covariances.shape[-1]


def load_diagonal(covariances: Tensor, loading: float, offset: float = 0.0) -> Tensor:
    """Add `loading` times their mean variance, and `offset`, to the diagonal of (..., n, n) matrices."""
    increment = loading * compute_mean_variance(covariances) + offset
    return covariances + increment * create_identity(covariances)


def compute_logarithm(covariances: Tensor) -> Tensor:
    """Return the logarithm of ``load_diagonal(covariances, MIN_LOADING)``, by matrix products alone.

    For a matrix X of unit trace, X ← X (2I - X) converges to I, and doubles the small eigenvalues at each
    step. All factors commute, so log X = -Σ log(2I - X). Their eigenvalues lie in [1, 2], where a polynomial
    gives the logarithm. The loading bounds the number of steps. Unlike `eigh`, this exports to ONNX, needs
    no synchronisation with the host, and has finite gradients at repeated eigenvalues.

    Parameters
    ----------
    covariances : torch.Tensor of shape (..., n, n)
        Symmetric and positive semi-definite, with a positive trace.
    """
    size, identity = int(covariances.shape[-1]), create_identity(covariances)
    loaded = load_diagonal(covariances, MIN_LOADING).reshape(-1, size, size)
    trace = size * compute_mean_variance(loaded)
    step_count = math.ceil(math.log2(6 * size / MIN_LOADING))  # leaves I - X below exp(-6)
    c0, c1, c2, c3, c4, c5, c6 = _COEFFICIENTS
    # Each step adds X - X² to X, so the sum of all terms c1 X is that of c1 X², plus c1 (last X - first X).
    quadratic, quartic = (c1 + c2) * identity, c4 * identity
    x = loaded / trace
    total = c1 * x + (trace.log() - step_count * c0) * identity
    for _ in range(step_count):
        square = x.bmm(x)
        high_terms = quartic.add(x, alpha=c5).add(square, alpha=c6)
        total = total.baddbmm(square, quadratic.add(x, alpha=c3).baddbmm(square, high_terms), alpha=-1)
        x = square.lerp(x, 2.0)
    return (total - c1 * x + (x - identity)).reshape(covariances.shape)  # the last log X is X - I


def compute_whitening(log_covariances: Tensor) -> Tensor:
    """Return the symmetric inverse square root of (..., n, n) covariances, given their logarithms."""
    return torch.linalg.matrix_exp(-log_covariances.cpu().double() / 2)


def create_identity(matrices: Tensor) -> Tensor:
    """Return the (n, n) identity, with the dtype and device of (..., n, n) matrices."""
    return torch.eye(int(matrices.shape[-1]), dtype=matrices.dtype, device=matrices.device)
