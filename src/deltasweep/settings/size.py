"""What one configuration will need, known before anything is built."""

from itertools import pairwise
from typing import NamedTuple

from deltasweep.errors import UserError
from deltasweep.settings import Settings, limits


class Size(NamedTuple):
    step_values: int  # activations in one step
    bytes: int  # an upper estimate of the memory in training, besides the encoded rows


def size_of(settings: Settings, shape: tuple[int, ...], classes: int) -> Size:
    """`shape` is that of the encoded rows. Refuses a configuration that is beyond the limits."""
    folds, rows, inputs = shape
    sizes = [inputs, *settings.model.hidden, 1 if classes == 2 else classes]
    weights = sum((below + 1) * above for below, above in pairwise(sizes))
    members = folds * settings.model.ensemble
    step_values = members * sum(sizes[1:]) * min(settings.train.batch_size or rows, rows)
    # Activations, deltas and slopes; weights with their gradients and optimiser state; scores; curves.
    floats = 4 * step_values + members * (7 * weights + 4 * rows * classes + 2 * settings.train.epochs)
    if inputs > limits.ENCODED_COLUMNS:
        raise UserError(
            f"The table encodes to {inputs:,} columns; the limit is {limits.ENCODED_COLUMNS:,}. Leave columns "
            "out with data.drop, raise encode.min_count or lower encode.bins."
        )
    if weights > limits.WEIGHTS:
        raise UserError(f"The network has {weights:,} weights; the limit is {limits.WEIGHTS:,}. Lower model.hidden.")
    if (needed := 4 * (floats + folds * rows * inputs)) > limits.CONFIGURATION_BYTES:
        raise UserError(
            f"One configuration would need about {needed / 2**30:.0f} GB; the limit is "
            f"{limits.CONFIGURATION_BYTES // 2**30} GB. Set train.batch_size, or lower model.hidden, "
            "model.ensemble, split.folds or split.repeats."
        )
    return Size(step_values, 4 * floats)
