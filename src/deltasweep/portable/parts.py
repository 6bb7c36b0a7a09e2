"""The fits that a model is made of, each an encoder with networks or trees, and their weighted mean."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns.base import Coder, Coding
from .networks import Array, Networks
from .regression import TargetCoding
from .survival import Periods
from .trees import Trees

AnyTargetCoding = TargetCoding | Periods  # how one fold's network sees the target
Predictor = Networks | Trees  # a linear model is a network with no hidden layer


@dataclass(frozen=True)
class Encoder:
    """One fit's preprocessing of the columns. `deltasweep.data` fits it."""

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


@dataclass(frozen=True)
class Part:
    """One fit with its own encoding. A bag or a blend has several."""

    weight: float
    encoder: Encoder
    predictor: Predictor
    target_coding: AnyTargetCoding | None = None  # None if the predictor's outputs are the model's

    def outputs(self, x: NDArray[np.floating]) -> Array:
        """Of encoded rows: probabilities, or values in the target's units."""
        return self.decoded(self.predictor.outputs(x))

    def decoded(self, outputs: Array) -> Array:
        return self.target_coding.decode(outputs) if self.target_coding else outputs

    @property
    def width(self) -> int:
        """The most numbers that one row takes at once."""
        return max(self.encoder.width, self.predictor.width)

    @property
    def networks(self) -> Networks:
        if not isinstance(self.predictor, Networks):
            raise AttributeError("This part has trees. Look in its predictor.")
        return self.predictor


def distinct_encoders(parts: Sequence[Part]) -> tuple[list[Encoder], list[int]]:
    """Each encoder once, and for each part the place of its own."""
    encoders: list[Encoder] = []
    for part in parts:
        if part.encoder not in encoders:
            encoders.append(part.encoder)
    return encoders, [encoders.index(part.encoder) for part in parts]


def _distinct_codings(parts: Sequence[Part]) -> list[Coding]:
    """Each once. Those of one column, and the columns of one kind, are neighbours, so that they can be joined."""
    by_column: dict[str, list[Coding]] = defaultdict(list)
    for part in parts:
        for coding in part.encoder.codings:
            if coding not in by_column[coding.column]:
                by_column[coding.column].append(coding)
    return sorted((each for codings in by_column.values() for each in codings), key=lambda each: type(each).__name__)


class WeightedMean:
    """The parts' mean output. One encoder has each of their codings once, and every part picks its inputs from it."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._total_weight = sum(part.weight for part in parts)
        codings = _distinct_codings(parts)
        self._encoder = Encoder(tuple(codings))
        ends = np.cumsum([coding.width for coding in codings])
        placed: dict[str, list[tuple[Coding, range]]] = defaultdict(list)  # by column, since codings have no hash
        for coding, end in zip(codings, ends, strict=True):
            placed[coding.column].append((coding, range(end - coding.width, end)))

        def inputs_of(coding: Coding) -> range:
            return next(inputs for each, inputs in placed[coding.column] if each == coding)

        self._inputs = [np.array([n for each in part.encoder.codings for n in inputs_of(each)]) for part in parts]

    @cached_property
    def width(self) -> int:
        """The most numbers that one row takes at once. An input is in float32, and counts half."""
        return max(self._encoder.width // 2, *(part.width for part in self._parts))

    def outputs(self, features: pd.DataFrame) -> Array:
        x = self._encoder.encode(features)
        mean = np.zeros((len(features), 1))
        for part, inputs in zip(self._parts, self._inputs, strict=True):
            mean = mean + part.weight / self._total_weight * part.outputs(x.take(inputs, axis=1))
        return mean
