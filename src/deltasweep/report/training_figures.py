"""Figures of training: the costs by epoch, and the score by the number of rows."""

from typing import Any

import numpy as np
import pandas as pd

from deltasweep.candidates.trial import Trial
from deltasweep.metrics.definitions import METRICS
from deltasweep.report.by_task import TASKS
from deltasweep.report.charts import BLUE, GREY, ORANGE, RED, Axis, Chart, Figure, Mark, colour, short, spread_over

_MOST_CURVES = 40  # of each kind, beside the best one
_MOST_NAMED, _LONGEST_NAME = 6, 24
_MOST_COST_FUNCTIONS = 4
_PANELS = {"train_cost": "Training cost, with the penalty", "val_cost": "Validation cost, mean of the folds"}
_DIAGNOSTICS = {
    "delta": ("Deltas: the error that reaches each layer", "root mean square (log scale)"),
    "gradient": ("Gradients of the weights", "root mean square (log scale)"),
    "weight": ("Weights", "root mean square (log scale)"),
    "update_ratio": ("How far an epoch moves the weights", "update / weight (log scale)"),
    "dead": ("Dead units", "% of the layer's units"),
    "saturated": ("Saturated units", "% of the layer's units"),
}
_DEPTHS = ("#7b2d8e", "#5a3fa6", "#3557b0", "#1f6fb2", "#1790b8", "#17a8a0", "#2aa86b", "#62b030")  # first to last


def cost_curves(singles: list[Trial]) -> Figure:
    """Costs of different functions cannot be compared, so each function has its own panels."""
    if len(singles) == 1:
        return Figure("cost_curves", [_one_run(singles[0])], _about_the_costs(singles))
    by_function: dict[str, list[Trial]] = {}
    for trial in singles:
        if trial.outcome.train_cost:
            by_function.setdefault(_cost_function(trial), []).append(trial)

    panels = []
    for trials in list(by_function.values())[:_MOST_COST_FUNCTIONS]:
        panels += _many_runs(trials)
    caption = _about_the_costs(singles)
    if any(len(trials) > _MOST_CURVES + 1 for trials in by_function.values()):
        caption += " Of so many configurations, a sample is drawn."
    if len(by_function) > _MOST_COST_FUNCTIONS:
        caption += f" These are the best {_MOST_COST_FUNCTIONS} of {len(by_function)} cost functions."
    return Figure("cost_curves", panels, caption, size="wide")


def learning_curve(table: pd.DataFrame, loss: str) -> Figure:
    rows, validation = table["rows"], table["validation"]
    marks = [
        Mark("line", rows, table["train"], GREY, "training rows"),
        Mark("line", rows, validation, label="validation, mean of the folds"),
        Mark("dots", rows, validation),
        Mark.band(rows, validation - table["spread"], validation + table["spread"], label="spread of the folds"),
    ]
    x = Axis.over("rows trained on", rows, whole=True)
    y = Axis.over(METRICS[loss].label, *(mark.y for mark in marks))
    caption = "If the validation curve still falls at its right end, more rows would help."
    return Figure("learning_curve", [Chart("Learning curve", x, y, marks)], caption, table)


def diagnostics(table: pd.DataFrame, whose: str) -> Figure:
    """A panel for each measure, and in it a line for each layer."""
    layers = list(table.groupby("layer"))
    shown = [layers[n] for n in spread_over(len(layers), len(_DEPTHS) + 1)]
    colours = [*(_DEPTHS[n] for n in spread_over(len(_DEPTHS), len(shown) - 1)), ORANGE]
    x = Axis.over("epoch", table["epoch"], whole=True)
    panels = []
    for name, (title, label) in _DIAGNOSTICS.items():
        if table[name].isna().all():
            continue
        is_share = name in ("dead", "saturated")
        marks = []
        for (layer, rows), its_colour in zip(shown, colours, strict=True):
            values = 100 * rows[name] if is_share else np.log10(rows[name].where(rows[name] > 0))
            if rows[name].notna().any():
                marks.append(Mark("line", rows["epoch"], values, its_colour, _layer_name(layer, len(layers))))
        y = Axis.over(label, [0, 100]) if is_share else Axis.of_ratios(label, *(mark.y for mark in marks))
        panels.append(Chart(title, x, y, marks))
    caption = (
        f"Inside the first network{whose}, on a sample of its training rows. In a healthy one the first layer's deltas "
        "are above a hundredth of the last one's; far less means that the gradient vanishes. An update as large as "
        "the weights means too high a rate, and a dead or saturated unit has stopped learning. A line breaks off where "
        "its value is 0."
    )
    return Figure("diagnostics", panels, caption, table, size="wide")


def _layer_name(layer: int, layers: int) -> str:
    return "output layer" if layer == layers else f"layer {layer}"


def _cost_function(trial: Trial) -> str:
    name = trial.data.task.last_layer(trial.settings).cost_name(trial.settings.model)
    weights = trial.settings.flat()["train.class_weight"]
    return f"{name}, weights {weights}" if weights else name


def _one_run(trial: Trial) -> Chart:
    marks = [
        Mark("line", *_curves([trial], "train_cost", 300), BLUE, "training, with the penalty"),
        Mark("line", *_curves([trial], "val_cost", 300), ORANGE, "validation, folds' mean"),
    ]
    y = Axis.over(short(_cost_function(trial), 36), *(mark.y for mark in marks))
    return Chart("Cost curves", _epochs([trial]), y, marks + _kept(trial, y))


def _many_runs(trials: list[Trial]) -> list[Chart]:
    best = trials[0]
    finished = [trial for trial in trials if trial.can_win]
    stopped = [trial for trial in trials if trial.outcome.stopped]
    diverged = [trial for trial in trials if trial.outcome.diverged]
    y = _cost_axis(trials)

    charts = []
    for name, title in _PANELS.items():
        if not getattr(best.outcome, name):
            continue
        marks = [
            *_finished_curves(finished, name),
            Mark("dashed", *_curves(stopped, name, 50), GREY, "stopped early"),
            Mark("cross", *_divergences(diverged, y), RED, "diverged"),
        ]
        charts.append(Chart(title, _epochs(trials), y, marks + _kept(best, y)))
    return charts


def _finished_curves(trials: list[Trial], name: str) -> list[Mark]:
    """A few are named one by one. Of many, only the best is."""
    labels = [trial.name if len(trial.name) <= _LONGEST_NAME else "" for trial in trials]
    if len(trials) <= _MOST_NAMED and all(labels):
        return [
            Mark("line", *_curves([trial], name, 100), colour(number), short(trial.name, _LONGEST_NAME))
            for number, trial in enumerate(trials)
        ]
    return [
        Mark("thin", *_curves(trials[1:], name, 50), GREY, "other configurations"),
        Mark("line", *_curves(trials[:1], name, 300), BLUE, short(f"best: {labels[0]}", 32).removesuffix(": ")),
    ]


def _curves(trials: list[Trial], name: str, most_points: int) -> tuple[list[float], list[float]]:
    """Epochs and costs, with a NaN after each curve."""
    epochs: list[float] = []
    costs: list[float] = []
    for place in spread_over(len(trials), _MOST_CURVES):
        curve = getattr(trials[place].outcome, name)
        if curve:
            # Costs move fastest at the start, so the points are closest there.
            some = np.unique((np.linspace(0, 1, most_points) ** 1.5 * (len(curve) - 1)).round().astype(int))
            epochs += [*some, np.nan]
            costs += [*(curve[epoch] for epoch in some), np.nan]
    return epochs, costs


def _divergences(trials: list[Trial], y: Axis) -> tuple[Any, Any]:
    """At the top of the chart, above the last epoch that had a cost."""
    epochs = sorted({max(0, int(np.isfinite(trial.outcome.train_cost).sum()) - 1) for trial in trials})
    return epochs, [y.high - 0.02 * (y.high - y.low)] * len(epochs)


def _epochs(trials: list[Trial]) -> Axis:
    return Axis.over("epoch", [0, max(len(trial.outcome.train_cost) for trial in trials) - 1], whole=True)


def _cost_axis(trials: list[Trial]) -> Axis:
    """It ends a little above the best curves, so that a wild one does not flatten the rest."""
    costs = [np.array(trial.outcome.train_cost + trial.outcome.val_cost) for trial in trials]
    costs = [each[np.isfinite(each)] for each in costs]
    everything = np.concatenate(costs)
    ceiling = 1.3 * costs[0].max(initial=0)
    return Axis.over(short(_cost_function(trials[0]), 36), everything.clip(max=ceiling))


def _kept(trial: Trial, y: Axis) -> list[Mark]:
    epoch = trial.outcome.metrics.get("epoch", np.inf)
    if not trial.can_win or epoch >= len(trial.outcome.train_cost) - 1:
        return []
    which = "median epoch kept" if trial.settings.train.bag else "epoch kept"
    return [Mark("dashed", [epoch, epoch], [y.low, y.high], "#333333", f"{which}: {epoch:g}")]


def _about_the_costs(singles: list[Trial]) -> str:
    best = singles[0]
    settings = best.settings
    sentences = []
    if best.outcome.val_cost:
        sentences.append("A validation cost that rises while the training cost falls means overfitting.")
    if settings.train.bag:
        sentences.append(
            "With train.bag there is no final fit, so the training cost is the mean of the folds' networks, "
            "each on a sample of its own training rows."
        )
    sentences += TASKS[best.data.dataset.target.kind].about_costs(best)
    return " ".join(sentences)
