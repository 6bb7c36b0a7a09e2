"""One neuron's odds ratios or slopes in the columns' own units, with bootstrap intervals.

A resample is the same rows with other weights, so the refits are slices of one stack, as folds are.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from deltasweep.candidates.encoding import encode
from deltasweep.candidates.split_dataset import SplitDataset, copies_in
from deltasweep.data.columns import contrasts
from deltasweep.evaluation.confidence import HIGH
from deltasweep.evaluation.metrics import FEWEST_GROUPS
from deltasweep.evaluation.predictions import Array
from deltasweep.settings import Settings
from deltasweep.support.wording import as_text
from deltasweep.training.arrays import FoldArrays
from deltasweep.training.loop import train
from deltasweep.training.packing import threads_within

_MOST_RESAMPLES = 200
_FEWEST_RESAMPLES = 50
_WORK = 2e10  # multiplications for all the resamples; a larger table gets fewer
_MOST_WORK = 5 * _WORK  # beyond this, even the fewest would take too long
_CELLS_AT_ONCE = 2**22  # of the inputs, in one stack
_SHOWN = 30


def effects(data: SplitDataset, settings: Settings, epoch: int) -> pd.DataFrame:
    """Of these settings, trained on the training rows up to that epoch. Empty unless they describe one neuron."""
    kind = data.task.effect_kind(settings)
    if settings.model.hidden or not kind:
        return pd.DataFrame()
    settings = replace(settings, train=replace(settings.train, bag=False, patience=None))
    encoded = encode(data, settings, [0])
    (encoder,), (coding,) = encoded.encoders, encoded.target_codings
    terms = contrasts(data.schema, encoder)
    if not terms:
        return pd.DataFrame()

    units = _independent_units(data)
    counts = _resamples(units, _affordable(data, settings), settings.seed)
    changes = np.array([term.change for term in terms]) * (coding.scale if coding else 1)
    estimates = _weights_of(encoded.arrays, counts, settings, epoch) @ changes.T  # resample, term
    value, resampled = estimates[0], estimates[1:]
    margin, note = np.nan, "no interval: the table is too large, or has too few independent rows"
    if not np.isfinite(resampled).all():
        note = "no interval: some refits diverged"
    elif len(resampled) and units.max() + 1 >= FEWEST_GROUPS:
        margin, note = stdtrit(min(len(resampled) - 1, units.max()), HIGH) * resampled.std(0, ddof=1), ""

    table = pd.DataFrame([term[:3] for term in terms], columns=["column", "term", "reference"])
    table = table.assign(value=value, low=value - margin, high=value + margin)
    if kind != "slope":
        with np.errstate(over="ignore"):  # one unit may be far beyond the column's range
            table[["value", "low", "high"]] = np.exp(table[["value", "low", "high"]])
    return table.assign(kind=kind, note=[term.note or note for term in terms])


def as_lines(table: pd.DataFrame) -> list[str]:
    """For the terminal."""
    rows = [["", table["kind"].iloc[0], "95% interval"]]
    for _, effect in table.head(_SHOWN).iterrows():
        against = f" against {effect['reference']}" if effect["reference"] else ""
        value = "" if np.isnan(effect["value"]) else f"{effect['value']:#.4g}"
        interval = effect["note"] or f"{effect['low']:#.4g} to {effect['high']:#.4g}"
        rows.append([f"{effect['column']}: {effect['term']}{against}", value, interval])
    more = [f"The report has {len(table) - _SHOWN:,} more."] if len(table) > _SHOWN else []
    return ["What each column does while the others stay as they are. A penalty shrinks these:", as_text(rows), *more]


def _independent_units(data: SplitDataset) -> NDArray[np.intp]:
    """For each training row, from 0: its group or, where those are too few, its set of repeated rows."""
    units = data.dataset.groups[data.split.train]
    if len(np.unique(units)) < FEWEST_GROUPS:
        units = copies_in(data.dataset)[data.split.train]
    return np.unique(units, return_inverse=True)[1]


def _affordable(data: SplitDataset, settings: Settings) -> int:
    work = data.size(settings).work / len(data.folds_of(settings))
    if work * _FEWEST_RESAMPLES > _MOST_WORK:
        return 0
    return int(np.clip(_WORK / work, _FEWEST_RESAMPLES, _MOST_RESAMPLES))


def _resamples(units: NDArray[np.intp], resamples: int, seed: int) -> NDArray[np.int64]:
    """Shape (resample, row): how often the row is drawn. The first is the table itself."""
    size = int(units.max()) + 1
    drawn = np.random.default_rng(seed).multinomial(size, np.full(size, 1 / size), resamples)
    return np.vstack([np.ones(size, np.int64), drawn])[:, units]


def _weights_of(arrays: FoldArrays, counts: NDArray[np.int64], settings: Settings, epoch: int) -> Array:
    """Shape (resample, input): the neuron's weights, averaged over an ensemble."""
    last_share = epoch / settings.train.epochs_on(counts.shape[1])
    at_once = max(1, _CELLS_AT_ONCE // arrays.x.size)
    weights = []
    for start in range(0, len(counts), at_once):
        stacked = _stacked(arrays, counts[start : start + at_once])
        with threads_within(1):
            (fit,) = train(stacked, [settings], "cpu", lambda share_done: share_done >= last_share)
        weights += [W.mean(0)[0] for ((W, _),) in fit.layers]
        if fit.divergence and len(weights) > 1:
            weights[-1] = np.full_like(weights[-1], np.nan)  # one is enough to withhold the intervals
    return np.array(weights, np.float64)


def _stacked(arrays: FoldArrays, counts: NDArray[np.int64]) -> FoldArrays:
    """The final fit once for each resample. All share its start and its order of rows."""
    slices = len(counts)
    return replace(
        arrays,
        x=arrays.x.repeat(slices, 0),
        widths=arrays.widths * slices,
        training=arrays.training.repeat(slices, 0),
        held_out=arrays.held_out.repeat(slices, 0),
        weights=arrays.weights * counts,
        targets=arrays.targets.repeat(slices, 0),
        folds=arrays.folds * slices,
    )
