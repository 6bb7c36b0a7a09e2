"""A model's outputs when one column at a time takes other values.

Only the rows that change are predicted again. And since a first layer is linear, its z moves by that column's terms.
That halves the time of permutation importance for `tuned`: 1.0 s against 1.9 s on 300 columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.portable.networks import Array, Networks
from deltasweep.portable.parts import Part, distinct_encoders

Index = NDArray[np.intp]
Inputs = NDArray[np.float32]


class _Change(NamedTuple):
    inputs: slice  # of one column
    places: Index  # among the results
    rows: Index
    donors: Index


def varied_outputs(
    parts: Sequence[Part], columns: Sequence[int], own: pd.DataFrame, rows: Index, others: pd.DataFrame, donors: Index
) -> Array:
    """Shape (1 + column, row, output): the parts' mean for these `rows` of `own`, as they are, and then with the
    values that their `donors` among the `others` have in the column at each place."""
    encoders, places = distinct_encoders(parts)
    total_weight, mean = sum(part.weight for part in parts), np.zeros(0)
    for n, encoder in enumerate(encoders):
        x = encoder.encode(own)
        theirs = x if others is own else encoder.encode(others)
        ends = np.cumsum([0, *(coding.width for coding in encoder.codings)])
        changes = []
        for inputs in (slice(ends[column], ends[column + 1]) for column in columns):
            differs = np.flatnonzero((x[rows, inputs] != theirs[donors, inputs]).any(1))
            changes.append(_Change(inputs, differs, rows[differs], donors[differs]))

        for part in (part for part, place in zip(parts, places, strict=True) if place == n):
            share = part.weight / total_weight
            outputs = part.outputs(x)[rows]
            if not mean.size:
                mean = np.zeros((1 + len(columns), *outputs.shape))
            mean[0] += share * outputs
            for of_column, change, changed in zip(mean[1:], changes, _changed(part, x, theirs, changes), strict=True):
                varied = outputs.copy()
                varied[change.places] = changed
                of_column += share * varied
    return mean


def _changed(part: Part, x: Inputs, theirs: Inputs, changes: list[_Change]) -> Iterator[Array]:
    if not isinstance(networks := part.predictor, Networks):
        for inputs, _, rows, donors in changes:
            mixed = x[rows]
            mixed[:, inputs] = theirs[donors, inputs]
            yield part.outputs(mixed)
        return
    members = range(networks.members)
    first_z = [networks.first_z(member, x.astype(np.float64)) for member in members]
    for inputs, _, rows, donors in changes:
        by_member = []
        for member, z in enumerate(first_z):
            before, W = _terms(networks, member, x, inputs)
            after = before if theirs is x else _terms(networks, member, theirs, inputs)[0]
            by_member.append(networks.from_first_z(member, z[rows] + (after[donors] - before[rows]) @ W.T))
        yield part.decoded(np.mean(by_member, 0))


def _terms(networks: Networks, member: int, x: Inputs, inputs: slice) -> tuple[Array, Array]:
    """All that the first layer gets from these inputs, and its weights for that."""
    W, a, embedding = networks.layers[0][0][member], x[:, inputs].astype(np.float64), networks.embedding
    if not embedding:
        return a, W[:, inputs].astype(np.float64)
    its = (inputs.start <= embedding.numbers) & (embedding.numbers < inputs.stop)
    tensors = {name: getattr(embedding, name)[:, its] for name in ("frequencies", "phases", "mix")}
    a = replace(embedding, numbers=embedding.numbers[its] - inputs.start, **tensors).inputs(member, a)
    embedded, plain = np.split(W, [embedding.width], axis=1)
    return a, np.hstack([embedded[:, its.repeat(embedding.mix.shape[2])], plain[:, inputs]], dtype=np.float64)
