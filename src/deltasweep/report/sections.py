"""What follows the first screen, heading by heading. A section with nothing to show is left out."""

from collections.abc import Callable, Mapping

import pandas as pd

from deltasweep.data.dataset import Dataset
from deltasweep.report import class_figures, number_figures, reason_figures, tables, training_figures
from deltasweep.report.charts import Exhibit, Figure, Section, Text
from deltasweep.report.overview import MOST_NOTICES
from deltasweep.report.reproducing import how_to_reproduce
from deltasweep.report.subgroup_figures import subgroup_blocks
from deltasweep.report.sweep_figures import sweep_figures
from deltasweep.report.words import rows_of
from deltasweep.settings.jobs import Jobs
from deltasweep.study.findings import WinnerFindings
from deltasweep.study.new_table import ScoredTable
from deltasweep.study.scored_rows import ScoredRows
from deltasweep.study.summary import sweep_notes
from deltasweep.support.wording import count

Tables = Mapping[str, pd.DataFrame]
# By the names in `Task.figures`.
_FIGURES: dict[str, Callable[[ScoredRows, Tables], Figure | None]] = {
    "roc": class_figures.roc,
    "precision_recall": class_figures.precision_recall,
    "calibration": class_figures.calibration,
    "confusion_matrix": class_figures.confusion_matrix,
    "predicted_observed": number_figures.predicted_observed,
    "residuals": number_figures.residuals,
    "interval_coverage": number_figures.interval_coverage,
}


def of_findings(findings: WinnerFindings, jobs: Jobs, run_id: str | None) -> list[Section]:
    split = findings.data.split
    folds = f", in {split.folds} folds" if split.folds else ""
    test = f"{len(split.test):,}" if len(split.test) else "none"
    about_the_split = f"{count(len(split.train), 'row')} for training{folds}, and {test} for the test."
    sections = [
        *_evidence(findings, findings),
        Section("Leaderboard", _sweep(findings, jobs) if len(findings.ranked) > 1 else []),
        Section("Training", _training(findings)),
        Section("Data", _data(findings.data.dataset, [about_the_split], findings.data.notices)),
        Section("Reproduce", how_to_reproduce(findings, jobs, run_id)),
    ]
    return [section for section in sections if section.blocks]


def of_evaluation(evaluation: ScoredTable) -> list[Section]:
    dataset = evaluation.shown.dataset
    sections = [*_evidence(evaluation, None), Section("Data", _data(dataset, [], dataset.notices))]
    return [section for section in sections if section.blocks]


def _evidence(scored: WinnerFindings | ScoredTable, findings: WinnerFindings | None) -> list[Section]:
    shown, found = scored.shown, scored.tables
    predictions = [_FIGURES[name](shown, found) for name in shown.task.figures]
    decisions: list[Exhibit] = []
    if "decision_curve" in found:
        decisions.append(class_figures.decision_curve(found["decision_curve"], rows_of(shown)))
    if "thresholds" in found:
        decisions.append(tables.thresholds(found["thresholds"], rows_of(shown)))
    groups: list[Exhibit] = []
    if findings and findings.out_of_fold and "by_group" in found:
        groups = subgroup_blocks("by_group", found["by_group"], "each group left out in turn", findings.out_of_fold)
    subgroups = subgroup_blocks("subgroups", found["subgroups"], rows_of(shown), shown) if "subgroups" in found else []
    # Reasons are those of the final model, which was trained on the out-of-fold rows.
    explained = "training rows" if findings and shown is findings.out_of_fold else rows_of(shown)
    return [
        Section("Scores", [tables.scores(found["scores"], shown, scored.metrics, findings)]),
        Section("Predictions", [figure for figure in predictions if figure]),
        Section("Decisions", decisions),
        Section("Groups left out", groups),
        Section("Subgroups", subgroups),
        Section("Reasons", [*reason_figures.reason_figures(found, shown, explained)]),
    ]


def _sweep(findings: WinnerFindings, jobs: Jobs) -> list[Exhibit]:
    return [
        tables.leaderboard(findings.ranked),
        *(Text(note) for note in sweep_notes(findings, jobs)),
        *map(tables.ingredients, findings.ranking.blends),
        *sweep_figures(findings.trials),
    ]


def _training(findings: WinnerFindings) -> list[Exhibit]:
    blocks: list[Exhibit] = [training_figures.cost_curves(findings.trials)]
    if "learning_curve" in findings.tables:
        blocks.append(training_figures.learning_curve(findings.tables["learning_curve"], findings.data.task.loss))
    return [*blocks, tables.gradients(findings)]


def _data(dataset: Dataset, about_the_split: list[str], notices: list[str]) -> list[Exhibit]:
    """The first notices are on the first screen."""
    lines = [*(f"{line}." for line in dataset.describe()), *about_the_split, *notices[MOST_NOTICES:]]
    return [*(Text(line) for line in lines), tables.columns(dataset)]
