"""Which columns a model leans on (permutation importance), and how its predictions follow each, or its words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from deltasweep.data.columns import kind_of, without_rare_values
from deltasweep.metrics.definitions import scores
from deltasweep.metrics.predictions import Array, Predictions
from deltasweep.metrics.variations import varied_outputs
from deltasweep.portable.model import Model

_SHUFFLES = 5
_POINTS = 15
_FEWEST_ROWS, _ROWS_OF_A_WORD = 3, 50
# A large model is tried on fewer rows, to stay within about so many multiplications: in all, and for each column.
_IMPORTANCE_WORK, _DEPENDENCE_WORK = 1e10, 2e9


def permutation_importance(
    model: Model, features: pd.DataFrame, predictions: Predictions, loss: str, effort: float = 1
) -> list[tuple[str, float]]:
    """How much the loss rises when a column's cells are shuffled among the rows, largest first."""
    random = np.random.default_rng(0)
    columns = [column.name for column in model.schema.columns]
    affordable = int(np.clip(effort * _IMPORTANCE_WORK / (len(columns) * model.work), 100, 10_000))
    some = random.permutation(len(features))[: min(affordable, 2000)]
    shuffles = int(np.clip(affordable // len(some), 1, _SHUFFLES))
    rows = np.tile(np.arange(len(some)), shuffles)
    donors = np.concatenate([random.permutation(len(some)) for _ in range(shuffles)])

    sample = features.iloc[some]
    outputs = varied_outputs(model.parts, range(len(columns)), sample, rows, sample, donors)
    scored = predictions.take(some[rows])
    before, *losses = (scores(replace(scored, outputs=model.rule.adjust(each)), [loss])[loss] for each in outputs)
    rises = [(name, value - before) for name, value in zip(columns, losses, strict=True)]
    return sorted(rises, key=lambda item: -item[1])


def partial_dependence(model: Model, features: pd.DataFrame, weights: Array, names: Sequence[str]) -> pd.DataFrame:
    """The mean prediction when every row is given the same value in one column; by column, value and label."""
    affordable = int(np.clip(_DEPENDENCE_WORK / (_POINTS * model.work), 30, 500))
    some = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:affordable]
    rows = features.iloc[some]
    labels = model.target.explained

    table = []
    by_name = {column.name: column for column in without_rare_values(model).schema.columns}  # old models store them
    for column in (by_name[name] for name in names):
        grid = kind_of(column).grid(features[column.name].dropna(), _POINTS).rename(column.name)
        if grid.empty:
            continue
        outputs = _outputs_at(model, rows, grid)
        for shown, mean in zip(kind_of(column).shown(grid), np.average(outputs, 1, weights[some]), strict=True):
            table += [(column.name, shown, label, mean[place]) for place, label in labels.items()]
    return pd.DataFrame(table, columns=["column", "value", "label", "prediction"])


def word_effects(model: Model, features: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """What a word adds to the prediction of the rows that have it: those are predicted again without it."""
    features = features[~features.index.duplicated()]  # with split.repeats, a row is there several times
    table = []
    for column, coding in zip(model.schema.columns, model.parts[0].encoder.codings, strict=True):
        if column.name not in names:
            continue
        variations = list(kind_of(column).without_each(coding, features[column.name].dropna(), _FEWEST_ROWS))
        if not variations:
            continue
        without = pd.concat({word: values.iloc[:_ROWS_OF_A_WORD] for word, values in variations})
        rows = features.loc[without.index.get_level_values(1)]
        changes = model.outputs(rows) - model.outputs(rows.assign(**{column.name: without.to_numpy()}))
        means = pd.DataFrame(changes).groupby(without.index.get_level_values(0)).mean()[list(model.target.explained)]
        for word, values in variations:
            mean = means.loc[word]
            place = mean.idxmax()  # of many classes, the one that the word speaks for
            table.append((column.name, word, len(values), model.target.explained[place], mean[place]))
    effects = pd.DataFrame(table, columns=["column", "word", "rows", "label", "effect"])
    return effects.sort_values("effect", key=abs, ascending=False, kind="stable", ignore_index=True)


def _outputs_at(model: Model, rows: pd.DataFrame, grid: pd.Series) -> Array:
    """Shape (value, row, output)."""
    copies = rows.iloc[np.tile(np.arange(len(rows)), len(grid))].reset_index(drop=True)
    copies[grid.name] = grid.repeat(len(rows)).reset_index(drop=True)
    return model.outputs(copies).reshape(len(grid), len(rows), -1)
