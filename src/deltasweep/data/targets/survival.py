"""A target of two columns: how long a row was followed, and whether that ended in the event or was censored."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.profile import MANY
from deltasweep.data.kaplan_meier import excess_events, median_time
from deltasweep.data.reading.table import Table
from deltasweep.data.splits.rows import GroupedLabels, Index, Mask
from deltasweep.data.targets.base import Found, Labels, TargetKind
from deltasweep.data.targets.classification import NEGATIVE, Classes, find_labels
from deltasweep.data.targets.regression import Quantities
from deltasweep.errors import UserError
from deltasweep.findings import Finding, warning
from deltasweep.portable.cells import Notation, plain_text
from deltasweep.portable.classification import ClassTarget
from deltasweep.portable.columns.base import Column
from deltasweep.portable.levels import TRUTH, Levels
from deltasweep.portable.survival import TimeTarget
from deltasweep.settings import DataSettings
from deltasweep.support.wording import count, listing, override

FEWEST_EVENTS = 10
_FEWEST_CENSORED = 10  # for a stratum of their own
# Each is searched for in a label, or in a column's name, after `name_in_words`.
NO_EVENT = re.compile(r"\b(cens\w*|alive|living|surviv(ed|or|ing)|free|active|ongoing|stay\w*|retained|working)\b")
EVENT = re.compile(
    r"\b(event|dead|death|died?|deceased|expired|mortality|relaps\w*|recur\w*|progress\w*|fail\w*|churn\w*|left)\b"
)


def name_in_words(name: str) -> str:
    """`DeathEvent`, `DEATH_EVENT` and `death.event` are all `death event`."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()


@dataclass(frozen=True)
class Times(TargetKind):
    """A label is a row of two numbers: the time, and 1 for the event or 0."""

    target: TimeTarget

    @staticmethod
    def find(table: Table, settings: DataSettings, notation: Notation) -> Found | None:
        if not settings.event:
            return None
        as_a_number = replace(settings, event=None, positive=(), task="regression")
        found = Quantities.find(table, as_a_number, notation)
        assert found
        time, findings = found
        name = table.find(settings.event, "data.event")
        if name == time.column:
            raise UserError(f"data.target and data.event both name {name!r}. data.target is the time.")
        event = _find_event(table, name, settings, notation)
        target = TimeTarget(**vars(time), event=event)
        _check(target, Times(target).read(table, notation, settings)[1])
        if NO_EVENT.search(name_in_words(event.column)) and not settings.positive:
            fix = {"data.positive": [event.classes[0]]}
            findings.append(warning("event_may_be_censoring", event.column, fix=fix, label=event.classes[1]))
        return target, findings

    @property
    def columns(self) -> list[Column]:
        return Quantities(self.target).columns + Classes(self.target.event).columns

    def read(self, table: Table, notation: Notation, settings: DataSettings) -> tuple[Mask, Labels]:
        labels = np.full((len(table.cells), 2), np.nan)
        for place, kind in enumerate([Quantities(self.target), Classes(self.target.event)]):
            known, values = kind.read(table, notation, settings)
            labels[known, place] = values
        if (labels[:, 0] < 0).any():
            row = int(np.argmax(labels[:, 0] < 0))
            gap = override("data.missing", [f"{self.target.column}={labels[row, 0]:g}"])
            raise UserError(
                f"A time cannot be negative, but {self.target.column!r} is {labels[row, 0]:g} on "
                f"{table.cells.index.name} {table.cells.index[row]}. Mend it or, if it means unknown, add {gap}."
            )
        labelled = ~np.isnan(labels).any(1)
        return labelled, labels[labelled]

    def findings(self, table: Table, notation: Notation) -> list[Finding]:
        return Classes(self.target.event).findings(table, notation)

    def as_named_in(self, table: Table) -> TimeTarget:
        event = replace(self.target.event, column=table.find(self.target.event.column, "data.event"))
        return replace(self.target, column=table.find(self.target.column, "data.target"), event=event)

    def in_table(self, table: Table, settings: DataSettings, notation: Notation) -> Found:
        """The event keeps its labels from training, unless this table has others."""
        target, _ = super().in_table(table, settings, notation)
        assert isinstance(target, TimeTarget)
        trained = self.target.event
        name = table.find(settings.event or trained.column, "data.event")
        as_in_training = replace(settings, missing=(*settings.missing, *(f"{name}={m}" for m in trained.markers)))
        found, labels = find_labels(table, name, as_in_training, notation)
        known = Levels(trained.class_of, trained.as_written, notation)
        if not settings.positive and all(known.find(label) in trained.class_of for label in labels.values()):
            return replace(target, event=replace(trained, column=name, markers=found.markers)), []
        return replace(target, event=_find_event(table, name, as_in_training, notation)), []

    def grouped(self, labels: Labels, groups: Index) -> GroupedLabels:
        return ByEvent(labels[:, 1].astype(np.int64), groups)

    def as_numbers(self, labels: Labels) -> Labels:
        return excess_events(labels)[:, None]

    def as_classes(self, labels: Labels) -> list[Index]:
        return [labels[:, 1].astype(np.int64), *Quantities(self.target).as_classes(labels[:, 0])]

    def as_written(self, labels: Labels) -> dict[str, NDArray[Any]]:
        return {"label": labels[:, 0], "event": labels[:, 1].astype(np.int64)}

    def from_written(self, table: pd.DataFrame) -> Labels:
        return np.asarray(table[["label", "event"]], np.float64)

    def summary(self, labels: Labels) -> dict[str, Any]:
        events = int(labels[:, 1].sum())
        return Quantities(self.target).summary(labels[:, 0]) | {
            "event": self.target.event.column,
            "positive_class": self.target.event.classes[1],
            "events": events,
            "censored": len(labels) - events,
            "median_time_to_event": median_time(labels),
        }

    def describe(self, labels: Labels) -> str:
        summary = self.summary(labels)
        median = summary["median_time_to_event"]
        return (
            f"Time to an event: {self.target.column!r} runs up to {summary['range']['maximum']:,.6g}, with "
            f"{count(summary['events'], 'event')} ({summary['event']} is {summary['positive_class']}) and "
            f"{summary['censored']:,} censored; the Kaplan-Meier median is "
            + ("not reached" if median is None else f"{median:,.6g}")
        )


class ByEvent(GroupedLabels):
    needs = "an event"
    lack = "no event"

    def strata(self, wanted: int = 1, seed: int = 0) -> Index:
        has_two = self.labels.any() and np.count_nonzero(self.labels == 0) >= _FEWEST_CENSORED
        return self.labels if has_two else np.zeros_like(self.labels)

    @property
    def can_be_learnt(self) -> bool:
        return bool(self.labels.any())

    def require(self, needed: int, folds: int) -> None:
        events = int(self.labels.sum())
        if events < needed:
            advice = f"Set split.folds={events}" if events > 1 else "Choose another split"
            raise UserError(f"The training rows have {count(events, 'event')}: too few for {folds} folds. {advice}.")

    def untested(self) -> list[Finding]:
        return [] if self.labels.any() else [warning("no_event_tested")]


def _find_event(table: Table, name: str, settings: DataSettings, notation: Notation) -> ClassTarget:
    found, labels = find_labels(table, name, settings, notation)
    held = listing(labels.values())
    if not labels:
        raise UserError(f"data.event names {name!r}, which is empty.")
    if len(labels) > MANY:
        raise UserError(
            f"data.event names {name!r}, which has {len(labels):,} different values. data.target is the time, and "
            "data.event the column that says whether the event came at that time."
        )
    events = _events_by_meaning(labels)
    if settings.positive:
        known = Levels(labels, found.as_written, Notation())
        events = {known.find(label) for label in settings.positive} & labels.keys()
        if not events:
            raise UserError(f"data.positive names {listing(settings.positive)}, but {name!r} holds {held}.")
    others = [level for level in labels if level not in (events or ())]
    if len(labels) > 2 and len(others) > 1:
        raise UserError(
            f"data.event needs two values, the event and censoring, but {name!r} holds {held}. Competing risks are "
            "not modelled. To count several kinds as one event, name them all in data.positive. If a value means "
            "unknown, name it in data.missing."
        )
    if events is None:
        raise UserError(
            f"{name!r} holds {held}. Say which is the event with data.positive, as in "
            f"{override('data.positive', [list(labels.values())[-1]])}."
        )
    classes = [labels[others[0]] if others else "0", " or ".join(labels[level] for level in sorted(events)) or "1"]
    return replace(found, classes=classes, class_of={level: int(level in events) for level in labels})


def _events_by_meaning(labels: dict[str, str]) -> set[str] | None:
    """Of one or two levels. None if their words leave a doubt."""
    meanings = {level: _meaning(level, label) for level, label in labels.items()}
    known = [meaning for meaning in meanings.values() if meaning is not None]
    has_other_number = any(Notation().number(level) not in (None, 0, 1) for level in labels)
    if len(labels) > 2 or has_other_number or not known or len(set(known)) < len(known):
        return None
    the_other = not known[0]
    return {level for level, meaning in meanings.items() if (the_other if meaning is None else meaning)}


def _meaning(level: str, label: str) -> bool | None:
    """Whether it says that the event happened."""
    words = name_in_words(label)
    if TRUTH.get(plain_text(level)) == "0" or words == "f" or NEGATIVE.fullmatch(words) or NO_EVENT.search(words):
        return False
    if TRUTH.get(plain_text(level)) == "1" or words == "t" or EVENT.search(words):
        return True
    return None


def _check(target: TimeTarget, labels: Labels) -> None:
    name, events = target.event.column, int(labels[:, 1].sum())
    if not events:
        raise UserError(
            f"There are no events: {name!r} is {target.event.classes[0]} in every row with a time. Check data.event "
            "or, if that value is the event, name it in data.positive."
        )
    if events < FEWEST_EVENTS:
        raise UserError(
            f"There are too few events to learn from: {name!r} is {target.event.classes[1]} in {count(events, 'row')}, "
            f"and it takes {FEWEST_EVENTS}. If the other value is the event, name it in data.positive."
        )
    if not labels[:, 0].any():
        raise UserError(f"The time {target.column!r} is 0 in every row. Set data.target to the length of follow-up.")
