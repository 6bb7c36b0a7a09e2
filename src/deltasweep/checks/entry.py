"""Rows that enter late, and people with a row for each spell. Followed from time 0, they give a wrong result."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.checks.base import Sentences, check
from deltasweep.data.columns.profile import ID_NAME, is_among
from deltasweep.data.dataset import Dataset
from deltasweep.data.kaplan_meier import continues
from deltasweep.data.targets.clocks import find_clocks, read_clock
from deltasweep.data.targets.endings import name_in_words
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted, stop, warning
from deltasweep.portable.survival import TimeTarget
from deltasweep.settings import AUTO, Settings

Array = NDArray[np.float64]
_ENTERING = r"(t?start|begin|entry|enter(ed)?|enrol+(ed|ment)?|recruit(ed|ment)|trunc(ation)?|from)"
_FILLER = r"(t|time|date|days?|weeks?|months?|years?|at|to|of|study|left|late|delayed|interval|spell|period|age)"
# Any other word, as in start_dose, makes it something else.
_ENTRY_NAME = re.compile(rf"({_FILLER} )*{_ENTERING}( ?{_FILLER})*|t|time")
_AGE = re.compile(r"\bage\b")
_FEWEST = 5  # rows, that show a pattern
_MANY = 15  # that show it without the help of a name
_LINKED = 0.25  # of the late rows


@check("table")
def unnamed_entry(dataset: Dataset, settings: Settings) -> Iterator[Finding]:
    """A column that never passes the time, and that is named like an entry or begins where another row ends."""
    target, table, notation = dataset.target, dataset.table, dataset.schema.notation
    if not isinstance(target, TimeTarget) or target.entry or settings.data.entry:
        return
    time, is_an_age = dataset.labels[:, 0], bool(_AGE.search(name_in_words(target.column)))
    used = {column.name for column in dataset.target_kind.columns}
    numbers = {column.name for column in dataset.schema.columns if column.kind == "number"}
    for name in (str(name) for name in table.cells if name not in used):
        words = name_in_words(name)
        is_named = is_an_age if _AGE.search(words) else bool(_ENTRY_NAME.fullmatch(words))
        if is_named:
            with suppress(UserError):  # it holds no times
                since = [target.since.name] if target.since else []
                column = find_clocks([name, *since], table, settings.data, notation)[name]
                entry = read_clock(table, column, target.since, notation, settings.data)
                if _stays_below(entry, time):
                    yield _stop(name, target)
        elif name in numbers and _stays_below(entry := dataset.features[name].to_numpy(), time):
            if _are_spells(np.column_stack([dataset.labels, entry])):
                yield _stop(name, target)
            elif _stays_below(entry, time, _MANY) and not is_among(name, settings.data.keep):
                yield warning("unnamed_entry", name, fix={"data.entry": name}, time=target.column)


def _stop(name: str, target: TimeTarget) -> Finding:
    return stop("unnamed_entry", name, fix={"data.entry": name}, undo={"data.entry": "none"}, time=target.column)


def _stays_below(entry: Array, time: Array, several: int = _FEWEST) -> bool:
    """In all rows but a few slips, though chance would put it above the time in several."""
    entry, time = entry[~np.isnan(entry)], time[~np.isnan(entry)]
    above_by_chance = np.searchsorted(np.sort(time), entry).sum() / max(len(time), 1)
    return bool(above_by_chance >= several and ((entry > time) | (entry < 0)).sum() <= above_by_chance / 20)


def _are_spells(labels: Array) -> bool:
    """Late rows begin where the row before them ends or, in any order, mostly where some censored row does."""
    time, event, entry = labels.T
    late = entry[entry > 0]
    if len(late) < _FEWEST:
        return False
    ends = pd.Series(time[event == 0]).value_counts()
    starts = pd.Series(late).value_counts()
    matched = np.minimum(starts, ends.reindex(starts.index, fill_value=0)).sum()
    in_order = continues(labels).sum() - continues(labels[np.random.default_rng(0).permutation(len(labels))]).sum()
    return bool(in_order > _LINKED * len(late) or (matched == len(late) and len(late) > len(labels) / 3))


@check("table")
def spells(dataset: Dataset, settings: Settings) -> Iterator[Finding]:
    """The person is the column within whose values the rows never overlap in time, and most follow on each other."""
    if not isinstance(dataset.target, TimeTarget) or not dataset.target.entry or settings.split.group != AUTO:
        return
    labels, cells = dataset.labels, dataset.table.cells
    links = {}
    for name in cells.columns.difference([column.name for column in dataset.target_kind.columns], sort=False):
        people = pd.factorize(cells[name])[0]
        order = np.lexsort((labels[:, 0], labels[:, 2], people))
        is_same = (np.diff(people[order]) == 0) & (people[order][1:] >= 0)
        pause = (labels[order[1:], 2] - labels[order[:-1], 0])[is_same]
        is_named = bool(ID_NAME.search(name))
        if (pause < 0).sum() <= len(pause) / 100 and (len(pause) if is_named else (pause == 0).sum()) >= _FEWEST:
            is_a_measure = name in dataset.features and bool((pd.to_numeric(cells[name], "coerce") % 1).any())
            links[name] = not is_a_measure, len(pause), is_named
    if links:
        name = max(links, key=links.__getitem__)
        kept = {} if links[name][0] else {"data.keep": [*settings.data.keep, name]}  # such as a weight at baseline
        yield acted("spells", name, fix={"split.group": name, **kept}, undo={"split.group": "none"})
    elif continues(labels).sum() > max(_FEWEST, _LINKED * (labels[:, 2] > 0).sum()):
        yield stop("spells_of_nobody", fix={"split.group": "COLUMN"}, undo={"split.group": "none"})


SENTENCES: Sentences = {
    "unnamed_entry": "{column} looks like the time at which each row enters, since {time!r} does not come before it. "
    "A row could not have had the event until then, so counting from 0 would make the risks too low and the scores "
    "too good. If it is one, it belongs in data.entry. If it is measured during follow-up, drop it.",
    "spells": "The rows of one {column} are spells of one follow-up, so they stay together in every split. To split "
    "them apart, add {undo}.",
    "spells_of_nobody": "Many rows enter just as the row before them ends, as one person's spells do, but no column "
    "tells whose they are. Add one, so that each person stays on one side of every split.",
}
