"""The levels of a column of categories, labels or groups, and a notice wherever spellings are read as one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from deltasweep.portable.cells import GAPS, Distinct, Notation, key_of, plain_text, usual_width, written
from deltasweep.portable.levels import PANDAS_GAPS, TRUTH, YES_AND_NO
from deltasweep.portable.schema import Column, blanks
from deltasweep.support.wording import listing, override, such_as

Spellings = dict[str, Counter[str]]  # for each level, the rows of each way in which it is written
_TYPED_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")  # for curly quotes and long dashes
_MAY_BE_CATEGORIES = ("na", "n/a", "null")  # North America, not applicable, a null allele


def cell_levels(distinct: Distinct, as_written: bool, notation: Notation) -> list[str]:
    """The level of each distinct cell."""
    cells = distinct.cells.tolist()
    if as_written:
        return [usual_width(written(cell)) for cell in cells]
    keys = [key_of(cell, notation) for cell in cells]
    if keys and set(keys) <= TRUTH.keys():  # a yes-or-no column, which may mix its spellings
        yes, no = next(pair for pair in YES_AND_NO if set(pair).intersection(keys))
        return [yes if TRUTH[key] == "1" else no for key in keys]
    return keys


def count_spellings(distinct: Distinct, as_written: bool, notation: Notation) -> Spellings:
    spellings: Spellings = {}
    levels = cell_levels(distinct, as_written, notation)
    for level, cell, rows in zip(levels, distinct.cells.tolist(), distinct.counts.tolist(), strict=True):
        spellings.setdefault(level, Counter())[written(cell)] += rows
    return spellings


def learn_levels(column: Column, cells: pd.Series, notation: Notation) -> tuple[Column, list[str]]:
    """The column with the levels that these cells have, and the notices about them."""
    spellings = count_spellings(column.distinct(cells, notation), column.as_written, notation)
    notices = spelling_notices(column, spellings, notation)
    usual = {level: ways.most_common(1)[0][0] for level, ways in sorted(spellings.items())}

    lost = {word: level for level, ways in spellings.items() for word in ways if word in PANDAS_GAPS}
    lost_rows = sum(spellings[level][word] for word, level in lost.items())
    blank_level = None
    if lost and len(set(lost.values())) == 1 and blanks(cells).sum() == lost_rows:
        blank_level = next(iter(lost.values()))
    elif lost:
        notices.append(
            f"{column.name!r} has the category {min(lost)!r} beside other blanks, and MLflow's server cannot tell them "
            f"apart. Send it gaps as '?', and in CSV put a space before {min(lost)}."
        )
    return replace(column, spellings=usual, lost_words=tuple(sorted(lost)), blank_level=blank_level), notices


def spelling_notices(column: Column, spellings: Spellings, notation: Notation) -> list[str]:
    if column.as_written:
        return _kept_apart(column, spellings, notation)
    merged = [_together(sorted(ways)) for ways in spellings.values() if len(ways) > 1]
    same = (
        f"In {column.name!r}, some spellings are read as the same{such_as(merged)}. "
        f"If they differ, add {override('data.categorical', [column.name])}."
    )
    return ([same] if merged else []) + _apart_by_punctuation(column, spellings)


def _apart_by_punctuation(column: Column, spellings: Spellings) -> list[str]:
    by_word: dict[str, list[str]] = {}
    for level, ways in sorted(spellings.items()):
        by_word.setdefault(level.translate(_TYPED_MARKS).rstrip(".,;"), []).append(ways.most_common(1)[0][0])
    alike = [_together(levels) for levels in by_word.values() if len(levels) > 1]
    apart = f"In {column.name!r}, similar spellings are read as different{such_as(alike)}."
    return [f"{apart} If they are not, write them alike."] if alike else []


def _kept_apart(column: Column, spellings: Spellings, notation: Notation) -> list[str]:
    by_key: dict[str, list[str]] = {}
    for level in sorted(spellings):
        by_key.setdefault(key_of(level, notation), []).append(level)
    alike = [_together(levels) for levels in by_key.values() if len(levels) > 1]
    return [f"{column.name!r} is taken as written, so similar spellings differ{such_as(alike)}."] if alike else []


def _together(spellings: list[str]) -> str:
    return " / ".join(map(repr, spellings[:4]))


def gap_word_notices(columns: Sequence[Column], cells: pd.DataFrame) -> list[str]:
    """One notice for all the columns of categories in which a word such as NA was read as a gap."""
    names, words = [], set()
    for column in columns:
        settled = set(map(plain_text, column.markers + column.not_missing))
        doubtful = GAPS.intersection(_MAY_BE_CATEGORIES) - settled
        texts = [cell for cell in cells[column.name].unique().tolist() if isinstance(cell, str)]
        found = {text.strip() for text in texts if plain_text(text) in doubtful}
        if found:
            names.append(column.name)
            words |= found
    if not names:
        return []
    return [
        f"Read {listing(map(repr, sorted(words)))} as a gap in {listing(map(repr, names), 5)}. "
        f"If it is a category, add {override('data.not_missing', sorted(words))}."
    ]
