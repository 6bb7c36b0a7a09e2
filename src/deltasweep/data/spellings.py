"""The levels of a column of categories, labels or groups, and a finding wherever spellings are read as one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from deltasweep.findings import Finding, acted, note, warning
from deltasweep.portable.cells import GAPS, Distinct, Notation, key_of, plain_text, usual_width, written
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.category import blanks
from deltasweep.portable.levels import PANDAS_GAPS, TRUTH, YES_AND_NO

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


def learn_levels(column: Column, cells: pd.Series, notation: Notation) -> tuple[Column, list[Finding]]:
    """The column with the levels that these cells have, and the findings about them."""
    spellings = count_spellings(column.distinct(cells, notation), column.as_written, notation)
    findings = spelling_findings(column, spellings, notation)
    usual = {level: ways.most_common(1)[0][0] for level, ways in sorted(spellings.items())}

    lost = {word: level for level, ways in spellings.items() for word in ways if word in PANDAS_GAPS}
    lost_rows = sum(spellings[level][word] for word, level in lost.items())
    blank_level = None
    if lost and len(set(lost.values())) == 1 and blanks(cells).sum() == lost_rows:
        blank_level = next(iter(lost.values()))
    elif lost:
        findings.append(note("category_like_a_blank", column.name, word=min(lost)))
    return replace(column, spellings=usual, lost_words=tuple(sorted(lost)), blank_level=blank_level), findings


def spelling_findings(column: Column, spellings: Spellings, notation: Notation) -> list[Finding]:
    name, levels = column.name, sorted(spellings)
    if column.as_written:
        alike = _alike({level: key_of(level, notation) for level in levels})
        return [note("spellings_as_written", name, cells=alike)] if alike else []
    findings = []
    if merged := [sorted(ways) for ways in spellings.values() if len(ways) > 1]:
        findings.append(acted("merged_spellings", name, undo={"data.categorical": [name]}, cells=merged))
    bare = {spellings[level].most_common(1)[0][0]: level.translate(_TYPED_MARKS).rstrip(".,;") for level in levels}
    if alike := _alike(bare):
        findings.append(warning("similar_spellings", name, cells=alike))
    return findings


def _alike(keys: dict[str, str]) -> list[list[str]]:
    """The spellings that share a key."""
    by_key: dict[str, list[str]] = {}
    for spelling, key in keys.items():
        by_key.setdefault(key, []).append(spelling)
    return [spellings for spellings in by_key.values() if len(spellings) > 1]


def missing_word_findings(columns: Sequence[Column], cells: pd.DataFrame) -> list[Finding]:
    """One for all the columns of categories in which a word such as NA was read as a missing value."""
    names, words = [], set()
    for column in columns:
        settled = set(map(plain_text, column.markers + column.not_missing))
        doubtful = GAPS.intersection(_MAY_BE_CATEGORIES) - settled
        texts = [cell for cell in cells[column.name].unique().tolist() if isinstance(cell, str)]
        found = {text.strip() for text in texts if plain_text(text) in doubtful}
        if found:
            names.append(column.name)
            words |= found
    return (
        [acted("missing_word", *names, undo={"data.not_missing": sorted(words)}, words=sorted(words))] if names else []
    )
