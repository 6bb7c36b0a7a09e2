"""What happens in each layer: the size of its deltas, gradient and weights, and the share of its units that are stuck.

A size is a root mean square. All is measured on a fixed sample of the training rows, without dropout or a penalty.
"""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from deltasweep.network.activations import Activation
from deltasweep.network.deltas import Layer
from deltasweep.settings import Settings
from deltasweep.training.fit import SAMPLE, Diagnostics
from deltasweep.training.rows import TRAINING, Batch, DeviceRows
from deltasweep.training.stack import Stack

_FLAT = 0.05  # a slope under this share of the activation's steepest passes next to nothing back
_MOSTLY = 0.9  # a unit is saturated if it is flat on this share of the rows, and dead if on all
_VALUES_AT_ONCE = 2**18


def sample_of(rows: DeviceRows, configurations: Sequence[Settings]) -> Batch:
    """Training rows of the first fold, which is the final fit unless there is none."""
    _, y, share, _ = rows.only(configurations, TRAINING, SAMPLE)
    count = min(SAMPLE, rows.m[0])
    x = rows.gather_inputs(rows.numbers(TRAINING, SAMPLE)[0][:1, :, :count], range(1))
    return Batch(x[:, : rows.arrays.widths[0]], y[:1, ..., :count], share[:1, ..., :count], range(1))


def measure(stack: Stack, sample: Batch) -> dict[str, Tensor]:
    """Each of shape (member, layer), for a stack of one fold. NaN where it does not apply."""
    layers, activation = _unpadded(stack), stack.activation
    forward = stack.through(layers, sample.x)
    kept = forward.kept
    flat, can_saturate = _flat_ends(activation)
    flat_rows = [activation.slope(z, a.clone()).abs_().lt_(flat).mean(2) for z, a in kept.hidden]  # member, unit
    gradients, _, by_layer = stack.backward(forward, sample)

    nothing = kept.z.new_full((len(kept.z), len(layers)), torch.nan)
    stuck = nothing.clone()
    for n, share in enumerate(flat_rows):
        stuck[:, n] = share.ge(_MOSTLY if can_saturate else 1).float().mean(1)
    return {
        "delta": _sizes(by_layer) * sample.x.shape[2],  # the deltas come divided by the number of rows
        "gradient": _sizes([W for W, _ in gradients]),
        "weight": _sizes([W for W, _ in layers]),
        "dead": nothing if can_saturate else stuck,
        "saturated": stuck if can_saturate else nothing,
    }


def _unpadded(stack: Stack) -> list[Layer]:
    (W, b), *others = stack.plain_layers()
    return [Layer(W[:, :, : stack.embedded + stack.arrays.widths[0]], b), *others]


def _sizes(tensors: Sequence[Tensor]) -> Tensor:
    norms = [torch.linalg.vector_norm(each, dim=(1, 2)) / each[0].numel() ** 0.5 for each in tensors]
    return torch.stack(norms, 1)


@cache
def _flat_ends(activation: Activation) -> tuple[float, bool]:
    """The slope that counts as flat, and whether g is flat at both ends, like a sigmoid, and not at one, like ReLU."""
    z = torch.linspace(-20, 20, 400).view(1, 1, -1)
    slopes = activation.slope(z, activation.g(z.clone())).abs().flatten()
    flat = _FLAT * float(slopes[170:230].max())  # for z from -3 to 3
    return flat, bool(slopes[0] < flat and slopes[-1] < flat)


def is_recorded(epoch: int) -> bool:
    """Each epoch up to 64, every second up to 128, every fourth up to 256, and so on."""
    return epoch % (1 << max(0, epoch.bit_length() - 6)) == 0


class Recorder:
    """Follows the first network of each configuration.

    It only copies the weights as they pass. Later, the copies of many epochs are measured at once, as one stack.
    """

    def __init__(self, stack: Stack, rows: DeviceRows) -> None:
        self._stack, self._rows = stack, rows
        self._sample = sample_of(rows, stack.configurations)
        self._before = self._now = torch.full_like(stack.members.parameters[0, :, 0], torch.nan)  # no update yet
        self._epoch = 0
        self._epochs: list[int] = []
        self._waiting: list[tuple[Tensor, Tensor]] = []  # the parameters before and after an epoch
        self._measured: list[dict[str, Tensor]] = []  # each tensor is (configuration, epoch, layer)
        units = sum(layer.b.shape[1] for layer in stack.layers)
        self._at_once = max(1, _VALUES_AT_ONCE // (self._now.numel() + len(self._now) * units * SAMPLE))

    def observe(self, epoch: int) -> None:
        self._epoch = epoch
        self._before, self._now = self._now, self._stack.members.parameters[0, :, 0].clone()
        if is_recorded(epoch):
            self._record()
        if len(self._waiting) >= self._at_once:
            self._measure()

    def finished(self, place: int, last_epoch: int) -> Diagnostics:
        if self._epochs[-1] != self._epoch:
            self._record()
        self._measure()
        wanted = [n for n, e in enumerate(self._epochs) if e == last_epoch or (e < last_epoch and is_recorded(e))]
        layers = range(1, len(self._stack.layers) + 1)
        table: Diagnostics = {
            "epoch": [self._epochs[n] for n in wanted for _ in layers],
            "layer": [*layers] * len(wanted),
        }
        for name, values in self._joined().items():
            table[name] = values[place, wanted].flatten().tolist()
        return table

    def keep(self, stack: Stack, places: list[int]) -> None:
        """Call `finished` for the others first."""
        self._stack, self._now = stack, self._now[places]
        self._sample = sample_of(self._rows, stack.configurations)
        self._measured = [{name: values[places] for name, values in self._joined().items()}]

    def _record(self) -> None:
        self._epochs.append(self._epoch)
        self._waiting.append((self._before, self._now))

    def _measure(self) -> None:
        if not self._waiting:
            return
        # The epochs take the place of the ensemble.
        before, now = (
            self._stack.with_parameters(torch.stack(each, 1)[None]) for each in zip(*self._waiting, strict=True)
        )
        measured = measure(now, self._sample)
        updates = _sizes([new.W - old.W for old, new in zip(_unpadded(before), _unpadded(now), strict=True)])
        measured["update_ratio"] = updates / measured["weight"]
        self._measured.append({name: values.unflatten(0, now.shape[1:]) for name, values in measured.items()})
        self._waiting = []

    def _joined(self) -> dict[str, Tensor]:
        self._measured = [{name: torch.cat([each[name] for each in self._measured], 1) for name in self._measured[0]}]
        return self._measured[0]
