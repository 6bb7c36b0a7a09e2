"""Scores a trained model on another labelled table."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.candidates.scored_rows import ScoredRows
from deltasweep.candidates.start import HOW_TO_KNOW
from deltasweep.data.dataset import Dataset
from deltasweep.data.leaks import matches_are_copies
from deltasweep.portable.model import Model
from deltasweep.study import groups
from deltasweep.study.result import Verdict
from deltasweep.study.summary import score_table
from deltasweep.study.winner import Sentences
from deltasweep.support.wording import as_text, listing


@dataclass(frozen=True, repr=False)
class ScoredTable:
    shown: ScoredRows  # the rows that the model was not trained on, if there are any
    everything: ScoredRows
    metrics: dict[str, float]  # of `shown`
    sentences: Sentences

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
        subgroups = groups.as_lines(self.shown.subgroups, f"Subgroups of the {self.shown.name}")
        return Verdict("\n".join([scores, *subgroups, "", *self.sentences.all()]))

    def __repr__(self) -> str:
        return self.verdict


def evaluate_on(
    dataset: Dataset, model: Model, training_rows: NDArray[np.uint64] | None, by: pd.DataFrame | None = None
) -> ScoredTable:
    """`training_rows` holds the fingerprints of the rows that the model was trained on, where they are known."""
    everything = ScoredRows.of("rows", dataset, np.arange(len(dataset.labels)), model, by)
    if training_rows is None:
        return _unverified(everything, f"This model does not say which rows it was trained on. {HOW_TO_KNOW}")
    if absent := listing(map(repr, dataset.absent_columns)):
        return _unverified(everything, f"Without {absent}, the model's training rows cannot be recognised.")

    matches = np.isin(dataset.fingerprints(), training_rows)
    if not matches.any():
        return _scored(replace(everything, name="new rows"), everything, "test_", overlap_rows=0)
    if not matches_are_copies(dataset.features, dataset.labels, dataset.fingerprints, training_rows):
        found = _scored(everything, everything, "test_", overlap_rows=0)
        found.sentences.cautions.append(
            "With so few, coarse columns, new rows often equal a training row by chance. No more do here than chance "
            "explains, so all count as new."
        )
        return found
    if matches.all():
        shown = replace(everything, name="training rows")
        alarm = "Every row here matches one that the model was trained on, so there is no test score. Give it new rows."
        metrics = shown.card.metrics("train_") | {"overlap_rows": len(matches)}
        return ScoredTable(shown, everything, metrics, Sentences(alarms=[alarm]))

    new, overlap = ScoredRows.of("new rows", dataset, np.flatnonzero(~matches), model, by), int(matches.sum())
    found = _scored(new, everything, "test_", overlap_rows=overlap, **new.card.metrics("unseen_"))
    found.sentences.alarms.append(
        f"{overlap:,} of these {len(matches):,} rows match rows that the model was trained on, and are not scored."
    )
    return found


def _scored(shown: ScoredRows, everything: ScoredRows, prefix: str, **more: float) -> ScoredTable:
    sentences = Sentences(how_good=[shown.how_good()], cautions=shown.cautions() + groups.about_subgroups(shown))
    return ScoredTable(shown, everything, shown.card.metrics(prefix) | more, sentences)


def _unverified(everything: ScoredRows, cause: str) -> ScoredTable:
    found = _scored(everything, everything, "unverified_")
    found.sentences.alarms.append(f"There is no test score: these scores hold only if every row is new. {cause}")
    return found
