"""Names and descriptions by which runs can be told apart in MLflow's UI. The table comes first."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deltasweep.candidates.trial import Candidate, Trial
from deltasweep.config.sweeps import key_of
from deltasweep.metrics.definitions import label_of
from deltasweep.settings.jobs import PLAIN, shown
from deltasweep.study.winner import Winner
from deltasweep.support.wording import count, figure, listing
from deltasweep.tracking.calls import CHANGED, PRESET, RANKED_BY

_MOST_SETTINGS = 3
_MOST_COLUMNS = 30


def run_name(*trials: Trial) -> str:
    """`heart: target, lr=0.1`"""
    return ", ".join([_subject(trials), *_changed(trials)])


def sweep_name(trials: Sequence[Trial], jobs: int) -> str:
    """`heart: target, sweep of train.lr (8 jobs)`, with any preset's name after the target."""
    sweep = f"sweep of {listing(trials[0].job.swept, _MOST_SETTINGS) or 'one job'} ({count(jobs, 'job')})"
    return ", ".join([_subject(trials), sweep, *_changed(trials)])


def model_name(winner: Candidate) -> str:
    return f"{_subject([winner.lead])}, {winner.name}" if winner.name else run_name(winner.lead)


def tags(trials: Sequence[Trial]) -> dict[str, str]:
    """From these, `deltasweep runs` says what was different about the run."""
    preset = _preset(trials)
    changed = dict.fromkeys(key for trial in trials for key in _chosen(trial, preset))
    return {CHANGED: " ".join(changed), RANKED_BY: trials[0].ranked_by} | ({PRESET: preset} if preset else {})


def headline(winner: Winner) -> str:
    """The list of a model's versions shows 32 characters of each description, as plain text."""
    name = winner.data.task.headline_metrics[0]
    for prefix, rows in (("test", "Test"), ("cv", "Cross-validated")):
        if (score := winner.metrics.get(f"{prefix}_{name}")) is not None:
            return f"{rows} {label_of(name)} {figure(score)}"
    return "Not scored"


def about_the_model(winner: Winner) -> list[str]:
    """Paragraphs of Markdown, within which the user's text stays text. The UI folds all but the first few away."""
    sentences, model = winner.sentences, winner.model
    names = [column.name for column in model.schema.inputs]
    columns = f"{count(len(names), 'column')}: {listing(names, _MOST_COLUMNS)}"
    predicts = f"{model.target.column} from {columns}. {winner.data.dataset.describe()[-1]}."
    how_well = [*sentences.alarms, *sentences.how_good[:1]] or ["It was not scored on rows that it did not train on."]
    return [f"**Predicts** {as_markdown(predicts)}", f"**How well:** {as_markdown(' '.join(how_well))}"]


def rest_of_the_verdict(winner: Winner) -> list[str]:
    sentences = winner.sentences
    return [as_markdown(text) for text in (*sentences.compared, *sentences.how_good[1:], *sentences.cautions)]


def the_winner(winner: Winner) -> str:
    best = winner.candidate
    score = winner.metrics.get(best.ranked_by)
    with_score = "" if score is None else f", with {best.ranked_by} {figure(score)}"
    return f"**Winner:** {as_markdown(best.name + with_score)}"


def failure(candidate: Candidate) -> str:
    return f"**This run {candidate.mishap}, and has no model:** {as_markdown(str(candidate.outcome.failure))}"


def failures(trials: Sequence[Trial]) -> list[str]:
    """A paragraph for those of a sweep that diverged, and one for those that failed otherwise."""
    paragraphs = []
    for mishap in ("diverged", "failed"):
        if names := [trial.name for trial in trials if trial.mishap == mishap]:
            paragraphs.append(f"**{len(names)} of {len(trials)} {mishap}:** {as_markdown(listing(names, 4))}")
    return paragraphs


def _subject(trials: Sequence[Trial]) -> str:
    datasets = [trial.data.dataset for trial in trials]
    tables = listing(dict.fromkeys(Path(dataset.name).stem for dataset in datasets), 2)
    subject = f"{tables}: {listing(dict.fromkeys(dataset.target.column for dataset in datasets), 2)}"
    return ", ".join(filter(None, [subject, _preset(trials)]))


def _preset(trials: Sequence[Trial]) -> str | None:
    """The one that they all share, if it changes any key."""
    first, *others = {trial.job.preset for trial in trials}
    return None if others or first == PLAIN else first


def _chosen(trial: Trial, preset: str | None) -> dict[str, Any]:
    """The settings that are not the defaults. A preset's name stands for those that it makes."""
    job = trial.job
    typed = set(map(key_of, job.overrides))
    groups = typed - job.swept.keys()  # such as model=neuron
    changed = trial.changed()
    return {key: changed[key] for key in changed if not preset or key in typed or key.partition(".")[0] in groups}


def _changed(trials: Sequence[Trial]) -> list[str]:
    """The first few of those that all the trials share."""
    preset = _preset(trials)
    first, *others = (_chosen(trial, preset) for trial in trials)
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    chosen = [key for key in shared if not key.startswith("data.")][:_MOST_SETTINGS]
    return [f"{key.rpartition('.')[2]}={shown(shared[key])}" for key in chosen]


def as_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#~|!:@]", lambda match: f"&#{ord(match[0])};", text)
