"""A stack: fold x configuration x ensemble networks, in that order, along the first axis of one set of tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from deltasweep.network import costs, deltas
from deltasweep.network.activations import ACTIVATIONS, Activation
from deltasweep.network.deltas import Layer
from deltasweep.settings import ModelSettings
from deltasweep.training.arrays import Batch, FoldArrays

_VALUES_PER_PASS = 2**20  # scoring many rows goes in slices of about this many activations


@dataclass(frozen=True)
class Stack:
    layers: list[Layer]
    shape: tuple[int, int, int]  # folds, configurations, ensemble
    activation: Activation
    cost: costs.Cost

    @classmethod
    def start(cls, rows: FoldArrays, model: ModelSettings, configurations: int, seed: int, like: Tensor) -> "Stack":
        """A member's start comes from the seed, its fold and its place in the ensemble, and nothing else."""
        classes = len(rows.classes)
        members = []
        for fold, width in enumerate(rows.widths):
            sizes = [width, *model.hidden, costs.output_units(classes)]
            ensemble = [
                deltas.random_start(sizes, np.random.default_rng([seed, fold, 1 + n])) for n in range(model.ensemble)
            ]
            for layers in ensemble:  # a padded input is 0, so its weight of 0 never moves
                layers[0] = Layer(pad(layers[0].W, (0, rows.x.shape[2] - width)), layers[0].b)
            members += ensemble * configurations
        return cls(
            [
                Layer(torch.cat([W for W, _ in layer]).to(like), torch.cat([b for _, b in layer]).to(like))
                for layer in zip(*members, strict=True)
            ],
            (len(rows.widths), configurations, model.ensemble),
            ACTIVATIONS[model.activation],
            costs.cost_for(model.output, model.cost, classes),
        )

    @property
    def parameters(self) -> list[Tensor]:
        return [tensor for layer in self.layers for tensor in layer]

    def per_member(self, values: Tensor | Sequence[float]) -> Tensor:
        """One value for each configuration, spread to shape (member, 1, 1)."""
        tensor = torch.as_tensor(values, dtype=self.layers[0].W.dtype, device=self.layers[0].W.device)
        return tensor.view(1, -1, 1).expand(self.shape).reshape(-1, 1, 1)

    def by_fold(self, z: Tensor) -> Tensor:
        """(member, output, row) as (fold, member, output, row), to meet labels that go by fold."""
        return z.view(self.shape[0], -1, *z.shape[1:])

    def forward(self, x: Tensor) -> tuple[list[Tensor], Tensor]:
        return deltas.forward(self.layers, x, self.activation)

    def logits(self, x: Tensor) -> Tensor:
        """z alone, without ever holding the activations of all rows."""
        rows = max(256, _VALUES_PER_PASS // sum(b.numel() for _, b in self.layers))
        return torch.cat([self.forward(part)[1] for part in x.split(rows, -1)], -1)

    def row_costs(self, z: Tensor, y: Tensor) -> Tensor:
        """Shape (fold, member, row)."""
        return self.cost.per_row(self.by_fold(z), y)

    def gradients(self, a: list[Tensor], z: Tensor, batch: Batch, lambda_over_m: Tensor) -> list[Tensor]:
        """dJ by each of `parameters`, from a forward pass over the batch."""
        d = self.cost.delta(self.by_fold(z), batch.y).mul_(batch.share).view_as(z)
        gradients, _ = deltas.backward(self.layers, a, d, self.activation)
        deltas.add_penalty_gradient(gradients, self.layers, lambda_over_m)
        return [tensor for layer in gradients for tensor in layer]
