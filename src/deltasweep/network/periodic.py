"""A periodic embedding of each number, beside its derivatives (after Gorishniy and others, 2022).

Cosines with learnt frequencies and phases are mixed into a few more inputs. With them, the first layer can tell apart
values that lie close together.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from deltasweep.settings.size import EMBEDDED, WAVES

Numbers = Float[Tensor, "member number row"]
Embedded = Float[Tensor, "member embedded row"]


class Embedding(NamedTuple):
    frequencies: Tensor  # member, number, wave, 1
    phases: Tensor  # member, number, wave, 1
    mix: Tensor  # member, number, embedded, wave


class Waves(NamedTuple):
    """What the forward pass keeps for the backward one."""

    turns: Tensor  # 2 pi x: member, number, 1, row
    angles: Tensor  # member, number, wave, row
    cosines: Tensor


def random_start(numbers: int, scale: float, random: np.random.Generator) -> Embedding:
    """One member. A frequency counts the waves within one unit of the scaled number."""
    frequencies = scale * random.normal(size=(1, numbers, WAVES, 1))
    phases = random.uniform(-math.pi, math.pi, frequencies.shape)
    mix = random.uniform(-1, 1, (1, numbers, EMBEDDED, WAVES)) / math.sqrt(WAVES)
    return Embedding(*(torch.from_numpy(each).float() for each in (frequencies, phases, mix)))


def forward(embedding: Embedding, x: Numbers) -> tuple[Embedded, Waves]:
    turns = 2 * math.pi * x[:, :, None]
    angles = (embedding.frequencies * turns).add_(embedding.phases)  # t = 2 pi f x + phase
    cosines = angles.cos()
    e = embedding.mix @ cosines  # e = M cos t
    return e.flatten(1, 2), Waves(turns, angles, cosines)


def backward(embedding: Embedding, kept: Waves, de: Embedded) -> Embedding:
    """The gradients, from dJ/de. The angles are overwritten."""
    de = de.unflatten(1, (-1, EMBEDDED))
    d_mix = de @ kept.cosines.mT  # dJ/dM = sum de (cos t)^T
    dt = kept.angles.sin_().mul_(-embedding.mix.mT @ de)  # dt = -(M^T de) * sin t
    d_phases = dt.sum(-1, keepdim=True)  # dJ/dphase = sum dt
    d_frequencies = dt.mul_(kept.turns).sum(-1, keepdim=True)  # dJ/df = sum dt 2 pi x
    return Embedding(d_frequencies, d_phases, d_mix)
