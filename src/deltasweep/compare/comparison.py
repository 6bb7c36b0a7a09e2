"""Which of two models is better on the same rows, and what differs between them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.checks import sentences
from deltasweep.compare import paired_rows
from deltasweep.compare.models import ComparedModel, captions_of, differences, labelled
from deltasweep.compare.paired_rows import NoPairedRows, PairedRows
from deltasweep.data import new_rows
from deltasweep.data.dataset import Dataset
from deltasweep.errors import UserError
from deltasweep.findings import Finding
from deltasweep.metrics.comparison import SIGNIFICANT, paired_differences
from deltasweep.metrics.definitions import METRICS, defined, scores
from deltasweep.study.answer import Answer, model_named
from deltasweep.support.wording import as_text, counted, figures, joined, listing, override, p_value

_MOST_OF_A_PART = 15  # lines in the terminal
_WIDEST_CELL = 44


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison(Answer):
    """`tables` has `differences` and, with fair rows, `scores`. A difference is b's score less a's."""

    rows: int = 0  # that were fair to both
    winner: Literal["a", "b"] | None = None  # by the task's loss, if that differs beyond noise
    about_the_table: list[Finding] = field(default_factory=list)  # how it was read; these are among the findings

    def lines(self) -> list[str]:
        lines = [self.subtitle] if self.subtitle else []
        differing = self.tables["differences"]
        # Two presets differ in dozens of settings, which must not crowd out the data and the code.
        shown = differing.groupby("part").head(_MOST_OF_A_PART).map(_shortened)
        if len(shown):
            lines += ["", as_text([["differs", "", "a", "b"], *shown.to_numpy().tolist()], left=4)]
        if len(shown) < len(differing):
            lines.append(f"The report has {len(differing) - len(shown):,} more.")
        if "scores" in self.tables:
            rows = [[score.metric, *written(score)] for score in self.tables["scores"].itertuples()]
            lines += ["", as_text([["", "a", "b", "b less a", "95% interval"], *rows])]
        return lines


class Written(NamedTuple):
    """A row of `scores`, with the same digits throughout."""

    a: str
    b: str
    difference: str
    interval: str


def written(score: Any) -> Written:
    ours, theirs, *texts = figures([score.a, score.b, score.difference, score.low, score.high])
    difference, low, high = (f"+{text}" if text[:1].isdigit() and text.strip("0.") else text for text in texts)
    return Written(ours or "undefined", theirs or "undefined", difference, f"{low} to {high}" if low else "no interval")


def compare(
    a: ComparedModel,
    b: ComparedModel,
    source: str | Path | pd.DataFrame | None,
    keys: Mapping[str, Any],
    group: str | None,
) -> Comparison:
    """On a table, which is read with these keys of `data`; with none, on the predictions that their runs stored."""
    about_the_table: list[Finding] = []

    def find_rows() -> PairedRows:
        if source is None:
            return paired_rows.as_stored(a, b)
        ours, theirs = (paired_rows.read_for(each, source, keys, group) for each in (a, b))
        more = [each for each in theirs.findings if each not in ours.findings]
        if a.model and b.model and paired_rows.class_order(a.model.target, b.model.target) is not None:
            more = [each for each in more if each.code != "swapped_positive"]  # b is scored by a's classes
        about_the_table.extend(ours.findings + more)
        return paired_rows.in_table(a, b, ours, theirs)

    found = _compared(a, b, find_rows)
    table = differences(a, b)
    return replace(
        found,
        subtitle=f"a is {model_named(a.source, a.model, a.tags)}, and b is {model_named(b.source, b.model, b.tags)}.",
        account=[*found.account, _about_differences(a, b, table), *_next_step(a, b, found)],
        captions=captions_of(a, b),
        findings=about_the_table + found.findings,
        about_the_table=about_the_table,
        tables=found.tables | {"differences": table},
    )


def pair_on_rows(a: ComparedModel, b: ComparedModel, dataset: Dataset, rows: NDArray[np.intp]) -> Comparison:
    """On some rows of the table that a is from, such as its test rows. Only the scores are compared.

    Here a is the newer model, so a difference is a's score less b's.
    """

    def find_rows() -> PairedRows:
        assert a.model and b.model
        if b.training_rows is None:
            raise NoPairedRows("no_training_rows", model=b.name)
        own = new_rows.settings_for(a.model, {})
        settings = new_rows.settings_for(b.model, {"decimal": own.decimal, "thousands": own.thousands})
        table = replace(dataset.table, cells=dataset.table.cells.iloc[rows])
        try:
            theirs = new_rows.labelled_table(b.model, table, settings)
        except UserError as error:
            raise NoPairedRows("unreadable", model=b.name, error=str(error).rstrip(".")) from None
        return paired_rows.in_table(a, b, dataset, theirs)

    return _compared(a, b, find_rows, a_less_b=True)


def _compared(
    a: ComparedModel, b: ComparedModel, find_rows: Callable[[], PairedRows], a_less_b: bool = False
) -> Comparison:
    label = captions_of(a, b).label
    models = [each.model for each in (a, b) if each.model]
    targets = dict.fromkeys(f"“{label(each.target.column)}”{each.target.aside(each.captions.units)}" for each in models)
    title = f"Comparing two models of {' and '.join(targets)}" if targets else "Comparing two runs"
    tables = {"differences": pd.DataFrame(columns=["part", "name", "a", "b"])}
    try:
        rows = find_rows()
    except NoPairedRows as reason:
        why = reason.finding
        return Comparison(title=title, account=[why], findings=[why], metrics={"rows": 0}, tables=tables)

    table = _scores(rows, a_less_b)
    deciding = next(table.itertuples())
    winner: Literal["a", "b"] | None = None
    if deciding.p_value < SIGNIFICANT:
        winner = "b" if METRICS[deciding.metric].loss(deciding.b - deciding.a) < 0 else "a"
    return Comparison(
        title=title,
        findings=rows.alarms + rows.cautions,
        account=[_answer(a, b, rows, deciding, winner), *_about_the_others(table[1:]), *rows.cautions],
        alarms=sentences(rows.alarms),
        metrics=_metrics(table) | {"rows": len(rows.a)},
        tables=tables | {"scores": table},
        rows=len(rows.a),
        winner=winner,
    )


def _scores(rows: PairedRows, a_less_b: bool) -> pd.DataFrame:
    """The task's loss comes first, and alone decides. Six scores would give chance six tries."""
    names = list(dict.fromkeys([rows.task.loss, *rows.task.main_metrics]))
    ours, theirs = scores(rows.a, names), scores(rows.b, names)
    before, after = (rows.b, rows.a) if a_less_b else (rows.a, rows.b)
    records = [
        (name, METRICS[name].label, ours[name], theirs[name], *difference)
        for name, difference in paired_differences(before, after, names).items()
    ]
    return pd.DataFrame(records, columns=["metric", "label", "a", "b", "difference", "low", "high", "p_value", "note"])


def _metrics(table: pd.DataFrame) -> dict[str, float]:
    metrics = {"p_value": float(table["p_value"].iloc[0])}
    for score in table.itertuples():
        name = f"difference_{score.metric}"
        metrics |= {f"a_{score.metric}": score.a, f"b_{score.metric}": score.b, name: score.difference}
        metrics |= {f"{name}_low": score.low, f"{name}_high": score.high}
    return defined(metrics)


def _answer(a: ComparedModel, b: ComparedModel, rows: PairedRows, score: Any, winner: str | None) -> str:
    start, texts = f"On {counted(len(rows.a), rows.name)}", written(score)
    if np.isnan(score.difference):
        return f"{start}, there is no {score.label} to compare them by, because {score.note}."
    if np.array_equal(rows.a.outputs, rows.b.outputs):
        return f"{start}, the two give the same predictions, and their {score.label} is {texts.a}."
    values = f"{score.label} is {texts.a} for {a.name} and {texts.b} for {b.name}, a difference of {texts.difference}"
    if score.note:
        return f"{start}, {values}. Whether that is chance cannot be told, because {score.note}."
    judgement = f"{(a if winner == 'a' else b).name} is better" if winner else "neither is better beyond noise"
    return f"{start}, {judgement}: {values} (95% interval: {texts.interval}; {p_value(score.p_value)})."


def _about_the_others(table: pd.DataFrame) -> list[str]:
    known = [score for score in table.itertuples() if not score.note and score.low < score.high]
    phrases = [f"{written(score).difference} in {score.label} ({written(score).interval})" for score in known]
    return [f"The other differences are {joined(phrases)}."] if phrases else []


def _about_differences(a: ComparedModel, b: ComparedModel, table: pd.DataFrame) -> str:
    parts = []
    for part, rows in table.groupby("part", sort=False):
        names = [labelled(name, captions_of(a, b)) for name in rows["name"]]
        parts.append(f"the {part}" if part in ("code", "model") else f"the {part} ({listing(names, 4)})")
    unknown = [each.name for each in (a, b) if not each.settings]
    sentences = [f"They differ in {joined(parts)}."] if parts else []
    if unknown:
        sentences.append(f"No run is known for {joined(unknown)}, so settings and code cannot be compared.")
    return " ".join(sentences) or "Their settings, data and code are the same."


def _next_step(a: ComparedModel, b: ComparedModel, found: Comparison) -> list[str]:
    """Where there are no rows, the finding says what would help."""
    if found.winner:
        better = a if found.winner == "a" else b
        named = f", as {override('model', better.uri)}" if better.uri else ""
        return [f"Next, predict with {better.name}{named}."]
    if not found.rows:
        return []
    return [
        "Next, keep the simpler of the two or, if a difference of that size matters, compare them on more new rows."
    ]


def _shortened(cell: str) -> str:
    return cell if len(cell) <= _WIDEST_CELL else f"{cell[: _WIDEST_CELL // 2]}…{cell[1 - _WIDEST_CELL // 2 :]}"
