"""The network as an `nn.Module`, whose backward pass is the hand-written deltas."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from deltasweep.errors import UserError
from deltasweep.network import autograd, deltas
from deltasweep.network.activations import ACTIVATIONS, Activation
from deltasweep.network.costs import Cost
from deltasweep.network.last_layer import OUTPUTS, ClassLayer, LastLayer, NumberLayer
from deltasweep.network.own import activation_of, as_activation, check_activation, check_cost, table_for
from deltasweep.portable.model import Model
from deltasweep.portable.networks import Networks
from deltasweep.settings import ModelSettings


class Network(nn.Module):
    """A classifier with `hidden` layers; with none it is one neuron. Calling it gives the logits.

    With `output="linear"`, or no classes, it predicts a number, and calling it gives that number. With
    `cost="poisson"` too, or `output="exp"`, it gives the number's logarithm.
    The start weights come from `seed`, or else from PyTorch's global generator. `activation` and `cost` may be your
    own, whose derivatives are then checked. `norm` and `skip` are as the keys of `model`.
    """

    def __init__(
        self,
        inputs: int,
        hidden: Sequence[int] = (16,),
        classes: int = 2,
        *,
        activation: str | Activation = "sigmoid",
        output: str = "sigmoid",
        cost: str | Cost | None = None,
        norm: str | None = "none",
        skip: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if output == "exp":
            output, cost = "linear", "poisson"
        if output == "linear":
            if classes > 2:
                raise UserError(f"A linear output predicts one number, not {classes} classes.")
            classes, output = 0, "sigmoid"
        if inputs < 1 or classes < 0 or classes == 1:
            raise UserError(f"A network needs an input, and two classes or none, not {inputs} and {classes}.")
        self._last = last = ClassLayer(tuple(map(str, range(classes)))) if classes else NumberLayer()
        if isinstance(cost, str) and ":" not in cost and cost not in last.costs:
            raise UserError(f"The cost of this output must be {' or '.join(last.costs)}, not {cost!r}.")
        keys = {"hidden": tuple(hidden), "activation": activation, "output": output, "norm": norm, "skip": skip}
        self.settings = model = ModelSettings.of(keys | {"cost": cost or last.costs[0]})
        check_activation(model.activation)
        labels = torch.from_numpy(np.arange(4 * classes) % classes if classes else np.linspace(-3, 3, 8))
        check_cost(model.cost, last.cost(model), last.targets(labels).T, last.units)
        self.classes = classes
        if seed is None:
            seed = int(torch.randint(2**31, (), device="cpu"))
        start = deltas.random_start([inputs, *hidden, last.units], np.random.default_rng(seed))
        self.weights = nn.ParameterList(W[0] for W, _ in start)  # unit, input
        self.biases = nn.ParameterList(b[0, :, 0] for _, b in start)  # unit
        self.gains = nn.ParameterList(torch.ones(units) for units in model.normed)
        self.shifts = nn.ParameterList(torch.zeros(units) for units in model.normed)
        self.start_rows: NDArray[np.uint64] | None = np.empty(0, np.uint64)  # that its start weights have learnt from
        self.to(torch.get_default_device(), torch.get_default_dtype())

    @classmethod
    def of_layers(
        cls,
        layers: Sequence[tuple[NDArray[Any], NDArray[Any]]],
        classes: int,
        activation: str | Activation = "sigmoid",
        output: str = "sigmoid",
        **wiring: Any,
    ) -> "Network":
        """A network with copies of these weights (unit, input) and biases (unit), the first layer first."""
        if not layers or any(np.ndim(W) != 2 for W, _ in layers):
            raise UserError("A network needs one or more layers, each with weights of shape (unit, input).")
        inputs = np.shape(layers[0][0])[1]
        hidden = [len(W) for W, _ in layers[:-1]]
        network = cls(inputs, hidden, classes, activation=activation, output=output, seed=0, **wiring)
        for n, (W, b) in enumerate(layers):
            shapes = tuple(network.weights[n].shape), tuple(network.biases[n].shape)
            if (np.shape(W), np.shape(b)) != shapes:
                raise UserError(f"Layer {n + 1} needs W and b of shapes {shapes}, not {np.shape(W), np.shape(b)}.")
            network.weights[n].detach().copy_(torch.tensor(W))
            network.biases[n].detach().copy_(torch.tensor(b))
        return network

    @classmethod
    def from_model(cls, model: Model, member: int = 0) -> "Network":
        """One of a stored model's networks. An ensemble, a bag or a blend has several, which `member` counts.

        Its inputs are encoded rows: `model.encoder.encode(model.schema.features(frame))`, or with the encoder of
        the member's own part. A linear output is the standardised target.
        """
        members = [(networks, n) for networks in model.networks for n in range(networks.members)]
        if not members:
            raise UserError("This model has only trees.")
        if not 0 <= member < len(members):
            raise UserError(f"The model's members are numbered from 0 to {len(members) - 1}, so there is no {member}.")
        networks, n = members[member]
        layers = [(W[n], b[n]) for W, b in networks.layers]
        if model.target.width > max(len(model.target.classes), 1):
            raise UserError("A Network predicts a class or a number. This model's weights are in its parts' networks.")
        if networks.embedding:
            raise UserError("A Network has no periodic embedding. Train that model with model.frequency_scale=null.")
        activation: str | Activation = networks.activation
        if networks.table and activation not in ACTIVATIONS:  # a name from a store must not lead to any code
            activation = as_activation(networks.table)
        wiring = {"norm": "layer" if networks.norms else "none", "skip": networks.skip}
        network = cls.of_layers(layers, len(model.target.classes), activation, networks.output, **wiring)
        for gain, shift, (gains, shifts) in zip(network.gains, network.shifts, networks.norms, strict=True):
            gain.detach().copy_(torch.tensor(gains[n]))
            shift.detach().copy_(torch.tensor(shifts[n]))
        network.start_rows = getattr(model, "training_rows", None)
        return network

    def as_stored(self) -> Networks:
        """A copy on NumPy, as a model holds it."""

        def pairs(*lists: nn.ParameterList) -> list[Any]:
            arrays = ([each.float().numpy(force=True)[None].copy() for each in tensors] for tensors in lists)
            return list(zip(*arrays, strict=True))

        model, layers, norms = self.settings, pairs(self.weights, self.biases), pairs(self.gains, self.shifts)
        output, table = self._last.output(model), table_for(model.activation)
        return Networks(layers, str(model.activation), output, table, norms=norms, skip=model.skip)

    def forward(self, x: Tensor) -> Tensor:
        """(..., input) to logits of shape (..., output)."""
        model = self.settings
        of_norms = (*self.gains, *self.shifts) if model.normed else ()
        x, *parameters = _autocast([x, *self.weights, *self.biases, *of_norms])
        _check_input(x, parameters[0])
        activation = activation_of(model.activation)
        if of_norms or model.skip:
            return autograd.deep_logits(autograd.Wiring(activation, len(self.weights), model.skip), x, parameters)
        return autograd.logits(activation, x, parameters)

    def probabilities(self, x: Tensor) -> Tensor:
        """(..., input) to probabilities of shape (..., class)."""
        if not self.classes:
            raise UserError("A linear output has no probabilities. Call the network to get its number.")
        z = self(x)
        by_column = OUTPUTS[self._last.output(self.settings)].h(z.reshape(-1, z.shape[-1]).T)
        return by_column.T.reshape(*z.shape[:-1], self.classes)

    def cost(self, x: Tensor, labels: Tensor, l2_lambda: float = 0.0, m: int | None = None) -> Tensor:
        """J on labels from 0 to classes - 1, or numbers. For a mini-batch, give m, the number of all training rows."""
        z = self(x).to(self.weights[0].dtype)  # under autocast, the cost is still in full precision
        _check_label_shape(labels, x.shape[:-1])
        y = autograd.opaque(partial(_targets, self._last), labels.detach().reshape(-1)).to(z.dtype)
        z = z.reshape(-1, z.shape[-1]).T
        lambda_over_m = float(l2_lambda) / (m or labels.numel())
        return autograd.total_cost(self._last.cost(self.settings), lambda_over_m, z, y, [*self.weights, *self.biases])


def _autocast(tensors: list[Tensor]) -> list[Tensor]:
    """As for `nn.Linear`, autocast lowers every float but float64."""
    if not all(isinstance(tensor, Tensor) for tensor in tensors):
        raise UserError(f"A Network takes a tensor, not {type(tensors[0]).__name__}. Use torch.as_tensor.")
    device = tensors[0].device.type
    if not torch.is_autocast_enabled(device):
        return tensors
    lower = torch.get_autocast_dtype(device)
    return [t.to(lower) if t.is_floating_point() and t.dtype != torch.float64 else t for t in tensors]


def _check_input(x: Tensor, W: Tensor) -> None:
    if x.shape[-1:] != W.shape[-1:]:
        raise UserError(f"The network takes inputs of shape (..., {W.shape[-1]}), not {tuple(x.shape)}.")
    if x.dtype != W.dtype:
        raise UserError(f"The input is {x.dtype} and the network {W.dtype}. Convert one of them with .to(dtype).")


def _check_label_shape(labels: Tensor, rows: torch.Size) -> None:
    if not isinstance(labels, Tensor):
        raise UserError(f"The labels must be a tensor, not {type(labels).__name__}. Use torch.as_tensor.")
    if labels.shape not in (rows, (*rows, 1)):
        raise UserError(f"The cost needs one label for each row, in shape {tuple(rows)}, not {tuple(labels.shape)}.")
    if not labels.numel():
        raise UserError("The cost is a mean over rows, and there are none.")


def _targets(last: LastLayer, labels: Tensor) -> Tensor:
    """(..., row) to y of shape (..., output, row)."""
    if classes := len(last.classes):
        wrong = (labels.long() != labels) | (labels < 0) | (labels >= classes)
        if wrong.any():
            first = labels[wrong][0].item()
            raise UserError(f"A label must be a whole number from 0 to {classes - 1}, not {first:g}.")
    if not labels.isfinite().all():
        raise UserError("A label must be a finite number.")
    return last.targets(labels).mT.clone()
