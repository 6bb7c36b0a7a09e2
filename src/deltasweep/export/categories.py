"""A column's categories as small whole numbers, the codes, which all parts of an exported model share."""

from deltasweep.portable.encoder import CategoryCoding
from deltasweep.portable.model import Model

OTHER, GAP, FIRST_LEVEL = 0, 1, 2


def codings_of(model: Model, column: int) -> list[CategoryCoding]:
    """Each part's coding of the column."""
    codings = [part.encoder.codings[column] for part in model.parts]
    return [coding for coding in codings if isinstance(coding, CategoryCoding)]


def named_levels(model: Model, column: int) -> list[str]:
    """The levels that some part has weights for, in the order of their codes.

    A level that every part pools predicts as an unseen one does. It may be a person's name, so no export holds it.
    """
    levels: dict[str, None] = {}
    for coding in codings_of(model, column):
        levels |= dict.fromkeys(coding.levels)
    return list(levels)


def places_by_code(coding: CategoryCoding, levels: list[str]) -> list[int]:
    """For each code, its place in the coding's `shares`, or -1 where the shares stand in for it."""
    has_pool = len(coding.shares) > len(coding.levels)
    pool = len(coding.levels) if has_pool else -1
    place_of = {level: place for place, level in enumerate(coding.levels)}
    return [pool, -1, *(place_of.get(level, pool) for level in levels)]


def input_places(coding: CategoryCoding) -> list[int]:
    """The places in `shares` that are inputs of the network. Of two, only the second is."""
    return [1] if len(coding.shares) == 2 else list(range(len(coding.shares)))
