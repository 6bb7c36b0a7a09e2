"""Fits the coding of a number target."""

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.columns.number import is_constant, mean_and_std
from deltasweep.errors import UserError
from deltasweep.portable.encoder import TargetCoding


def fit_target_coding(values: NDArray[np.floating], transform: str | None = None) -> TargetCoding:
    exact = np.asarray(values, dtype=np.float64)
    log = transform == "log"
    if log:
        if (exact <= 0).any():
            raise UserError(f"data.transform=log needs targets above 0, but one is {exact.min():g}. Leave it out.")
        exact = np.log(exact)
    center, scale = mean_and_std(exact)
    if is_constant(center, scale):  # whatever the network then says, the prediction is the constant
        scale = 1e-12 * abs(center) or 1e-12
    return TargetCoding(center, scale, log)
