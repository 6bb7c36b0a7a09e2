"""How the scores of groups and subgroups differ, as a short table and in words."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deltasweep.candidates.candidate import Candidate
from deltasweep.candidates.scored_rows import ScoredRows
from deltasweep.data.people import group_labels
from deltasweep.metrics.definitions import METRICS
from deltasweep.metrics.subgroups import Disparity, disparities
from deltasweep.support.wording import as_text, figure, listing

_SHOWN_METRICS = 3
_SHOWN_LEVELS = 12


def scores_by_group(winner: Candidate, out_of_fold: ScoredRows | None) -> pd.DataFrame:
    names = _groups_left_out(winner)
    return pd.DataFrame() if names is None or not out_of_fold else out_of_fold.scores_by(names)


def named_groups(winner: Candidate) -> pd.Series:
    """Each row's group of `split.group`, under a name that may be stored."""
    settings = winner.settings
    return group_labels(str(settings.split.group), winner.data.dataset.group_names, settings.encode.min_count)


def _groups_left_out(winner: Candidate) -> pd.Series | None:
    """Each row's group of `split.group`, if each fold holds out one of them."""
    dataset, column = winner.data.dataset, winner.settings.split.group
    if not column or dataset.group_names is None:
        return None
    names = named_groups(winner)
    folds, rows = winner.data.held_out
    pairs = pd.DataFrame({"fold": folds, "name": names.to_numpy()[rows]}).drop_duplicates()
    return names if pairs["fold"].is_unique and pairs["name"].is_unique else None


def about_groups(winner: Candidate, out_of_fold: ScoredRows | None) -> list[str]:
    names = _groups_left_out(winner)
    if names is None or not out_of_fold:
        return []
    (found,) = _disparities(out_of_fold, [names])
    start = f"With each group of {names.name!r} left out in turn"
    if len(found.scores) < 2:
        return [f"{start}, too few of them can be scored to compare them.", *_miscalibrated(found)]
    judgement = "They differ by more than chance explains" if found.differ else "Chance could explain that"
    sentence = f"{start}, {_range(out_of_fold, found.scores)}. {judgement}."
    held_out = names.iloc[out_of_fold.rows].dropna().unique()
    if left_out := [name for name in held_out if name not in found.scores]:
        sentence += f" Not compared, for want of a score: {listing(left_out, 5)}."
    return [sentence, *_miscalibrated(found)]


def about_subgroups(scored: ScoredRows) -> list[str]:
    """Only clear differences are worth a sentence."""
    columns = scored.subgroup_columns
    sentences = []
    for column, found in zip(columns, _disparities(scored, columns), strict=True):
        if found.differ:
            spread = _range(scored, found.scores, f"{column.name}: ")
            sentences.append(f"The subgroups differ by more than chance explains: {spread}.")
        sentences += _miscalibrated(found, f"{column.name}: ")
    return sentences


def _disparities(scored: ScoredRows, columns: list[pd.Series]) -> list[Disparity]:
    metrics = scored.task.subgroup_metrics()
    return disparities([scored.levels(column) for column in columns], metrics[0], "calibration_intercept" in metrics)


def _range(scored: ScoredRows, scores: Mapping[str, float], prefix: str = "") -> str:
    first, *_, last = sorted(scores, key=scores.__getitem__)
    lowest, highest = (f"{figure(scores[level])} ({prefix}{level})" for level in (first, last))
    return f"{METRICS[scored.task.subgroup_metrics()[0]].label} runs from {lowest} to {highest}"


def _miscalibrated(found: Disparity, prefix: str = "") -> list[str]:
    sides = {"low": found.too_low, "high": found.too_high}
    clauses = [f"too {side} for {prefix}{listing(levels, 5)}" for side, levels in sides.items() if levels]
    return [f"The probabilities are {', and '.join(clauses)}."] if clauses else []


def as_lines(scores: pd.DataFrame, title: str) -> list[str]:
    """For the terminal: a small table for each column, under one title."""
    if scores.empty:
        return []
    metrics = list(scores["metric"].unique()[:_SHOWN_METRICS])
    rows = [["", "rows", *metrics]]
    for column, table in _by_column(scores):
        rows += _text_rows(column, table, metrics)
    return ["", f"{title}, with 95% intervals:", as_text(rows)]


def _text_rows(column: str, table: pd.DataFrame, metrics: list[str]) -> list[list[str]]:
    levels = list(table.groupby("level", sort=False))
    rows = []
    for level, scores in levels[:_SHOWN_LEVELS]:
        cells = {score["metric"]: _cell(score) for _, score in scores.iterrows()}
        rows.append([f"{column}: {level}", f"{scores['rows'].iloc[0]:,}", *(cells.get(name, "") for name in metrics)])
    if len(levels) > _SHOWN_LEVELS:
        rows.append([f"{column}: {len(levels) - _SHOWN_LEVELS} more", *[""] * (1 + len(metrics))])
    return rows


def _cell(score: pd.Series) -> str:
    if np.isnan(score["value"]):
        return "too small" if score["note"].startswith("too small") else "undefined"
    if np.isnan(score["low"]):
        return f"{figure(score['value'])} (no interval)"
    return f"{figure(score['value'])} ({figure(score['low'], 2)} to {figure(score['high'], 2)})"


def _by_column(scores: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return [] if scores.empty else [(str(name), table) for name, table in scores.groupby("column", sort=False)]
