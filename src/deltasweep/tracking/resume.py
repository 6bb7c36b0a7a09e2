"""Takes up an earlier sweep: finds its parent, keeps the children that are whole, and clears away the rest."""

import re

from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from deltasweep.errors import UserError
from deltasweep.tracking.records import KEY, KIND
from deltasweep.tracking.store import Store


def find_parent(store: Store, experiment_id: str, which: str) -> Run | None:
    """None if `last` finds no sweep, as after a kill before the sweep had begun."""
    if which == "last":
        parent = next(store.runs(experiment_id, f"tags.`{KIND}` = 'sweep'"), None)
    else:
        try:
            parent = store.client.get_run(which) if re.fullmatch(r"\w+", which) else None
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            parent = None
        if not parent or parent.data.tags.get(KIND) != "sweep" or parent.info.lifecycle_stage != "active":
            raise UserError(f"{store.location} has no sweep {which}. Set tracking.resume to last or a parent run's id.")
        if parent.info.experiment_id != experiment_id:
            name = store.client.get_experiment(parent.info.experiment_id).name
            raise UserError(f"The sweep {which} is in the experiment {name!r}. Set tracking.experiment to that.")
    if parent and parent.info.status == "RUNNING":
        raise UserError(
            f"The sweep {parent.info.run_id} is still running, on {parent.data.tags['deltasweep.host']}. Wait for "
            "it or stop it. If it died on that machine, run any deltasweep command there to close it."
        )
    return parent


def whole_children(store: Store, parent: Run) -> dict[str, str]:
    """Run ids by key. A child that diverged is whole: it would only diverge again."""
    whole = {}
    for child in list(store.runs(parent.info.experiment_id, f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'")):
        tags, status = child.data.tags, child.info.status
        if KEY not in tags:
            continue
        if status == "FINISHED" or (status == "FAILED" and tags.get("diverged") == "true"):
            whole[tags[KEY]] = child.info.run_id
            if "winner" in tags:
                store.client.delete_tag(child.info.run_id, "winner")
        else:
            store.client.delete_run(child.info.run_id)
    return whole
