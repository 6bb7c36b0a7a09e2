"""Drift as tables and in plain words."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.checks.drift import about_output, percent
from deltasweep.data import new_rows
from deltasweep.data.columns.base import MISSING
from deltasweep.data.summaries import LESS_COMMON, AsText, Histogram, class_of, histogram_from, main_outputs
from deltasweep.drift.measuring import ASSUMED_ROWS, NewRows
from deltasweep.findings import Finding, from_doubts, note, reasons_in, warning
from deltasweep.portable.columns.date import span_name
from deltasweep.portable.model import Captions, Model
from deltasweep.settings import Settings
from deltasweep.study.answer import Answer
from deltasweep.study.gate import Gate
from deltasweep.support.wording import as_text, count, figure, listing

_MOST_EFFECTS = 50  # columns of a wide table; those that have moved furthest
_MOST_LINES = 15
_MOST_SENTENCES = 6
_FEW_ROWS = 100


@dataclass(frozen=True, repr=False, kw_only=True)
class Drift(Answer):
    drifted: list[str]  # the columns' names, the largest effect first
    table: dict[str, Any]  # its file, hash, number of rows and columns, as MLflow describes a dataset

    @property
    def passed(self) -> bool:
        """Whether it meets `fail_on`. If not, its findings say why."""
        return not reasons_in(self.findings)

    def lines(self) -> list[str]:
        table = self.tables["columns"]
        more = [f"The report has {len(table) - _MOST_LINES:,} more."] if len(table) > _MOST_LINES else []
        return [as_text(column_cells(table.head(_MOST_LINES)), left=2), *more]


def drift_in(
    source: str | Path | pd.DataFrame,
    keys: Mapping[str, Any],
    model: Model,
    training_rows: NDArray[np.uint64] | None,
    named: str,
    asked: Settings,
) -> Drift:
    """The table is read with these keys of `data`. `named` says which model this is, and `asked` has `fail_on`."""
    gate = Gate.of(asked, "drift")
    settings = new_rows.settings_for(model, keys)
    table = new_rows.read_new_table(source, model, settings)
    table = new_rows.rows_for_drift(model, table, settings)
    features, doubts = new_rows.read_rows(model, table, settings)
    rows = NewRows(model, features, model.predict_features(features), doubts, training_rows)
    outputs = rows.outputs
    moved = (outputs["now"] - outputs["before"]).abs().fillna(0)
    main = outputs.loc[moved.idxmax() if moved.any() else outputs.index[-1]]
    columns = _columns(rows, main["output"])
    drifted = columns["column"][columns["drifted"]].tolist()
    metrics = {
        "drift_rows": len(features),
        "drift_columns": len(drifted),
        "drift_predictions": int(rows.predictions_have_drifted),
        "drift_mean_prediction": main["now"],
        "drift_mean_prediction_before": main["before"],
        "drift_largest_effect": columns["effect"].max(),
    }
    by_column = [_about_column(rows, name) for name in drifted]
    by_output = [
        warning("drifted_predictions", **_means(rows, row)) for _, row in outputs[outputs["drifted"]].iterrows()
    ]
    by_row = []
    if rows.effect and rows.effect.is_large:
        by_row.append(warning("moved_predictions", size=rows.effect.size, is_share=main["output"] != "prediction"))
    absent = [warning("absent_column", name) for name in model.schema.absent(table.cells)]
    cautions = [*_cautions(rows), *absent, *table.findings]
    account: list[str | Finding] = [_headline(rows, drifted), *by_row, _about_predictions(rows, main)]
    for changed, *new_values in by_column[:_MOST_SENTENCES]:
        account += [changed, *new_values] if changed.values["changes"] else new_values
    digest = hashlib.sha256(pd.util.hash_pandas_object(features, index=False).to_numpy().tobytes()).hexdigest()
    kinds = [{"name": row.column, "kind": row.kind} for row in columns.itertuples()]
    target = repr(model.captions.label(model.target.column)) + model.target.aside(model.captions.units)
    findings = [*chain(*by_column), *by_row, *by_output, *cautions]
    unmet = gate.unmet({}, findings + from_doubts(doubts))
    return Drift(
        title=f"Drift in {table.name}",
        subtitle=f"{count(len(features), 'row')}, beside the training rows of {named}, which predicts {target}.",
        account=[*account, *cautions, _next_step(rows, drifted), *unmet],
        findings=findings + unmet,
        captions=model.captions,
        metrics={key: float(value) for key, value in metrics.items() if np.isfinite(value)},
        tables={"columns": columns, "predictions": outputs, "histograms": _histograms(rows, columns, main["output"])},
        drifted=drifted,
        table={"file": table.name, "hash": digest[:32], "rows": len(features), "columns": kinds},
    )


def _columns(rows: NewRows, output: str) -> pd.DataFrame:
    records = []
    for name, aspects in rows.measured.items():
        shift = aspects[0].shift
        records.append(
            {
                "column": name,
                "kind": aspects[0].column.kind,
                "drifted": name in rows.changes,
                "values_moved": pd.Series([each.shift.distance for each in aspects]).max(),
                "gaps_before": shift.missing.before if shift.missing else np.nan,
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
        records += [("", output, *row) for row in _bins(histogram, values, figure)]
    for name in columns["column"]:
        for _, aspect, histogram, _ in rows.measured[name]:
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


def _headline(rows: NewRows, drifted: list[str]) -> str:
    columns = count(len(rows.measured), "column")
    if drifted:
        labels = rows.model.captions.labels
        names = [f"{labels[name]!r} ({name})" if name in labels else repr(name) for name in drifted]
        return f"Drift in {len(drifted):,} of {columns}, by their effect: {listing(names)}."
    if rows.outputs["drifted"].any():
        return "The predictions have drifted, though no column by itself has."
    return f"No drift: in none of the {columns} is there a shift that is both beyond chance and large."


def _about_predictions(rows: NewRows, main: pd.Series) -> str:
    means = _means(rows, main)
    if rows.effect and "before" not in means:
        means["restored"] = main["now"] - rows.effect.by_output[main["output"]]
    return about_output(means, is_calm=not rows.changes)


def _means(rows: NewRows, output: pd.Series) -> dict[str, Any]:
    meaning = rows.model.captions.classes.get(class_of(output["output"]))
    return dict(output.dropna().to_dict()) | ({"meaning": meaning} if meaning else {})


def _next_step(rows: NewRows, drifted: list[str]) -> str:
    if drifted:
        return (
            f"Next, check whether {rows.model.captions.label(drifted[0])!r} is recorded as in training, with the same "
            "codes and unit. If it is, collect labels for these rows and score them with deltasweep evaluate."
        )
    return (
        "Next, score these rows with deltasweep evaluate once they have labels. Without labels, a change in how the "
        "outcome follows the columns cannot be seen."
    )


def aspect_label(captions: Captions, column: str, aspect: str) -> str:
    """With the labels of the columns in its name."""
    start = aspect.removeprefix("days from ").removesuffix(f" to {column}")
    if aspect == span_name(start, column):
        return span_name(captions.label(start), captions.label(column))
    return aspect.replace(column, captions.label(column), 1)


def _about_column(rows: NewRows, name: str) -> list[Finding]:
    """Its clearest changes, and then its new values as `predict` names them."""
    first, changes = rows.measured[name][0], rows.changes[name]
    has_new = any(change is first.shift.new for _, change in changes)
    told = [(each, change) for each, change in changes if change is not first.shift.new]
    told = [(each, change) for each, change in told if not (has_new and change.rows == LESS_COMMON)]
    if any(change is first.shift.missing for _, change in told):  # the other aspects have the same missing values
        told = [(each, change) for each, change in told if each is first or change is not each.shift.missing]

    shares = []
    for each, change in told:
        is_whole = each is first and change is first.shift.missing
        subject = name if is_whole else each.aspect.name
        names = {"of": subject, "label": aspect_label(rows.model.captions, name, subject)}
        shares.append(names | {"rows": change.rows, "before": float(change.before), "now": float(change.now)})
    new_values = from_doubts(doubt for doubt in rows.doubts if has_new and doubt.unlike == name)
    return [warning("drifted_column", name, changes=shares), *new_values]


def _cautions(rows: NewRows) -> Iterator[Finding]:
    for name, (first, *_) in rows.measured.items():
        if first.aspect.moves_on and name not in rows.changes and first.shift.distance > 0.5:
            yield note("later_dates", name)
    if not rows.model.summaries:
        assumed = ASSUMED_ROWS if rows.training_rows is None else None
        yield note("older_model", knows_missing=not rows.model.schema.notation.format_1, assumed_rows=assumed)
    if len(rows.features) < _FEW_ROWS and not rows.changes:
        yield note("few_new_rows", rows=len(rows.features))
