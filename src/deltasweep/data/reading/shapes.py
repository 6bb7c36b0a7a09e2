"""The lengths of a text file's records, and the faults that show in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from deltasweep.errors import UserError
from deltasweep.support.wording import count, override

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Shapes:
    """One entry in each array for each record."""

    lines: Integers  # on which it begins
    next_lines: Integers  # on which the next one begins
    offsets: Integers  # of its first cell, among all cells
    widths: Integers  # its number of cells
    used: Integers  # the same, without the blank cells at its end
    filled: Integers  # the same, without any blank cell

    @classmethod
    def of(cls, cells: pa.Array, starts: Integers, widths: Integers) -> "Shapes":
        ends = np.cumsum(widths)
        offsets = ends - widths
        blank = pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)).to_numpy(zero_copy_only=False)
        places = np.flatnonzero(~blank)
        filled_before_end = np.searchsorted(places, ends)
        filled = np.diff(filled_before_end, prepend=0)
        used = np.zeros_like(widths)
        has_cells = filled > 0
        used[has_cells] = places[filled_before_end[has_cells] - 1] + 1 - offsets[has_cells]
        return cls(starts[:-1], starts[1:], offsets, widths, used, filled)

    @cached_property
    def usual_width(self) -> int:
        """The commonest width of the records that are not empty; at a tie, the widest."""
        frequency = np.bincount(self.widths[self.used > 0])
        return int(np.flatnonzero(frequency == frequency.max())[-1])

    @property
    def equally_filled(self) -> bool:
        return len(np.unique(self.filled[self.filled > 0])) == 1

    @property
    def header_is_one_short(self) -> bool:
        return bool(self.widths[self.used > 0][0] == self.usual_width - 1)


def width_fault(name: str, shapes: Shapes, skipped: Sequence[int]) -> str | None:
    """A message about the first line with too few or too many cells."""
    has_cells = shapes.used > 0
    lines, widths, used = shapes.lines[has_cells], shapes.widths[has_cells], shapes.used[has_cells]
    usual = shapes.usual_width
    needed = used[widths == usual].max()  # without the empty columns at the end
    odd = np.flatnonzero((widths < needed) | (used > usual))
    if not len(odd):
        return None
    first = odd[0]
    if first == 0 and widths[0] * 2 <= needed:
        title_ends = lines[np.argmax(widths >= needed)] - 1
        advice = f"If it is a title above the header, add data.skip_rows={title_ends}."
    elif first == 0 or len(odd) > 8:
        advice = "Quote cells that contain the separator, or set data.separator or data.skip_rows."
    else:
        advice = f"Mend it, or leave it out with {override('data.skip_rows', [*skipped, *lines[odd].tolist()])}."
    return f"Line {lines[first]} of {name} has {count(widths[first], 'cell')}, but most lines have {usual}. {advice}"


def check_quotes(name: str, text: bytes, separator: str, shapes: Shapes) -> None:
    """Two stray quotes make one cell of the rows between them. Text that really has several lines is irregular."""
    spans = np.column_stack([shapes.lines, shapes.next_lines - 1])
    spans = spans[spans[:, 1] > spans[:, 0]]
    if not len(spans) or shapes.usual_width <= 2:
        return
    lines = text.split(b"\n")
    inside = (line for first, last in spans for line in lines[first - 1 : last] if line.strip())
    if all(line.count(separator.encode()) + 1 >= shapes.usual_width for line in inside):
        first, last = spans[0]
        raise UserError(
            f"Line {first} of {name} opens a quote that takes in the rows down to line {last}. "
            "Close or remove that quote."
        )
