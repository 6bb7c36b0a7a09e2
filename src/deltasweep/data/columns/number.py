"""A column of numbers. None is ever misread in silence."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri

from deltasweep.data.columns import misreadings, strays
from deltasweep.data.columns.base import MISSING, Contrast, Kind, TrainingRows
from deltasweep.data.columns.durations import duration_findings, duration_unit
from deltasweep.data.columns.profile import RawColumn, as_numbers
from deltasweep.data.reading.table import Table
from deltasweep.errors import UserError
from deltasweep.findings import Finding
from deltasweep.portable.cells import Notation
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.number import LARGEST, NotANumber, NumberCoding, is_yes_or_no, ramps
from deltasweep.portable.schema import Schema
from deltasweep.settings import DataSettings, EncodeSettings

Weights = NDArray[np.float64]
Parsed = dict[str, Any]  # by column, what `parsed_cells` gives
_BITS = 36  # of a number's 53. Programs that save and parse a table disagree about its last digits.


class Number(Kind[NumberCoding]):
    holds_words = False

    @staticmethod
    def recognises(raw: RawColumn) -> bool:
        if raw.is_named_in("categorical") or raw.profile.is_boolean() or raw.holds_codes:
            return False
        return bool(duration_unit(raw)) or (raw.profile.is_numeric() and not raw.profile.is_short_scale())

    @staticmethod
    def learn(raw: RawColumn) -> tuple[Column, list[Finding]]:
        if unit := duration_unit(raw):  # programs may predict without those that look like times
            column = replace(as_numbers(raw.name, raw.table, raw.settings), durations=True, unit=unit)
            return replace(column, optional=raw.profile.holds_dates()), duration_findings(raw, unit)
        distinct = raw.profile.distinct
        findings = misreadings.number_findings(raw.name, distinct, raw.notation)
        findings += misreadings.no_quantity_findings(raw.name, raw.profile) + misreadings.error_findings(raw)
        column, about_codes = strays.with_codes(as_numbers(raw.name, raw.table, raw.settings), raw)
        column, about_strays = strays.without_strays(column, raw)
        findings += about_codes + about_strays
        units = list(distinct.units)  # if there are several, reading the column refuses it
        return replace(column, unit=units[0]) if len(units) == 1 else column, findings

    def profiled(self, known: pd.Series) -> Column:
        if known.empty:
            return replace(self.column, minimum=None, maximum=None, median=None)
        values = known.to_numpy()
        low, high = float(values.min()), float(values.max())
        whole = bool((values == values.round()).all())
        return replace(self.column, minimum=low, maximum=high, median=_plain_median(values), whole=whole)

    def fit(self, rows: TrainingRows, settings: EncodeSettings) -> NumberCoding:
        raw = rows.numbers[self.column.name]
        gaps = np.isnan(raw)
        known, weights, missing = raw, rows.weights, np.count_nonzero(gaps)
        if missing == len(raw):
            known, weights = np.zeros(1), np.ones(1)
        elif missing:
            known, weights = raw[~gaps], weights[~gaps]
        median = _median(known, weights)
        values = np.where(gaps, median, raw) if missing else raw
        center, scale = mean_and_std(values, rows.weights)
        if settings.scaling == "robust" and len(np.unique(known)) > 2:
            low, high = _quantiles(known, [0.25, 0.75], weights, "linear")
            center, scale = median, float(high - low) / 1.349 or scale  # equal to std for normal data
        if is_constant(center, scale):
            scale = max(1.0, 1e-12 * abs(center))
        knots = _knots(known, weights, settings.bins)
        means = np.average(ramps(values[:, None], knots), 0, rows.weights).tolist() if knots else []
        flag = settings.flag_gaps and bool(missing >= settings.min_count)
        return NumberCoding(self.column.name, median, center, scale, settings.clip, knots, means, flag)

    @property
    def is_embedded(self) -> bool:
        return self.column.minimum != self.column.maximum and not is_yes_or_no(self.column)

    def typical(self, coding: NumberCoding, shares: NDArray[np.float64], made: dict[str, pd.Series]) -> pd.Series:
        """From a beta distribution with the column's range, centre and spread. It can be skewed, or two-valued."""
        low, high = self.column.minimum, self.column.maximum
        if low is None or high is None:
            return pd.Series(coding.center + coding.scale * ndtri(shares))
        width = high - low
        if not width:
            return pd.Series(np.full(len(shares), low))
        mean = np.clip((coding.center - low) / width, 1e-6, 1 - 1e-6)
        concentration = np.clip(mean * (1 - mean) / max(coding.scale / width, 1e-9) ** 2 - 1, 1e-4, 1e9)
        places = betaincinv(mean * concentration, (1 - mean) * concentration, shares)
        return pd.Series(low + width * places.round(9))

    def contrasts(self, coding: NumberCoding) -> Iterator[Contrast]:
        inputs = np.eye(coding.width)
        if (self.column.minimum, self.column.maximum) == (0, 1) and not coding.knots:
            at_0, at_1 = coding.encode(pd.Series([0.0, 1.0]))
            yield Contrast(coding.column, "1", "0", at_1 - at_0)
        elif coding.knots or coding.clip:
            key = "encode.bins" if coding.knots else "encode.clip"
            yield Contrast(coding.column, "per 1", "", np.nan * inputs[0], key)
        else:
            step = _readable_step(coding.scale)
            yield Contrast(coding.column, f"per {step:,.15g}", "", inputs[0] * step / coding.scale)
        if coding.flag_gaps:
            yield Contrast(coding.column, MISSING, f"{coding.fill:g}", inputs[-1])

    def grid(self, known: pd.Series, points: int) -> pd.Series:
        """Numbers that occur, from the 2nd to the 98th percentile."""
        values = np.unique(known)
        if len(values) > points:
            values = np.unique(np.quantile(known, np.linspace(0.02, 0.98, points), method="nearest"))
        return pd.Series(values)

    def example(self) -> float | None:
        return self.column.median

    def summary(self, known: pd.Series) -> dict[str, Any]:
        profile = self.profiled(known)
        unit = self.column.unit.replace("%", "")  # 45% is read as 0.45
        unit = unit or ("days" if self.column.durations else "")
        return {"minimum": profile.minimum, "median": profile.median, "maximum": profile.maximum, "unit": unit or None}

    def hashable(self, values: pd.Series, notation: Notation, exact: bool) -> Any:
        if exact:
            return values
        fractions, exponents = np.frexp(values.to_numpy())
        rounded = np.ldexp(np.round(fractions * 2**_BITS), exponents - _BITS)
        return np.where(values.isna(), np.nan, rounded + 0.0)  # one NaN, and one zero


def _knots(values: NDArray[np.float64], weights: Weights, bins: int) -> list[float]:
    """The ends of the pieces. There are none unless they make two pieces."""
    if bins < 2:
        return []
    knots: list[float] = np.unique(_quantiles(values, np.linspace(0, 1, bins + 1), weights, "nearest")).tolist()
    return knots if len(knots) > 2 else []


def _median(values: NDArray[np.float64], weights: Weights) -> float:
    """A weight of 2 is the row twice. If the weights part evenly between two values, it lies between those."""
    if not np.ptp(weights):
        return _plain_median(values)
    below, above = _quantiles(values, [0.5 - 1e-12, 0.5 + 1e-12], weights, "nearest")
    return float(below / 2 + above / 2)


def _plain_median(values: NDArray[np.float64]) -> float:
    """On a few thousand values, `np.median` takes several times as long."""
    parted = np.partition(values, len(values) // 2)
    return float((parted[: (len(values) + 1) // 2].max() + parted[len(values) // 2]) / 2)


def _quantiles(values: NDArray[np.float64], shares: Any, weights: Weights, method: Any) -> NDArray[np.float64]:
    """`method` holds for rows that count alike. NumPy has only one that takes weights."""
    if np.ptp(weights):
        return np.asarray(np.quantile(values, shares, weights=weights, method="inverted_cdf"))
    return np.asarray(np.quantile(values, shares, method=method))


def mean_and_std(values: NDArray[np.float64], weights: Weights) -> tuple[float, float]:
    """Squares of 1e300 overflow and those of 1e-300 vanish, so work in units of a power of two, which is exact."""
    _, exponent = np.frexp(np.abs(values).max())
    small = np.ldexp(values, -exponent)
    weights = weights / weights.max()
    mean = (weights * small).sum() / weights.sum()
    std = np.sqrt((weights * (small - mean) ** 2).sum() / weights.sum())
    return float(np.ldexp(mean, exponent)), float(np.ldexp(std, exponent))


def is_constant(center: float, scale: float) -> bool:
    """Apart from rounding."""
    return scale <= 1e-12 * abs(center)


def _readable_step(spread: float) -> float:
    """One unit, unless the column's spread is so far from 1 that its effect would read as 1.000, or be huge."""
    return 1.0 if 0.3 <= spread < 100 else float(10.0 ** np.floor(np.log10(spread)))


def notation_of(settings: DataSettings) -> Notation:
    return Notation(settings.decimal, settings.thousands != "none", date_order=settings.date_order)


def parsed_cells(raw: RawColumn, column: Column) -> pd.Series | NDArray[np.float64]:
    """The cells or, of plain numbers, the values that `learn` has left, which read the same and faster."""
    if column.kind != "number":
        return raw.cells
    distinct = raw.profile.distinct
    if distinct.amounts or not (np.abs(distinct.numbers) < LARGEST).all():  # a message may have to quote them
        return raw.cells
    return distinct.values()


def read_features(
    table: Table, schema: Schema, settings: DataSettings, others: Sequence[Column] = (), parsed: Parsed | None = None
) -> pd.DataFrame:
    """`others` are number columns that are no features, such as the target. They share the file's notation."""
    cells = pd.DataFrame(parsed, table.cells.index, copy=False) if parsed else table.cells
    with advising(table, schema.notation, settings):
        features = schema.features(cells)
    plain_notation = schema.notation.decimal == "." and schema.notation.grouped
    if settings.thousands is None and plain_notation and table.separator not in (",", None):
        numbers = [column for column in (*schema.columns, *others) if column.kind == "number"]
        misreadings.refuse_ambiguity(table, numbers)
    return features


def read_numbers(table: Table, column: Column, notation: Notation, settings: DataSettings) -> NDArray[np.float64]:
    """One number column that is no feature, with NaN for a missing value."""
    with advising(table, notation, settings, is_feature=False):
        return NumberCoding.read(column, table.cells[column.name], notation)


@contextmanager
def advising(table: Table, notation: Notation, settings: DataSettings, is_feature: bool = True) -> Iterator[None]:
    """Adds what to do to the error about a cell that is no number."""
    try:
        yield
    except NotANumber as fault:
        advice = misreadings.advice_on(fault, table, notation, settings, is_feature)
        raise UserError(f"{fault} {advice}") from None
