"""One neuron's odds ratios or slopes in the columns' own units, with 95% intervals for the true ones."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.data.columns import contrasts, kind_of
from deltasweep.data.columns.base import MISSING, Contrast
from deltasweep.metrics.definitions import FEWEST_GROUPS
from deltasweep.metrics.regression_intervals import MOST_WORK
from deltasweep.portable.model import Model
from deltasweep.settings import Settings
from deltasweep.support.wording import as_text
from deltasweep.tasks.base import EffectKind

_SHOWN = 30
_WIDENED = "widened to reach the model's value"


def effects(data: SplitDataset, settings: Settings, model: Model) -> pd.DataFrame:
    """Of the model that these settings made of these rows. Empty unless it is one neuron, or a bag of them."""
    kind = data.task.effect_kind(settings)
    if settings.model.hidden or settings.model.frequency_scale or not kind:
        return pd.DataFrame()
    terms = contrasts(data.schema, data.encoder(settings.encode, 0))
    if not terms:
        return pd.DataFrame()

    rows = []
    for term, value, limits in zip(
        terms, _values(terms, model, kind), _limits(terms, data, settings, kind), strict=True
    ):
        low, high, note = np.nan, np.nan, ""
        if np.isnan(value):
            note = term.note or "the bag's networks code it in other ways"
        elif isinstance(limits, str):
            note = limits
        else:
            low, high = min(limits[0], value), max(limits[1], value)
            note = "" if (low, high) == limits else _WIDENED
        rows.append((term.column, term.term, term.reference, value, low, high, kind.name, note))

    table = pd.DataFrame(rows, columns=["column", "term", "reference", "value", "low", "high", "kind", "note"])
    if kind.is_ratio:
        with np.errstate(over="ignore"):
            table[["value", "low", "high"]] = np.exp(table[["value", "low", "high"]])
    return table


def how_to_read(table: pd.DataFrame, settings: Settings) -> str:
    sentences = ["What each column does in the model while the others stay as they are."]
    if settings.train.l2_lambda or settings.train.weight_decay or settings.train.scale_l1:
        sentences.append("A penalty shrinks these.")
    sentences.append("Each 95% interval is for the true effect, from a standard regression on the same rows.")
    if (table["note"] == _WIDENED).any():
        sentences.append("Where the model is far from that regression, the interval is widened to reach its value.")
    return " ".join(sentences)


def as_lines(table: pd.DataFrame, settings: Settings) -> list[str]:
    """For the terminal."""
    rows = [["", table["kind"].iloc[0], "95% interval"]]
    for effect in table.head(_SHOWN).itertuples():
        against = f" against {effect.reference}" if effect.reference else ""
        value = "" if np.isnan(effect.value) else f"{effect.value:#.4g}"
        limits = f"{'widened: ' if effect.note else ''}{effect.low:#.4g} to {effect.high:#.4g}"
        rows.append(
            [f"{effect.column}: {effect.term}{against}", value, effect.note if np.isnan(effect.low) else limits]
        )
    more = [f"The report has {len(table) - _SHOWN:,} more."] if len(table) > _SHOWN else []
    return [how_to_read(table, settings), as_text(rows), *more]


def _values(terms: list[Contrast], model: Model, kind: EffectKind) -> list[float]:
    """The model's own, on the scale of its linear output. Of a bag or an ensemble, the mean of its networks'."""
    found: dict[tuple[str, ...], list[float]] = {}
    for part in model.parts:
        ((W, _),) = part.networks.layers
        weights = W.mean(0, dtype=np.float64)[0] * kind.scale(part, model.rule)
        for term in contrasts(model.schema, part.encoder):
            found.setdefault(_key(term), []).append(term.change @ weights)
    return [float(np.mean(found.get(_key(term), np.nan))) for term in terms]


def _key(term: Contrast) -> tuple[str, ...]:
    """Each fold has its own median to hold a gap against."""
    return term.column, term.term, "" if term.term == MISSING else term.reference


def _limits(
    terms: list[Contrast], data: SplitDataset, settings: Settings, kind: EffectKind
) -> list[tuple[float, float] | str]:
    dataset, rows = data.dataset, data.split.train
    encoder = data.encoder(settings.encode, 0)
    if len(rows) * encoder.width**2 > MOST_WORK:
        return ["no interval: the table is too large"] * len(terms)
    weights = dataset.weights_of(rows)
    kept = weights > 0
    x, y = _as_trained_on(data, settings)[kept], kind.targets(dataset.labels[rows][kept])
    changes = np.nan_to_num([term.change for term in terms])
    return kind.intervals(x, y, weights[kept], _independent_units(data)[kept], changes)


def _as_trained_on(data: SplitDataset, settings: Settings) -> NDArray[np.float64]:
    """A coding that has learnt from these rows' targets would rob the other columns, so it comes out of fold."""
    encoder, taught, rows = data.encoder(settings.encode, 0), data.taught(0), data.rows_of(0)
    x = np.array(encoder.encode(data.features), np.float64)
    for place, (column, coding) in enumerate(zip(rows.schema.columns, encoder.codings, strict=True)):
        if taught.any() and (own := kind_of(column).own_inputs(coding, rows, settings.encode)) is not None:
            x[np.ix_(taught, encoder.input_columns == place)] = own
    return x


def _independent_units(data: SplitDataset) -> NDArray[np.int64]:
    """For each training row: its group or, where those are too few, its set of repeated rows."""
    units = data.dataset.groups[data.split.train]
    if len(np.unique(units)) < FEWEST_GROUPS:
        return data.dataset.copies[data.split.train]
    return units
