"""The command that trains the winner again."""

import math
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from deltasweep.candidates.trial import Trial
from deltasweep.data.reading.table import HEART
from deltasweep.report.charts import Exhibit, Text
from deltasweep.settings.jobs import Jobs
from deltasweep.study.findings import WinnerFindings
from deltasweep.support.wording import hydra_value, override

_OF_A_SWEEP = ("evaluate.blend", "search.")  # keys that do nothing for one configuration


def how_to_reproduce(findings: WinnerFindings, jobs: Jobs, run_id: str | None) -> list[Exhibit]:
    dataset, winner = findings.data.dataset, findings.winner
    notes = []
    if len(winner.sources) == 1:
        changed = winner.lead.changed()
        command = train_command({key: changed[key] for key in changed if not key.startswith(_OF_A_SWEEP)})
    elif not jobs.search and _is_a_grid(winner.sources):
        command = _grid_command(winner.sources)
    else:
        command = f"deltasweep rerun run={run_id or 'ID'}"
        notes.append("A blend comes from its whole sweep, which this command repeats.")
        if not run_id:
            notes.append("ID is the sweep's run in deltasweep runs. If it was not tracked, repeat the same call.")

    if winner.settings.data.path is None and dataset.name != HEART.name:
        command += " data.path=FILE"
        notes.append("The table was a DataFrame. Save it with frame.to_csv(FILE, index=False) first.")
    if jobs.time_limit:
        notes.append("Where train.time_limit cuts training short, the result depends on the machine's speed.")
    return [Text(command, "command"), Text(" ".join([*notes, f"Data hash: {dataset.digest}"]), "note")]


def train_command(settings: Mapping[str, Any]) -> str:
    return " ".join(["deltasweep train", *(override(key, value) for key, value in settings.items())])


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
