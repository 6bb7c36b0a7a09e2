"""The levels of a column, scored apart, since a model that is good on the whole can fail one kind of row.

`disparities` tests whether the levels differ in their scores, and which of them get wrong probabilities. All the claims
about one table of subgroups share one 5% chance of a false alarm (Bonferroni).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import betainc, chdtrc, ndtri

from deltasweep.data.columns import kind_of, without_rare_values
from deltasweep.data.columns.base import MISSING
from deltasweep.data.summaries import OTHER
from deltasweep.metrics.comparison import SIGNIFICANT
from deltasweep.metrics.definitions import METRICS, fold_scores
from deltasweep.metrics.intervals import covariance_of_sums, influences_of, intraclass_correlation
from deltasweep.metrics.predictions import EPSILON, SQUARED_ERROR, Array, Predictions, pooled
from deltasweep.metrics.terms import PaddedFolds
from deltasweep.portable.cells import plain_text
from deltasweep.portable.model import Model
from deltasweep.settings import EncodeSettings

FEWEST_ROWS = 10
_MOST_NUMBERS = 10  # a column with more different numbers is cut into quartiles

Levels = Mapping[str, Predictions]  # by name; every row has some weight


def with_rare_pooled(column: pd.Series, scored: NDArray[np.intp], model: Model) -> pd.Series:
    """A category keeps its name if the model has it, or, in a column that is no category of the model, if it is common.

    `column` has a cell for every row of the dataset. Those that are not scored stand for the training rows.
    """
    features = {plain_text(each.name): each for each in without_rare_values(model).schema.columns}
    feature = features.get(plain_text(str(column.name)))
    if pd.api.types.is_numeric_dtype(column) or (feature and not kind_of(feature).holds_words):
        return column
    if feature and feature.spellings:
        named = set(feature.spellings.values())
    else:
        fewest = model.summaries.get("min_count", EncodeSettings().min_count)
        is_scored = np.isin(np.arange(len(column)), scored)
        here, elsewhere = column[is_scored].value_counts(), column[~is_scored].value_counts()
        named = {*here.index[here >= max(fewest, FEWEST_ROWS)], *elsewhere.index[elsewhere >= fewest]}
    return column.where(column.isna() | column.isin(named), OTHER)


def levels_of(column: pd.Series) -> Iterator[tuple[str, NDArray[np.intp]]]:
    """Each level's name, and the positions of its rows."""
    column = column.reset_index(drop=True)
    known = column.dropna().infer_objects()
    if pd.api.types.is_numeric_dtype(known) and known.nunique() > _MOST_NUMBERS:
        yield from _quartiles(known)
    else:
        for value, cells in known.groupby(known, observed=True):
            yield _name(value), cells.index.to_numpy()
    if len(known) < len(column):
        yield MISSING, np.flatnonzero(column.isna())


def _quartiles(numbers: pd.Series) -> Iterator[tuple[str, NDArray[np.intp]]]:
    """Each is named by its lowest and highest value. Equal values stay together."""
    values = numbers.to_numpy(float)
    edges = np.unique(np.quantile(values, [0.25, 0.5, 0.75, 1], method="inverted_cdf"))
    for number, end in enumerate(edges):
        inside = np.searchsorted(edges, values) == number
        lowest, highest = _name(values[inside].min()), _name(end)
        name = lowest if lowest == highest else f"{lowest} to {highest}"
        yield name, numbers.index.to_numpy()[inside]


def _name(value: object) -> str:
    if isinstance(value, float | np.floating):
        return str(int(value)) if float(value).is_integer() else f"{value:.6g}"
    return str(value)


class Disparity(NamedTuple):
    """Of one column's levels."""

    scores: dict[str, float]  # of the levels that have one; only those are compared
    differ: bool
    too_low: list[str]  # the levels whose probabilities are
    too_high: list[str]


def disparities(columns: Sequence[Levels], metric: str, of_probabilities: bool) -> list[Disparity]:
    """With `of_probabilities`, half of the 5% goes to the levels' calibration."""
    allowance = SIGNIFICANT / 2 if of_probabilities else SIGNIFICANT
    all_levels = sum(map(len, columns))
    found = []
    for levels in columns:
        values = fold_scores(list(levels.values()), [metric])[metric]
        scores = {name: value for name, value in zip(levels, values, strict=True) if np.isfinite(value)}
        differ = p_of_equal_scores([levels[name] for name in scores], metric) < allowance / len(columns)
        tails = _tails_of_the_outcomes(levels) if of_probabilities and levels else {}
        each_side = allowance / max(all_levels, 1) / 2
        too_low = [name for name, (_, so_many) in tails.items() if so_many < each_side]
        too_high = [name for name, (so_few, _) in tails.items() if so_few < each_side]
        found.append(Disparity(scores, differ, too_low, too_high))
    return found


def p_of_equal_scores(levels: Sequence[Predictions], metric: str) -> float:
    """A score test: each level's variance comes from all the rows, so a small level is tested as soundly as any.

    Of independent rows, it is Pearson's chi-squared test for accuracy, and Fligner and Killeen's test for the RMSE.
    """
    if len(levels) < 2:
        return 1.0
    if METRICS[metric].tested_by_ranks:
        levels, metric = _with_ranked_errors(levels), "mae"
    parts, sizes = [_parts_of(level, metric) for level in levels], [len(level) for level in levels]
    means = np.array([part.mean for part in parts])
    shares = np.concatenate([part.shares for part in parts])
    terms = np.concatenate([part.terms for part in parts])
    strata = np.concatenate([part.strata for part in parts])

    residuals = terms - np.average(means, weights=sizes)
    variances = np.bincount(strata, residuals**2) / np.bincount(strata).clip(1)
    spreads = np.sqrt(variances)[strata]
    if spreads.max() < 1e-9:
        return 1.0
    groups = pooled(levels).group_numbers()
    places = np.arange(len(terms)), np.repeat(np.arange(len(parts)), sizes)
    by_level = sparse.csr_array((shares * spreads, places))
    covariance = covariance_of_sums(by_level, groups, intraclass_correlation(residuals, spreads, groups)).toarray()

    # Wald's statistic for the differences from the first level.
    contrasts = np.eye(len(parts))[1:] - np.eye(len(parts))[0]
    differences = contrasts @ means
    statistic = differences @ np.linalg.pinv(contrasts @ covariance @ contrasts.T) @ differences
    return float(chdtrc(len(differences), statistic))


class _Parts(NamedTuple):
    """A level's score, as a weighted mean over each stratum of its rows. The AUC has two: positive and negative."""

    mean: float
    shares: Array  # each row's weight in its stratum
    terms: Array
    strata: Array


def _parts_of(level: Predictions, metric: str) -> _Parts:
    padded = PaddedFolds([level])
    with np.errstate(invalid="ignore", divide="ignore"):  # 0 / 0 marks an undefined score
        terms = METRICS[metric].terms(padded)
        shares = np.sum([weights / weights.sum() for weights in terms.sides[:, 0]], axis=0)
        mean = float(terms.mean()[0])
        deviations = np.where(shares > 0, influences_of(terms, padded)[0] / shares, 0)
    return _Parts(mean, shares, mean + deviations, (terms.weights[0, 0] > 0).astype(int))


def _with_ranked_errors(levels: Sequence[Predictions]) -> list[Predictions]:
    """Each error becomes the normal error of its rank, so that one wild row raises no alarm."""
    ranks = pd.Series(SQUARED_ERROR.by_row(pooled(levels))).rank().to_numpy()
    errors = ndtri(0.5 + ranks / (len(ranks) + 1) / 2)
    by_level = np.split(errors, np.cumsum([len(level) for level in levels])[:-1])
    return [replace(level, truth=0 * its, outputs=its[:, None]) for level, its in zip(levels, by_level, strict=True)]


def _tails_of_the_outcomes(levels: Levels) -> dict[str, tuple[float, float]]:
    """For each level, the chance of so few positive rows and of so many, if its probabilities are right.

    It is the exact binomial test, on as many equal, independent rows as would give the same variance.
    """
    everything = pooled(list(levels.values()))
    p = everything.outputs[:, 1].astype(np.float64)
    alike = intraclass_correlation(everything.truth - p, np.sqrt(p * (1 - p)), everything.group_numbers())
    tails = {}
    for name, level in levels.items():
        p = level.outputs[:, 1].astype(np.float64).clip(EPSILON, 1 - EPSILON)
        shares = level.row_weights() / level.row_weights().sum()
        expected, observed = shares @ p, min(shares @ level.truth, 1)
        variance = covariance_of_sums(shares * np.sqrt(p * (1 - p)), level.group_numbers(), alike)
        rows = expected * (1 - expected) / variance
        positives, negatives = rows * observed, rows * (1 - observed)
        so_few = betainc(negatives, positives + 1, 1 - expected) if negatives else 1
        so_many = betainc(positives, negatives + 1, expected) if positives else 1
        tails[name] = float(so_few), float(so_many)
    return tails
