"""`deltasweep train`, `rerun`, `inspect` and `check-gradients`: from a config to jobs. study.py runs them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from deltasweep.cli.terminal import Terminal, new_output_folder
from deltasweep.cli.usage import Invocation, is_completion
from deltasweep.config.composer import job_of
from deltasweep.config.folder import files_used, own_folder
from deltasweep.config.library import jobs_again, jobs_of, resolved_from_yaml
from deltasweep.config.presets import Choice, choose_preset, with_experiment
from deltasweep.config.sweeps import Multirun, key_of
from deltasweep.data.outputs import check_replaceable
from deltasweep.errors import UserError
from deltasweep.settings import AUTO
from deltasweep.settings.jobs import OWN_NETWORK, TUNED, Job, Jobs
from deltasweep.support.process import importing_libraries
from deltasweep.support.wording import as_text, joined
from deltasweep.tracking.background import BackgroundStore, Reader
from deltasweep.tracking.calls import CHANGED, REPORT

_ANOTHER_CONFIG = ("-cn", "--config-name", "-cp", "--config-path", "--experimental-rerun")  # Hydra's options


def preset_of(invocation: Invocation) -> Choice | None:
    """What `experiment=auto` means for this command, if it applies."""
    if is_completion(invocation.typed) or any(word.startswith(_ANOTHER_CONFIG) for word in invocation.arguments):
        return None
    return choose_preset(invocation.overrides, is_sweep=invocation.sweeps, folder=_own_folder(invocation))


def _own_folder(invocation: Invocation) -> Path | None:
    return own_folder(invocation.config_dir) if invocation.config_dir else None


def composed_job(config: Mapping[str, Any]) -> Job:
    hydra = HydraConfig.get()
    overrides: Any = OmegaConf.to_container(hydra.overrides.task)  # unresolved, so that an escaped ${ stays text
    return job_of(config, None, overrides, hydra.runtime.choices)


def _name_own_files(jobs: Jobs, terminal: Terminal) -> None:
    folder = terminal.invocation.config_dir
    if folder and (files := files_used(Path(folder).expanduser(), jobs.listed)):
        terminal.say(f"Using {joined(list(map(str, files)))}.")


def train(config: Mapping[str, Any], terminal: Terminal) -> float | None:
    job, choice = composed_job(config), preset_of(terminal.invocation)
    if choice and choice.preset == TUNED:  # the config is only that of its first network
        jobs = jobs_of(with_experiment(job.overrides, AUTO), folder=_own_folder(terminal.invocation))
    else:
        jobs = Jobs([job])
        jobs.why = choice.line if choice else ""
    return _train(jobs, Path(HydraConfig.get().runtime.output_dir), terminal)


def sweep(multirun: Multirun, terminal: Terminal) -> float | None:
    jobs = multirun.jobs_with_folders(is_asked=terminal.invocation.sweeps)
    jobs.why = choice.line if (choice := preset_of(terminal.invocation)) else ""
    if jobs.cluster.address and not multirun.is_fused:
        raise UserError("cluster.address and hydra/launcher both say where jobs train. Leave one out.")
    return _train(jobs, multirun.folder, terminal, None if multirun.is_fused else multirun)


def _train(jobs: Jobs, folder: Path, terminal: Terminal, launched: Multirun | None = None) -> float | None:
    """Returns the winner's `evaluate.metric`, which another of Hydra's sweepers would optimise."""
    _name_own_files(jobs, terminal)
    for path in {job.settings.data.path for job in jobs.listed}:
        if path and not Path(path).expanduser().exists():
            raise UserError(f"There is no file {path!r}. Set data.path to a CSV, Excel or Parquet file.")
    check_replaceable(folder / REPORT, jobs.listed[0].settings.overwrite)
    with BackgroundStore(jobs.tracking) as store:
        terminal.status.begin("Starting")
        with importing_libraries():  # PyTorch, pandas and scikit-learn load here while MLflow loads there
            from deltasweep.cli.study import study
            from deltasweep.executors import executor_for
            from deltasweep.executors.launcher import LauncherExecutor

        with LauncherExecutor(launched.context, launched.master) if launched else executor_for(jobs) as executor:
            result = study(jobs, executor, store, folder, terminal)
    if not result.has_one_winner:
        return None
    return result.metrics.get(result.winners[0].candidate.ranked_by)


def rerun(terminal: Terminal) -> None:
    """Trains a run or a sweep again from its stored configs."""
    arguments = terminal.invocation.arguments
    # The id is taken as typed: Hydra would read one such as 1234e567 as a number.
    run_ids = [argument.removeprefix("run=") for argument in arguments if argument.startswith("run=")]
    overrides = [argument for argument in arguments if not argument.startswith(("run=", "confirm="))]
    confirm = [argument.lower() for argument in arguments if argument.startswith("confirm=")]
    if not {*confirm} <= {"confirm=true", "confirm=false"}:
        raise UserError("confirm must be true or false.")
    if len(run_ids) != 1:
        raise UserError("Name one run with run=ID. List them with: deltasweep runs")
    where = jobs_of([override for override in overrides if override.startswith("tracking.")]).tracking

    with BackgroundStore(where) as store:
        terminal.status.begin("Reading the run")
        answer = store.send(Reader.configs, run_ids[0])
        from deltasweep.cli.study import study
        from deltasweep.executors import executor_for

        stored = answer.result()
        configs, typed = list(map(resolved_from_yaml, stored.texts)), " ".join(stored.tags.get(CHANGED, ())).split()
        if configs[0]["model"].get("start") == OWN_NETWORK:
            raise UserError("That run scored a Network that was trained in Python. Run that program again.")
        if stored.from_frame and "data.path" not in map(key_of, overrides):
            raise UserError("That run trained on a DataFrame. Save it as a file, and add its name to this command.")
        jobs = jobs_again(configs, overrides, is_sweep=stored.is_sweep, preset=stored.preset, typed_keys=typed)
        store.settings = replace(jobs.tracking, experiment=jobs.tracking.experiment or stored.experiment)
        with executor_for(jobs) as executor:
            study(jobs, executor, store, new_output_folder(), terminal, stored.tags, confirm[-1:] == ["confirm=true"])


def inspect(jobs: Jobs, terminal: Terminal) -> None:
    _name_own_files(jobs, terminal)
    terminal.status.begin("Reading the table")
    from deltasweep.data.loading import read_training_table
    from deltasweep.inspection import inspections

    found = inspections(read_training_table, jobs)
    terminal.gives_a_list = len(found) > 1
    for place, inspection in enumerate(found):
        terminal.say(*([""] if place else []), *inspection.about_the_table())  # also if it then cannot be split
        terminal.say(*inspection.about_the_split())
        terminal.give(inspection.to_dict())


def check_gradients(jobs: Jobs, terminal: Terminal) -> None:
    """Prints each layer's gradient error for the configured models and table."""
    _name_own_files(jobs, terminal)
    terminal.status.begin("Checking")
    from deltasweep.candidates.fit import gradient_errors
    from deltasweep.data.loading import read_training_table
    from deltasweep.study.loading import load
    from deltasweep.study.splitting import split
    from deltasweep.training.check import TOLERANCE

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
