"""Names and descriptions by which runs can be told apart in MLflow's UI. The table comes first."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from deltasweep.candidates.candidate import Candidate
from deltasweep.candidates.trial import Trial
from deltasweep.settings.jobs import shown
from deltasweep.study.findings import WinnerFindings
from deltasweep.support.wording import count, figure, listing

_MOST_SETTINGS = 3


def run_name(trial: Trial) -> str:
    """`heart: target, lr=0.1`"""
    return ", ".join([_subject([trial]), *_changed([trial])])


def sweep_name(trials: Sequence[Trial], jobs: int) -> str:
    """`heart: target, sweep of train.lr (8 jobs)`"""
    sweep = f"sweep of {listing(trials[0].job.swept, _MOST_SETTINGS) or 'one job'} ({count(jobs, 'job')})"
    return ", ".join([_subject(trials), sweep, *_changed(trials)])


def model_name(winner: Candidate) -> str:
    return f"{_subject([winner.lead])}, {winner.name}" if winner.name else run_name(winner.lead)


def description(findings: Sequence[WinnerFindings], links: Mapping[str, str], *, is_sweep: bool) -> str:
    """In Markdown, within which the user's text stays text."""
    paragraphs = []
    for each in findings:
        winner = each.winner
        if is_sweep:
            score = each.metrics.get(winner.ranked_by)
            with_score = "" if score is None else f", with {winner.ranked_by} {figure(score)}"
            paragraphs.append(f"**Winner:** {as_markdown(winner.name + with_score)}")
        if len(findings) == 1:
            paragraphs += map(as_markdown, each.sentences.all())
    paragraphs.insert(1 if is_sweep else 0, " · ".join(f"[{text}]({link})" for text, link in links.items()))
    return "\n\n".join(paragraphs)


def _subject(trials: Sequence[Trial]) -> str:
    datasets = [trial.data.dataset for trial in trials]
    tables = listing(dict.fromkeys(Path(dataset.name).stem for dataset in datasets), 2)
    return f"{tables}: {listing(dict.fromkeys(dataset.target.column for dataset in datasets), 2)}"


def _changed(trials: Sequence[Trial]) -> list[str]:
    """The first few settings that all the trials share, and that are not the defaults."""
    first, *others = (trial.changed() for trial in trials)
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    chosen = [key for key in shared if not key.startswith("data.")][:_MOST_SETTINGS]
    return [f"{key.rpartition('.')[2]}={shown(shared[key])}" for key in chosen]


def as_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#~|!:@]", lambda match: f"&#{ord(match[0])};", text)
