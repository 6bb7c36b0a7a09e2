"""A target of the time to an event: how long a row was followed, and whether that ended in the event."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.profile import MANY, markers_for
from deltasweep.data.kaplan_meier import excess_events, median_time
from deltasweep.data.reading.table import Table
from deltasweep.data.splits.rows import GroupedLabels, Index, Mask
from deltasweep.data.targets import clocks, endings
from deltasweep.data.targets.base import Found, Labels, TargetKind
from deltasweep.data.targets.classification import Classes
from deltasweep.data.targets.regression import Quantities
from deltasweep.errors import Stopped, UserError
from deltasweep.findings import Finding, warning
from deltasweep.portable.cells import Distinct, Notation, plain_text
from deltasweep.portable.columns.base import Column
from deltasweep.portable.survival import Ending, TimeTarget
from deltasweep.settings import DataSettings
from deltasweep.support.wording import count, override

FEWEST_EVENTS = 10
_FEWEST_CENSORED = 10  # for a stratum of their own
_FEWEST_SIGNED = 3  # different times. One or two, as in an age of 90+, are the top of a scale.
_WRITTEN = ("label", "event", "entry")


@dataclass(frozen=True)
class Times(TargetKind):
    """A label is a row of numbers: the time, 1 for the event or 0, and with `data.entry` the entry."""

    target: TimeTarget

    @staticmethod
    def find(table: Table, settings: DataSettings, notation: Notation) -> Found | None:
        ending = _ending(table, settings, notation)
        if not ending:
            return None
        target = _with_clocks(ending, table, settings, notation)
        _, labels = Times(target).read(table, notation, settings)
        _check(target, labels)
        findings = endings.about_censoring(table, ending, notation, settings)
        if target.ends[0].kind == "number" and not target.since:
            as_a_number = replace(
                settings, target=target.column, event=None, censored=None, positive=(), task="regression"
            )
            found = Quantities.find(_unsigned(table, ending), as_a_number, notation)
            findings += found[1] if found else []
        return replace(target, events=int(labels[:, 1].sum())), findings

    @property
    def columns(self) -> list[Column]:
        target = self.target
        return [*target.ends, *Classes(target.event).columns, *filter(None, [target.since, target.entry])]

    def read(self, table: Table, notation: Notation, settings: DataSettings) -> tuple[Mask, Labels]:
        target = self.target
        events = endings.read_events(table, target.event, notation, settings)
        time = clocks.one_time(_times(target, table, notation, settings), events)
        clocks.refuse_selective_gaps([end.name for end in target.ends], np.isnan(time), events, table, settings)
        labels = np.column_stack([time, events])
        labelled = ~np.isnan(time + events)
        if target.entry:
            labels = np.column_stack([labels, clocks.read_clock(table, target.entry, target.since, notation, settings)])
        _refuse_impossible_times(target, labels[labelled], table.cells.index[labelled])
        return labelled, labels[labelled]

    def findings(self, table: Table, notation: Notation) -> list[Finding]:
        return Classes(self.target.event).findings(table, notation) if self.target.event.class_of else []

    def as_named_in(self, table: Table) -> TimeTarget:
        def named(column: Column, key: str) -> Column:
            return replace(column, name=table.find(column.name, key))

        target = self.target
        ends = tuple(named(end, "data.target") for end in target.ends)
        event = replace(target.event, column=table.find(target.event.column, "data.event"))
        since = named(target.since, "data.since") if target.since else None
        entry = named(target.entry, "data.entry") if target.entry else None
        return replace(target, column=ends[0].name, ends=ends, event=event, since=since, entry=entry)

    def in_table(self, table: Table, settings: DataSettings, notation: Notation) -> Found:
        """As in training, but for the keys that are given."""
        trained = self.target
        if plain_text(settings.target) == plain_text(trained.column) and not settings.other_times:
            settings = replace(settings, other_times=tuple(end.name for end in trained.ends[1:]))
        name = settings.ending or (settings.target if trained.event.is_a_sign else trained.event.column)
        name = table.find(name, settings.ending_key)
        ending = endings.ending_in(table, name, trained.event, settings, notation)
        if not ending:
            is_reversed = not (settings.event or settings.positive) and trained.event.marks_censoring
            keys = {"censored" if settings.censored or is_reversed else "event": name}
            markers = (*settings.missing, *(f"{name}={marker}" for marker in trained.event.markers))
            ending = _ending(table, settings.with_keys(keys | {"missing": markers}), notation)
            assert ending
        target = _with_clocks(ending, table, settings, notation, trained)
        if trained.unit and target.unit and trained.unit != target.unit:
            raise UserError(f"The model's times are in {trained.unit}, but {target.column!r} is in {target.unit}.")
        kept = {name: getattr(trained, name) for name in ("start", "horizons", "edges", "times")}
        findings = endings.about_censoring(table, ending, notation, replace(settings, censored=None, event=name))
        return replace(target, **kept, unit=trained.unit or target.unit), findings

    def grouped(self, labels: Labels, groups: Index) -> GroupedLabels:
        return ByEvent(labels[:, 1].astype(np.int64), groups)

    def as_numbers(self, labels: Labels) -> Labels:
        return excess_events(labels)[:, None]

    def as_classes(self, labels: Labels) -> list[Index]:
        """With late entry, much that is known at entry, such as a visit's number, tells how late the time is."""
        by_time = [] if self.target.entry else Quantities(self.target).as_classes(labels[:, 0])
        return [labels[:, 1].astype(np.int64), *by_time]

    def as_written(self, labels: Labels) -> dict[str, NDArray[Any]]:
        return dict(zip(_WRITTEN, labels.T, strict=False)) | {"event": labels[:, 1].astype(np.int64)}

    def from_written(self, table: pd.DataFrame) -> Labels:
        return np.asarray(table[[name for name in _WRITTEN if name in table]], np.float64)

    def summary(self, labels: Labels) -> dict[str, Any]:
        events = int(labels[:, 1].sum())
        return Quantities(self.target).summary(labels[:, 0]) | {
            "event": self.target.event.column,
            "positive_class": self.target.event.classes[1],
            "unit": self.target.unit or None,
            "events": events,
            "censored": len(labels) - events,
            "median_time_to_event": median_time(labels),
        }

    def describe(self, labels: Labels) -> str:
        summary, target = self.summary(labels), self.target
        median, unit = summary["median_time_to_event"], f" {target.unit}".rstrip()
        names = " or ".join(repr(end.name) for end in target.ends)
        since = f" since {target.since.name!r}" if target.since else ""
        late = f"{count(int((labels[:, 2] > 0).sum()), 'row')} entering late, " if target.entry else ""
        return (
            f"Time to an event: {names} runs up to {summary['range']['maximum']:,.6g}{unit}{since}, with {late}"
            f"{count(summary['events'], 'event')} ({target.event_in_words}) and {summary['censored']:,} censored; "
            "the Kaplan-Meier median is " + ("not reached" if median is None else f"{median:,.6g}{unit}")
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


def _ending(table: Table, settings: DataSettings, notation: Notation) -> Ending | None:
    """None if the target is no time to an event."""
    times = [table.find(name, "data.target") for name in (settings.target, *settings.other_times)]
    if not settings.ending:
        if _has_signs_of_censoring(table, times[0], settings, notation):
            return endings.by_signs(table, times[0], marks_censoring=True)
        if key := settings.follow_up_key:
            raise UserError(f"{key} is for the time to an event. Say how follow-up ended with data.event.")
        return None
    name = table.find(settings.ending, settings.ending_key)
    if [name] != times:
        return endings.find_ending(table, name, settings, notation, is_a_time=name in times)
    if endings.signs_in(table.cells[name]).isna().all():
        raise UserError(f"data.target and {settings.ending_key} both name {name!r}. data.target is the time.")
    return endings.by_signs(table, name, bool(settings.censored))


def _has_signs_of_censoring(table: Table, name: str, settings: DataSettings, notation: Notation) -> bool:
    """`108+` and `>108` mean that. What `108*` means depends on the table."""
    if settings.task != "auto" or settings.positive or settings.transform or name in settings.categorical:
        return False
    cells = table.cells[name].drop_duplicates()
    signs = endings.signs_in(cells)
    if signs.isna().all() or signs.isna().sum() <= MANY / 2:
        return False
    times = Distinct.of(endings.without_signs(cells), notation, markers_for(name, table, settings))
    is_named = bool(clocks.TIME_NAME.search(endings.name_in_words(name)))
    if np.isnan(times.numbers).mean() > 0.1 or (signs.count() < _FEWEST_SIGNED and not is_named):
        return False
    if not signs.dropna().isin(["+", ">"]).all():
        cause = f"{name!r} has times such as {cells[signs.notna()].iloc[0]!r}. Say what that sign marks."
        raise Stopped(cause, {"data.censored": name}, {"data.event": name})
    return True


def _unsigned(table: Table, ending: Ending) -> Table:
    if not ending.is_a_sign:
        return table
    return replace(
        table, cells=table.cells.assign(**{ending.column: endings.without_signs(table.cells[ending.column])})
    )


def _times(target: TimeTarget, table: Table, notation: Notation, settings: DataSettings) -> Labels:
    """Shape (row, column)."""
    table = _unsigned(table, target.event)
    return np.column_stack([clocks.read_clock(table, end, target.since, notation, settings) for end in target.ends])


def _with_clocks(
    ending: Ending, table: Table, settings: DataSettings, notation: Notation, trained: TimeTarget | None = None
) -> TimeTarget:
    """The columns that the keys name. Without a key, those of a trained model."""
    plain = _unsigned(table, ending)
    names = list(dict.fromkeys(table.find(name, "data.target") for name in (settings.target, *settings.other_times)))
    since, entry = settings.since, settings.entry
    if trained:
        entry = entry or (trained.entry.name if trained.entry else None)
        has_dates = any(clocks.holds_dates(name, plain, settings, notation) for name in names)
        if trained.since and (has_dates or plain_text(names[0]) == plain_text(trained.column)):
            since = since or trained.since.name
    since = table.find(since, "data.since") if since else None
    entry = table.find(entry, "data.entry") if entry and entry != "none" else None
    for key, name in {"data.since": since, "data.entry": entry}.items():
        if name in (*names, ending.column):
            raise UserError(f"{key} names {name!r}, which says when or how follow-up ended. Name its beginning.")

    known = Times(trained).columns if trained else []
    found = clocks.find_clocks([*names, *filter(None, [since, entry])], plain, settings, notation, known)
    ends, start = [found[name] for name in names], found.get(since or "")
    dates = [column for column in found.values() if column.kind == "date" and column is not start]
    if dates and (not start or start.kind != "date"):
        raise clocks.needs_a_start(dates[0], table, settings, notation)
    if start and start.kind == "date" and not dates:
        raise UserError(f"data.since is for a target of end dates, but {names[0]!r} holds numbers. Leave it out.")
    unit = clocks.unit_of(ends, plain, settings, notation)
    about: dict[str, Any] = {"event": ending, "since": start, "entry": found.get(entry or ""), "unit": unit}
    target = TimeTarget(names[0], [], {}, [], ends=tuple(ends), **about)
    if len(ends) > 1 and not (trained and plain_text(trained.column) == plain_text(names[0])):
        events = endings.read_events(table, ending, notation, settings)
        ends = [ends[place] for place in clocks.event_column_first(_times(target, table, notation, settings), events)]
    return replace(target, column=ends[0].name, markers=list(ends[0].markers), ends=tuple(ends))


def _refuse_impossible_times(target: TimeTarget, labels: Labels, rows: pd.Index) -> None:
    def refuse(is_wrong: Mask, fault: str, advice: str) -> None:
        if is_wrong.any():
            more = f" and {int(is_wrong.sum()) - 1:,} more" if is_wrong.sum() > 1 else ""
            raise UserError(f"{fault} on {rows.name} {rows[is_wrong.argmax()]}{more}. {advice}")

    time, name = labels[:, 0], " or ".join(repr(end.name) for end in target.ends)
    if target.since:
        refuse(time < 0, f"{name} comes before {target.since.name!r}", "Mend it, or check data.since.")
    elif (time < 0).any():
        gap = override("data.missing", [f"{end.name}={time[time < 0][0]:g}" for end in target.ends])
        fault = f"A time cannot be negative, but {name} is {time[time < 0][0]:g}"
        refuse(time < 0, fault, f"Mend it or, if it means unknown, add {gap}.")
    if target.entry:
        entry, its = labels[:, 2], f"The entry {target.entry.name!r}"
        refuse(np.isnan(entry), f"{its} is missing", "Fill it in: a row that is followed from the start enters at 0.")
        refuse(entry > time, f"{its} comes after {name}", "Both must be counted from one start, in one unit.")
        refuse(entry < 0, f"{its} lies before time 0", "A row that is followed from the start enters at 0.")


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
