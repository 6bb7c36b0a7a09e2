"""What follows the first screen, heading by heading. A section with nothing to show is left out."""

import math
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from deltasweep.candidates.scored_rows import ScoredRows
from deltasweep.candidates.trial import Trial
from deltasweep.checks import sentence
from deltasweep.checks.fit import OF_LEAD
from deltasweep.data.reading.table import HEART
from deltasweep.errors import redact
from deltasweep.findings import Finding
from deltasweep.report import reason_figures, tables, training_figures
from deltasweep.report.by_task import TASKS
from deltasweep.report.charts import Exhibit, PageSection, Paragraph, rows_of
from deltasweep.report.overview import split_findings
from deltasweep.report.sweep_figures import sweep_figures
from deltasweep.report.tables import subgroup_blocks
from deltasweep.settings.jobs import OWN_NETWORK, PLAIN, Jobs
from deltasweep.study.new_table import ScoredTable
from deltasweep.study.winner import Winner
from deltasweep.support.wording import count, hydra_value, override

_OF_A_SWEEP = ("evaluate.blend", "search.")  # keys that do nothing for one configuration


def of_winner(winner: Winner, jobs: Jobs, rerun: str | None) -> list[PageSection]:
    split = winner.data.split
    folds = f", in {split.folds} folds" if split.folds else ""
    test = f"{len(split.test):,}" if len(split.test) else "none"
    about_the_split = f"{count(len(split.train), 'row')} for training{folds}, and {test} for the test."
    sections = [
        *_evidence(winner, winner),
        PageSection("Leaderboard", _sweep(winner) if len(winner.ranked) > 1 else []),
        PageSection("Training", _training(winner)),
        PageSection("Data", _data(winner.shown, [about_the_split], winner.data.findings)),
        PageSection("Reproduce", how_to_reproduce(winner, jobs, rerun)),
    ]
    return [section for section in sections if section.blocks]


def of_evaluation(evaluation: ScoredTable) -> list[PageSection]:
    dataset = evaluation.shown.dataset
    sections = [*_evidence(evaluation, None), PageSection("Data", _data(evaluation.shown, [], dataset.findings))]
    return [section for section in sections if section.blocks]


def _evidence(scored: Winner | ScoredTable, winner: Winner | None) -> list[PageSection]:
    shown, found = scored.shown, scored.tables
    predictions = [figure(shown, found) for figure in TASKS[shown.model.target.kind].FIGURES]
    decisions: list[Exhibit] = []
    if "decision_curve" in found:
        decisions.append(TASKS[shown.model.target.kind].decision_curve(found["decision_curve"], rows_of(shown)))
    if "thresholds" in found:
        decisions.append(tables.thresholds(found["thresholds"], rows_of(shown)))
    groups: list[Exhibit] = []
    if winner and winner.out_of_fold and "by_group" in found:
        groups = subgroup_blocks("by_group", found["by_group"], "each group left out in turn", winner.out_of_fold)
    subgroups = subgroup_blocks("subgroups", found["subgroups"], rows_of(shown), shown) if "subgroups" in found else []
    # Reasons are those of the final model, which was trained on the out-of-fold rows.
    explained = "training rows" if winner and shown is winner.out_of_fold else rows_of(shown)
    effects = []
    if winner and "effects" in found:
        effects.append(reason_figures.effects(found["effects"], winner.candidate.settings, shown.model.captions))
    return [
        PageSection("Scores", [tables.scores(found["scores"], shown, scored.metrics, winner)]),
        PageSection("Predictions", [figure for figure in predictions if figure]),
        PageSection("Decisions", decisions),
        PageSection("Groups left out", groups),
        PageSection("Subgroups", subgroups),
        PageSection("Reasons", [*effects, *reason_figures.reason_figures(found, shown, explained)]),
    ]


def _sweep(winner: Winner) -> list[Exhibit]:
    return [
        tables.leaderboard(winner.ranked),
        *map(Paragraph, winner.sentences.about_the_sweep),
        *map(tables.ingredients, winner.ranking.blends),
        *sweep_figures(winner.trials),
    ]


def _training(winner: Winner) -> list[Exhibit]:
    if not any(trial.epochs_planned for trial in winner.trials):
        return [Paragraph("This run trained nothing. It scores the weights of model.start as they were given.")]
    blocks: list[Exhibit] = [training_figures.cost_curves(winner.trials)]
    if "learning_curve" in winner.tables:
        blocks.append(training_figures.learning_curve(winner.tables["learning_curve"], winner.data.task.loss))
    if "diagnostics" in winner.tables:
        blocks.append(training_figures.diagnostics(winner.tables["diagnostics"], OF_LEAD[winner.candidate.kind]))
    return [*blocks, tables.gradients(winner)]


def _data(shown: ScoredRows, about_the_split: list[str], findings: list[Finding]) -> list[Exhibit]:
    """The first findings are on the first screen."""
    dataset = shown.dataset
    lines = [
        *(f"{line}." for line in dataset.describe()),
        *about_the_split,
        *map(sentence, split_findings(findings)[1]),
    ]
    return [*(Paragraph(line) for line in lines), tables.columns(dataset, shown.model.captions)]


def how_to_reproduce(winner: Winner, jobs: Jobs, rerun: str | None) -> list[Exhibit]:
    dataset, candidate = winner.data.dataset, winner.candidate
    if candidate.settings.model.start == OWN_NETWORK:
        return [Paragraph(f"Run the Python program that trained this network. Data hash: {dataset.digest}", "note")]
    notes = []
    if candidate is candidate.lead:
        changed = {"experiment": PLAIN} | candidate.lead.changed()  # the preset to which these keys are added
        command = train_command({key: changed[key] for key in changed if not key.startswith(_OF_A_SWEEP)})
    elif not jobs.search and len(candidate.sources) > 1 and _is_a_grid(candidate.sources):
        command = _grid_command(candidate.sources)
    else:
        command = " ".join([rerun or "deltasweep rerun run=ID", *_own_functions(jobs)])
        notes.append("A blend is chosen from all the networks that were trained, and this command repeats them.")
        if not rerun:
            notes.append("ID is the run's id in deltasweep runs. If it was not tracked, repeat the same call.")

    if candidate.settings.data.path is None and dataset.name != HEART.name:
        command += " data.path=FILE"
        notes.append("The table was a DataFrame. Save it with frame.to_csv(FILE, index=False) first.")
    if jobs.time_limit:
        notes.append("Where train.time_limit cuts training short, the result depends on the machine's speed.")
    return [
        Paragraph(redact(command), "command"),
        Paragraph(" ".join([*notes, f"Data hash: {dataset.digest}"]), "note"),
    ]


def train_command(settings: Mapping[str, Any]) -> str:
    return " ".join(["deltasweep train", *(override(key, value) for key, value in settings.items())])


def _own_functions(jobs: Jobs) -> list[str]:
    """`rerun` runs them only if they are named again."""
    keys = sorted({key for job in jobs.listed for key, own in job.settings.own_functions.items() if own.path})
    values = {key: sorted({hydra_value(job.recipe()[key]) for job in jobs.listed}) for key in keys}
    return [shlex.quote(f"{key}={','.join(values[key])}") for key in keys]


def _choices(trials: Sequence[Trial]) -> dict[str, list[str]]:
    """The values of each setting that differs among the trials."""
    recipes = [trial.job.recipe() for trial in trials]
    values = {key: sorted({hydra_value(recipe[key]) for recipe in recipes}) for key in recipes[0]}
    return {key: choices for key, choices in values.items() if len(choices) > 1}


def _is_a_grid(trials: Sequence[Trial]) -> bool:
    return math.prod(map(len, _choices(trials).values())) == len(trials)


def _grid_command(trials: Sequence[Trial]) -> str:
    choices = _choices(trials)
    shared = [override(key, value) for key, value in trials[0].changed().items() if key not in choices]
    swept = [shlex.quote(f"{key}={','.join(values)}") for key, values in choices.items()]
    return " ".join(["deltasweep train -m", *shared, *swept])
