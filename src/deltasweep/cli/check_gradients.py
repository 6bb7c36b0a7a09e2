"""`deltasweep check-gradients`: each layer's gradient error for the configured models and table."""

from collections.abc import Mapping
from typing import Any

from deltasweep.cli.terminal import Terminal
from deltasweep.config.multirun import Multirun
from deltasweep.data.loading import read_training_table
from deltasweep.errors import UserError
from deltasweep.settings.jobs import Job, Jobs
from deltasweep.study.evaluating import gradient_errors
from deltasweep.study.loading import load
from deltasweep.study.splitting import split
from deltasweep.support.wording import as_text
from deltasweep.training.check import TOLERANCE

OVERRIDES = ["hydra.run.dir=.", "hydra.output_subdir=null"]  # it leaves no folder behind


def run(config: Mapping[str, Any], terminal: Terminal) -> None:
    _check(Jobs([Job.of(config)]), terminal)


def run_sweep(multirun: Multirun, terminal: Terminal) -> None:
    _check(multirun.jobs(), terminal)


def _check(jobs: Jobs, terminal: Terminal) -> None:
    terminal.status.begin("Checking")
    splits = split(load(read_training_table, jobs, ()), jobs, ())
    terminal.say("Relative error of the hand-written gradients, in float64:", "")
    passed = True
    for job in jobs.listed:
        errors = gradient_errors(splits.trial_of(job), samples=400)
        rows = [["layer", "units x inputs", "finite differences", "autograd"]]
        for error in errors:
            shape = f"{error.units} x {error.inputs}"
            rows.append([str(error.layer), shape, f"{error.finite_differences:.1e}", f"{error.autograd:.1e}"])
        terminal.say(*filter(None, [job.name, as_text(rows)]), "")
        passed &= all(error.worst < TOLERANCE for error in errors)
    if not passed:
        raise UserError(
            f"The gradient check failed: an error is above {TOLERANCE:.0e}. Look at the deltas in network/."
        )
    terminal.say(f"Passed: every error is below {TOLERANCE:.0e}.")
