"""How follow-up ended, as people record it: 1 and 0, a word, a mark or a blank, or a sign on the time."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.date_spellings import looks_like_a_date
from deltasweep.data.columns.profile import MANY, markers_for
from deltasweep.data.reading.table import Table
from deltasweep.data.targets.classification import NEGATIVE, Classes, find_labels
from deltasweep.errors import Stopped, UserError
from deltasweep.findings import Finding, Keys, acted
from deltasweep.portable.cells import Distinct, Notation, plain_text
from deltasweep.portable.levels import TRUTH, Levels
from deltasweep.portable.survival import Ending
from deltasweep.settings import DataSettings
from deltasweep.support.wording import listing, override

# Each is searched for in a label, or in a column's name, after `name_in_words`.
NO_EVENT = re.compile(
    r"\b(cens\w*|cnsr?|alive|living|surviv(ed|or|ing)|free|active|ongoing|stay\w*|retained|working)\b"
)
EVENT = re.compile(
    r"\b(event|dead|death|died?|deceased|expired|mortality|relaps\w*|recur\w*|progress\w*|fail\w*|churn\w*|left)\b"
)
_END_OF_STUDY = re.compile(r"\b(end|ended|complet\w*|administrative|cut ?off)\b")
_LEAVING = re.compile(r"\b(lost|ltfu|withdr\w*|moved|emigrat\w*|transferred|drop\w*)\b")
_SIGN = re.compile(r"^\s*(>)|(?<=\d)\s*([+*†])\s*$")  # as in >108 or 108+
_MANY_BLANKS = 0.1  # of the rows; fewer are unknown endings

Labels = dict[str, str]  # by level


def name_in_words(name: str) -> str:
    """`DeathEvent`, `DEATH_EVENT` and `death.event` are all `death event`."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()


def names_the_event(name: str) -> bool | None:
    """True of `died` and `not_censored`, False of `alive` and `event_free`, and None of `status`."""
    words = name_in_words(name)
    if words == "uncensored":
        return True
    if NO_EVENT.search(words):
        is_event = bool(re.search(r"\bfree .*event$", words))  # such as relapse_free_survival_event
    elif EVENT.search(words):
        is_event = True
    else:
        return None
    return is_event != bool(NEGATIVE.fullmatch(words))


def signs_in(cells: pd.Series) -> pd.Series:
    """Each time's sign, or a missing value."""
    if cells.dtype.kind != "O":
        return pd.Series(None, cells.index, object)
    found = cells.astype(object).map(str).str.extract(_SIGN)
    return found[0].fillna(found[1])


def without_signs(cells: pd.Series) -> pd.Series:
    return cells.astype(object).map(lambda cell: _SIGN.sub("", cell) if isinstance(cell, str) else cell)


def by_signs(table: Table, name: str, marks_censoring: bool) -> Ending:
    signs = " or ".join(sorted(signs_in(table.cells[name]).dropna().unique())) or "+"
    classes = [f"written without {signs}", f"written with {signs}"]
    return replace(_by_blanks(name, classes, marks_censoring), is_a_sign=True)


def _by_blanks(name: str, blank_and_filled: list[str], marks_censoring: bool) -> Ending:
    classes = blank_and_filled[::-1] if marks_censoring else blank_and_filled
    return Ending(name, classes, {}, [], blank=int(marks_censoring), marks_censoring=marks_censoring)


def find_ending(table: Table, name: str, settings: DataSettings, notation: Notation, is_a_time: bool) -> Ending:
    """The column of `data.event` or `data.censored`. One that holds a time or a date says it by being filled."""
    key, is_reversed = settings.ending_key, bool(settings.censored)
    found, labels = find_labels(table, name, settings, notation)
    ending = Ending(**vars(found), marks_censoring=is_reversed)
    blanks = float(_is_blank(table, ending, notation).mean())
    if not labels:
        raise UserError(f"{key} names {name!r}, which is empty.")
    if blanks and (is_a_time or all(map(looks_like_a_date, labels.values()))):
        return _by_blanks(name, ["blank", "filled"], is_reversed)
    if len(labels) > MANY:
        raise UserError(
            f"{key} names {name!r}, which has {len(labels):,} different values. data.target is the time, and "
            f"{key} the column that says how follow-up ended at that time."
        )
    if settings.positive:
        known = Levels(labels, found.as_written, Notation())
        events = {known.find(label) for label in settings.positive} & labels.keys()
        absent = [label for label in settings.positive if known.find(label) not in labels]
        is_a_slip = len(labels) > len(events) + 1 and any(Notation().number(label) is None for label in absent)
        if not events or is_a_slip:
            raise UserError(f"data.positive names {listing(absent)}, but {name!r} holds {listing(labels.values())}.")
    else:
        events = _events_by_meaning(name, labels, is_reversed, bool(blanks))

    blank = _class_of_blanks(labels, events, blanks)
    sides = [[labels[level] for level in sorted(labels) if (level in events) == side] for side in (False, True)]
    if blank is not None:
        sides[blank].append("blank")
    classes = ["other" if len(sides[0]) > 1 else "".join(sides[0]) or "0", " or ".join(sides[1]) or "1"]
    return replace(ending, classes=classes, class_of={level: int(level in events) for level in labels}, blank=blank)


def ending_in(table: Table, name: str, trained: Ending, settings: DataSettings, notation: Notation) -> Ending | None:
    """A model's labels keep their meaning in another table. None if that table says it in another way."""
    if plain_text(name) == plain_text(trained.column):
        is_alike = trained.marks_censoring or not settings.censored
    else:  # whether a 1 is the event is never taken over against a key or a name
        one_is_censored = trained.marks_censoring or any(TRUTH.get(k) == "0" for k, n in trained.class_of.items() if n)
        fits_its_name = names_the_event(name) != one_is_censored
        is_alike = bool(trained.class_of) and fits_its_name and not (settings.censored or trained.marks_censoring)
    if settings.positive or not is_alike:
        return None
    ending = replace(trained, column=name, markers=[*trained.markers, *markers_for(name, table, settings)])
    if not trained.class_of:
        return ending
    missing = tuple(f"{name}={marker}" for marker in ending.markers)
    _, labels = find_labels(table, name, replace(settings, missing=missing), notation)
    known = Levels(trained.class_of, trained.as_written, notation)
    classes = {level: trained.class_of.get(known.find(label)) for level, label in labels.items()}
    new = [level for level, its_class in classes.items() if its_class is None]
    if new and all(level in new or Notation().number(level) is not None for level in labels):
        return None
    if unclear := [labels[level] for level in new if not _is_a_reason(labels[level])]:
        raise UserError(
            f"{name!r} holds {listing(unclear)}, which the model has not seen. Its event is {trained.classes[1]}. "
            "Name every label that is the event in data.positive."
        )
    events = {level for level, its_class in classes.items() if its_class}
    blank = trained.blank
    if blank is None and _is_blank(table, ending, notation).mean() >= _MANY_BLANKS:
        blank = _class_of_blanks(labels, events, 1) if events else None
    return replace(ending, class_of=trained.class_of | dict.fromkeys(new, 0), blank=blank)


def read_events(table: Table, ending: Ending, notation: Notation, settings: DataSettings) -> NDArray[np.float64]:
    """By row, 1 for the event, 0 for censoring, or NaN."""
    events = np.full(len(table.cells), np.nan)
    if ending.class_of:
        is_known, classes = Classes(ending).read(table, notation, settings)
        events[is_known] = classes
    if ending.blank is None:
        return events
    if not ending.class_of:
        events[:] = 1 - ending.blank
    return np.where(_is_blank(table, ending, notation), ending.blank, events)


def _is_blank(table: Table, ending: Ending, notation: Notation) -> NDArray[np.bool_]:
    """A marker of `data.missing` is no blank: it means unknown."""
    cells = table.cells[ending.column]
    cells = signs_in(cells) if ending.is_a_sign else cells
    return Distinct.of(cells, notation, (), tuple(ending.not_missing)).codes < 0


def about_censoring(table: Table, ending: Ending, notation: Notation, settings: DataSettings) -> list[Finding]:
    """What was taken for censoring, where the table says it in several ways or in none."""
    if ending.is_a_sign:
        return [] if settings.ending else [acted("signed_times", ending.column, undo={"data.task": "classification"})]
    findings = []
    if len(reasons := [level for level, n in ending.class_of.items() if n == 0]) > 1:
        findings.append(acted("reasons_as_censoring", ending.column, kinds=len(reasons), cells=reasons))
    if ending.class_of and ending.blank is not None and (rows := int(_is_blank(table, ending, notation).sum())):
        findings.append(acted("blank_ending", ending.column, rows=rows, read_as=("censored", "events")[ending.blank]))
    return findings


def _events_by_meaning(name: str, labels: Labels, is_reversed: bool, has_blanks: bool) -> set[str]:
    """A word such as `dead` speaks for itself. A 1, a yes or a mark means what the key says."""
    numbers = [Notation().number(level) for level in labels]
    said = {level: names_the_event(label) for level, label in labels.items()}
    flags = {level: _says_yes(level, label) for level, label in labels.items()}
    if len(labels) > 2:
        events = {level for level in labels if not _is_a_reason(labels[level])}
        if len(events) == 1 and said[min(events)]:
            return events
    elif (in_words := _two_sides(said)) is not None:
        return in_words

    yes = None
    if is_reversed and 0 in numbers and all(number is not None and number >= 0 for number in numbers):
        yes = labels.keys() - {"0"}  # as in CDISC's CNSR, which numbers the reasons for censoring
    elif len(labels) <= 2 and all(number in (None, 0, 1) for number in numbers):
        yes = _two_sides(flags)
        if yes is None and len(labels) == 1 and has_blanks:  # a mark such as x
            yes = set(labels)
    if yes is None:
        key = "data.event and " if is_reversed else ""
        raise UserError(
            f"{name!r} holds {listing(labels.values())}. Say which is the event with {key}data.positive, as in "
            f"{override('data.positive', [list(labels.values())[-1]])}."
            + " All others then count as censoring."
            * (len(labels) > 2)
        )
    if names_the_event(name) == is_reversed:
        raise _opposite(name, [labels[level] for level in sorted(yes)], labels, is_reversed)
    return labels.keys() - yes if is_reversed else yes


def _opposite(name: str, marks: list[str], labels: Labels, is_reversed: bool) -> Stopped:
    """Names mislead too: in R's table GBSG2, `cens` is 1 for the event."""
    words = "the event" if is_reversed else "censoring"
    cause = f"By its name, {name!r} marks {words}, but data.{'censored' if is_reversed else 'event'} says the opposite."
    cause += " The wrong way round, every risk would be wrong. The first way below trusts the name."
    if not is_reversed:
        ways: list[Keys] = [{"data.event": None, "data.censored": name}, {"data.positive": marks}]
    else:
        as_event = {"data.censored": None, "data.event": name}
        ways = [as_event, as_event | {"data.positive": [label for label in labels.values() if label not in marks]}]
    return Stopped(cause, *(way for way in ways if way.get("data.positive") != []))


def _two_sides(meanings: dict[str, bool | None]) -> set[str] | None:
    """Of one or two levels, those that are True, where the one is the opposite of the other. None if in doubt."""
    known = [meaning for meaning in meanings.values() if meaning is not None]
    if not known or len(set(known)) < len(known):
        return None
    return {level for level, meaning in meanings.items() if (not known[0] if meaning is None else meaning)}


def _says_yes(level: str, label: str) -> bool | None:
    words = name_in_words(label) or label
    if TRUTH.get(plain_text(level)) == "0" or words == "f" or NEGATIVE.fullmatch(words):
        return False
    return True if TRUTH.get(plain_text(level)) == "1" or words == "t" else None


def _is_a_reason(label: str) -> bool:
    """For which follow-up ends without the event."""
    words, is_event = name_in_words(label), names_the_event(label)
    return bool(_LEAVING.search(words) or _END_OF_STUDY.search(words)) if is_event is None else not is_event


def _class_of_blanks(labels: Labels, events: set[str], share: float) -> int | None:
    """A blank is the side for which the column has no word. Where it has one for each, a blank is unknown."""
    others = [label for level, label in labels.items() if level not in events]
    if share and not (events and others):
        return int(not events)
    are_leavers = all(_LEAVING.search(name_in_words(label)) or names_the_event(label) for label in others)
    return 0 if share >= _MANY_BLANKS and are_leavers else None
