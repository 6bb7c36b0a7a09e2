"""Fits the preprocessing. It is given a fold's training rows, and so can learn from nothing else."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.errors import UserError
from deltasweep.portable.encoder import CategoryCoding, Encoder, NumberCoding, TargetCoding, ramps
from deltasweep.settings import EncodeSettings


def fit_encoder(training: pd.DataFrame, settings: EncodeSettings) -> Encoder:
    return Encoder(
        tuple(
            _fit_categories(column, settings) if column.dtype == "category" else _fit_numbers(column, settings)
            for _, column in training.items()
        )
    )


def fit_target_coding(values: NDArray[np.floating], transform: str | None = None) -> TargetCoding:
    exact = np.asarray(values, dtype=np.float64)
    log = transform == "log"
    if log:
        if (exact <= 0).any():
            raise UserError(f"data.transform=log needs targets above 0, but one is {exact.min():g}. Leave it out.")
        exact = np.log(exact)
    center, scale = _mean_and_std(exact)
    if _is_constant(center, scale):  # whatever the network then says, the prediction is the constant
        scale = 1e-12 * abs(center) or 1e-12
    return TargetCoding(center, scale, log)


def _mean_and_std(values: NDArray[np.float64]) -> tuple[float, float]:
    """Squares of 1e300 overflow and those of 1e-300 vanish, so work in units of a power of two, which is exact."""
    _, exponent = np.frexp(np.abs(values).max())
    small = np.ldexp(values, -exponent)
    return float(np.ldexp(small.mean(), exponent)), float(np.ldexp(small.std(), exponent))


def _is_constant(center: float, scale: float) -> bool:
    """Apart from rounding."""
    return scale <= 1e-12 * abs(center)


def _fit_numbers(column: pd.Series, settings: EncodeSettings) -> NumberCoding:
    raw = column.to_numpy()
    gaps = np.isnan(raw)
    known = raw[~gaps] if not gaps.all() else np.zeros(1)
    median = float(np.median(known))
    values = np.where(gaps, median, raw)
    center, scale = _mean_and_std(values)
    if settings.scaling == "robust" and len(np.unique(known)) > 2:
        low, high = np.quantile(known, [0.25, 0.75])
        center, scale = median, float(high - low) / 1.349 or scale  # equal to std for normal data
    if _is_constant(center, scale):
        scale = max(1.0, 1e-12 * abs(center))
    knots = np.unique(np.quantile(known, np.linspace(0, 1, settings.bins + 1), method="nearest")).tolist()
    if len(knots) < 3:
        knots = []
    means = ramps(values[:, None], knots).mean(0).tolist()
    flag = settings.flag_gaps and bool(gaps.sum() >= settings.min_count)
    return NumberCoding(column.name, median, center, scale, settings.clip, knots, means, flag)


def _fit_categories(column: pd.Series, settings: EncodeSettings) -> CategoryCoding:
    keys, codes = column.cat.categories.to_numpy(), column.cat.codes.to_numpy()
    counts = np.bincount(codes + 1, minlength=len(keys) + 1)[1:]
    common = counts >= settings.min_count
    rare = (counts > 0) & ~common
    sizes = [*counts[common], *([counts[rare].sum()] if rare.any() or not common.any() else [])]
    shares = [float(size / max(counts.sum(), 1)) for size in sizes]
    flag = settings.flag_gaps and bool((codes < 0).sum() >= settings.min_count)
    return CategoryCoding(column.name, keys[common].tolist(), keys[rare].tolist(), shares, flag)
