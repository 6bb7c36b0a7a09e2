"""Figures of the score across a sweep."""

import numpy as np
import pandas as pd

from deltasweep.candidates.leaderboard import numbers_of, varied
from deltasweep.candidates.trial import Trial
from deltasweep.metrics.definitions import METRICS
from deltasweep.report.charts import BLUE, GREY, ORANGE, RED, Axis, Chart, Figure, Forest, ForestRow, Heatmap, Mark
from deltasweep.settings.jobs import shown
from deltasweep.support import wording

_LAMBDA = "train.l2_lambda"
_MOST_WRITTEN = 12  # rows or columns of a heat map that shows its numbers
_MOST_PANELS = 6


def sweep_figures(singles: list[Trial]) -> list[Figure]:
    """A heat map where two number keys form a grid, and a panel for each key where that does not tell all."""
    if not np.isfinite(singles[0].loss):
        return []
    keys = varied(singles)
    numeric = [key for key in keys if numbers_of(singles, key)]
    numeric.sort(key=lambda key: (key != "train.lr", key != _LAMBDA))
    cells = np.prod([len(numbers_of(singles, key) or ()) for key in numeric[:2]])
    is_grid = len(numeric) > 1 and cells <= len(singles)

    figures = []
    if is_grid:
        figures.append(heat_map(singles, across=numeric[1], down=numeric[0]))
    if _LAMBDA in numeric and _LAMBDA in varied([trial for trial in singles if trial.can_win]):
        figures.append(lambda_curve(singles))
    if keys and (not is_grid or len(keys) > 2):
        figures.append(swept_keys(singles, keys))
    return figures


def heat_map(singles: list[Trial], across: str, down: str) -> Figure:
    xs, ys = numbers_of(singles, across) or [], (numbers_of(singles, down) or [])[::-1]
    best: dict[tuple[int, int], Trial] = {}
    for trial in singles:
        best.setdefault((ys.index(trial.job.swept[down]), xs.index(trial.job.swept[across])), trial)

    written = _written_scores(singles)
    losses = np.full((len(ys), len(xs)), np.nan)
    texts = [[""] * len(xs) for _ in ys]
    for (row, column), trial in best.items():
        if trial.can_win and np.isfinite(trial.loss):
            losses[row, column] = trial.loss
        if max(losses.shape) <= _MOST_WRITTEN:
            texts[row][column] = trial.mishap or written[trial]
    # The shades end at the worst tenth, so that a few bad cells do not flatten the rest.
    lowest, highest = np.nanquantile(losses, [0, 0.9])
    shades = 1 - ((losses - lowest) / (highest - lowest or 1)).clip(0, 1)

    columns, rows = [f"{x:.4g}" for x in xs], [f"{y:.4g}" for y in ys]
    grid = Heatmap(f"Heat map of {singles[0].ranked_by}", across, down, columns, rows, shades, texts, next(iter(best)))
    caption = "Darker is better, and the best configuration is framed."
    if len(varied(singles)) > 2:
        caption += " Each cell shows the best over the other keys."
    return Figure("heat_map", [grid], caption, size="half" if len(xs) <= 8 else "wide")


def lambda_curve(singles: list[Trial]) -> Figure:
    """Along the line of the grid that holds the best configuration. A search has no such line, and is drawn whole."""
    best, loss = singles[0], singles[0].data.task.loss
    finished = [trial for trial in singles if trial.can_win]
    others = [key for key in varied(singles) if key != _LAMBDA]
    line = [trial for trial in finished if all(trial.job.swept[key] == best.job.swept[key] for key in others)]
    trials = sorted(line if len(line) > 1 else finished, key=lambda trial: trial.job.swept[_LAMBDA])

    source = pd.DataFrame({_LAMBDA: [trial.job.swept[_LAMBDA] for trial in trials]})
    x, places = Axis.of_settings(_LAMBDA, numbers_of(trials, _LAMBDA) or [])
    across = [places[value] for value in source[_LAMBDA]]
    marks = []
    for name, ink, label in ((f"train_{loss}", BLUE, "training"), (f"cv_{loss}", ORANGE, "validation, folds' mean")):
        if name in best.outcome.metrics:
            source[name] = [trial.outcome.metrics.get(name, np.nan) for trial in trials]
            marks.append(Mark("dots", across, source[name], ink, label))
            marks += [Mark("line", across, source[name], ink)] if len(line) > 1 else []

    y = Axis.over(f"{METRICS[loss].label}, without the penalty", *(mark.y for mark in marks))
    caption = "Curves far apart on the left mean overfitting. Both high on the right, the penalty is too strong."
    if others and len(line) > 1:
        caption += " The other keys are those of the best configuration."
    return Figure("lambda_curve", [Chart("Cost against lambda", x, y, marks)], caption, source)


def swept_keys(singles: list[Trial], keys: list[str]) -> Figure:
    panels = [
        _by_number(singles, key) if numbers_of(singles, key) else _by_name(singles, key) for key in keys[:_MOST_PANELS]
    ]
    caption = f"{singles[0].ranked_by} by swept key. The best configuration is orange."
    if len(singles) >= 10:
        caption += " The worst tenth may lie beyond the axis."
    if len(keys) > _MOST_PANELS:
        caption += f" These are {_MOST_PANELS} of {len(keys)} keys."
    return Figure("swept_keys", panels, caption, size="half" if len(keys) == 1 else "small")


def _by_number(singles: list[Trial], key: str) -> Chart:
    metric = singles[0].ranked_by
    x, places = Axis.of_settings(key, numbers_of(singles, key) or [])
    y = _score_axis(singles)
    top = y.high - 0.02 * (y.high - y.low)

    def points(trials: list[Trial]) -> tuple[list[float], list[float]]:
        scores = [top if trial.outcome.failure else trial.outcome.metrics.get(metric, np.nan) for trial in trials]
        return [places[trial.job.swept[key]] for trial in trials], scores

    marks = [
        Mark("cloud", *points([trial for trial in singles if trial.outcome.stopped]), GREY, "stopped"),
        Mark("dots", *points([trial for trial in singles[1:] if trial.can_win])),
        Mark("dots", *points(singles[:1]), ORANGE, "best"),
        Mark("cross", *points([trial for trial in singles if trial.outcome.diverged]), RED, "diverged"),
    ]
    return Chart(f"By {key}", x, y, marks)


def _by_name(singles: list[Trial], key: str) -> Forest:
    """The best score with each of the key's values."""
    best: dict[str, Trial] = {}
    for trial in singles:
        best.setdefault(shown(trial.job.swept[key]), trial)
    estimates, written = [], _written_scores(singles)
    for name, trial in list(best.items())[:_MOST_WRITTEN]:
        score = trial.outcome.metrics.get(trial.ranked_by, np.nan) if trial.can_win else np.nan
        ink = ORANGE if trial is singles[0] else BLUE
        estimates.append(ForestRow(name, trial.mishap or written[trial], score, colour=ink))
    return Forest(f"The best by {key}", Axis.over(singles[0].ranked_by, [each.value for each in estimates]), estimates)


def _written_scores(singles: list[Trial]) -> dict[Trial, str]:
    scores = [trial.outcome.metrics.get(trial.ranked_by, np.nan) for trial in singles]
    return dict(zip(singles, wording.figures(scores), strict=True))


def _score_axis(singles: list[Trial]) -> Axis:
    """Without the worst tenth, so that a few bad scores do not flatten the rest."""
    metric = singles[0].ranked_by
    scored = sorted((trial for trial in singles if np.isfinite(trial.loss)), key=lambda trial: trial.loss)
    in_view = scored[: len(scored) - len(scored) // 10]
    return Axis.over(metric, [trial.outcome.metrics[metric] for trial in [singles[0], *in_view]])
