"""Scores a trained model on another labelled table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.candidates.scored_rows import RowSet, ScoredRows
from deltasweep.checks import run_checks
from deltasweep.data import new_rows
from deltasweep.data.leaks import matches_are_copies
from deltasweep.data.subgroup_columns import read_subgroups
from deltasweep.findings import Finding, note, reasons_in, warning
from deltasweep.portable.model import Model
from deltasweep.settings import Settings
from deltasweep.study.gate import Gate
from deltasweep.study.result import Verdict
from deltasweep.study.summary import VerdictParts, group_lines, score_table, verdict_parts
from deltasweep.support.wording import as_text
from deltasweep.tasks import task_of


@dataclass(frozen=True, repr=False)
class ScoredTable:
    shown: ScoredRows  # the rows that the model was not trained on, if there are any
    everything: ScoredRows
    metrics: dict[str, float]  # of `shown`
    result_findings: list[Finding]

    @property
    def findings(self) -> list[Finding]:
        """What was noticed about the table and the scores. Each has a stable `code`."""
        return self.shown.dataset.findings + self.result_findings

    @property
    def passed(self) -> bool:
        """Whether it meets `evaluate.require` and `fail_on`. If not, its findings say why."""
        return not reasons_in(self.findings)

    @property
    def sentences(self) -> VerdictParts:
        return verdict_parts(self.result_findings, self.shown)

    @property
    def predictions(self) -> pd.DataFrame:
        """Each labelled row's number, label and prediction."""
        table = self.everything.table().set_axis(self.shown.dataset.rows)
        table.insert(0, "row", table.index + 1)
        return table

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The evidence, such as `scores`, `calibration` and `subgroups`."""
        return self.shown.tables

    @property
    def verdict(self) -> Verdict:
        scores = as_text(score_table(self.metrics, self.shown.task))
        subgroups = group_lines(self.shown.subgroups, f"Subgroups of the {self.shown.name}")
        return Verdict("\n".join([scores, *subgroups, "", *self.sentences.all()]))

    def __repr__(self) -> str:
        return self.verdict


def evaluate_on(
    source: str | Path | pd.DataFrame,
    keys: Mapping[str, Any],
    model: Model,
    training_rows: NDArray[np.uint64] | None,
    asked: Settings,
) -> ScoredTable:
    """The table is read with these keys of `data`. `training_rows` holds the model's fingerprints, if it has any.

    Of `asked`, the group, the subgroups and the gate apply.
    """
    group, subgroups, gate = asked.split.group, asked.evaluate.by, Gate.of(asked, "evaluate")
    gate.check_task(task_of(model.target))
    settings = new_rows.settings_for(model, keys)
    dataset = new_rows.labelled_table(model, new_rows.read_new_table(source, model, settings), settings, group)
    by = read_subgroups(dataset, subgroups, settings)
    everything = ScoredRows.of(RowSet.ALL, dataset, np.arange(len(dataset.labels)), model, by)

    def scored(shown: ScoredRows, prefix: str, *findings: Finding, **more: float) -> ScoredTable:
        metrics, found = shown.card.metrics(prefix) | more, [*check_scores(shown), *findings]
        return ScoredTable(shown, everything, metrics, found + gate.unmet(metrics, dataset.findings + found))

    if training_rows is None:
        return scored(everything, "unverified_", warning("training_rows_unknown"))
    if dataset.absent_columns:
        return scored(everything, "unverified_", warning("training_rows_unrecognised", *dataset.absent_columns))

    matches = np.isin(dataset.fingerprints(), training_rows)
    overlap = int(matches.sum())
    if not overlap:
        return scored(replace(everything, name=RowSet.NEW), "test_", overlap_rows=0)
    if not matches_are_copies(dataset.features, dataset.labels, dataset.fingerprints, training_rows):
        return scored(everything, "test_", note("matches_by_chance"), overlap_rows=0)
    if matches.all():
        return scored(
            replace(everything, name=RowSet.TRAINING), "train_", warning("only_training_rows"), overlap_rows=overlap
        )
    new = ScoredRows.of(RowSet.NEW, dataset, np.flatnonzero(~matches), model, by)
    finding = warning("some_training_rows", matches=overlap, rows=len(matches))
    return scored(new, "test_", finding, overlap_rows=overlap, **new.card.metrics("unseen_"))


def check_scores(scored: ScoredRows) -> list[Finding]:
    """Scores of training rows say too little to be worth a caution."""
    return [] if scored.name is RowSet.TRAINING else run_checks("scores", scored, task=scored.model.target.kind)
