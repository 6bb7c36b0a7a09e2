"""The size of one configuration: what it will need, and the rules by which `auto_size` fits it to a table."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from deltasweep.errors import UserError
from deltasweep.settings import Settings, limits

SPARE_MASKS = 257  # dropout's pool has this many more masks than a batch has rows
WAVES, EMBEDDED = 16, 8  # for each number in a periodic embedding: its cosines, and the inputs made of them
CELLS_AT_ONCE = 2**21  # rows are encoded in pieces of about this many values
_PIECES_BYTES = 96 * 2**20  # for whatever is encoded, scored or predicted in pieces
_IMPORTANCE_ROWS = 10_000
_NARROW = 500  # on up to this many inputs, the linear baseline may make further copies for Newton's method
# What a step spends on one weight and on one activation besides the products, counted in multiplications.
_OPTIMISER_WORK = 40
_ACTIVATION_WORK = 40


class Size(NamedTuple):
    step_values: int  # activations in one step
    bytes: int  # an upper estimate of the memory in training, besides the encoded rows
    peak: int  # an upper estimate of the bytes that a whole run needs at once, besides the libraries and the table
    work: int  # about the multiplications of the whole training; it says which of two blocks takes longer


def baseline_bytes(rows: int, inputs: int, outputs: int) -> int:
    """An upper estimate for one fold's baselines: the encoded rows, and copies of them in float32 and float64."""
    return rows * (24 * inputs + 16 * min(inputs, _NARROW) + 100 * max(outputs, 2) + 400)


def size_of(settings: Settings, shape: tuple[int, ...], outputs: int, numbers: int = 0) -> Size:
    """`shape` is that of the encoded rows, with `numbers` inputs to embed. Refuses what cannot be trained."""
    model, train = settings.model, settings.train
    folds, rows, inputs = shape
    numbers *= bool(model.frequency_scale)
    sizes = [EMBEDDED * numbers + inputs, *model.hidden, outputs]
    weights = sum((below + 1) * above for below, above in pairwise(sizes))
    weights += numbers * WAVES * (2 + EMBEDDED) + 2 * sum(model.normed)
    units = sum(sizes[1:]) + numbers * (WAVES + EMBEDDED)
    members = folds * model.ensemble
    batch = min(train.batch_size or rows, rows)
    step_values = members * units * batch

    floats = 4 * step_values  # activations, deltas and slopes
    floats += members * batch * (4 * sum(model.normed) + 2 * model.skip * sum(model.hidden))
    floats += members * 14 * weights  # with their gradients and rates, the optimiser's memory, and the best so far
    floats += members * (10 * rows * max(outputs, 2) + 2 * train.epochs)  # scores, mostly in float64, and curves
    if train.dropout:
        floats += members * units * (2 * batch + SPARE_MASKS)
    if train.steps_per_epoch:
        floats += folds * train.steps_per_epoch * 6 * batch  # an epoch's row numbers and shares
    if batch < rows and folds > 1:
        floats += rows * inputs * settings.split.repeats  # the held-out rows, gathered

    steps = max(1, train.epochs_on(rows) * train.steps_on(rows))
    work = steps * (members * weights * (3 * batch + _OPTIMISER_WORK) + step_values * _ACTIVATION_WORK)

    if inputs > limits.ENCODED_COLUMNS:
        raise UserError(
            f"The table encodes to {inputs:,} columns; the limit is {limits.ENCODED_COLUMNS:,}.",
            "Leave columns out with data.drop, raise encode.min_count or lower encode.bins.",
        )
    if weights > limits.WEIGHTS:
        advice = "Lower model.hidden, or set model.frequency_scale=null." if numbers else "Lower model.hidden."
        raise UserError(f"The network has {weights:,} weights; the limit is {limits.WEIGHTS:,}.", advice)
    training = 4 * floats + folds * rows * (4 * inputs + 160)  # with the rows, their targets and their weights
    importance = min(5 * rows, _IMPORTANCE_ROWS) * 32 * (inputs + units)
    needed = _PIECES_BYTES + max(training, baseline_bytes(rows, inputs, outputs) + importance)
    if needed > limits.CONFIGURATION_BYTES:
        raise UserError(
            f"One configuration would need about {needed / 2**30:.0f} GB; the limit is "
            f"{limits.CONFIGURATION_BYTES // 2**30} GB.",
            "Set train.batch_size, or lower model.hidden, model.ensemble, split.folds or split.repeats.",
        )
    return Size(step_values, 4 * floats, needed, work)


_STEPS_AT_1000_ROWS = 16  # in an epoch
_ALL_BINS = 1000  # over all the columns
_ALL_CELLS = 150_000_000  # bins times rows, so that a long table's folds still fit in memory
_FEWEST_BINS = 4
_PATIENCE = 0.4  # of the epochs. With less, a network stops in the noise of the high rate, before the cosine calms it.
_LEAST_PATIENCE = 10
_MOST_EMBEDDED_COLUMNS = 100  # each adds eight inputs
LONG_TABLE = 10_000  # rows


def gains_nothing(rows: int) -> set[str]:
    """The networks of tuned that do not earn their time on such a table. docs/benchmarks.md has the measurements."""
    if rows >= LONG_TABLE:
        return {"tuned/smooth", "tuned/sparse", "tuned/wave", "tuned/ripple"}
    return {"tuned/periodic"}


def sized(settings: Settings, rows: int, columns: int, most_steps: int | None = None) -> Settings:
    """`rows` are those that one fold trains on. A batch size, a number of steps or a patience that is given stays."""
    if not settings.auto_size:
        return settings
    steps = round(_STEPS_AT_1000_ROWS * (rows / 1000) ** (1 / 3))
    patience = max(math.ceil(_PATIENCE * settings.train.epochs), _LEAST_PATIENCE) if settings.train.bag else None
    train = replace(
        settings.train,
        patience=settings.train.patience or patience,
        batch_size=settings.train.batch_size or min(max(rows // 64, 128), 512),
        steps_per_epoch=settings.train.steps_per_epoch or min(steps, most_steps or steps),
    )
    most_bins = max(_FEWEST_BINS, min(_ALL_BINS, _ALL_CELLS // rows) // columns)
    encode = replace(settings.encode, bins=min(settings.encode.bins, most_bins))
    model = settings.model if columns <= _MOST_EMBEDDED_COLUMNS else replace(settings.model, frequency_scale=None)
    return replace(settings, model=model, train=train, encode=encode)
