"""Two models' predictions for the same rows, on which neither was trained: from a table, or as their runs kept them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.candidates.scored_rows import RowSet, ScoredRows
from deltasweep.compare.models import ComparedModel
from deltasweep.data import new_rows
from deltasweep.data.dataset import Dataset
from deltasweep.data.leaks import matches_are_copies
from deltasweep.data.targets import target_kind
from deltasweep.findings import Finding, acted, note, warning
from deltasweep.metrics.definitions import FEWEST_GROUPS
from deltasweep.metrics.intervals import too_few_groups
from deltasweep.metrics.predictions import Predictions
from deltasweep.portable.cells import plain_text
from deltasweep.portable.model import Model
from deltasweep.portable.schema import Target
from deltasweep.tasks import Task, task_of

_SHARED_TEST = 0.5  # of the smaller test set; with less in common, the out-of-fold rows are used too
_WITHIN_GROUPS = warning("compared_within_groups", fewest=FEWEST_GROUPS)


class NoPairedRows(Exception):
    """checks/comparing.py lists the causes."""

    def __init__(self, cause: str, *columns: str, **values: Any) -> None:
        self.finding = warning("no_paired_rows", *columns, cause=cause, **values)


@dataclass(frozen=True)
class PairedRows:
    name: str  # such as "test rows"
    task: Task
    a: Predictions
    b: Predictions
    cautions: list[Finding] = field(default_factory=list)
    alarms: list[Finding] = field(default_factory=list)  # why the answer may be beside the point


def read_for(
    compared: ComparedModel, source: str | Path | pd.DataFrame, keys: Mapping[str, Any], group: str | None
) -> Dataset:
    """`keys` are those of `data`."""
    model = _model_of(compared)
    settings = new_rows.settings_for(model, keys)
    return new_rows.labelled_table(model, new_rows.read_new_table(source, model, settings), settings, group)


def in_table(a: ComparedModel, b: ComparedModel, ours: Dataset, theirs: Dataset) -> PairedRows:
    """Each dataset is the same table, as that model reads it. The first one's groups and weights count."""
    _, *places = np.intersect1d(ours.rows, theirs.rows, return_indices=True)
    sides = list(zip((a, b), (ours, theirs), places, strict=True))
    their_labels = _as_labels_of(ours.target, theirs.target, theirs.labels[places[1]])
    _require_one_target(a, b, ours.labels[places[0]], their_labels)

    is_fair = ours.weights_of(places[0]) > 0
    is_known, are_copies = np.zeros_like(is_fair), False
    for compared, dataset, rows in sides:
        if (known := compared.training_rows) is not None:
            if dataset.absent_columns:
                raise NoPairedRows("absent_columns", *dataset.absent_columns, model=compared.name)
            is_known |= np.isin(dataset.fingerprints()[rows], known)
            are_copies |= matches_are_copies(dataset.features, dataset.labels, dataset.fingerprints, known)
    unknown = [(compared, dataset) for compared, dataset, _ in sides if compared.training_rows is None]
    for compared, dataset in unknown:
        if are_copies or _may_be_its_table(compared, dataset):
            raise NoPairedRows("may_be_its_table", model=compared.name)
    is_fair &= ~is_known
    known_as = "copies" if are_copies else "matches"
    if not is_fair.any():
        raise NoPairedRows(known_as if is_known.any() else "no_labels")

    scored = [ScoredRows.of(RowSet.ALL, dataset, rows[is_fair], _model_of(each)) for each, dataset, rows in sides]
    first = scored[0].card.predictions
    second = replace(scored[1].predictions, groups=first.groups, weights=first.weights)
    found = _on_one_scale("rows that neither was trained on", a, b, first, second)
    if is_known.any():
        found.cautions.append(acted("training_rows_left_out", rows=int(is_known.sum()), cause=known_as))
    if first is not scored[0].predictions:
        found.cautions.append(_WITHIN_GROUPS)
    if unknown:
        found.alarms.append(warning("compared_blindly", models=[compared.name for compared, _ in unknown]))
    return replace(found, name="rows") if unknown else found


def _may_be_its_table(compared: ComparedModel, dataset: Dataset) -> bool:
    path = compared.settings.get("data.path", "").strip("'")
    return compared.tags.get("data_hash") == dataset.digest or Path(path).name == Path(dataset.name).name


def as_stored(a: ComparedModel, b: ComparedModel) -> PairedRows:
    """Their common test rows. Without enough of those, every row that both held out, in a fold or for the test."""
    ours, theirs = _held_out(a), _held_out(b)
    both = ours.index.intersection(theirs.index)
    if both.empty:
        raise NoPairedRows("none_held_out")
    tests = [int((each["split"] == "test").sum()) for each in (ours, theirs)]
    ours, theirs = ours.loc[both], theirs.loc[both]
    cautions = _about_their_tables(a, b, ours, theirs)

    name, is_test = "test rows", (ours["split"] == "test") & (theirs["split"] == "test")
    if is_test.sum() >= max(1, _SHARED_TEST * min(tests)):
        ours, theirs = ours[is_test], theirs[is_test]
        if refitted := [each.name for each in (a, b) if _is_refitted(each.settings)]:
            cautions.append(note("compared_before_refit", models=refitted))
    else:
        name = "held-out rows"
        cautions.append(warning("compared_out_of_fold"))

    groups = min((pd.factorize(each["group"])[0] for each in (ours, theirs)), key=np.max)  # the coarser
    weights = (
        ours["weight"].to_numpy(float) if "weight" in ours and ours["weight"].equals(theirs.get("weight")) else None
    )
    first, second = (
        replace(_predictions(_model_of(each), table), groups=groups, weights=weights)
        for each, table in ((a, ours), (b, theirs))
    )
    _require_one_target(a, b, first.truth, _as_labels_of(_model_of(a).target, _model_of(b).target, second.truth))
    if too_few_groups(first, FEWEST_GROUPS) and groups.max() + 1 < len(groups):
        first, second = replace(first, groups=None), replace(second, groups=None)
        cautions.append(_WITHIN_GROUPS)
    found = _on_one_scale(name, a, b, first, second)
    return replace(found, cautions=cautions + found.cautions)


def _is_refitted(params: Mapping[str, str]) -> bool:
    refit = params.get("train.refit")
    return refit == "all" or (refit == "auto" and params.get("split.time", "null") != "null")


def _held_out(compared: ComparedModel) -> pd.DataFrame:
    """By file and row: what predictions.csv says of it, and the model's outputs in the columns 0, 1 and so on."""
    model, stored = _model_of(compared), compared.held_out
    if not stored:
        raise NoPairedRows("no_predictions", model=compared.name)
    table, parts = stored.table, []
    test = table[table["split"] == "test"]
    if stored.is_its_own and (outputs := task_of(model.target).outputs_in(test)) is not None:
        parts.append(test.join(pd.DataFrame(outputs, test.index)))
    folds = table[table["fold"] != ""].astype({"fold": int, "row": int}).sort_values(["fold", "row"])
    if stored.out_of_fold is not None and len(stored.out_of_fold) == len(folds):
        parts.append(folds.join(pd.DataFrame(model.rule.adjust(stored.out_of_fold), folds.index)))
    rows = pd.concat(parts or [table[:0]]).astype({"row": int})
    rows = rows.set_index([rows.get("file", pd.Series("data.path", rows.index)), "row"])
    return rows[~rows.index.duplicated()]  # with split.repeats, a row's first prediction


def _predictions(model: Model, table: pd.DataFrame) -> Predictions:
    task, outputs = task_of(model.target), table[list(range(model.target.width))].to_numpy(float)
    return task.under(model.rule, task.predictions(target_kind(model.target).from_written(table), outputs))


def _about_their_tables(a: ComparedModel, b: ComparedModel, ours: pd.DataFrame, theirs: pd.DataFrame) -> list[Finding]:
    """The hash also covers the choice of columns, the groups and the weights, so the same rows may have two."""
    if a.tags.get("data_hash") == b.tags.get("data_hash"):
        return []
    models = _model_of(a), _model_of(b)
    if models[0].target.column != models[1].target.column:
        raise NoPairedRows("other_target")
    same_columns = len({tuple((column.name, column.kind) for column in each.schema.columns) for each in models}) == 1
    same_columns &= models[0].schema.formulas.derive == models[1].schema.formulas.derive
    known = [each.training_rows for each in (a, b) if each.training_rows is not None]
    share_no_row = same_columns and len(known) == 2 and not np.isin(known[0], known[1]).any()
    is_reordered = class_order(models[0].target, models[1].target) is not None  # which changes the hash too
    if share_no_row or not (is_reordered or ours["label"].equals(theirs["label"])):
        raise NoPairedRows("other_rows")
    return (
        []
        if is_reordered and len(known) == 2 and np.array_equal(known[0], known[1])
        else [note("paired_by_row_number")]
    )


def _model_of(compared: ComparedModel) -> Model:
    if not compared.model:
        raise NoPairedRows("no_model", model=compared.name)
    return compared.model


def _require_one_target(a: ComparedModel, b: ComparedModel, our_labels: np.ndarray, their_labels: np.ndarray) -> None:
    targets = [_model_of(each).target for each in (a, b)]
    if len({(each.kind, len(each.classes)) for each in targets}) > 1 or not np.array_equal(our_labels, their_labels):
        raise NoPairedRows("other_target")


def class_order(ours: Target, theirs: Target) -> NDArray[np.intp] | None:
    """The place of each of their classes among ours, if they are the same classes in another order."""
    shared = ours.class_of.keys() & theirs.class_of.keys()
    pairs = sorted({(theirs.class_of[level], ours.class_of[level]) for level in shared})
    as_they_are, order = list(range(len(ours.classes))), [our for _, our in pairs]
    is_one_to_one = [their for their, _ in pairs] == sorted(order) == as_they_are
    is_same_column = plain_text(ours.column) == plain_text(theirs.column)
    return np.array(order) if is_same_column and is_one_to_one and order != as_they_are else None


def _as_labels_of(ours: Target, theirs: Target, their_labels: np.ndarray) -> np.ndarray:
    order = class_order(ours, theirs)
    return their_labels if order is None or len(order) != len(theirs.classes) else order[their_labels]


def _on_one_scale(name: str, a: ComparedModel, b: ComparedModel, ours: Predictions, theirs: Predictions) -> PairedRows:
    """Both are scored by one task, which matters where its scores depend on the model, as on its horizons."""
    targets, cautions = (_model_of(a).target, _model_of(b).target), []
    if (order := class_order(*targets)) is not None:
        theirs = replace(theirs, truth=ours.truth, outputs=theirs.outputs[:, order.argsort()])
        if len(order) == 2:
            theirs = replace(theirs, threshold=1 - theirs.threshold)
            cautions.append(note("opposite_positive", model=a.name, positive=targets[0].classes[1]))
    for task in map(task_of, targets):
        first, second = task.adopt(ours), task.adopt(theirs)
        if first is not None and second is not None:
            return PairedRows(name, task, first, second, cautions)
    raise NoPairedRows("other_target")
