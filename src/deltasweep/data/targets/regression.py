"""A target that is a number."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.columns.durations import duration_findings, duration_unit
from deltasweep.data.columns.misreadings import number_findings
from deltasweep.data.columns.number import Weights, is_constant, mean_and_std, read_numbers
from deltasweep.data.columns.profile import MANY, ColumnProfile, RawColumn, as_numbers, is_among
from deltasweep.data.columns.strays import stray_findings
from deltasweep.data.reading.table import Table
from deltasweep.data.splits.rows import GroupedLabels, Index, Mask
from deltasweep.data.targets.base import Found, Labels, TargetKind
from deltasweep.errors import UserError
from deltasweep.findings import acted
from deltasweep.portable.cells import Notation
from deltasweep.portable.columns.base import Column
from deltasweep.portable.regression import NumberTarget, TargetCoding
from deltasweep.portable.schema import Target
from deltasweep.settings import DataSettings, limits

_SCALE = 6  # different numbers, from which on a target may well be a quantity
_COUNTS = 7  # different whole numbers, from which on their histogram tells a count from classes
_COUNT_HEADING = re.compile(r"^(n|num|nb) |\b(number|no) of\b|\b(counts?|visits|children|claims|goals|days|nights)$")
_CLASS_HEADING = re.compile(r"(class|label|type|category|code|digit|group|cluster|grade|stage|quality|id)s?$")
_QUANTILES = 10
_MARGIN = 10  # times the training targets' extremes, beyond which an exponential prediction is cut off


class Quantities(TargetKind):
    @staticmethod
    def find(table: Table, settings: DataSettings, notation: Notation) -> Found | None:
        column = as_numbers(table.find(settings.target, "data.target"), table, settings)
        profile = ColumnProfile(column.distinct(table.cells[column.name], notation), notation)
        raw = RawColumn(column.name, table, settings, notation)
        unit = duration_unit(raw, is_target=True) or ""
        is_quantity = _is_continuous(profile) or bool(unit and profile.levels > MANY)
        is_a_count = _is_open(column, settings) and not is_quantity and _is_a_count(raw.heading, profile)
        if settings.task != "regression" and not (_is_open(column, settings) and (is_quantity or is_a_count)):
            return None
        target = NumberTarget(column.name, [], {}, list(column.markers), unit=unit)
        _check_numbers(table, target, read_numbers(table, Quantities(target).columns[0], notation, settings), settings)
        if unit:
            return target, duration_findings(raw, unit)
        findings = number_findings(column.name, profile.distinct, notation)
        if is_a_count:
            findings.append(acted("count_as_number", column.name, undo={"data.task": "classification"}))
        return target, findings + stray_findings(raw)

    @property
    def columns(self) -> list[Column]:
        return [Column(self.target.column, "number", tuple(self.target.markers), unit=self._unit, durations=True)]

    @property
    def _unit(self) -> str:
        return self.target.units.get(self.target.column, "")

    def read(self, table: Table, notation: Notation, settings: DataSettings) -> tuple[Mask, Labels]:
        values = read_numbers(table, self.columns[0], notation, settings)
        labelled = ~np.isnan(values)
        return labelled, values[labelled]

    def in_table(self, table: Table, settings: DataSettings, notation: Notation) -> Found:
        self.refuse_another_task(settings)
        if settings.positive:
            raise UserError("data.positive needs a model of two classes, and this one predicts a number.")
        return super().in_table(table, settings, notation)

    def grouped(self, labels: Labels, groups: Index) -> GroupedLabels:
        return ByQuantile(labels, groups)

    def as_numbers(self, labels: Labels) -> Labels:
        return labels[:, None]

    def as_classes(self, labels: Labels) -> list[Index]:
        """The quartiles."""
        edges = np.quantile(labels, [0.25, 0.5, 0.75], method="lower")
        edges = edges[edges < labels.max()]
        if not len(edges):  # three rows in four have the largest value
            return [np.asarray(labels == labels.max(), dtype=np.int64)]
        return [np.searchsorted(np.unique(edges), labels).astype(np.int64)]

    def as_written(self, labels: Labels) -> dict[str, NDArray[Any]]:
        return {"label": labels}

    def summary(self, labels: Labels) -> dict[str, Any]:
        minimum, median, maximum = np.quantile(labels, [0, 0.5, 1]).tolist()
        return {"range": {"minimum": minimum, "median": median, "maximum": maximum}}

    def describe(self, labels: Labels) -> str:
        spread = "from {minimum:,.6g} to {maximum:,.6g}, median {median:,.6g}".format(**self.summary(labels)["range"])
        number = f"a number of {self._unit}" if self._unit else "a number"
        return f"Regression: {self.target.column!r} is predicted as {number}, {spread}"


class ByQuantile(GroupedLabels):
    has_fixed_strata = False

    def strata(self, wanted: int = 1, seed: int = 0) -> Index:
        """Spans of equally many rows. Equal targets are ordered at random, so that the file's order plays no part."""
        spans = min(max(wanted, 1), _QUANTILES)
        tie_breaks = np.random.default_rng(seed).random(len(self))
        ranks = np.lexsort((tie_breaks, self.labels)).argsort()
        return ranks * spans // len(self)


def fit_target_coding(
    values: NDArray[np.floating], transform: str | None = None, weights: Weights | None = None
) -> TargetCoding:
    exact = np.asarray(values, dtype=np.float64)
    log = transform == "log"
    lowest = 0.0 if exact.min() >= 0 else None
    highest = None
    if log:
        lowest, highest = float(exact.min() / _MARGIN), float(exact.max() * _MARGIN)
        if (exact <= 0).any():
            raise UserError(f"data.transform=log needs targets above 0, but one is {exact.min():g}. Leave it out.")
        exact = np.log(exact)
    center, scale = mean_and_std(exact, np.ones(len(exact)) if weights is None else weights)
    if is_constant(center, scale):  # whatever the network then says, the prediction is the constant
        scale = 1e-12 * abs(center) or 1e-12
    return TargetCoding(center, scale, log, lowest, highest)


def fit_poisson_coding(values: NDArray[np.floating], weights: Weights) -> TargetCoding:
    """The target over its mean, so that z = 0 is the best guess and one learning rate suits any unit."""
    if values.min() < 0:
        raise UserError(f"model.cost=poisson needs targets of 0 or more, but one is {values.min():g}. Leave it out.")
    mean = float(np.average(values, weights=weights))
    return TargetCoding(0.0, mean or 1.0, log=False, lowest=0.0, highest=float(values.max() * _MARGIN))


def may_be_a_quantity(table: Table, settings: DataSettings, notation: Notation) -> bool:
    """Of a target that is read as classes."""
    column = as_numbers(table.find(settings.target, "data.target"), table, settings)
    profile = ColumnProfile(column.distinct(table.cells[column.name], notation), notation)
    has_fractions = bool((profile.numbers != profile.numbers.round()).any())
    return _is_open(column, settings) and profile.is_numeric() and profile.levels >= (3 if has_fractions else _SCALE)


def _is_open(column: Column, settings: DataSettings) -> bool:
    """Whether no setting says which kind the target is."""
    return settings.task == "auto" and not settings.positive and not is_among(column.name, settings.categorical)


def _is_continuous(profile: ColumnProfile) -> bool:
    if profile.words:  # read as numbers, its stray word or its decimal mark gets a message
        return profile.levels > limits.CLASSES and profile.is_numeric()
    if profile.levels <= MANY:
        return False
    has_fractions = (profile.numbers != profile.numbers.round()).any()
    has_rare_values = profile.distinct.counts.min() < 3
    return bool(has_fractions or has_rare_values or profile.levels > limits.CLASSES)


def _is_a_count(heading: str, profile: ColumnProfile) -> bool:
    """Codes of classes start at 0 or 1, and their sizes have no order. Counts rise to one peak, and thin out."""
    values = profile.numbers
    if not profile.is_whole or len(values) < 3 or values[0] < 0 or _CLASS_HEADING.search(heading):
        return False
    if _COUNT_HEADING.search(heading):
        return True
    if len(values) < _COUNTS or np.median(np.diff(values)) > 1:
        return False
    if 1 < values[0] < 100:
        return True
    rows = np.bincount(values.searchsorted(profile.distinct.numbers), profile.distinct.counts)
    heights = np.sqrt(rows[:-1])  # the last may stand for "or more". A root's noise is 0.5, whatever the count.
    peak = heights.argmax()
    if peak == 0 and values[0] == 1:  # as when classes are numbered by their size
        return False
    slopes = heights[peak:], heights[peak::-1]
    has_one_peak = all((slope - np.minimum.accumulate(slope) < 1.2).all() for slope in slopes)
    return has_one_peak and bool(heights[-1] < heights[peak] / 2)


def _check_numbers(table: Table, target: Target, values: NDArray[np.float64], settings: DataSettings) -> None:
    known = np.unique(values[~np.isnan(values)])
    if len(known) < 2:
        found = f"only the value {known[0]:g}" if len(known) else "no values"
        raise UserError(f"The target {target.column!r} has {found}. Set data.target to a column that varies.")
    if settings.transform == "log" and known[0] <= 0:
        row = int(np.argmax(values <= 0))
        advice = "Leave data.transform out, or mend such rows."
        if known[0] == 0:
            advice = "Use model.cost=poisson in its place, which takes zeros, or mend such rows."
        raise UserError(
            f"data.transform=log needs targets above 0, but {target.column!r} is {values[row]:g} on "
            f"{table.cells.index.name} {table.cells.index[row]}. {advice}"
        )
    largest = abs(known).max()
    if not 1e-100 < largest < 1e100:  # its squared errors would overflow or vanish
        raise UserError(f"The target {target.column!r} reaches {largest:.1e}. Give it in another unit.")
