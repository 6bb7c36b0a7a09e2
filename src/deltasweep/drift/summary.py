"""Drift as tables and in plain words."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.checks import sentences
from deltasweep.data.columns.base import MISSING
from deltasweep.data.columns.histograms import LESS_COMMON, AsText, Histogram, histogram_from
from deltasweep.data.new_rows import read_rows
from deltasweep.data.reading.table import Table
from deltasweep.data.summaries import class_of, main_outputs
from deltasweep.drift.measuring import ASSUMED_ROWS, NewRows
from deltasweep.findings import from_doubts
from deltasweep.portable.model import Model
from deltasweep.settings import DataSettings
from deltasweep.study.answer import Answer
from deltasweep.study.result import Verdict
from deltasweep.support.wording import as_text, count, figure, listing

_MOST_EFFECTS = 50  # columns of a wide table; those that have moved furthest
_MOST_LINES = 15
_MOST_SENTENCES = 6
_FEW_ROWS = 100


@dataclass(frozen=True, repr=False, kw_only=True)
class Drift(Answer):
    drifted: list[str]  # the columns' names, the largest effect first
    table_name: str
    data_hash: str
    with_cells: list[str]  # the sentences for the user's own screen, which may quote the table

    @property
    def verdict(self) -> Verdict:
        return Verdict("\n".join([*self.lines(), "", *self.with_cells]).strip("\n"))

    def lines(self) -> list[str]:
        table = self.tables["columns"]
        more = [f"The report has {len(table) - _MOST_LINES:,} more."] if len(table) > _MOST_LINES else []
        return [as_text(column_cells(table.head(_MOST_LINES)), left=2), *more]


def drift_in(table: Table, model: Model, settings: DataSettings, training_rows: NDArray[np.uint64] | None) -> Drift:
    features, doubts = read_rows(model, table, settings)
    rows = NewRows(model, features, model.predict_features(features), doubts, training_rows)
    outputs = rows.outputs
    moved = (outputs["now"] - outputs["before"]).abs().fillna(0)
    main = outputs.loc[moved.idxmax() if moved.any() else outputs.index[-1]]
    columns = _columns(rows, main["output"])
    drifted = columns["column"][columns["drifted"]].tolist()
    metrics = {
        "drift_rows": len(features),
        "drift_columns": len(drifted),
        "drift_predictions": int(outputs["drifted"].any()),
        "drift_mean_prediction": main["now"],
        "drift_mean_prediction_before": main["before"],
        "drift_largest_effect": columns["effect"].max(),
    }
    first = [_headline(rows, drifted), _about_predictions(rows, main, drifted)]
    last = [*_cautions(rows), *model.schema.absent(table.cells).values()]

    def account(cells: bool) -> list[str]:
        about_columns = [_about_column(rows, column, cells) for column in drifted[:_MOST_SENTENCES]]
        return [*first, *about_columns, *last, *sentences(table.findings, cells=cells)]

    return Drift(
        title=f"Drift in {table.name}",
        subtitle=f"{count(len(features), 'row')}, beside the training rows of the model of {model.target.column!r}.",
        sentences=account(cells=False),
        with_cells=account(cells=True),
        metrics={key: float(value) for key, value in metrics.items() if np.isfinite(value)},
        tables={"columns": columns, "predictions": outputs, "histograms": _histograms(rows, columns, main["output"])},
        drifted=drifted,
        data_hash=hashlib.sha256(pd.util.hash_pandas_object(features, index=False).to_numpy().tobytes()).hexdigest()[
            :32
        ],
        table_name=table.name,
    )


def _columns(rows: NewRows, output: str) -> pd.DataFrame:
    records = []
    for name, aspects in rows.watched.items():
        shift = aspects[0].shift
        records.append(
            {
                "column": name,
                "kind": aspects[0].column.kind,
                "drifted": name in rows.changes,
                "values_moved": pd.Series([each.shift.distance for each in aspects]).max(),
                "gaps_before": shift.gaps.before if shift.gaps else np.nan,
                "gaps_now": rows.features[name].isna().mean(),
                "new": shift.new.now if shift.new else np.nan,
            }
        )
    table = pd.DataFrame(records).sort_values(["drifted", "values_moved"], ascending=False, kind="stable")
    effects = {name: rows.effect_of([name]) for name in table["column"].head(_MOST_EFFECTS)}
    table.insert(3, "effect", table["column"].map({name: effect.size for name, effect in effects.items()}))
    table.insert(
        4, "mean_effect", table["column"].map({name: each.by_output[output] for name, each in effects.items()})
    )
    return table.sort_values(["drifted", "effect"], ascending=False, kind="stable", ignore_index=True)


def _histograms(rows: NewRows, columns: pd.DataFrame, output: str) -> pd.DataFrame:
    """A row for each bin, with its share of all the rows. The predictions come first, under no column's name."""
    records = []
    if stored := rows.model.summaries.get("predictions"):
        histogram, values = (
            histogram_from(stored[output]["histogram"]),
            pd.Series(main_outputs(rows.predictions)[output]),
        )
        records += [("", output, *row) for row in _bins(histogram, values, "{:.3g}".format)]
    for name in columns["column"]:
        for _, aspect, histogram, _ in rows.watched[name]:
            records += [(name, aspect.name, *row) for row in _bins(histogram, aspect.values, aspect.text)]
    return pd.DataFrame(records, columns=["column", "aspect", "bin", "end", "before", "now"])


def _bins(histogram: Histogram, values: pd.Series, text: AsText) -> list[tuple[str, str, float, float]]:
    now = np.r_[histogram.count(values), values.isna().sum()]
    before = np.r_[histogram.beside(now[:-1]), histogram.gaps or 0]
    names, ends = [*histogram.names(text), MISSING], [*histogram.ends(text), ""]
    bins = zip(names, ends, before / max(before.sum(), 1), now / now.sum(), strict=True)
    return [each for each in bins if any(each[2:])]


def column_cells(table: pd.DataFrame) -> list[list[str]]:
    """For the terminal and the page."""
    cells = [["column", "drifted", "effect", "values moved", "gaps before", "gaps now", "new"]]
    for row, effect in zip(table.itertuples(), effect_texts(table), strict=True):
        shares = [percent(share) for share in (row.values_moved, row.gaps_before, row.gaps_now, row.new)]
        cells.append([row.column, "yes" if row.drifted else "no", effect, *shares])
    return cells


def effect_texts(table: pd.DataFrame) -> list[str]:
    """With the digits that suit the largest."""
    decimals = int(np.clip(2 - np.floor(np.log10(table["effect"].max() or 1)), 0, 12))
    return ["" if np.isnan(effect) else f"{effect:,.{decimals}f}" for effect in table["effect"]]


def percent(share: float) -> str:
    if np.isnan(share):
        return ""
    return f"{share:.1%}" if 0.0005 <= min(share, 1 - share) < 0.01 else f"{share:.0%}"


def _headline(rows: NewRows, drifted: list[str]) -> str:
    columns = count(len(rows.watched), "column")
    if drifted:
        return f"Drift in {len(drifted):,} of {columns}, by their effect: {listing(map(repr, drifted))}."
    if rows.outputs["drifted"].any():
        return "The predictions have drifted, though no column by itself has."
    return f"No drift: in none of the {columns} is there a shift that is both beyond chance and large."


def _about_predictions(rows: NewRows, main: pd.Series, drifted: list[str]) -> str:
    output, label = main["output"], class_of(main["output"])
    shown = figure if output == "prediction" else percent
    subject = f"The mean probability of class {label}" if label else f"The mean {output}"
    if np.isnan(main["before"]):
        if not drifted:
            return f"{subject} is {shown(main['now'])}."
        restored = main["now"] - rows.effect_of(drifted).by_output[output]
        return f"{subject} is {shown(main['now'])}. Without the drift, it would be roughly {shown(restored)}."
    judged = "which is drift" if main["drifted"] else "which is within chance or small"
    sentence = f"{subject} went from {shown(main['before'])} on the training rows to {shown(main['now'])}, {judged}."
    if label:
        before, now = percent(main["chosen_before"]), percent(main["chosen_now"])
        sentence += f" The rows that are given that class went from {before} to {now}."
    return sentence


def _about_column(rows: NewRows, name: str, cells: bool) -> str:
    """Its clearest changes. New values are named as `predict` names them."""
    first, changes = rows.watched[name][0], rows.changes[name]
    has_new = any(change is first.shift.new for _, change in changes)
    told = [(each, change) for each, change in changes if change is not first.shift.new]
    told = [(each, change) for each, change in told if not (has_new and change.rows == LESS_COMMON)]
    if any(change is first.shift.gaps for _, change in told):  # the other aspects have the same gaps
        told = [(each, change) for each, change in told if each is first or change is not each.shift.gaps]

    phrases = []
    for each, change in told:
        is_whole = each is first and (each.aspect.name == name or change is first.shift.gaps)
        subject = repr(name) if is_whole else repr(each.aspect.name)
        now, before = percent(change.now), percent(change.before)
        phrases.append(f"{subject} is {change.rows} in {now} of the rows, against {before} before.")
    unlike = from_doubts(doubt for doubt in rows.doubts if has_new and doubt.unlike == name)
    return " ".join([*phrases, *sentences(unlike, cells=cells)])


def _cautions(rows: NewRows) -> list[str]:
    cautions = []
    for name, (first, *_) in rows.watched.items():
        if first.aspect.moves_on and name not in rows.changes and first.shift.distance > 0.5:
            cautions.append(f"{name!r} has moved on in time, as is usual for new rows, with little effect.")
    if not rows.model.summaries:
        gaps = " It does not know their gaps either." if rows.model.schema.notation.format_1 else ""
        size = "" if rows.training_rows is not None else f" Their number is taken to be {ASSUMED_ROWS}."
        cautions.append(
            "This older model knows only the medians, ranges and categories of its training rows, and not their "
            f"predictions.{gaps}{size} Train it again for a finer check."
        )
    if len(rows.features) < _FEW_ROWS and not rows.changes:
        cautions.append(f"With {count(len(rows.features), 'row')}, only a large shift would show.")
    return cautions
