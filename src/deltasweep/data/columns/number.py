"""A column of numbers. None is ever misread in silence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri

from deltasweep.data.columns.base import MISSING, Contrast, Doubt, Kind, TrainingRows
from deltasweep.data.columns.census import RawColumn, as_numbers
from deltasweep.data.reading.files import skipped_lines
from deltasweep.data.reading.table import Table
from deltasweep.errors import UserError
from deltasweep.portable.cells import Distinct, Notation, plain_text
from deltasweep.portable.columns.number import LARGEST, NotANumber, NumberCoding, ramps
from deltasweep.portable.schema import Column, Schema
from deltasweep.settings import DataSettings, EncodeSettings
from deltasweep.support.wording import count, override

_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 and 1.234
FAR = 25  # standard deviations, for a model that does not know its training range
_BITS = 36  # of a number's 53. Programs that save and parse a table disagree about its last digits.


class Number(Kind[NumberCoding]):
    holds_words = False

    @staticmethod
    def recognises(raw: RawColumn) -> bool:
        if raw.is_named_in("categorical") or raw.census.is_boolean():
            return False
        return raw.census.holds_durations() or (raw.census.is_numeric() and not raw.census.is_short_scale())

    @staticmethod
    def learn(raw: RawColumn) -> tuple[Column, list[str]]:
        if raw.census.holds_durations():  # programs may predict without those that look like times
            column = replace(as_numbers(raw.name, raw.table, raw.settings), durations=True)
            return replace(column, optional=raw.census.holds_dates()), [f"Read the durations in {raw.name!r} as days."]
        notice = number_notice(raw.name, raw.census.distinct, raw.notation)
        return as_numbers(raw.name, raw.table, raw.settings), [notice] if notice else []

    def profiled(self, known: pd.Series) -> Column:
        if known.empty:
            return replace(self.column, minimum=None, maximum=None, median=None)
        low, high = float(known.min()), float(known.max())
        return replace(self.column, minimum=low, maximum=high, median=float(np.median(known)))

    def fit(self, rows: TrainingRows, settings: EncodeSettings) -> NumberCoding:
        raw = rows.features[self.column.name].to_numpy()
        gaps = np.isnan(raw)
        known = raw[~gaps] if not gaps.all() else np.zeros(1)
        median = float(np.median(known))
        values = np.where(gaps, median, raw)
        center, scale = mean_and_std(values)
        if settings.scaling == "robust" and len(np.unique(known)) > 2:
            low, high = np.quantile(known, [0.25, 0.75])
            center, scale = median, float(high - low) / 1.349 or scale  # equal to std for normal data
        if is_constant(center, scale):
            scale = max(1.0, 1e-12 * abs(center))
        knots = np.unique(np.quantile(known, np.linspace(0, 1, settings.bins + 1), method="nearest")).tolist()
        if len(knots) < 3:
            knots = []
        means = ramps(values[:, None], knots).mean(0).tolist()
        flag = settings.flag_gaps and bool(gaps.sum() >= settings.min_count)
        return NumberCoding(self.column.name, median, center, scale, settings.clip, knots, means, flag)

    def doubts(self, codings: list[NumberCoding], cells: pd.Series, values: pd.Series) -> Iterator[Doubt]:
        column, coding = self.column, codings[0]
        if column.minimum is None or column.maximum is None or column.median is None:
            low, high = coding.center - FAR * coding.scale, coding.center + FAR * coding.scale
            where = f"around {coding.center:.3g}"
        else:
            low, high = _plausible(column.minimum, column.median, column.maximum)
            where = f"from {column.minimum:g} to {column.maximum:g}"
        far = ((values < low) | (values > high)).to_numpy()
        if far.any():
            warning = (
                f"{column.name!r} is far from its training values, which lie {where}, in "
                f"{count(int(far.sum()), 'row')} (such as {values[far].iloc[0]:g}). Check its unit and decimal mark."
            )
            yield Doubt(far, f"outside the training range: {column.name}", warning)

    def typical(self, coding: NumberCoding, shares: NDArray[np.float64]) -> pd.Series:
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
            yield Contrast(coding.column, "per 1", "", np.nan * inputs[0], f"{key} leaves no single slope")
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

    def hashable(self, values: pd.Series, notation: Notation, exact: bool) -> Any:
        if exact:
            return values
        fractions, exponents = np.frexp(values.to_numpy())
        rounded = np.ldexp(np.round(fractions * 2**_BITS), exponents - _BITS)
        return np.where(values.isna(), np.nan, rounded + 0.0)  # one NaN, and one zero


def mean_and_std(values: NDArray[np.float64]) -> tuple[float, float]:
    """Squares of 1e300 overflow and those of 1e-300 vanish, so work in units of a power of two, which is exact."""
    _, exponent = np.frexp(np.abs(values).max())
    small = np.ldexp(values, -exponent)
    return float(np.ldexp(small.mean(), exponent)), float(np.ldexp(small.std(), exponent))


def is_constant(center: float, scale: float) -> bool:
    """Apart from rounding."""
    return scale <= 1e-12 * abs(center)


def _readable_step(spread: float) -> float:
    """One unit, unless the column's spread is so far from 1 that its effect would read as 1.000, or be huge."""
    return 1.0 if 0.3 <= spread < 100 else float(10.0 ** np.floor(np.log10(spread)))


def _plausible(minimum: float, median: float, maximum: float) -> tuple[float, float]:
    """The training range with a margin, since new rows often pass it by a little. A long tail gets a wide one."""
    half_range = (maximum - minimum) / 2
    low = minimum - max(half_range, median - minimum)
    high = maximum + max(half_range, maximum - median)
    if minimum > 0 and minimum > median / 20:  # never near 0, so 0.45 is a 45 in another unit
        return max(low, minimum / 5), high
    if minimum >= 0:
        return max(low, 0.0), high
    return low, high


def number_notice(name: str, distinct: Distinct, notation: Notation) -> str | None:
    """What may have been meant otherwise in a column of numbers."""
    if distinct.cells.dtype.kind in "iuf":
        return None
    texts = distinct.cells.astype(str)
    grouped = texts[texts.str.contains(",", regex=False)]
    if len(grouped) and notation.decimal == "." and notation.grouped:
        comma = override("data.decimal", ",")
        return f"Read the comma in {name!r} ({grouped[0]!r}) as thousands. If it is not, add {comma}."
    is_percent = texts.str.contains("%", regex=False)
    bare = texts[~is_percent & (np.abs(distinct.numbers) > 1)]
    if is_percent.any() and len(bare):
        return (
            f"{name!r} has both {texts[is_percent][0]!r}, read as {distinct.numbers[is_percent][0]:g}, and "
            f"{bare[0]!r}, read as it stands. If all are percentages, write them all one way."
        )
    return None


def notation_of(settings: DataSettings) -> Notation:
    return Notation(settings.decimal, settings.thousands != "none", date_order=settings.date_order)


def read_features(table: Table, schema: Schema, settings: DataSettings, others: Sequence[Column] = ()) -> pd.DataFrame:
    """`others` are number columns that are no features, such as the target. They share the file's notation."""
    try:
        features = schema.features(table.cells)
    except NotANumber as fault:
        raise UserError(f"{fault} {_advice(fault, table, schema, settings)}") from None
    plain_notation = schema.notation.decimal == "." and schema.notation.grouped
    if settings.thousands is None and plain_notation and table.separator not in (",", None):
        numbers = [column for column in (*schema.columns, *others) if column.kind == "number"]
        _refuse_ambiguity(table, numbers)
    return features


def read_numbers(table: Table, column: Column, notation: Notation, settings: DataSettings) -> NDArray[np.float64]:
    """One number column that is no feature, with NaN for a gap."""
    try:
        return NumberCoding.read(column, table.cells[column.name], notation)
    except NotANumber as fault:
        advice = _about_notation(fault, notation) or _about_markers(fault, settings)
        raise UserError(f"{fault} {advice}") from None


def _about_notation(fault: NotANumber, notation: Notation) -> str | None:
    other = "," if notation.decimal == "." else "."
    number = notation.number(fault.cell)
    if number is None and Notation(other).number(fault.cell) is not None:
        return f"If {other!r} is the file's decimal mark, add {override('data.decimal', other)}."
    if number is not None and "inf" not in plain_text(fault.cell):
        return f"Numbers must be smaller than {LARGEST:g}. Mend the cell, or give the column in a larger unit."
    return None


def _about_markers(fault: NotANumber, settings: DataSettings) -> str:
    return f"Mend the cell, or set {override('data.missing', [*settings.missing, fault.cell])} if it marks a gap."


def _advice(fault: NotANumber, table: Table, schema: Schema, settings: DataSettings) -> str:
    advice = _about_notation(fault, schema.notation)
    if advice:
        return advice
    line = int(fault.place.split()[-1])
    row = {plain_text(name): cell for name, cell in table.cells.loc[line].items()}
    numeric = [row[plain_text(column.name)] for column in schema.columns if column.kind == "number"]
    if len(numeric) > 1 and all(schema.notation.number(cell) is None for cell in numeric):
        lines = [*skipped_lines(settings), line]
        return f"If that is a row of units or names, leave it out with {override('data.skip_rows', lines)}."
    categorical = override("data.categorical", [*settings.categorical, fault.column])
    return f"{_about_markers(fault, settings)} In training, {categorical} reads the column as categories."


def _refuse_ambiguity(table: Table, columns: list[Column]) -> None:
    """Outside comma-separated files, 1,234 may have a decimal comma. Other cells of the file can settle it."""
    doubtful = None
    for column in columns:
        cells = table.cells[table.find(column.name, "The model")].astype(str).str.strip()
        has_hundreds = cells.str.fullmatch("[0-9]{3}").any()  # as in 987 beside 1.234
        for cell in cells[cells.str.contains("[.,]", na=False)].unique():
            match = _EITHER_WAY.fullmatch(cell)
            if not match and Notation().number(cell) is not None:
                return  # a plain decimal point, or two thousands commas
            if match and (match[1] == "," or table.separator == ";" or has_hundreds):
                doubtful = doubtful or (column.name, cell, match[1])
    if doubtful:
        name, cell, mark = doubtful
        comma, point = override("data.decimal", ","), override("data.thousands", ",")
        decimal, thousands = (comma, point) if mark == "," else (point, comma)
        raise UserError(
            f"Column {name!r} has {cell!r}, which can be read two ways. Add {decimal} if {mark!r} is a decimal "
            f"mark, or {thousands} if it separates thousands."
        )
