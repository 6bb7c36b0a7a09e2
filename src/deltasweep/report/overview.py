"""The first screen: how good the model is, compared with what, and what to watch out for."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from deltasweep.evaluation.metrics import METRICS
from deltasweep.report.charts import BLUE, GREY, Axis, Estimate, Figure, Forest, rows_of
from deltasweep.study.findings import WinnerFindings
from deltasweep.study.new_table import ScoredTable
from deltasweep.support.wording import count, figure
from deltasweep.tasks import Task

MOST_NOTICES = 4
_ALWAYS = "The scores hold only for rows like these. Check the model on rows from the place where it will be used."


@dataclass(frozen=True)
class Card:
    label: str
    value: str
    interval: str


@dataclass(frozen=True)
class Overview:
    title: str
    subtitle: str
    alarms: list[str]
    how_good: list[str]
    cards: list[Card]
    comparison: Figure | None
    compared: list[str]
    cautions: list[str]


def of_findings(findings: WinnerFindings) -> Overview:
    dataset, sentences, shown = findings.data.dataset, findings.sentences, findings.shown
    is_held_out = findings.test or findings.out_of_fold
    return Overview(
        title=f"Predicting “{dataset.target.column}” in {dataset.name}",
        subtitle=f"{count(len(dataset.labels), 'row')}. The model is {findings.winner.in_words(len(findings.trials))}.",
        alarms=sentences.alarms,
        how_good=sentences.how_good or ["That is not known, because every row was trained on."],
        cards=_cards(shown.task, shown.card.metrics(""), "", shown.name) if is_held_out else [],
        comparison=_comparison(findings) if findings.out_of_fold else None,
        compared=sentences.compared,
        cautions=_cautions(sentences.cautions, findings.data.notices),
    )


def of_evaluation(evaluation: ScoredTable) -> Overview:
    shown, sentences, metrics = evaluation.shown, evaluation.sentences, evaluation.metrics
    unseen = _cards(shown.task, metrics, "unseen_", "rows not trained on")
    return Overview(
        title=f"Evaluating a model of “{shown.model.target.column}” on {shown.dataset.name}",
        subtitle=f"{count(len(shown.rows), 'labelled row')}, scored by a model that was trained before.",
        alarms=sentences.alarms,
        how_good=sentences.how_good,
        cards=unseen or _cards(shown.task, metrics, "test_", rows_of(shown)),
        comparison=None,
        compared=sentences.compared or ["The report of the run that trained this model compares it with baselines."],
        cautions=_cautions(sentences.cautions, shown.dataset.notices),
    )


def _cards(task: Task, metrics: Mapping[str, float], prefix: str, rows: str) -> list[Card]:
    cards = []
    for name in task.headline_metrics:
        key = prefix + name
        if key in metrics:
            interval = "no interval"
            if f"{key}_low" in metrics:
                interval = f"{figure(metrics[f'{key}_low'])} to {figure(metrics[f'{key}_high'])}"
            cards.append(Card(f"{METRICS[name].label}, {rows}", figure(metrics[key]), interval))
    return cards


def _comparison(findings: WinnerFindings) -> Figure:
    winner, task = findings.winner, findings.data.task
    metric = winner.metric if f"cv_{winner.metric.name}" in findings.metrics else METRICS[task.loss]
    key = f"cv_{metric.name}"
    scores = {"this model": findings.metrics.get(key)}
    if winner is not findings.trials[0]:
        scores["best single network"] = findings.trials[0].outcome.metrics.get(key)
    for name, baseline in task.all_baselines.items():
        scores[baseline.label] = findings.metrics.get(f"baseline_{name}_{key}")

    known = {label: score for label, score in scores.items() if score is not None}
    estimates = [
        Estimate(label, figure(score), score, colour=BLUE if label == "this model" else GREY)
        for label, score in known.items()
    ]
    title = f"{metric.label}, mean of the folds ({'higher' if metric.higher_is_better else 'lower'} is better)"
    forest = Forest(title, Axis.over(key, list(known.values()), 0), estimates, bars=True)
    return Figure("comparison", [forest], source=pd.DataFrame(known.items(), columns=["model", key]))


def _cautions(about_the_model: list[str], notices: list[str]) -> list[str]:
    cautions = [*about_the_model, *notices[:MOST_NOTICES]]
    if len(notices) > MOST_NOTICES:
        cautions.append(f"See Data for {count(len(notices) - MOST_NOTICES, 'more notice')} about the table.")
    return cautions if len(cautions) > 1 else [*cautions, _ALWAYS]
