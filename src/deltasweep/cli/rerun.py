"""`deltasweep rerun`: trains a run or a sweep again from its stored configs."""

from deltasweep.cli.outputs import new_output_folder
from deltasweep.cli.terminal import Terminal
from deltasweep.config.library import jobs_of
from deltasweep.config.stored import jobs_again
from deltasweep.config.sweeps import key_of
from deltasweep.config.text import resolved_from_yaml
from deltasweep.errors import UserError
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import Reader


def run(terminal: Terminal) -> None:
    arguments = terminal.invocation.arguments
    # The id is taken as typed: Hydra would read one such as 1234e567 as a number.
    run_ids = [argument.removeprefix("run=") for argument in arguments if argument.startswith("run=")]
    overrides = [argument for argument in arguments if not argument.startswith("run=")]
    if len(run_ids) != 1:
        raise UserError("Name one run with run=ID. List them with: deltasweep runs")
    where = jobs_of([override for override in overrides if override.startswith("tracking.")]).tracking

    with BackgroundStore(where) as store:
        terminal.status.begin("Reading the run")
        answer = store.send(Reader.configs, run_ids[0])
        from deltasweep.cli.listeners import ChangedDataListener
        from deltasweep.cli.study import study
        from deltasweep.executors import executor_for

        stored = answer.result()
        if stored.from_frame and "data.path" not in map(key_of, overrides):
            raise UserError("That run trained on a DataFrame. Save it as a file, and add data.path=FILE.")
        jobs = jobs_again([resolved_from_yaml(text) for text in stored.texts], overrides, is_sweep=stored.is_sweep)
        store.settings = jobs.tracking  # so that it goes to the experiment of the first run
        with executor_for(jobs) as executor:
            study(
                jobs,
                executor,
                store,
                new_output_folder(),
                terminal,
                [ChangedDataListener(terminal, stored.data_hashes)],
            )
