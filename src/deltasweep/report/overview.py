"""The first screen: how good the model is, compared with what, and what to watch out for."""

import math
from dataclasses import dataclass

import pandas as pd

from deltasweep.baselines import BASELINE_LABELS
from deltasweep.candidates.scored_rows import ScoredRows
from deltasweep.checks import sentence
from deltasweep.findings import Finding
from deltasweep.metrics.definitions import METRICS
from deltasweep.report.charts import BLUE, GREY, Axis, Figure, Forest, ForestRow, rows_of
from deltasweep.study.new_table import ScoredTable
from deltasweep.study.summary import members_in_words
from deltasweep.study.winner import Winner
from deltasweep.support.wording import count, figures, listing

_MOST_NOTICES = 6
_OURS = "this model"
_NOT_KNOWN = "That is not known, because every row was trained on."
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


def of_winner(winner: Winner) -> Overview:
    dataset, sentences, shown = winner.data.dataset, winner.sentences, winner.shown
    captions, target = shown.model.captions, dataset.target.column
    about_the_model = f"The model is {_the_model(winner)}."
    return Overview(
        title=captions.title or f"Predicting “{captions.label(target)}”",
        subtitle=f"{count(len(dataset.labels), 'row')} of {dataset.name}.{_about_the_classes(shown)} {about_the_model}",
        alarms=sentences.alarms,
        how_good=sentences.how_good or [_NOT_KNOWN],
        cards=_cards(shown, shown.name) if winner.is_scored else [],
        comparison=_comparison(winner) if winner.out_of_fold else None,
        compared=sentences.compared,
        cautions=_cautions(sentences.cautions, winner.data.findings),
    )


def of_evaluation(evaluation: ScoredTable) -> Overview:
    shown, sentences = evaluation.shown, evaluation.sentences
    captions = shown.model.captions
    trained = f"that was trained on {captions.table}" if captions.table else "that was trained before"
    return Overview(
        title=f"Evaluating a model of “{captions.label(shown.model.target.column)}” on {shown.dataset.name}",
        subtitle=f"{count(len(shown.rows), 'labelled row')}, scored by a model {trained}.{_about_the_classes(shown)}",
        alarms=sentences.alarms,
        how_good=sentences.how_good or [_NOT_KNOWN],
        cards=_cards(shown, rows_of(shown)) if sentences.how_good else [],
        comparison=None,
        compared=sentences.compared or ["The report of the run that trained this model compares it with baselines."],
        cautions=_cautions(sentences.cautions, shown.dataset.findings),
    )


def _the_model(winner: Winner) -> str:
    best, model, tried = winner.candidate, winner.candidate.settings.model, len(winner.trials)
    if best in winner.ranking.blends:
        return f"a blend of {members_in_words(best)}"
    networks = model.ensemble * len(winner.model.parts)
    what = f"the mean of {networks} networks, each" if networks > 1 else "one network"
    units = f"{' + '.join(map(str, model.hidden))} {model.activation} units" if model.hidden else "no hidden layer"
    chosen = f": the best of {tried} tried ({best.name})" if tried > 1 else ""
    return f"{what} with {units}{chosen}"


def _about_the_classes(shown: ScoredRows) -> str:
    meanings = [f"{label} means {meaning}" for label, meaning in shown.model.captions.classes.items()]
    return f" In “{shown.model.target.column}”, {listing(meanings)}." if meanings else ""


def _cards(shown: ScoredRows, rows: str) -> list[Card]:
    cards, metrics = [], shown.card.metrics("")
    for name in shown.task.headline_metrics:
        if name in metrics:
            value, low, high = figures([metrics.get(name + end, math.nan) for end in ("", "_low", "_high")])
            interval = f"{low} to {high}" if low else "no interval"
            cards.append(Card(f"{METRICS[name].label}, {rows}", value, interval))
    return cards


def _comparison(winner: Winner) -> Figure:
    candidate, task = winner.candidate, winner.data.task
    metric = candidate.metric if f"cv_{candidate.metric.name}" in winner.metrics else METRICS[task.loss]
    key = f"cv_{metric.name}"
    scores = {_OURS: winner.metrics.get(key)}
    if candidate.baseline_weights:
        scores["networks alone"] = winner.networks_alone.outcome.metrics.get(key)
    if candidate is not winner.trials[0]:
        scores["best single network"] = winner.trials[0].outcome.metrics.get(key)
    for name in task.all_baselines:
        scores[BASELINE_LABELS[name]] = winner.metrics.get(f"baseline_{name}_{key}")

    known = {label: score for label, score in scores.items() if score is not None}
    estimates = [
        ForestRow(label, text, score, colour=BLUE if label == _OURS else GREY)
        for (label, score), text in zip(known.items(), figures(list(known.values())), strict=True)
    ]
    title = f"{metric.label}, mean of the folds ({'higher' if metric.higher_is_better else 'lower'} is better)"
    forest = Forest(title, Axis.over(key, list(known.values()), 0), estimates, bars=True)
    return Figure("comparison", [forest], source=pd.DataFrame(known.items(), columns=["model", key]))


def split_findings(findings: list[Finding]) -> tuple[list[Finding], list[Finding]]:
    """Those for the first screen, with possible leaks first, and the rest. A column that was left out does no harm."""
    others = [finding for finding in findings if finding.code != "column_left_out"]
    first = sorted(others, key=lambda finding: finding.code != "giveaway")[:_MOST_NOTICES]
    return first, [finding for finding in findings if finding not in first]


def _cautions(about_the_model: list[str], findings: list[Finding]) -> list[str]:
    first, rest = split_findings(findings)
    leaks = [finding for finding in first if finding.code == "giveaway"]
    cautions = [*map(sentence, leaks), *about_the_model, *map(sentence, first[len(leaks) :])]
    if len(cautions) < 2:
        cautions.append(_ALWAYS)
    left_out = [repr(finding.columns[0]) for finding in rest if finding.code == "column_left_out"]
    if others := len(rest) - len(left_out):
        cautions.append(f"See Data for {count(others, 'more notice')} about the table.")
    if left_out:
        cautions.append(f"The model does not use {listing(left_out, 5)}. See Data for why.")
    return cautions
