"""Writes one command's runs. To resume a sweep, it keeps the children that are whole and clears away the rest.

What other sweeps have finished is copied, so that each sweep is whole by itself and can be deleted by itself.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from deltasweep.errors import UserError
from deltasweep.findings import Finding, note
from deltasweep.portable.model import Model
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.calls import (
    BLEND,
    CURVES,
    DESCRIPTION,
    KEY,
    KIND,
    METRICS,
    NOTES,
    OUT_OF_FOLD,
    REPORT,
    RESULT,
    SEARCH,
    VIEW,
    Begun,
    DataSummary,
    Holder,
    Outline,
    Record,
    StoredChild,
)
from deltasweep.tracking.location import Location, as_links, page_of_run
from deltasweep.tracking.store import entities, flavor, models
from deltasweep.tracking.store.connection import HOST, Store, machine_lock
from deltasweep.tracking.store.faults import despite_races
from deltasweep.tracking.store.runs import Runs

_MOST_KEYS = 50  # in a saved view, whose tag has room for 20,000 characters
_ROOM_FOR_NEWS = 2000  # characters of a version's description, for what becomes of its aliases
_SHORTEST_NEWS = 100
_CAUSES = {SEARCH: "search", NOTES: "notes", "split_hash": "split"}  # of a new sweep, by the tag that has changed
_OF_AN_ENDING = ("failure", "diverged", "winner_run_id", "promotion")  # how those tags begin


class Writer:
    """One command's runs: the top one and, for a sweep, its children, which are known by their keys."""

    def __init__(self, location: Location, settings: TrackingSettings) -> None:
        self.location = location
        self._settings = settings
        self._store = Store(location)
        if settings.register:  # it is better to learn of an obstacle before the training
            for part in settings.register.split("@"):
                entities.require_short("tracking.register", part)
            self._store.open_registry()
        self._runs = Runs(self._store, settings)
        self._name, _, self._alias = (settings.register or "").partition("@")
        self._top = self._version_uri = self._model_id = ""
        self._datasets: Sequence[DataSummary] = ()
        self._children: dict[str, str] = {}
        self._elsewhere: dict[str, list[str]] = {}  # run ids by key

    def begin(self, record: Record, datasets: Sequence[DataSummary], outline: Outline) -> Begun:
        """Start the top run, or reopen the sweep to resume."""
        runs, obstacle = self._runs, None
        if self._settings.resume:
            with machine_lock(self.location):  # of two commands that resume one sweep, the second is refused
                obstacle = self._reopen(self._settings.resume, record, outline)
            self._elsewhere = _finished_in(self._store, runs.experiment_id, outline)
        self._top = self._top or runs.start_top(record, {})
        self._datasets = datasets
        runs.log(self._top, record)
        for summary in datasets:
            runs.log_dataset(self._top, summary, "training")
        return Begun(runs.experiment_id, self._top, frozenset(self._children), obstacle, frozenset(self._elsewhere))

    def _reopen(self, which: str, record: Record, outline: Outline) -> Finding | None:
        """Returns why it cannot."""
        parent = _find_parent(self._store, self._runs.experiment_id, which)
        if not parent:
            return note("new_sweep", cause="no_sweep")
        children = self._store.children_of(parent)
        if obstacle := _obstacle(parent, children, outline):
            return obstacle
        if parent.info.status == "RUNNING":
            raise UserError(
                f"The sweep {parent.info.run_id} is still running, on {parent.data.tags[HOST]}. Wait for "
                "it or stop it. If it died on that machine, run any deltasweep command there to close it."
            )
        if models.is_registered_from(self._store, parent.info.run_id):  # its model and its report must stay as they are
            return note("new_sweep", cause="registered")
        outer = self._store.outer_run()
        if outer and outer.info.status == "RUNNING" and outer.info.run_id != parent.data.tags.get("mlflow.parentRunId"):
            return note("new_sweep", cause="outer_run")
        self._top = parent.info.run_id
        self._runs.reopen(self._top, record.name, {})
        self._children = _take_up(self._store, parent, children)
        if parent.data.params:  # MLflow lets no param change
            record.params = {}
        return None

    def write_children(self, records: Sequence[Record]) -> None:
        """Start the run of each record's key, or go on with it if it is open."""
        keys = [record.tags[KEY] for record in records]
        tags = {KIND: "configuration", "mlflow.parentRunId": self._top}
        run_ids = self._runs.write(records, [self._children.get(key) for key in keys], tags)
        self._children.update(zip(keys, run_ids, strict=True))

    def children(self) -> dict[str, str]:
        """Run ids by key."""
        return self._children

    def recall(self, key: str) -> StoredChild | None:
        """None if the key is only known from other runs, and none of them still has all that it takes."""
        if key in self._children:
            return self._read(self._children[key])
        for run_id in self._elsewhere[key]:
            with suppress(UserError, MlflowException, OSError, KeyError, ValueError):
                child = self._read(run_id)
                result = json.loads(child.files[RESULT])
                is_whole = result["diverged"] or (child.model and OUT_OF_FOLD in child.files)
                if is_whole and CURVES in child.files and not result["out_of_time"]:
                    return child
        return None

    def _read(self, run_id: str) -> StoredChild:
        with self._store.downloaded(run_id) as folder:
            paths = [folder / name for name in (RESULT, CURVES, OUT_OF_FOLD)]
            files = {path.name: path.read_bytes() for path in paths if path.exists()}
            model = Model.load(folder / "model") if (folder / "model").exists() else None
            return StoredChild(run_id, files, model)

    def amend(self, record: Record, child: str | None = None) -> None:
        """Add the record to the top run, or to the child of that key."""
        if child:
            self._runs.log(self._children[child], record)
        else:
            self._runs.log(self._top, self._with_copies(record))

    def _kept(self, name: str) -> str:
        """Where the top run's file stays as it is for the delivered model. Only a sweep can deliver another."""
        return models.kept_for(self._model_id, name) if self._children and self._model_id else name

    def _with_copies(self, record: Record) -> Record:
        copies = {self._kept(name): record.files[name] for name in (REPORT, METRICS) if name in record.files}
        return replace(record, files=record.files | copies)

    def deliver(self, record: Record, *, may_register: bool = True) -> str:
        """Add the record to the top run, and list and register its model. Returns the model's URI."""
        model_id = self._model_id = self._runs.list_model(self._top, record, self._params_of_model(record))
        data = self._datasets[0] if len(self._datasets) == 1 else None
        self._runs.log(self._top, self._with_copies(record), model_id, data)
        report = as_links({"Report": page_of_run(self._runs.experiment_id, self._top, self._kept(REPORT))})
        headline, _, rest = record.model_description.partition("\n\n")

        def about(uri: str) -> str:
            usage = f"\n\n{self.location.how_to_use(uri)}\n\n{flavor.WHY_NO_INPUTS}"
            room = entities.LONGEST_DESCRIPTION - _ROOM_FOR_NEWS - len(usage)
            return entities.fitted(f"{headline}\n\n{report}\n\n{rest}", room) + usage

        self._store.client.set_logged_model_tags(model_id, {DESCRIPTION: about(f"models:/{model_id}")})
        if not (self._name and may_register):
            return f"runs:/{self._top}/model"
        self._version_uri = models.register(self._store, self._name, self._top, model_id, about)
        return self._version_uri

    def holder(self, *, load: bool) -> Holder | None:
        """Of the alias in `tracking.register`."""
        uri = models.holder_of(self._store, self._name, self._alias)
        if uri is None:
            return None
        try:
            return Holder(uri, models.stored(self._store, uri) if load else None)
        except UserError as error:  # such as a model that another program made
            return Holder(uri, fault=str(error))

    def move_alias(self, away_from: str | None) -> bool:
        """To the delivered model, unless another command has moved it since that holder was read."""

        def move() -> bool:
            if models.holder_of(self._store, self._name, self._alias) != away_from:
                return False
            self._store.client.set_registered_model_alias(self._name, self._alias, self._version_uri.rpartition("/")[2])
            return True

        with machine_lock(self.location.separate_registry() or self.location):
            return despite_races(move)

    def add_to_version(self, uri: str, paragraph: str) -> None:
        """Right under the first paragraph of its description. Nothing that is there is cut to make room."""
        client, version = self._store.client, uri.rpartition("/")[2]
        with machine_lock(self.location.separate_registry() or self.location):
            before = client.get_model_version(self._name, version).description or ""
            first, _, rest = before.partition("\n\n")
            room = entities.LONGEST_DESCRIPTION - len(before) - len("\n\n")
            if room >= _SHORTEST_NEWS:
                paragraphs = [first, entities.fitted(paragraph, room), rest]
                client.update_model_version(self._name, version, "\n\n".join(filter(None, paragraphs)))

    def _params_of_model(self, record: Record) -> dict[str, str]:
        """A sweep's own params are those that its children share. The winner has the rest."""
        top = self._store.client.get_run(self._top).data
        winner = self._store.find_run((top.tags | record.tags).get("winner_run_id", ""))
        return dict(top.params | (winner.data.params if winner else {}) | entities.fitted_pairs(record.params))

    def save_comparison(self, metric: str, ascending: bool, swept: Sequence[str]) -> None:
        """Save a view of the children, the best first, under the top run's id, as the UI's Share button does.

        A link cannot choose the table's columns, but it can name such a view. Its charts open on the cost curves.
        """
        score = f"metrics.`{entities.key_name(metric)}`"
        params = [f"params.`{entities.key_name(key)}`" for key in swept[:_MOST_KEYS]]
        view = {
            "searchFilter": f"tags.mlflow.parentRunId='{self._top}'",
            "orderByKey": score,
            "orderByAsc": ascending,
            "selectedColumns": [score, *params, "tags.`winner`", "tags.`diverged`"],
            "chartsSearchFilter": "_cost",
        }
        name = VIEW + self._top
        self._store.client.set_experiment_tag(self._runs.experiment_id, name, json.dumps(view))

    def end(self, status: str) -> None:
        self._runs.end(self._top, status)

    def log_evaluation(self, record: Record, model_uri: str, dataset: DataSummary) -> Begun:
        """A whole run, which points to the model. Its description gets a link to its report."""
        source = self._listed_origin(model_uri)
        run_id = self._runs.start_top(record, {"model_run_id": source.run_id or ""})
        self._runs.log_dataset(run_id, dataset, "evaluation", source.model_id)
        links = {"Report": page_of_run(self._runs.experiment_id, run_id, REPORT)} if REPORT in record.files else {}
        if trainer := self._store.find_run(source.run_id or ""):
            links["The model's run"] = page_of_run(trainer.info.experiment_id, trainer.info.run_id)
        record.tags[DESCRIPTION] = f"{as_links(links)}\n\n{record.tags.get(DESCRIPTION, '')}".strip()
        self._runs.log(run_id, record, source.model_id, dataset)
        self._runs.end(run_id, "FINISHED")
        return Begun(self._runs.experiment_id, run_id)

    def _listed_origin(self, model_uri: str) -> models.Origin:
        """Only a listed model has a page on which a run can appear."""
        with machine_lock(self.location):  # so that two commands do not both list it
            source = models.origin(self._store, model_uri)
            run = None if source.model_id else self._store.find_run(source.run_id or "")
            if run and run.data.tags.get(KIND) == "configuration" and run.info.lifecycle_stage == "active":
                return source._replace(model_id=models.listed(self._store, run))
        return source

    def close(self, status: str, cause: str) -> None:
        """End the runs that are still open."""
        self._runs.close(status, cause)


def _find_parent(store: Store, experiment_id: str, which: str) -> Run | None:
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
    return parent


def _finished_in(store: Store, experiment_id: str, outline: Outline) -> dict[str, list[str]]:
    """Run ids by key, the newest first. A pruned configuration might hold its own among other siblings."""
    found: dict[str, list[str]] = {}
    for data_hash in outline.values.get("data_hash", ()):
        for run in store.runs(experiment_id, f"tags.data_hash = '{data_hash}' and tags.`{KEY}` IS NOT NULL"):
            if _is_reusable(run) and "stopped" not in run.data.tags:
                found.setdefault(run.data.tags[KEY], []).append(run.info.run_id)
    return found


def _obstacle(parent: Run, children: list[Run], outline: Outline) -> Finding | None:
    """Why the parent, with its params, children and model, would not be true of the outlined sweep."""
    before = {**parent.data.tags, **parent.data.params}
    for key, values in outline.values.items():
        stored = before.get(entities.key_name(key))
        if stored is not None and {stored} != {entities.fitted(value) for value in values}:
            return note("new_sweep", cause=_CAUSES.get(key, "setting"), key=key)
    if outline.keys is not None:
        for child in filter(_is_reusable, children):
            if child.data.tags[KEY] not in outline.keys:
                return note("new_sweep", cause="fewer_jobs", name=child.info.run_name)
    if outline.cohorts > 1 and "model_id" in before:
        return note("new_sweep", cause="several_winners")
    return None


def _take_up(store: Store, parent: Run, children: list[Run]) -> dict[str, str]:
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
