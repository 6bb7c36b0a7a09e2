"""The comparisons that one neuron's weights stand for, such as one more year, or one category against another."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from deltasweep.evaluation.predictions import Array
from deltasweep.evaluation.subgroups import GAPS
from deltasweep.portable.encoder import CategoryCoding, Encoder, NumberCoding
from deltasweep.portable.schema import Column, Schema
from deltasweep.support.wording import listing


class Contrast(NamedTuple):
    column: str
    term: str
    reference: str
    change: Array  # of the inputs, from the reference to the term; NaN if there is no single one
    note: str = ""


def contrasts(schema: Schema, encoder: Encoder) -> list[Contrast]:
    """Each with the change in all of the encoder's inputs."""
    found = []
    for place, (column, coding) in enumerate(zip(schema.columns, encoder.codings, strict=True)):
        its_own = _of_number(column, coding) if isinstance(coding, NumberCoding) else _of_category(column, coding)
        for contrast in its_own:
            change = np.zeros(encoder.width)
            change[encoder.input_columns == place] = contrast.change
            found.append(contrast._replace(change=change))
    return found


def _of_number(column: Column, coding: NumberCoding) -> Iterator[Contrast]:
    inputs = np.eye(coding.width)
    if (column.minimum, column.maximum) == (0, 1) and not coding.knots:
        at_0, at_1 = coding.encode(pd.Series([0.0, 1.0]))
        yield Contrast(coding.column, "1", "0", at_1 - at_0)
    elif coding.knots or coding.clip:
        key = "encode.bins" if coding.knots else "encode.clip"
        yield Contrast(coding.column, "per 1", "", np.nan * inputs[0], f"{key} leaves no single slope")
    else:
        yield Contrast(coding.column, "per 1", "", inputs[0] / coding.scale)
    if coding.flag_gaps:
        yield Contrast(coding.column, GAPS, f"{coding.fill:g}", inputs[-1])


def _of_category(column: Column, coding: CategoryCoding) -> Iterator[Contrast]:
    """The reference is the commonest level."""
    if not coding.levels:
        return
    reference = coding.levels[int(np.argmax(coding.shares[: len(coding.levels)]))]
    terms: dict[str | None, str] = {level: column.spellings.get(level, level) for level in coding.levels}
    if coding.rare:
        terms[coding.rare[0]] = f"(rare: {listing([column.spellings.get(level, level) for level in coding.rare], 3)})"
    if coding.flag_gaps:
        terms[None] = GAPS
    inputs = dict(zip(terms, coding.encode(pd.Series(list(terms), dtype="category")), strict=True))
    for level, term in terms.items():
        if level != reference:
            yield Contrast(column.name, term, terms[reference], inputs[level] - inputs[reference])
