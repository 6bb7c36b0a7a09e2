"""Matches `train.class_weight` with a table's classes."""

from collections.abc import Sequence

from deltasweep.errors import UserError
from deltasweep.portable.cells import key_of
from deltasweep.wording import listing


def class_weights(setting: str | Sequence[tuple[str, float]], classes: Sequence[str]) -> list[float] | None:
    """The weight that the user gave to each class, or None for balanced."""
    if isinstance(setting, str):
        return None
    keys = [key_of(label) for label in classes]
    weights = [1.0] * len(keys)
    for label, weight in setting:
        if key_of(label) not in keys:
            raise UserError(f"train.class_weight names {label!r}, but the classes are {listing(classes)}.")
        weights[keys.index(key_of(label))] = weight
    return weights
