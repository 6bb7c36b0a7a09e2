"""Figures of a model's predictions. Two classes are drawn for the positive one; more, each against the rest."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import auc, average_precision_score, precision_recall_curve, roc_curve

from deltasweep.evaluation.scored import Scored
from deltasweep.portable.networks import decide
from deltasweep.report.canvas import GREY, ORANGE, png, short, square

_MOST_NAMED = 10  # classes in a legend
_MOST_COUNTED = 15  # classes in a confusion matrix that shows its numbers


def prediction_figures(scored: Scored) -> dict[str, bytes]:
    return {
        "roc": roc(scored),
        "precision_recall": precision_recall(scored),
        "calibration": calibration(scored),
        "confusion_matrix": confusion_matrix(scored),
    }


def _each_class(scored: Scored) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    classes = scored.model.target.classes
    for n in range(len(classes) == 2, len(classes)):
        if 0 < (truth := scored.labels == n).mean() < 1:
            yield f"class {short(classes[n])}", truth, scored.probabilities[:, n]


def _legend(axes: Axes, where: Literal["lower right", "upper left", "lower left", "best"]) -> None:
    if 0 < len(axes.get_legend_handles_labels()[0]) <= _MOST_NAMED:
        axes.legend(loc=where)


def _mark_threshold(axes: Axes, scored: Scored, x: float, y: float) -> None:
    if scored.probabilities.shape[1] == 2:
        axes.plot(x, y, "o", color=ORANGE, label=f"threshold {scored.model.threshold:.3g}")


@png
def roc(scored: Scored) -> Figure:
    figure, axes = square(f"ROC, {scored.rows}", "false positive rate", "true positive rate")
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    for name, truth, probability in _each_class(scored):
        false, true, _ = roc_curve(truth, probability)
        axes.plot(false, true, label=f"{name}, AUC {auc(false, true):.3f}")
        said = probability > scored.model.threshold
        _mark_threshold(axes, scored, said[~truth].mean(), said[truth].mean())
    _legend(axes, "lower right")
    return figure


@png
def precision_recall(scored: Scored) -> Figure:
    figure, axes = square(f"Precision and recall, {scored.rows}", "recall", "precision")
    for name, truth, probability in _each_class(scored):
        precision, recall, _ = precision_recall_curve(truth, probability)
        axes.step(
            recall, precision, where="post", label=f"{name}, AP {average_precision_score(truth, probability):.3f}"
        )
        if (said := probability > scored.model.threshold).any():
            _mark_threshold(axes, scored, said[truth].mean(), truth[said].mean())
    _legend(axes, "lower left" if scored.probabilities.shape[1] == 2 else "best")
    return figure


@png
def calibration(scored: Scored) -> Figure:
    figure, axes = square(f"Calibration, {scored.rows}", "predicted probability", "observed share")
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    for name, truth, probability in _each_class(scored):
        bins = np.array_split(np.argsort(probability), np.clip(len(truth) // 12, 2, 10))
        axes.plot(
            [probability[b].mean() for b in bins], [truth[b].mean() for b in bins], "o-", markersize=4, label=name
        )
    _legend(axes, "upper left")
    return figure


@png
def confusion_matrix(scored: Scored) -> Figure:
    names = [short(label, 14) for label in scored.model.target.classes]
    counts = np.zeros((len(names), len(names)), dtype=int)
    np.add.at(counts, (scored.labels, decide(scored.probabilities, scored.model.threshold)), 1)
    figure = Figure((4.4, 3.9), layout="constrained")
    axes = figure.add_subplot(title=f"Confusion, {scored.rows}", xlabel="predicted", ylabel="true")
    axes.imshow(counts, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    every = slice(None, None, 1 + len(names) // 26)
    axes.set_xticks(range(len(names))[every], names[every], rotation=90 if len("  ".join(names)) > 42 else 0)
    axes.set_yticks(range(len(names))[every], names[every])
    for (row, column), count in np.ndenumerate(counts) if len(names) <= _MOST_COUNTED else ():
        colour, size = "white" if count > counts.max() * 0.55 else "black", min(13, 80 / len(names))
        axes.text(column, row, str(count), ha="center", va="center", color=colour, size=size)
    return figure
