"""The page's tables. Each keeps the numbers behind it, for its CSV file."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deltasweep.baselines import BASELINE_LABELS
from deltasweep.candidates.blend import Blend
from deltasweep.candidates.scored_rows import RowSet, ScoredRows
from deltasweep.candidates.trial import Candidate
from deltasweep.checks.fit import OF_LEAD
from deltasweep.data.dataset import Dataset
from deltasweep.metrics.definitions import METRICS, label_of
from deltasweep.portable.model import Captions
from deltasweep.report.by_task import TASKS
from deltasweep.report.charts import Axis, Exhibit, Figure, Forest, ForestRow, PageTable, as_cell, rows_of, short
from deltasweep.study.winner import Winner
from deltasweep.support.wording import count, figures, joined
from deltasweep.training.check import TOLERANCE

_MOST_RANKED = 10
_AT_A_THRESHOLD = {"recall": "recall", "specificity": "specificity", "precision": "precision", "npv": "NPV"}
_MOST_LEVELS = 20  # of one column; the largest are shown


def scores(table: pd.DataFrame, scored: ScoredRows, metrics: Mapping[str, float], winner: Winner | None) -> PageTable:
    """A row for each metric. The folds' means, the baselines and the training rows stand beside the scored rows."""
    beside = {"cv_{}": "cross-validation\nfolds' mean ± sd"}
    for name in scored.task.all_baselines:
        beside[f"baseline_{name}_cv_{{}}"] = f"{BASELINE_LABELS[name]}\nfolds' mean"
    if scored.name is not RowSet.TRAINING:
        beside["train_{}"] = "training rows"
    beside = {key: title for key, title in beside.items() if any(key.format(name) in metrics for name in METRICS)}

    source = table.copy()
    shown = [["", f"{rows_of(scored)}\n95% interval", *beside.values()]]
    for score in table.itertuples():
        numbers = {"value": score.value, "low": score.low, "high": score.high}
        for key in (each.format(score.metric) + end for each in beside for end in ("", "_std")):
            numbers[key] = metrics.get(key, np.nan)
        written = dict(zip(numbers, figures(list(numbers.values())), strict=True))
        cells = [_logged(written, metrics, key.format(score.metric)) for key in beside]
        shown.append([score.label, as_cell(written["value"], written["low"], written["high"]) or "undefined", *cells])
    for key in beside:
        source[key.removesuffix("_{}")] = [metrics.get(key.format(name), np.nan) for name in table["metric"]]
    return PageTable("scores", "", source, shown, _about_the_scores(table, scored, winner))


def _logged(written: Mapping[str, str], metrics: Mapping[str, float], key: str) -> str:
    small_print = [f"± {written[f'{key}_std']}"] if key.startswith("cv_") and written[f"{key}_std"] else []
    if f"{key}_folds" in metrics:
        small_print.append(f"of {count(int(metrics[f'{key}_folds']), 'fold')}")
    return f"{written[key]}\n{' '.join(small_print)}"


def _about_the_scores(table: pd.DataFrame, scored: ScoredRows, winner: Winner | None) -> str:
    known = winner.candidate.metrics if winner else METRICS
    lower = [known[name].label for name in table["metric"] if name in known and not known[name].higher_is_better]
    sentences = [f"Lower is better for {joined(lower)}."]
    sentences += TASKS[scored.model.target.kind].about_scores(scored)
    if winner and winner.out_of_fold:
        sentences.append("The baselines use the model's own folds.")
        sentences.append("“Within noise” means that a paired test cannot tell two models apart at the 5% level.")
    if winner and winner.shown is winner.out_of_fold:
        sentences.append("A pooled score takes all the folds' rows as one set, so it differs from the folds' mean.")
    return " ".join(sentences)


def thresholds(table: pd.DataFrame, rows: str) -> PageTable:
    shown = [["threshold", "flagged", *_AT_A_THRESHOLD.values()]]
    by_column = [figures(table[name].tolist()) for name in ("threshold", "flagged", *_AT_A_THRESHOLD)]
    shown += map(list, zip(*by_column, strict=True))
    caption = "The model's own is marked. Flagged is the share of rows above it, and NPV the negative predictive value."
    caption += " tables/thresholds.csv has intervals."
    return PageTable(
        "thresholds", f"Thresholds, {rows}", table, shown, caption, "half", int(np.argmax(table["chosen"]))
    )


def leaderboard(ranked: list[Candidate]) -> PageTable:
    """The score stands before the configuration, so that a phone shows it."""
    first, task = ranked[0], ranked[0].data.task
    names = dict.fromkeys([first.ranked_by, *(f"cv_{name}" for name in task.main_metrics[:3])])
    score, *others = [name for name in names if name == first.ranked_by or name in first.outcome.metrics]

    records = []
    for rank, candidate in enumerate(ranked, 1):
        metrics, place = candidate.outcome.metrics, candidate.mishap or str(rank)
        values = {name: metrics.get(name, np.nan) for name in (score, f"{score}_std", *others, "epoch")}
        records.append({"rank": place, "configuration": candidate.name, **values})

    best = pd.DataFrame(records[:_MOST_RANKED])
    both = figures([*best[score], *best[f"{score}_std"]])
    means = [f"{mean}\n± {spread}" if spread else mean for mean, spread in zip(both, both[len(best) :], strict=False)]
    epochs = ["" if np.isnan(epoch) else f"{epoch:,.0f}" for epoch in best["epoch"]]
    by_column = [best["rank"], means, best["configuration"], *(figures(best[name].tolist()) for name in others), epochs]
    shown = [["rank", score, "configuration", *others, "epoch"], *map(list, zip(*by_column, strict=True))]

    caption = "A cv_ score is the mean of the folds, and ± their standard deviation." if first.data.split.folds else ""
    if any(other.can_win and other.loss < first.loss for other in ranked):
        caption += f" The {first.kind} is first, because the next score is flattered by being the best of many."
    if len(ranked) > _MOST_RANKED:
        caption += f" These are the best {_MOST_RANKED} of {len(ranked):,}; tables/leaderboard.csv has them all."
    return PageTable("leaderboard", "", pd.DataFrame(records), shown, caption, marked=0, words=(0, 2))


def ingredients(blend: Blend) -> PageTable:
    records = blend.members
    shown = [["configuration", "weight"], *([name, f"{weight:.3f}"] for name, weight in records)]
    caption = "The blend is the weighted mean of their predictions. It has no cost curves of its own."
    return PageTable("blend", "What the blend holds", pd.DataFrame(records, columns=shown[0]), shown, caption, "half")


def gradients(winner: Winner) -> PageTable:
    records = [(e.layer, e.units, e.inputs, e.finite_differences, e.autograd) for e in winner.gradients]
    source = pd.DataFrame(records, columns=["layer", "units", "inputs", "finite_differences", "autograd"])
    shown = [["layer", "units", "inputs", "finite differences", "autograd"]]
    for layer, units, inputs, by_differences, by_autograd in records:
        shown.append([str(layer), str(units), str(inputs), f"{by_differences:.1e}", f"{by_autograd:.1e}"])
    result = "passed" if winner.has_right_gradients else "failed"
    caption = (
        f"The relative error of the hand-written gradients{OF_LEAD[winner.candidate.kind]}, against two others. "
        f"It passes below {TOLERANCE:.0e}."
    )
    return PageTable("gradient_check", f"Gradient check: {result}", source, shown, caption, "half")


def columns(dataset: Dataset, captions: Captions) -> PageTable:
    source = pd.DataFrame(dataset.summary()["columns"])
    shown = [["column", "kind", "missing cells"]]
    for name, kind, gaps in source.itertuples(index=False):
        label = captions.with_unit(name)
        shown.append([name if label == name else f"{label}\n{name}", kind, f"{gaps:,}"])
    return PageTable("columns", "The model's columns", source, shown, words=(0, 1), folded=True)


def subgroup_blocks(name: str, table: pd.DataFrame, rows: str, whole: ScoredRows) -> list[Exhibit]:
    """`rows` says what was scored, and `whole` is all those rows together."""
    metric = table["metric"].iloc[0]
    first = table[table["metric"] == metric]
    largest = first[first.groupby("column")["rows"].rank(method="first", ascending=False) <= _MOST_LEVELS]
    overall = whole.card.values.get(metric)

    axis = Axis.over(label_of(metric), largest[["value", "low", "high"]], np.nan if overall is None else overall)
    panels = []
    for column, levels in largest.groupby("column", sort=False):
        estimates = []
        for level in levels.itertuples():
            text = with_brackets(level.value, level.low, level.high) or level.note
            estimates.append(ForestRow(f"{level.level} ({level.rows:,})", text, level.value, level.low, level.high))
        panels.append(
            Forest(f"{label_of(metric)} by {whole.model.captions.label(str(column))}, {rows}", axis, estimates, overall)
        )

    caption = "Each has its number of rows in brackets, and a 95% interval where it is large enough for one."
    if overall is not None:
        caption += f" The dashed line is all the rows pooled, {figures([overall])[0]}."
    if len(largest) < len(first):
        caption += f" A column shows its {_MOST_LEVELS} largest; tables/{name}.csv has them all."
    return [Figure(name, panels, caption, size="wide"), _all_metrics(name, table, largest, whole.model.captions)]


def _all_metrics(name: str, table: pd.DataFrame, levels: pd.DataFrame, captions: Captions) -> PageTable:
    metrics = list(table["metric"].unique())
    cells = {}
    for metric, its in table.groupby("metric"):
        written = np.reshape(figures(its[["value", "low", "high"]].to_numpy(float).ravel().tolist()), (-1, 3))
        for each, numbers in zip(its.itertuples(), written.tolist(), strict=True):
            cells[each.column, each.level, metric] = as_cell(*numbers)
    rows = [["", "rows", *map(label_of, metrics)]]
    for each in levels.itertuples():
        scores = [cells.get((each.column, each.level, metric), "") for metric in metrics]
        column = short(captions.label(each.column), 60) if levels["column"].nunique() > 1 else ""
        rows.append([f"{short(each.level, 60)}\n{column}", f"{each.rows:,}", *scores])
    caption = f"The small numbers are 95% intervals. tables/{name}.csv gives the reason for each that is missing."
    return PageTable(name, "", table, rows, caption, stacked=True)


def with_brackets(*value_and_interval: float) -> str:
    value, low, high = figures(value_and_interval)
    return f"{value} ({low} to {high})" if value and low and high else value
