"""A column before its kind is known: what the settings say of it, and a count of its numbers and words."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from deltasweep.data.people import heading_of
from deltasweep.data.reading.table import Table
from deltasweep.portable.cells import Distinct, Notation, key_of, plain_text, written
from deltasweep.portable.columns.base import Column
from deltasweep.portable.levels import TRUTH
from deltasweep.portable.times import DateSpelling, duration
from deltasweep.settings import DataSettings

MANY = 20  # distinct values
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id([\W_]|$)|(uuid|mrn|serial|nbr)$)|^(row[\W_]?)?(index|idx)$"
    r"|(patient|subject|person|customer|client|user|member|employee|record|case|order|account)[\W_]?"
    r"(id|no\.?|nr\.?|number)$)|[a-z]I[dD]$"
)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ][a-z]{3,9}\.?[- ]\d{2,4}"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4}|\d{4}-[01]\d|\d\d?:\d\d(:\d\d)?|-?\d+ days?,? \+?\d\d?:.*)([ t]\d\d?:.*)?"
)
_OPEN_ENDED = re.compile(r"\d+ ?(\+|-? ?(or )?more)")
_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]* ?([^\W\d_][^\d]*|°.?)")
_CODE = re.compile(r"[a-z][^a-z\d]*\d")  # a digit somewhere after a letter
_ZIP_PLUS_4 = re.compile(r"\d{5}[- ]\d{4}")
_CODE_OR_DURATION = re.compile(r"p\d+[dw]")
_PADDED = re.compile(r"0\d{3,}")
_CODES_HEADING = re.compile(
    r"\b(zip ?(code|5)?|plz|postleitzahl|cep|fips|pincode|post(al)? ?code|postal|postnummer)\d?$|(?<!of )\bcode$"
)
_ORDINAL = ("st", "nd", "rd", "th")


class ColumnProfile:
    def __init__(self, distinct: Distinct, notation: Notation) -> None:
        self.distinct = distinct
        self.rows = len(distinct.codes)
        self.filled = int(distinct.counts.sum())

        is_word = np.isnan(distinct.numbers)
        self.numbers = np.unique(distinct.numbers[~is_word])
        self._is_word = is_word
        self._keys = [key_of(cell, notation) for cell in distinct.cells[is_word].tolist()] if is_word.any() else []
        self.words = set(self._keys)
        self.levels = len(self.words) + len(self.numbers)

        other_mark = Notation("," if notation.decimal == "." else ".")
        self._misread = {word for word in self.words if other_mark.number(word) is not None}

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds nothing but whole numbers."""
        return not self.words and bool((np.isfinite(self.numbers) & (self.numbers == self.numbers.round())).all())

    def is_numeric(self) -> bool:
        """Whether it is a column of numbers, perhaps with stray words or the other decimal mark."""
        if not self.words:
            return True
        # Ticket numbers and the like are mostly digits too, but with many different codes among them.
        codes = sum(bool(_CODE.search(word)) for word in self.words)
        if codes > MANY or self._are_postal_codes():
            return False
        is_number = ~self._is_word
        is_number[self._is_word] = [key in self._misread for key in self._keys]
        most_rows = self.distinct.counts[is_number].sum() * 2 > self.filled
        most_cells = is_number.mean() > 0.5 and is_number.sum() > 3
        return bool(most_rows or most_cells)

    def _are_postal_codes(self) -> bool:
        """Such as 98102-2920 or K1A 0B1, beside 98102 or 02139."""
        if any(map(_ZIP_PLUS_4.fullmatch, self.words)):
            return True
        return bool(self.padded_code()) and all(re.search(r"\d", word) for word in self.words)

    def padded_code(self) -> str | None:
        """A whole number that keeps a zero in front, as codes do."""
        return next((cell for cell in self.distinct.amounts if _PADDED.fullmatch(plain_text(cell))), None)

    def is_short_scale(self) -> bool:
        """On a scale such as 2, 4, more, a word is a level like any other. A stray word is rare."""
        if not self.words or self._misread or self.levels > 10:
            return False
        if all(_OPEN_ENDED.fullmatch(word) for word in self.words):
            return True
        rarest_word = self.distinct.counts[self._is_word].min()
        return bool(self.levels <= 5 and rarest_word >= max(5, self.filled / 10))

    def is_boolean(self) -> bool:
        """Words for yes and no, perhaps written as 1 and 0 in some rows."""
        return bool(self.words) and self.words <= TRUTH.keys() and set(self.numbers) <= {0, 1}

    def holds_dates(self) -> bool:
        dates = sum(bool(_DATE.fullmatch(word)) for word in self.words)
        return dates * 2 > self.levels

    def holds_durations(self) -> bool:
        """That cannot be times of day."""
        return self.holds_durations_or_times() and not all(map(DateSpelling().moment, self.words))

    def holds_durations_or_times(self) -> bool:
        if self.numbers.any() or not self.words or any(duration(word, "minutes") is None for word in self.words):
            return False  # a bare number has no unit, and only 0 needs none
        return self.levels > MANY or not all(map(_CODE_OR_DURATION.fullmatch, self.words))

    @cached_property
    def units(self) -> Counter[str]:
        """For each unit, such as the kg of 71.5 kg, the number of distinct cells that have it."""
        return Counter(match[1] for match in map(_WITH_UNIT.fullmatch, self.words) if match)

    def holds_units(self) -> bool:
        """Many numbers that share a few units."""
        return self.units.total() > max(10, self.levels / 2) and len(self.units) <= 3

    def word_among_numbers(self) -> str | None:
        """An example, if numbers or measures are a good part of a column that also holds words. a-300 is neither."""
        with_digits = [word for word in self.words if re.search(r"\d", word)]
        measures = sum(cells for unit, cells in self.units.items() if cells > 1 and unit not in _ORDINAL)
        if len(self.numbers) > 1 or (len(self.numbers) + len(self._misread) + measures) * 2 > self.levels:
            return min(with_digits or self.words, default=None)
        return None


@dataclass(frozen=True)
class RawColumn:
    name: str
    table: Table
    settings: DataSettings
    notation: Notation

    @cached_property
    def cells(self) -> pd.Series:
        return self.table.cells[self.name]

    @property
    def is_derived(self) -> bool:
        """Then its numbers are quantities, whatever they look like."""
        return self.name in self.table.derived

    @cached_property
    def heading(self) -> str:
        return heading_of(self.name)

    @cached_property
    def holds_codes(self) -> bool:
        """Whether its numbers name places or things, as postal codes do. `data.keep` keeps them numbers."""
        profile = self.profile
        if not profile.is_whole or profile.levels < 3 or profile.numbers[-1] < 100 or self.is_named_in("keep"):
            return False
        if _CODES_HEADING.search(self.heading):
            return True
        return bool(profile.padded_code()) and {len(written(cell)) for cell in profile.distinct.cells} == {5}

    def is_named_in(self, key: str) -> bool:
        """Whether that key of `data` lists the column."""
        return not self.is_auto(key) and is_among(self.name, getattr(self.settings, key))

    def is_auto(self, key: str) -> bool:
        return bool(getattr(self.settings, key) == "auto")

    @cached_property
    def profile(self) -> ColumnProfile:
        numbers = as_numbers(self.name, self.table, self.settings)
        words = as_categories(self.name, self.table, self.settings)
        profile = ColumnProfile(numbers.distinct(self.cells, self.notation), self.notation)
        if words.not_missing and not (len(profile.numbers) and profile.is_numeric()):  # among numbers, NA is missing
            return ColumnProfile(words.distinct(self.cells, self.notation), self.notation)
        return profile


def markers_for(name: str, table: Table, settings: DataSettings) -> tuple[str, ...]:
    """The markers of `data.missing` that apply to this column."""
    return _for_column(name, table, settings.missing, "data.missing")


def as_numbers(name: str, table: Table, settings: DataSettings) -> Column:
    return Column(name, "number", markers_for(name, table, settings))


def as_categories(name: str, table: Table, settings: DataSettings) -> Column:
    return Column(
        name,
        "category",
        markers_for(name, table, settings),
        not_missing=_for_column(name, table, settings.not_missing, "data.not_missing"),
        as_written=is_among(name, settings.categorical),
    )


def is_among(name: str, names: tuple[str, ...]) -> bool:
    return plain_text(name) in map(plain_text, names)


def _for_column(name: str, table: Table, entries: tuple[str, ...], key: str) -> tuple[str, ...]:
    """An entry is a word for all but the derived columns, or `column=word` for one."""
    found = []
    for entry in entries:
        column, equals, word = entry.partition("=")
        names_a_column = equals and column.strip("<>! ")  # unlike a marker such as <=5
        if not names_a_column:
            found += [entry] if name not in table.derived else []
        elif table.find(column, key) == name:
            found.append(word)
    return tuple(found)
