"""The fits that a model is made of, and their weighted mean."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .encoder import Encoder
from .networks import Array, Networks
from .rules import AnyTargetCoding


@dataclass(frozen=True)
class Part:
    """One fit with its own encoding. A bag or a blend has several."""

    weight: float
    encoder: Encoder
    networks: Networks
    target_coding: AnyTargetCoding | None = None  # None if the networks' outputs are the model's

    def outputs(self, x: NDArray[np.floating]) -> Array:
        """Of encoded rows: probabilities, or values in the target's units."""
        outputs = self.networks.outputs(x)
        return self.target_coding.decode(outputs) if self.target_coding else outputs

    @property
    def width(self) -> int:
        """The most numbers that one row takes in any layer."""
        return int(max(max(W.shape[1:]) for W, _ in self.networks.layers))


def distinct_encoders(parts: Sequence[Part]) -> tuple[list[Encoder], list[int]]:
    """Each encoder once, and for each part the place of its own."""
    encoders: list[Encoder] = []
    for part in parts:
        if part.encoder not in encoders:
            encoders.append(part.encoder)
    return encoders, [encoders.index(part.encoder) for part in parts]


class WeightedMean:
    """The parts' mean output. Parts with equal encoders share the encoded rows."""

    def __init__(self, parts: Sequence[Part]) -> None:
        encoders, places = distinct_encoders(parts)
        self._groups: list[list[Part]] = [[] for _ in encoders]
        for part, place in zip(parts, places, strict=True):
            self._groups[place].append(part)
        self._total_weight = sum(part.weight for part in parts)

    def outputs(self, features: pd.DataFrame) -> Array:
        mean = np.zeros((len(features), 1))
        for group in self._groups:
            x = group[0].encoder.encode(features).astype(np.float64)
            for part in group:
                mean = mean + part.weight / self._total_weight * part.outputs(x)
        return mean
