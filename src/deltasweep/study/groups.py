"""How the scores of groups and subgroups differ, as a short table and in words."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from deltasweep.candidates.candidate import Candidate
from deltasweep.evaluation.comparison import SIGNIFICANT
from deltasweep.evaluation.metrics import METRICS
from deltasweep.study.scored_rows import ScoredRows
from deltasweep.support.wording import as_text, figure, listing

_SHOWN_METRICS = 3
_SHOWN_LEVELS = 12
_INTERVAL_WIDTH = 3.92  # in standard errors


def scores_by_group(winner: Candidate, out_of_fold: ScoredRows | None) -> pd.DataFrame:
    """Empty, unless each fold holds out one group of `split.group`."""
    dataset, column = winner.data.dataset, winner.settings.split.group
    if not out_of_fold or not column or dataset.group_names is None:
        return pd.DataFrame()
    names = pd.Series(dataset.group_names, name=column, dtype=object)
    folds, rows = winner.data.held_out
    pairs = pd.DataFrame({"fold": folds, "name": names.to_numpy()[rows]}).drop_duplicates()
    if not (pairs["fold"].is_unique and pairs["name"].is_unique):
        return pd.DataFrame()
    return out_of_fold.scores_by(names)


def about_groups(by_group: pd.DataFrame) -> list[str]:
    if by_group.empty:
        return []
    scored = _by_first_metric(by_group)
    start = f"With each group of {by_group['column'].iloc[0]!r} left out in turn"
    if len(scored) < 2:
        return [f"{start}, too few of them can be scored to compare them."]
    p_value = _p_value(scored)
    if np.isnan(p_value):
        judgement = "The groups are too small to tell whether that is chance"
    elif p_value < SIGNIFICANT:
        judgement = "They differ by more than chance explains"
    else:
        judgement = "Chance could explain that"
    return [f"{start}, {_range(scored)}. {judgement}.", *_miscalibrated(by_group)]


def about_subgroups(subgroups: pd.DataFrame) -> list[str]:
    """Only clear differences are worth a sentence."""
    sentences = []
    for column, table in _by_column(subgroups):
        table = table.assign(level=f"{column}: " + table["level"])
        scored = _by_first_metric(table)
        if _p_value(scored) < SIGNIFICANT:
            sentences.append(f"The subgroups differ by more than chance explains: {_range(scored)}.")
        if _p_value(_intercepts(table)) < SIGNIFICANT:
            sentences += _miscalibrated(table)
    return sentences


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


def _by_first_metric(scores: pd.DataFrame) -> pd.DataFrame:
    """The levels that have it, the lowest first."""
    first = scores[scores["metric"] == scores["metric"].iloc[0]]
    return first.dropna(subset="value").sort_values("value")


def _range(scored: pd.DataFrame) -> str:
    lowest, highest = (f"{figure(row['value'])} ({row['level']})" for row in (scored.iloc[0], scored.iloc[-1]))
    return f"{METRICS[scored['metric'].iloc[0]].label} runs from {lowest} to {highest}"


def _p_value(scored: pd.DataFrame) -> float:
    """Cochran's Q test, with each standard error taken from the width of the interval. NaN without two of those."""
    known = scored[scored["high"] > scored["low"]]
    if len(known) < 2:
        return np.nan
    precisions = (_INTERVAL_WIDTH / (known["high"] - known["low"])) ** 2
    distances = known["value"] - np.average(known["value"], weights=precisions)
    return float(chdtrc(len(known) - 1, (precisions * distances**2).sum()))


def _intercepts(scores: pd.DataFrame) -> pd.DataFrame:
    return scores[scores["metric"] == "calibration_intercept"]


def _miscalibrated(scores: pd.DataFrame) -> list[str]:
    intercepts = _intercepts(scores)
    sides = {"low": intercepts[intercepts["low"] > 0], "high": intercepts[intercepts["high"] < 0]}
    clauses = [f"too {side} for {listing(levels['level'], 5)}" for side, levels in sides.items() if len(levels)]
    return [f"The probabilities are {', and '.join(clauses)}."] if clauses else []
