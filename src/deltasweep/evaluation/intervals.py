"""How far a score can be trusted: intervals on test metrics."""

import numpy as np
from scipy.special import expit, logit, stdtrit

from deltasweep.evaluation.metrics import Array, Labels, scores, weighted_scores

_DRAWS = 400
_VALUES_AT_ONCE = 2**20


def intervals(labels: Labels, probabilities: Array, threshold: float, groups: Labels) -> dict[str, tuple[float, float]]:
    """95% intervals. The standard error comes from resampling whole groups, so repeats add no certainty.

    Plain percentile intervals are too narrow on small test sets, and shrink to a point at 100%. So the
    standard error goes into Wilson's interval for shares, a logit interval for the AUC and a log interval
    for the log loss, each with Student's t and the jackknife's small-sample factor for the number of groups.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    count = groups.max() + 1
    if count < 2:
        return {}
    random, step = np.random.default_rng(0), max(1, _VALUES_AT_ONCE // len(labels))
    parts = []
    for start in range(0, _DRAWS, step):
        drawn = random.multinomial(count, np.full(count, 1 / count), min(step, _DRAWS - start))
        parts.append(weighted_scores(labels, probabilities, threshold, drawn[:, groups].astype(float)))
    sizes = np.bincount(groups)
    effective = max(2, sizes.sum() ** 2 / (sizes**2).sum())  # unequal groups count for fewer (Kish)
    t = float(stdtrit(effective - 1, 0.975))
    rarest = min(len(np.unique(groups[labels == label])) for label in np.unique(labels))
    found = {}
    for name, value in scores(labels, probabilities, threshold).items():
        draws = np.concatenate([part[name] for part in parts])
        if not np.isfinite(value):
            continue
        error = float(np.nanstd(draws) * effective / (effective - 1))
        if name == "log_loss":
            spread = np.exp(t * error / value) if value else 1
            found[name] = (value / spread, value * spread)
        elif not (error > 1e-12 and 0 < value < 1):  # no spread to go by, so count the groups that could err
            found[name] = _wilson(value, count if name == "accuracy" else rarest, t)
        elif name == "roc_auc":
            low, high = expit(logit(value) + np.array([-t, t]) * error / (value * (1 - value)))
            found[name] = (low, high)
        else:
            found[name] = _wilson(value, value * (1 - value) / error**2, t)
    return {name: (float(low), float(high)) for name, (low, high) in found.items()}


def _wilson(share: float, trials: float, t: float) -> tuple[float, float]:
    center = (share + t * t / (2 * trials)) / (1 + t * t / trials)
    half = t * np.sqrt(share * (1 - share) / trials + (t / (2 * trials)) ** 2) / (1 + t * t / trials)
    return max(0, min(share, center - half)), min(1, max(share, center + half))
