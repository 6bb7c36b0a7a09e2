"""Figures of predicted classes. Two classes are drawn for the positive one; more, each against the rest."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import auc, precision_recall_curve, roc_curve

from deltasweep.candidates.scored_rows import ScoredRows
from deltasweep.candidates.trial import Trial
from deltasweep.portable.networks import decide
from deltasweep.report.charts import (
    GREY,
    ORANGE,
    Axis,
    Chart,
    Figure,
    Heatmap,
    Mark,
    Tables,
    class_name,
    colour,
    rows_of,
    short,
    spread_over,
)

_MOST_POINTS = 400  # of a curve
_NEARBY, _FEWEST_NEARBY = 0.07, 3  # a calibration curve needs so many rows within this share of its length
ONLY_AT_ROWS = "A curve is drawn only where some rows got such a prediction."
_DIAGONAL = Mark("dashed", [0, 1], [0, 1], GREY)
_MOST_COUNTED = 15  # classes in a confusion matrix that shows its numbers


def roc(shown: ScoredRows, tables: Tables) -> Figure:
    weights = shown.predictions.row_weights()
    marks = [_DIAGONAL]
    for name, ink, truth, probability in _each_class(shown):
        false, true, _ = roc_curve(truth, probability, sample_weight=weights)
        some = spread_over(len(false), _MOST_POINTS)
        marks.append(Mark("line", false[some], true[some], ink, f"{name}, AUC {auc(false, true):.3f}"))
    scores = shown.card.values
    marks += _threshold(shown, 1 - scores.get("specificity", np.nan), scores.get("recall", np.nan))
    chart = _square(f"ROC, {rows_of(shown)}", "false positive rate", "true positive rate", marks)
    return Figure("roc", [chart], "The dashed line is guessing, and the top left corner is perfect.")


def precision_recall(shown: ScoredRows, tables: Tables) -> Figure:
    weights = shown.predictions.row_weights()
    marks = []
    for name, ink, truth, probability in _each_class(shown):
        precision, recall, _ = precision_recall_curve(truth, probability, sample_weight=weights)
        average = -np.diff(recall) @ precision[:-1]
        some = spread_over(len(recall), _MOST_POINTS)
        steps = recall[some].repeat(2)[1:], precision[some].repeat(2)[:-1]
        marks.append(Mark("line", *steps, ink, f"{name}, AP {average:.3f}"))
    scores = shown.card.values
    marks += _threshold(shown, scores.get("recall", np.nan), scores.get("precision", np.nan))
    chart = _square(f"Precision and recall, {rows_of(shown)}", "recall", "precision", marks)
    caption = "Finding more of a class (recall) costs false alarms (precision). AP is the average precision."
    return Figure("precision_recall", [chart], caption)


def calibration(shown: ScoredRows, tables: Tables) -> Figure:
    table = tables.get("calibration")
    classes = [str(name) for name in shown.model.target.classes]
    marks: list[Mark] = []
    caption = "On the dashed line, a predicted 20% comes true 20% of the time."
    if table is None or table.empty:
        caption += " There are too few rows of a class to draw its curve."
    else:
        for label, curve in table.groupby("label", sort=False):
            place, name = classes.index(str(label)), class_name(label, shown.model.captions)
            probabilities = shown.predictions.outputs[:, place]
            if len(classes) == 2:
                marks += calibration_marks(curve, probabilities, colour(0), name, band="95% band")
            else:
                marks += calibration_marks(curve, probabilities, colour(place), name)
        caption += f" {ONLY_AT_ROWS}"
    if len(classes) > 2:
        caption += " A class with very few rows has no curve. The curves' bands are in tables/calibration.csv."
    chart = calibration_chart(shown, marks, "predicted probability", "observed share")
    return Figure("calibration", [chart], caption, table)


def calibration_chart(shown: ScoredRows, marks: list[Mark], across: str, up: str) -> Chart:
    """The axes end where the curves do."""
    end = max((np.nanmax([mark.x, mark.y], initial=0.01) for mark in marks if len(mark.x)), default=1)
    return _square(f"Calibration, {rows_of(shown)}", across, up, [_DIAGONAL, *marks], end)


def calibration_marks(curve: pd.DataFrame, probabilities: Any, ink: str, name: str, band: str = "") -> list[Mark]:
    """The curve, broken off where too few rows were given such a probability. With a band, the rows are marked too."""
    ordered, x = np.sort(probabilities), curve["predicted"].to_numpy()
    reach = _NEARBY * np.ptp(x)
    rows_nearby = np.searchsorted(ordered, x + reach, "right") - np.searchsorted(ordered, x - reach)
    has_rows = rows_nearby >= _FEWEST_NEARBY
    marks = [Mark("line", x, curve["observed"].where(has_rows), ink, name)]
    if band:
        stretches = curve[has_rows].groupby(np.cumsum(~has_rows)[has_rows])
        for number, (_, part) in enumerate(stretches):
            marks.append(Mark.band(part["predicted"], part["low"], part["high"], ink, "" if number else band))
        some = ordered[spread_over(len(ordered), _MOST_POINTS)]
        marks.append(Mark("rug", some, np.zeros(len(some)), GREY, "rows"))
    return marks


def confusion_matrix(shown: ScoredRows, tables: Tables) -> Figure:
    predictions, classes, meaning = shown.predictions, shown.model.target.classes, shown.model.captions.meaning
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, (predictions.truth, decide(predictions.outputs, predictions.threshold)), 1)
    counts = np.rint(counts / predictions.repeats).astype(int)
    names = [short(meaning(label), 18) for label in classes]
    texts = [[f"{number:,}" if len(classes) <= _MOST_COUNTED else "" for number in row] for row in counts]
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    grid = Heatmap(f"Confusion, {rows_of(shown)}", "predicted", "true", names, names, shares, texts)

    source = pd.DataFrame(counts, columns=[f"predicted_{label}" for label in classes])
    source.insert(0, "label", classes)
    caption = "Counts of rows, shaded by their share of the true class."
    if predictions.repeats > 1:
        caption += f" Each is the mean of the {predictions.repeats} repeats, rounded."
    if len(classes) == 2:
        caption += f" A row is predicted as “{meaning(classes[1])}” above a probability of {predictions.threshold:.3g}."
    return Figure("confusion_matrix", [grid], caption, source)


def decision_curve(table: pd.DataFrame, rows: str) -> Figure:
    threshold = table["threshold"]
    marks = [
        Mark("line", threshold, table["model"], label="the model"),
        Mark.band(threshold, table["low"], table["high"], label="95% band"),
        Mark("line", threshold, table["treat_all"], ORANGE, "treat all"),
        Mark("dashed", threshold, table["treat_none"], GREY, "treat none"),
    ]
    highest = table[["model", "high", "treat_all", "treat_none"]].max(axis=None) or 0.1
    in_use = threshold[table["model"] != 0]  # above these, the model flags no row
    x = Axis.over("threshold probability", [0, 0.5], (in_use + 0.05).clip(upper=1))
    y = Axis.over("net benefit", [-0.2 * highest, highest])
    caption = (
        "Acting on the model pays at the thresholds where its curve lies above both others. "
        "A threshold of 0.2 means that one true positive is worth four false ones."
    )
    return Figure("decision_curve", [Chart(f"Decision curve, {rows}", x, y, marks)], caption, table)


def _each_class(shown: ScoredRows) -> Iterator[tuple[str, str, Any, Any]]:
    """Its name and colour, which rows are of it, and their probabilities of it."""
    classes, predictions = shown.model.target.classes, shown.predictions
    first = 1 if len(classes) == 2 else 0
    for number in range(first, len(classes)):
        truth = predictions.truth == number
        if 0 < np.average(truth, weights=predictions.row_weights()) < 1:
            name = class_name(classes[number], shown.model.captions)
            yield name, colour(number - first), truth, predictions.outputs[:, number]


def _threshold(shown: ScoredRows, x: float, y: float) -> list[Mark]:
    if len(shown.model.target.classes) > 2 or np.isnan(x + y):
        return []
    return [Mark("dots", [x], [y], ORANGE, f"threshold {shown.predictions.threshold:.3g}")]


def _square(title: str, across: str, up: str, marks: list[Mark], end: float = 1) -> Chart:
    return Chart(title, Axis.over(across, [0, end]), Axis.over(up, [0, end]), marks)


def prediction_in_words(shown: ScoredRows) -> tuple[str, str]:
    classes = shown.model.target.classes
    return "probability", f"probability of class {classes[1]}" if len(classes) == 2 else "prediction"


def about_scores(shown: ScoredRows) -> list[str]:
    if len(shown.model.target.classes) == 2:
        return ["The ideal calibration slope is 1, and the ideal intercept 0."]
    return ["AUC, precision, recall and their like are means over the classes, each against the rest."]


def about_costs(trial: Trial) -> list[str]:
    classes, model = len(trial.data.dataset.target.classes), trial.settings.model
    if not trial.outcome.val_cost or classes == 2 or (model.output, model.cost) != ("sigmoid", "cross_entropy"):
        return []
    return [
        f"The validation cost can be about twice cv_log_loss: it adds up the cross-entropy of all {classes} "
        "sigmoid outputs, while the log loss counts the true class alone."
    ]


FIGURES = (roc, precision_recall, calibration, confusion_matrix)
