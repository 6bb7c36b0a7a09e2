"""Figures of training: the cost curves, and the score across a sweep."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from deltasweep.jobs import shown
from deltasweep.report.canvas import BLUE, GREY, ORANGE, png, short
from deltasweep.study.swept import numbers_of, varied
from deltasweep.trials import Trial

_MOST_CURVES = 100
_MOST_TICKS = 12
_MOST_PANELS = 6


def sweep_figures(ranked: list[Trial]) -> dict[str, bytes]:
    """A heat map where two number keys form a grid, and a panel for each key where that does not tell all."""
    figures = {"cost_curves": cost_curves(ranked)}
    if not np.isfinite(ranked[0].loss):
        return figures
    keys = varied(ranked)
    # Learning rate and lambda come first; lambda goes across.
    numeric = sorted(
        (key for key in keys if numbers_of(ranked, key)), key=lambda key: (key != "train.lr", key != "train.l2_lambda")
    )
    if len(numeric) > 1 and np.prod([len(numbers_of(ranked, key) or ()) for key in numeric[:2]]) <= len(ranked):
        figures["heat_map"] = heat_map(ranked, numeric[1], numeric[0])
    if keys and ("heat_map" not in figures or len(keys) > 2):
        figures["swept_keys"] = swept_keys(ranked, keys[:_MOST_PANELS])
    return figures


@png
def cost_curves(ranked: list[Trial]) -> Figure:
    winner = ranked[0].outcome
    others = [trial.outcome for trial in ranked[1:] if not trial.outcome.failure]
    others = others[:: 1 + len(others) // _MOST_CURVES]
    figure = Figure((9, 3.5))
    figure.subplots_adjust(0.07, 0.14, 0.98, 0.9, wspace=0.08)
    titles = {"train_cost": "Training cost, with the penalty", "val_cost": "Validation cost, mean of the folds"}
    names = list(titles)[: 1 + bool(winner.val_cost)]
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        if curves := [np.column_stack([range(len(c)), c]) for c in (getattr(other, name) for other in others)]:
            axes.add_collection(
                LineCollection(curves, colors=GREY, linewidths=0.6, alpha=0.55, label="other configurations")
            )
        axes.plot(getattr(winner, name), color=BLUE, linewidth=2, label="winner" if others else None)
        if winner.metrics["epoch"] < len(winner.train_cost) - 1:
            axes.axvline(
                winner.metrics["epoch"], color=ORANGE, linestyle="--", label=f"epoch {winner.metrics['epoch']}, kept"
            )
        axes.set(title=titles[name], xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    highest = np.nanmax(np.ma.masked_invalid(winner.train_cost + winner.val_cost).compressed())
    panels[0].set(ylabel="cost", ylim=(max(0, panels[0].get_ylim()[0]), min(panels[0].get_ylim()[1], 1.3 * highest)))
    if panels[-1].get_legend_handles_labels()[0]:
        panels[-1].legend(loc="upper right", frameon=True, edgecolor="none")
    return figure


def _positions(values: list[float]) -> tuple[np.ndarray, bool]:
    """Logarithmic where the values span a factor of 10 or more, with 0 one step below the rest."""
    above = np.array([value for value in values if value > 0])
    if min(values) < 0 or len(above) < 2 or above[-1] < 10 * above[0]:
        return np.array(values, dtype=float), False
    logs = np.log10(above)
    step = max(float(np.median(np.diff(logs))), np.ptp(logs) / 10)
    return (np.insert(logs, 0, logs[0] - step) if values[0] == 0 else logs), True


def _label(axes: Axes, which: str, key: str, values: list[float]) -> np.ndarray:
    positions, is_log = _positions(values)
    ticks = range(len(values))
    if len(values) > _MOST_TICKS:
        ticks = np.unique(abs(positions[:, None] - np.linspace(positions[0], positions[-1], 5)).argmin(0)).tolist()
    axis = getattr(axes, f"{which}axis")
    axis.set_ticks(positions[list(ticks)], [f"{values[n]:.{6 if len(ticks) == len(values) else 2}g}" for n in ticks])
    axis.set_label_text(key + (" (log scale)" if is_log else ""))
    return positions


def _edges(positions: np.ndarray) -> np.ndarray:
    padded = np.pad(positions, 1, "reflect", reflect_type="odd")
    edges: np.ndarray = (padded[:-1] + padded[1:]) / 2
    return edges


@png
def heat_map(ranked: list[Trial], across: str, up: str) -> Figure:
    metric = ranked[0].job.settings.evaluate.metric
    xs, ys = numbers_of(ranked, across) or [], numbers_of(ranked, up) or []
    grid, notes = np.full((len(ys), len(xs)), np.nan), {}
    for trial in reversed(ranked):  # so that each cell ends with its best trial
        cell = ys.index(trial.job.swept[up]), xs.index(trial.job.swept[across])
        grid[cell] = trial.outcome.metrics.get(metric, np.nan)
        notes[cell] = (
            "diverged" if trial.outcome.diverged else "failed" if trial.outcome.failure else f"{grid[cell]:.3f}"
        )
    figure = Figure((9, 4.6))
    rest = ", best over the other keys" if len(varied(ranked)) > 2 else ""
    axes = figure.add_axes((0.09, 0.12, 0.8, 0.8), title=f"{metric}{rest}; the winner is framed", facecolor="#eceff3")
    x, y = _label(axes, "x", across, xs), _label(axes, "y", up, ys)
    left, low = _edges(x), _edges(y)
    lower_is_better = metric.endswith("log_loss")
    # The colours end at the worst tenth, so that a few bad cells do not flatten the rest.
    limits = np.nanquantile(grid, (0, 0.9) if lower_is_better else (0.1, 1))
    mesh = axes.pcolormesh(
        left, low, grid, cmap="Blues_r" if lower_is_better else "Blues", vmin=limits[0], vmax=limits[1]
    )
    figure.colorbar(mesh, figure.add_axes((0.905, 0.12, 0.02, 0.8)), extend="max" if lower_is_better else "min")
    for (row, column), note in notes.items() if max(grid.shape) <= _MOST_TICKS else ():
        dark = np.isfinite(grid[row, column]) and mesh.to_rgba(grid[row, column])[0] < 0.45
        center = left[column : column + 2].mean(), low[row : row + 2].mean()
        axes.text(*center, note, ha="center", va="center", size=8.5, color="white" if dark else "black")
    row, column = ys.index(ranked[0].job.swept[up]), xs.index(ranked[0].job.swept[across])
    frame = Rectangle((left[column], low[row]), np.diff(left)[column], np.diff(low)[row], clip_on=False, zorder=3)
    axes.add_patch(frame).set(fill=False, edgecolor=ORANGE, linewidth=2.5)
    return figure


@png
def swept_keys(ranked: list[Trial], keys: list[str]) -> Figure:
    metric = ranked[0].job.settings.evaluate.metric
    scored = [trial for trial in ranked if metric in trial.outcome.metrics]
    rows = 1 + (len(keys) > 3)
    figure = Figure((9, 3.4 * rows), layout="constrained")
    figure.suptitle(f"{metric} by swept key; the winner is orange", x=0.01, ha="left", weight="bold", size=10.5)
    for n, key in enumerate(keys):
        axes = figure.add_subplot(rows, -(-len(keys) // rows), n + 1, ylabel=metric if n == 0 else "")
        if values := numbers_of(ranked, key):
            place = dict(zip(map(shown, values), _label(axes, "x", key, values), strict=True))
        else:
            place = {name: n for n, name in enumerate(sorted({shown(trial.job.swept[key]) for trial in ranked}))}
            axes.set_xticks(range(len(place)), map(short, place), rotation=30 * (len("".join(place)) > 30))
            axes.set(xlabel=key, xlim=(-0.5, len(place) - 0.5))
        x = [place[shown(trial.job.swept[key])] for trial in scored]
        y = [trial.outcome.metrics[metric] for trial in scored]
        axes.plot(x[1:], y[1:], "o", color=BLUE, alpha=0.6, markersize=5)
        axes.plot(x[:1], y[:1], "o", color=ORANGE, markersize=8)
    return figure
