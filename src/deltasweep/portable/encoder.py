"""Fitted preprocessing of the columns and of a number target. `deltasweep.data` fits it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns.base import Coding
from .columns.category import CategoryCoding
from .columns.number import FARTHEST, NumberCoding, ramps

__all__ = ["FARTHEST", "LARGEST_LOG", "CategoryCoding", "Encoder", "NumberCoding", "TargetCoding", "ramps"]

LARGEST_LOG = 700.0  # keeps any prediction finite


@dataclass(frozen=True)
class Encoder:
    codings: tuple[Coding, ...]

    @property
    def width(self) -> int:
        return sum(coding.width for coding in self.codings)

    @property
    def input_columns(self) -> NDArray[np.intp]:
        """For each input, the place in `codings` of the column that it comes from."""
        return np.repeat(np.arange(len(self.codings)), [coding.width for coding in self.codings])

    def encode(self, features: pd.DataFrame) -> NDArray[np.float32]:
        x = np.empty((len(features), self.width), np.float32)
        start = 0
        for coding in self.codings:
            x[:, start : start + coding.width] = coding.inputs(features)
            start += coding.width
        return x


@dataclass(frozen=True)
class TargetCoding:
    """A number target, or its logarithm, as a network learns it: centred and scaled."""

    center: float
    scale: float
    log: bool

    def encode(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        exact = np.asarray(values, dtype=np.float64)
        if self.log:
            exact = np.log(exact)
        return (exact - self.center) / self.scale

    def decode(self, outputs: NDArray[np.floating]) -> NDArray[np.float64]:
        """In the target's own units. After a logarithm, that is an estimate of the median and not of the mean."""
        values = np.asarray(outputs, dtype=np.float64) * self.scale + self.center
        return np.exp(np.minimum(values, LARGEST_LOG)) if self.log else values
