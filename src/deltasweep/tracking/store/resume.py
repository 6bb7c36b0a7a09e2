"""Takes up an earlier sweep: finds its parent, keeps the children that are whole, and clears away the rest."""

from mlflow.entities import Run

from deltasweep.errors import UserError
from deltasweep.tracking.calls import BLEND, DESCRIPTION, KEY, KIND, SEARCH, Outline
from deltasweep.tracking.store import entities
from deltasweep.tracking.store.connection import HOST, Store

_IN_WORDS = {SEARCH: "the search", "split_hash": "the split"}
_OF_AN_ENDING = ("failure", "diverged", "winner_run_id", "promotion")  # how those tags begin


def find_parent(store: Store, experiment_id: str, which: str) -> Run | None:
    """None if `last` finds no sweep, as after a kill before the sweep had begun."""
    if which == "last":
        parent = next(store.runs(experiment_id, f"tags.`{KIND}` = 'sweep'"), None)
    else:
        parent = store.find_run(which)
        if not parent or parent.data.tags.get(KIND) != "sweep" or parent.info.lifecycle_stage != "active":
            raise UserError(f"{store.location} has no sweep {which}. Set tracking.resume to last or a parent run's id.")
        if parent.info.experiment_id != experiment_id:
            name = store.client.get_experiment(parent.info.experiment_id).name
            raise UserError(f"The sweep {which} is in the experiment {name!r}. Set tracking.experiment to that.")
    if parent and parent.info.status == "RUNNING":
        raise UserError(
            f"The sweep {parent.info.run_id} is still running, on {parent.data.tags[HOST]}. Wait for "
            "it or stop it. If it died on that machine, run any deltasweep command there to close it."
        )
    return parent


def obstacle(parent: Run, children: list[Run], outline: Outline) -> str | None:
    """Why the parent, with its params, children and model, would not be true of the outlined sweep."""
    before = {**parent.data.params, **parent.data.tags}
    for key, values in outline.values.items():
        stored = before.get(entities.key_name(key))
        if stored is not None and stored not in {entities.fitted(value) for value in values}:
            return f"{_IN_WORDS.get(key, key)} has changed"
    if outline.keys is not None:
        for child in filter(_is_reusable, children):
            if child.data.tags[KEY] not in outline.keys:
                return f"the earlier one has a configuration that this one lacks ({child.info.run_name})"
    if outline.cohorts > 1 and "model_id" in before:
        return "the earlier one has one winner, and this one has several tables or splits"
    return None


def take_up(store: Store, parent: Run, children: list[Run]) -> dict[str, str]:
    """Clear away the earlier ending, the blends and the broken children. Returns the others' run ids by key."""
    for stale in [tag for tag in parent.data.tags if tag.startswith(_OF_AN_ENDING)]:
        store.client.delete_tag(parent.info.run_id, stale)
    for child in children:
        if not _is_reusable(child):
            store.client.delete_run(child.info.run_id)
        elif "winner" in child.data.tags:
            for stale in child.data.tags.keys() & {"winner", DESCRIPTION}:
                store.client.delete_tag(child.info.run_id, stale)
    return {child.data.tags[KEY]: child.info.run_id for child in filter(_is_reusable, children)}


def _is_reusable(child: Run) -> bool:
    """A child that diverged would only diverge again. A blend is made anew, from the siblings that it then has."""
    if BLEND in child.data.tags:
        return False
    diverged = child.info.status == "FAILED" and child.data.tags.get("diverged") == "true"
    return bool(child.info.status == "FINISHED" or diverged)
