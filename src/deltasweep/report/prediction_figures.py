"""Figures of a model's predictions. Two classes are drawn for the positive one; more, each against the rest."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import auc, average_precision_score, precision_recall_curve, roc_curve

from deltasweep.portable.networks import decide
from deltasweep.report.canvas import GREY, ORANGE, png, short, square
from deltasweep.study.assessment import Assessment

_MOST_NAMED = 10  # classes in a legend
_MOST_COUNTED = 15  # classes in a confusion matrix that shows its numbers


def prediction_figures(scored: Assessment) -> dict[str, bytes]:
    known = {draw.__name__: draw for draw in (roc, precision_recall, calibration, confusion_matrix)}
    return {name: known[name](scored) for name in scored.task.figures if name in known}


def _each_class(scored: Assessment) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    classes = scored.model.target.classes
    for n in range(len(classes) == 2, len(classes)):
        if 0 < (truth := scored.predictions.truth == n).mean() < 1:
            yield f"class {short(classes[n])}", truth, scored.predictions.outputs[:, n]


def _legend(axes: Axes, where: Literal["lower right", "upper left", "lower left", "best"]) -> None:
    if 0 < len(axes.get_legend_handles_labels()[0]) <= _MOST_NAMED:
        axes.legend(loc=where)


def _mark_threshold(axes: Axes, scored: Assessment, x: float, y: float) -> None:
    if scored.predictions.outputs.shape[1] == 2:
        axes.plot(x, y, "o", color=ORANGE, label=f"threshold {scored.model.threshold:.3g}")


@png
def roc(scored: Assessment) -> Figure:
    figure, axes = square(f"ROC, {scored.name}", "false positive rate", "true positive rate")
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    for name, truth, probability in _each_class(scored):
        false, true, _ = roc_curve(truth, probability)
        axes.plot(false, true, label=f"{name}, AUC {auc(false, true):.3f}")
        said = probability > scored.model.threshold
        _mark_threshold(axes, scored, said[~truth].mean(), said[truth].mean())
    _legend(axes, "lower right")
    return figure


@png
def precision_recall(scored: Assessment) -> Figure:
    figure, axes = square(f"Precision and recall, {scored.name}", "recall", "precision")
    for name, truth, probability in _each_class(scored):
        precision, recall, _ = precision_recall_curve(truth, probability)
        axes.step(
            recall, precision, where="post", label=f"{name}, AP {average_precision_score(truth, probability):.3f}"
        )
        if (said := probability > scored.model.threshold).any():
            _mark_threshold(axes, scored, said[truth].mean(), truth[said].mean())
    _legend(axes, "lower left" if scored.predictions.outputs.shape[1] == 2 else "best")
    return figure


@png
def calibration(scored: Assessment) -> Figure:
    figure, axes = square(f"Calibration, {scored.name}", "predicted probability", "observed share")
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    for name, truth, probability in _each_class(scored):
        bins = np.array_split(np.argsort(probability), np.clip(len(truth) // 12, 2, 10))
        axes.plot(
            [probability[b].mean() for b in bins], [truth[b].mean() for b in bins], "o-", markersize=4, label=name
        )
    _legend(axes, "upper left")
    return figure


@png
def confusion_matrix(scored: Assessment) -> Figure:
    names = [short(label, 14) for label in scored.model.target.classes]
    counts = np.zeros((len(names), len(names)), dtype=int)
    np.add.at(counts, (scored.predictions.truth, decide(scored.predictions.outputs, scored.model.threshold)), 1)
    figure = Figure((4.4, 3.9), layout="constrained")
    axes = figure.add_subplot(title=f"Confusion, {scored.name}", xlabel="predicted", ylabel="true")
    axes.imshow(counts, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    every = slice(None, None, 1 + len(names) // 26)
    axes.set_xticks(range(len(names))[every], names[every], rotation=90 if len("  ".join(names)) > 42 else 0)
    axes.set_yticks(range(len(names))[every], names[every])
    for (row, column), count in np.ndenumerate(counts) if len(names) <= _MOST_COUNTED else ():
        colour, size = "white" if count > counts.max() * 0.55 else "black", min(13, 80 / len(names))
        axes.text(column, row, str(count), ha="center", va="center", color=colour, size=size)
    return figure
