"""Fits the jobs to the model that `model.start` names, or says why they cannot go on from it."""

from dataclasses import replace

import numpy as np

from deltasweep.candidates.start import HOW_TO_KNOW, Start
from deltasweep.candidates.trial import Trial
from deltasweep.data import new_rows
from deltasweep.data.columns import people_in
from deltasweep.data.columns.profile import is_among
from deltasweep.data.dataset import Dataset
from deltasweep.data.reading.table import Table
from deltasweep.errors import UserError, redact
from deltasweep.findings import note
from deltasweep.network.own import table_for
from deltasweep.settings import ACTIVATIONS, DEFAULTS, Settings
from deltasweep.settings.jobs import Job, Jobs
from deltasweep.support.wording import hydra_value, listing, override
from deltasweep.tasks import task_of

_MAY_CHANGE = ("model.cost", "evaluate.horizons")


def fitted_to(start: Start, jobs: Jobs) -> Jobs:
    """A key that the model decides takes its value, unless the user gave another."""

    def fitted(listed: list[Job]) -> list[Job]:
        return [replace(job, settings=_fitted(start, job)) for job in listed]

    if not (search := jobs.search):
        return Jobs(fitted(jobs.listed), is_sweep=jobs.is_sweep)
    return Jobs(fitted(jobs.listed), is_sweep=True, search=lambda train: search(lambda some: train(fitted(some))))


def _fitted(start: Start, job: Job) -> Settings:
    model, networks = start.model, start.part.networks
    fixed = {
        "model.hidden": networks.hidden,
        "model.ensemble": networks.members,
        "model.frequency_scale": networks.embedding.scale if networks.embedding else None,
        "model.norm": "layer" if networks.norms else "none",
        "model.skip": networks.skip,
        **task_of(model.target).keys_of(start.part),
    }
    if networks.activation in ACTIVATIONS:
        fixed["model.activation"] = networks.activation
    else:
        _require_the_same_function(start, job.settings.model.activation)

    values = job.settings.flat()
    given = {key for key, value in values.items() if key in job.typed_keys or value != DEFAULTS[key]}
    for key in fixed.keys() & given:
        if key in _MAY_CHANGE:
            del fixed[key]
        elif values[key] != fixed[key]:
            raise start.refusal(f"It has {override(key, fixed[key])}, not {hydra_value(values[key])}. Leave that out.")

    data_keys = {key.removeprefix("data."): values[key] for key in given if key.startswith("data.")}
    return replace(job.settings, data=new_rows.settings_for(model, data_keys)).with_keys(fixed)


def _require_the_same_function(start: Start, activation: str) -> None:
    """The stored name is never followed, since it comes from a store."""
    stored, given = start.part.networks.table, table_for(activation)
    z = np.linspace(-20, 20, 1001)
    if not (stored and given and np.allclose(stored(z), given(z), atol=1e-5)):
        raise start.refusal(
            f"It was trained with your own activation, {start.part.networks.activation}, of which it holds only the "
            "values. Set model.activation to that same function."
        )


def read_as_the_model_does(start: Start, table: Table, given: Settings) -> Dataset:
    settings, group = given.data, given.split.group
    if people := [name for name in people_in(start.model) if not is_among(name, settings.keep)]:
        names, keep = listing(map(repr, people)), override("data.keep", people)
        raise start.refusal(f"It names people in {names}. Train anew or, to store them again, add {keep}.")
    try:
        dataset = new_rows.labelled_table(start.model, table, settings, group)
    except UserError as error:
        raise start.refusal(str(error)) from None
    findings = [note("warm_start", uri=redact(start.uri))]
    read = {*dataset.features.columns, dataset.target.column, settings.weight, group, given.split.time}
    read |= {column.name for column in (*dataset.target_kind.columns, *dataset.schema.formulas.sources)}
    if unread := [name for name in table.cells.columns if name not in read]:
        findings.append(note("warm_start_unread_columns", *unread))
    return replace(dataset, findings=findings + dataset.findings)


def check_trial(start: Start, trial: Trial, is_ranked: bool) -> None:
    settings = trial.settings
    output = trial.data.task.last_layer(settings).output(settings.model)
    if output != start.part.networks.output:
        raise start.refusal(
            f"Its output is {start.part.networks.output}, and model.cost={settings.model.cost} takes one that is "
            f"{output}. Use the cost that it was trained with."
        )
    if settings.split.folds and not trial.data.split.folds:
        needs = {
            "A sweep's winner is chosen on the folds": is_ranked and trial.ranked_by.startswith("cv_"),
            "evaluate.learning_curve is scored on the folds": settings.evaluate.learning_curve,
        }
        if need := next((need for need, applies in (needs | settings.needs_folds).items() if applies), None):
            if start.training_rows is None:
                raise start.refusal(f"{need}, and that model does not say which rows it trained on. {HOW_TO_KNOW}")
            raise start.refusal(
                f"{need}, and too few rows are new to that model to make any. Add new rows, or lower split.test_size."
            )
