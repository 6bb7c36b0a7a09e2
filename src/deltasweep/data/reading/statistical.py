"""The files of Stata, SPSS and SAS, and the value labels that stand for their codes."""

import codecs
import io
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from deltasweep.data.formats import format_of
from deltasweep.data.reading.grid import Grid, ValueLabels, typed_grid
from deltasweep.errors import UserError
from deltasweep.portable.cells import Notation, key_of, written
from deltasweep.support.wording import listing, override

_TRANSPORT_RECORD = 80  # bytes
_TRANSPORT_TABLE = b"HEADER RECORD*******MEMB"  # begins each table, in versions 5 and 8


def read_statistical(name: str, content: bytes, encoding: str) -> Grid:
    import pyreadstat  # slow to import

    labels = {}
    match format_of(name):
        case "stata":  # pandas knows more of Stata's dates, but does not say which labels are whose
            frame = pd.read_stata(io.BytesIO(content), convert_categoricals=False)
            labels = pyreadstat.read_dta(io.BytesIO(content), metadataonly=True)[1].variable_value_labels
        case "spss":
            frame, about = pyreadstat.read_sav(io.BytesIO(content))
            labels = about.variable_value_labels
        case _:
            frame = _read_sas(name, content, encoding)
    by_place = {place: labels[column] for place, column in enumerate(frame.columns) if labels.get(column)}
    return replace(typed_grid(name, frame), value_labels=by_place)


def _read_sas(name: str, content: bytes, encoding: str) -> pd.DataFrame:
    try:
        if format_of(name) == "sas":
            return pd.read_sas(io.BytesIO(content), format="sas7bdat", encoding=encoding)
        return _read_transport(name, content, codecs.lookup(encoding).name)
    except UnicodeError:
        raise UserError(f"The text in {name} is not {encoding}. Name its encoding: data.encoding=cp1252.") from None


def _read_transport(name: str, content: bytes, encoding: str) -> pd.DataFrame:
    """Not by pandas, which takes blank text in the last rows for padding, and so loses them."""
    import pyreadstat

    if content.count(_TRANSPORT_TABLE) > 1:
        raise UserError(f"{name} holds {content.count(_TRANSPORT_TABLE)} SAS tables. Export one to a file of its own.")
    if len(content) % _TRANSPORT_RECORD:
        raise ValueError("it ends in the middle of a record")
    # Told that the text is UTF-8, ReadStat drops a last letter that is not. Told nothing, it refuses the file.
    return pyreadstat.read_xport(io.BytesIO(content), encoding=None if encoding == "utf-8" else encoding)[0]


def with_labels(codes: pd.Series, labels: ValueLabels, known: Collection[str] | None) -> tuple[pd.Series, list[str]]:
    """The column as its labels or as its codes, and a notice where that was a choice.

    `known` has the categories that a model knows in this column. A few new rows are then read as training was.
    """
    words = codes.map(labels)
    used = {code: labels[code] for code in sorted(codes[words.notna()].unique())}
    if not used:
        return codes, []
    as_labels = words.astype(object).where(words.notna(), codes.astype(object))
    if known is not None:
        is_known = set(map(key_of, known)).intersection(map(key_of, labels.values()))
        are_numbers = all(Notation().number(label) is not None for label in labels.values())
        return as_labels if is_known or are_numbers else codes, []

    most_have_one = len(used) * 2 > codes.nunique() and words.count() * 2 > codes.count()
    if not most_have_one:
        examples = listing((f"{written(code)} is {label!r}" for code, label in used.items()), 3)
        gaps = override("data.missing", [f"{codes.name}={written(max(used))}"])
        return codes, [
            f"Read {codes.name!r} without its value labels, since most values have none ({examples}). "
            f"If a labelled value marks a gap, name it as in {gaps}."
        ]
    shared = [repr(label) for label, times in Counter(used.values()).items() if times > 1]
    if shared:
        return as_labels, [f"In {codes.name!r}, the codes that share a label are read as one: {listing(shared, 3)}."]
    return as_labels, []
