"""Test whether predictions go with the label once the confounds are accounted for."""

import numpy as np
import pandas as pd
from scipy import linalg, special

from stsenet.statistics.means import OVERLAP_FACTOR, ROUNDING_ERROR, compute_sign_p_value, estimate_mean


def compute_partial_p_value(
    outputs: np.ndarray, targets: np.ndarray, design: np.ndarray, subjects: np.ndarray, has_overlap: bool
) -> float:
    """Return the one-sided p of the covariance between outputs and targets, given the confounds.

    Both are replaced by their residuals on the confounds (Shah and Peters 2020), and the outputs by ranks
    too, so that no single subject decides.

    Parameters
    ----------
    outputs, targets : numpy.ndarray, shape (rows, outputs)
        A row is a subject's windows with one label and one value of the confounds.
    design : numpy.ndarray, shape (rows, regressors)
    subjects : numpy.ndarray of int, shape (rows,)
    has_overlap : bool
        As in `Design`.
    """
    basis, subject_count = linalg.orth(design), len(set(subjects))

    def fit_values(values: np.ndarray) -> np.ndarray:
        return np.tensordot(basis, np.tensordot(basis.T, values, 1), 1)

    ranks = pd.DataFrame(outputs - fit_values(outputs)).round(9).rank().to_numpy()
    ranks, errors = (ranks - fit_values(ranks)).round(9), (targets - fit_values(targets)).round(12)
    sums, factor = np.bincount(subjects, (ranks * errors).sum(axis=1)), OVERLAP_FACTOR if has_overlap else 1
    if sums.sum() <= 0 or len(targets) <= basis.shape[1]:
        return 1.0
    if subject_count < len(targets):  # a subject's rows are not independent
        p_value = estimate_mean(sums, np.arange(len(sums))).inflate(factor).compute_p_value() / 2
    else:
        # Few subjects may go against a confound, and their products alone would give a poor variance.
        free_count = len(targets) - basis.shape[1]
        covariances = fit_values(errors[:, :, None] * errors[:, None]) * len(targets) / free_count
        variance = factor * np.einsum("ni,nij,nj->n", ranks, covariances, ranks).clip(0).sum()
        p_value = special.stdtr(free_count, -sums.sum() / max(np.sqrt(variance), ROUNDING_ERROR))
    return float(max(p_value, compute_sign_p_value(subject_count)))
