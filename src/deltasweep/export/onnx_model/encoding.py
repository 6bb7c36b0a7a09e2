"""`portable.encoder` as operators. Each step takes all columns at once, so a wide table adds no nodes."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from deltasweep.export.categories import GAP, input_places, places_by_code
from deltasweep.export.onnx_model.graph import Graph, floats
from deltasweep.export.onnx_model.inputs import Columns
from deltasweep.portable.encoder import FARTHEST, CategoryCoding, Encoder, NumberCoding


class InputGroup(NamedTuple):
    """Some of the network's inputs."""

    value: str  # of shape (row, input)
    columns: list[str]  # for each input, the name of the column that it comes from


def encode(graph: Graph, encoder: Encoder, columns: Columns) -> str:
    numbers = [coding for coding in encoder.codings if isinstance(coding, NumberCoding)]
    categories = [coding for coding in encoder.codings if isinstance(coding, CategoryCoding)]
    blocks: list[InputGroup] = []
    if numbers:
        blocks += _number_blocks(graph, numbers, columns.numbers)
    if categories:
        blocks.append(_one_hot(graph, categories, columns))
        blocks += _flags(graph, categories, graph.op("Equal", columns.codes, GAP))

    # The network takes its inputs column by column.
    place_of = {coding.column: place for place, coding in enumerate(encoder.codings)}
    places = [place_of[column] for block in blocks for column in block.columns]
    x = graph.op("Concat", *(block.value for block in blocks), axis=1)
    x = graph.pick(x, np.argsort(places, kind="stable").tolist())
    return graph.double(graph.op("Cast", x, to=TensorProto.FLOAT))  # rounded as `Encoder.encode` rounds


def ramps(graph: Graph, values: str, starts: Sequence[float], ends: Sequence[float]) -> str:
    """Each rises from 0 at its start to 1 at its end."""
    widths = np.maximum(floats(ends) - floats(starts), np.finfo(np.float64).tiny)
    rising = graph.op("Div", graph.op("Sub", values, floats(starts)), widths)
    return graph.op("Clip", rising, 0.0, 1.0)


def _number_blocks(graph: Graph, codings: list[NumberCoding], numbers: str) -> Iterator[InputGroup]:
    gaps = graph.op("IsNaN", numbers)
    values = graph.op("Where", gaps, floats(coding.fill for coding in codings), numbers)
    yield _scaled(graph, codings, values)
    if any(coding.knots for coding in codings):
        yield _pieces(graph, codings, values)
    yield from _flags(graph, codings, gaps)


def _scaled(graph: Graph, codings: list[NumberCoding], values: str) -> InputGroup:
    z = graph.op("Sub", values, floats(coding.center for coding in codings))
    z = graph.op("Div", z, floats(coding.scale for coding in codings))
    z = graph.op("Clip", z, -FARTHEST, FARTHEST)
    if any(coding.clip for coding in codings):
        ratio = graph.op("Div", z, floats(coding.clip or np.inf for coding in codings))
        squared = graph.op("Mul", ratio, ratio)
        z = graph.op("Div", z, graph.op("Sqrt", graph.op("Add", squared, 1.0)))
    return InputGroup(z, [coding.column for coding in codings])


def _pieces(graph: Graph, codings: list[NumberCoding], values: str) -> InputGroup:
    owners = [n for n, coding in enumerate(codings) for _ in coding.knot_means]
    starts = [knot for coding in codings for knot in coding.knots[:-1]]
    ends = [knot for coding in codings for knot in coding.knots[1:]]
    means = floats(mean for coding in codings for mean in coding.knot_means)
    rising = ramps(graph, graph.pick(values, owners), starts, ends)
    return InputGroup(graph.op("Sub", rising, means), [codings[n].column for n in owners])


def _one_hot(graph: Graph, codings: list[CategoryCoding], columns: Columns) -> InputGroup:
    # The columns' tables lie end to end, so that one look-up serves them all.
    tables = [places_by_code(coding, levels) for coding, levels in zip(codings, columns.levels, strict=True)]
    offsets = [0, *accumulate(len(table) for table in tables[:-1])]
    places = graph.op("Gather", np.concatenate(tables).astype(np.int32), graph.op("Add", columns.codes, offsets))

    owners = [n for n, coding in enumerate(codings) for _ in input_places(coding)]
    own_places = [place for coding in codings for place in input_places(coding)]
    shares = floats(coding.shares[place] for coding in codings for place in input_places(coding))
    found = graph.pick(places, owners)
    is_hot = graph.op("Equal", found, np.array(own_places, dtype=np.int32))
    has_no_place = graph.op("Less", found, np.int32(0))
    encoded = graph.op("Where", has_no_place, shares, graph.double(is_hot))
    return InputGroup(encoded, [codings[n].column for n in owners])


def _flags(graph: Graph, codings: Sequence[NumberCoding | CategoryCoding], gaps: str) -> Iterator[InputGroup]:
    flagged = [n for n, coding in enumerate(codings) if coding.flag_gaps]
    if flagged:
        yield InputGroup(graph.double(graph.pick(gaps, flagged)), [codings[n].column for n in flagged])
