"""Whether two cross-validated scores differ by more than noise."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

SIGNIFICANT = 0.05


def paired_p_value(ours: Sequence[float], theirs: Sequence[float], held_out_share: float) -> float:
    """Two-sided, by Nadeau and Bengio's corrected resampled t-test.

    Folds share training rows, so their scores are not independent, and the usual variance / n is too
    small. The correction adds variance x held-out rows / training rows.
    """
    differences = np.subtract(ours, theirs)
    differences = differences[np.isfinite(differences)]
    if len(differences) < 2 or np.allclose(ours, theirs, rtol=1e-7, atol=0, equal_nan=True):
        return 1.0
    variance = differences.var(ddof=1) * (1 / len(differences) + held_out_share / (1 - held_out_share))
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / np.sqrt(variance))) if variance else 0.0
