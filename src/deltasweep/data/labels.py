"""The target column as classes."""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.columns import markers_for
from deltasweep.data.reading.table import Table
from deltasweep.errors import UserError
from deltasweep.overrides import override
from deltasweep.portable.cells import Distinct, Notation, key_of
from deltasweep.portable.model import Target
from deltasweep.settings import DataSettings, limits
from deltasweep.wording import listing

_NEGATIVE = re.compile(r"(no|not|non)([\W_].*)?|-|false|neg(ative)?|absen(t|ce)|none|normal|healthy|benign|control")


def find_classes(table: Table, settings: DataSettings, notation: Notation) -> Target:
    name = table.find(settings.target, "data.target")
    markers = markers_for(name, table, settings)
    distinct = Distinct.of(table.cells[name], notation, markers)
    spellings: dict[str, Counter[str]] = {}
    for cell, rows in zip(distinct.cells, distinct.counts, strict=True):
        spellings.setdefault(key_of(cell, notation), Counter())[str(cell).strip()] += rows
    written = {key: counter.most_common(1)[0][0] for key, counter in spellings.items()}
    numeric = all(Notation().number(key) is not None for key in written)
    keys = sorted(written, key=float) if numeric else sorted(written)

    if len(keys) < 2:
        found = f"only the class {written[keys[0]]!r}" if keys else "no labels"
        raise UserError(f"The target {name!r} has {found}. Set data.target to a column with two or more classes.")
    if settings.positive:
        positive = {key_of(label) for label in settings.positive}
        if not positive & set(keys) or any(Notation().number(key) is None for key in positive - set(keys)):
            unknown = listing(sorted(positive - set(keys)))
            raise UserError(f"data.positive names {unknown}, but {name!r} holds {listing(written[k] for k in keys)}.")
        if positive >= set(keys):
            raise UserError(f"data.positive names every label of {name!r}, which leaves one class. Take one out.")
        if len(keys) > 2 or len(positive) > 1:
            class_of = {key: int(key in positive) for key in [*keys, *sorted(positive)]}
            return Target(name, ["0", "1"], class_of, list(markers))
        keys.sort(key=positive.__contains__)
    elif numeric and len(keys) > 20 and (distinct.counts.min() < 3 or (distinct.numbers % 1).any()):
        raise UserError(
            f"The target {name!r} looks continuous, with {len(keys):,} different numbers, and deltasweep predicts "
            "classes. Set data.target to another column, or name the positive values with data.positive."
        )
    elif len(keys) > limits.CLASSES:
        raise UserError(
            f"The target {name!r} has {len(keys):,} classes; the limit is {limits.CLASSES}. Check data.target."
        )
    elif len(keys) == 2:
        negations = {prefix + key for key in keys for prefix in ("no", "not", "non")}
        keys.sort(key=lambda key: (not _NEGATIVE.fullmatch(key), key not in negations))
    return Target(name, [written[key] for key in keys], {key: n for n, key in enumerate(keys)}, list(markers))


def read_labels(table: Table, target: Target, notation: Notation) -> NDArray[np.int64]:
    """Each row's class, or -1 where it has no label."""
    cells = table.cells[table.find(target.column, "data.target")]
    distinct = Distinct.of(cells, notation, tuple(target.markers))
    classes = [target.class_of.get(key_of(cell, notation)) for cell in distinct.cells]
    if None in classes:
        row = int(np.argmax(distinct.codes == classes.index(None)))
        raise UserError(
            f"The label {str(cells.iloc[row])!r} on {cells.index.name} {cells.index[row]} is new to the model, which "
            f"knows {listing(target.class_of)}. Name the positive labels with data.positive, or leave such rows "
            f"out with {override('data.missing', [f'{target.column}={cells.iloc[row]}'])}."
        )
    return np.array([*classes, -1], dtype=np.int64)[distinct.codes]


def positive_class(target: Target) -> str | None:
    """The positive class of a binary target, with the labels that make it up."""
    if len(target.classes) != 2:
        return None
    if len(target.class_of) == 2:
        return target.classes[1]
    negative, positive = ([key for key, n in target.class_of.items() if n == side] for side in (0, 1))
    return f"{target.classes[1]} ({target.column} is {listing(positive)}; not {listing(negative)})"
