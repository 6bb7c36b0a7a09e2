"""Fitted preprocessing of the columns. `deltasweep.data` fits it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns.base import Coder, Coding
from .columns.category import CategoryCoding
from .columns.number import FARTHEST, NumberCoding, ramps
from .regression import LARGEST_LOG, TargetCoding

__all__ = ["FARTHEST", "LARGEST_LOG", "CategoryCoding", "Encoder", "NumberCoding", "TargetCoding", "ramps"]


@dataclass(frozen=True)
class Encoder:
    codings: tuple[Coding, ...]

    @cached_property
    def width(self) -> int:
        return sum(coding.width for coding in self.codings)

    @property
    def input_columns(self) -> NDArray[np.intp]:
        """For each input, the place in `codings` of the column that it comes from."""
        return np.repeat(np.arange(len(self.codings)), [coding.width for coding in self.codings])

    def encode(self, features: pd.DataFrame) -> NDArray[np.float32]:
        x = np.empty((len(features), self.width), np.float32)
        start = 0
        for coder in self._coders:
            x[:, start : start + coder.width] = coder.inputs(features)
            start += coder.width
        return x

    @cached_property
    def _coders(self) -> list[Coder]:
        runs = [list(neighbours) for _, neighbours in groupby(self.codings, type)]
        return [coder for run in runs for coder in run[0].together(run)]
