"""Scores a trained model on another labelled table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.dataset import Dataset
from deltasweep.data.leaks import matches_are_copies
from deltasweep.portable.model import Model
from deltasweep.study import groups
from deltasweep.study.findings import Sentences
from deltasweep.study.result import Verdict
from deltasweep.study.scored_rows import ScoredRows
from deltasweep.study.summary import score_table
from deltasweep.support.wording import as_text, listing


@dataclass(frozen=True, repr=False)
class ScoredTable:
    shown: ScoredRows  # of all the rows
    metrics: dict[str, float]  # test_* of all the rows; unseen_* without those that were trained on, if any were
    sentences: Sentences

    @property
    def predictions(self) -> pd.DataFrame:
        """Each labelled row's number, label and prediction."""
        table = self.shown.table().set_axis(self.shown.dataset.rows)
        table.insert(0, "row", table.index + 1)
        return table

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The evidence, such as `scores`, `calibration` and `subgroups`."""
        return self.shown.tables

    @property
    def verdict(self) -> Verdict:
        scores = as_text(score_table(self.metrics, self.shown.task))
        subgroups = groups.as_lines(self.shown.subgroups, f"Subgroups of the {self.shown.name}")
        return Verdict("\n".join([scores, *subgroups, "", *self.sentences.all()]))

    def __repr__(self) -> str:
        return self.verdict


def evaluate_on(
    dataset: Dataset, model: Model, training_rows: NDArray[np.uint64] | None, by: pd.DataFrame | None = None
) -> ScoredTable:
    """`training_rows` holds the fingerprints of the rows that the model was trained on, where they are known."""
    everything = np.arange(len(dataset.labels))
    known = np.empty(0, np.uint64) if training_rows is None else training_rows
    matches = np.isin(dataset.fingerprints(), known)
    is_known = matches & matches_are_copies(dataset.features, dataset.labels, dataset.fingerprints, known)
    all_are_new = training_rows is not None and not matches.any() and not dataset.absent_columns
    shown = ScoredRows.of("new rows" if all_are_new else "rows", dataset, everything, model, by)
    metrics = shown.card.metrics("test_")
    sentences = Sentences(how_good=[shown.how_good()], cautions=shown.cautions())
    sentences.cautions += groups.about_subgroups(shown)

    if training_rows is None:
        sentences.cautions.append(
            "This model does not come with its training rows, so some of these may be among them."
        )
        return ScoredTable(shown, metrics, sentences)
    metrics["overlap_rows"] = overlap = int(is_known.sum())
    if dataset.absent_columns:
        sentences.alarms.append(
            f"Without {listing(map(repr, dataset.absent_columns))}, the rows that the model was trained on cannot be "
            "recognised. If this table holds some of those, its scores flatter the model."
        )
        return ScoredTable(shown, metrics, sentences)
    if overlap:
        sentences.alarms.append(
            f"{overlap:,} of these {len(everything):,} rows match rows that the model was trained on, so the scores "
            "of all the rows flatter it."
        )
    elif matches.any():
        sentences.cautions.append(
            "With so few, coarse columns, new rows often equal a training row by chance, so the model cannot tell "
            "which rows it was trained on. If this table holds some of those, its scores flatter the model."
        )
    if 0 < overlap < len(everything):
        new = np.flatnonzero(~is_known)
        unseen = ScoredRows.of("rows that it was not trained on", dataset, new, model)
        metrics |= unseen.card.metrics("unseen_")
        sentences.how_good.insert(0, unseen.how_good())
    return ScoredTable(shown, metrics, sentences)
