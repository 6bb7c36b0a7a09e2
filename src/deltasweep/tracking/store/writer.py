"""Writes one command's runs. `calls.Writer` says what each call means."""

from collections.abc import Sequence

from deltasweep.errors import UserError
from deltasweep.portable.model import Model
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.calls import (
    CURVES,
    DESCRIPTION,
    KEY,
    KIND,
    OUT_OF_FOLD,
    REPORT,
    RESULT,
    Begun,
    DataSummary,
    Holder,
    Outline,
    Record,
    StoredChild,
    Writer,
)
from deltasweep.tracking.location import Location, as_links, page_of_run
from deltasweep.tracking.store import entities, experiments, flavor, models, resume
from deltasweep.tracking.store.connection import Store, machine_lock
from deltasweep.tracking.store.faults import despite_races
from deltasweep.tracking.store.runs import Runs


class MlflowWriter(Writer):
    def __init__(self, location: Location, settings: TrackingSettings) -> None:
        self.location = location
        self._settings = settings
        self._store = Store(location)
        if settings.register:  # it is better to learn of an obstacle before the training
            for part in settings.register.split("@"):
                entities.require_short("tracking.register", part)
            self._store.open_registry()
        self._runs = Runs(self._store, settings.experiment)
        self._name, _, self._alias = (settings.register or "").partition("@")
        self._top = self._version_uri = ""
        self._datasets: Sequence[DataSummary] = ()
        self._children: dict[str, str] = {}

    def begin(self, record: Record, datasets: Sequence[DataSummary], outline: Outline) -> Begun:
        runs, notice = self._runs, None
        if self._settings.resume:
            with machine_lock(self.location):  # of two commands that resume one sweep, the second is refused
                obstacle = self._reopen(self._settings.resume, record, outline)
            notice = obstacle and f"Starting a new sweep, because {obstacle}."
        self._top = self._top or runs.start(record, {})
        self._datasets = datasets
        runs.log(self._top, record)
        for summary in datasets:
            runs.log_dataset(self._top, summary, "training")
        return Begun(runs.experiment_id, self._top, frozenset(self._children), notice)

    def _reopen(self, which: str, record: Record, outline: Outline) -> str | None:
        """Returns why it cannot."""
        parent = resume.find_parent(self._store, self._runs.experiment_id, which)
        if not parent:
            return "there is no sweep to resume"
        children = self._store.children_of(parent)
        if obstacle := resume.obstacle(parent, children, outline):
            return obstacle
        self._top = parent.info.run_id
        self._runs.reopen(self._top)
        self._children = resume.take_up(self._store, parent, children)
        if parent.data.params:  # MLflow lets no param change
            record.params = {}
        return None

    def write_children(self, records: Sequence[Record]) -> None:
        keys = [record.tags[KEY] for record in records]
        tags = {KIND: "configuration", "mlflow.parentRunId": self._top}
        run_ids = self._runs.write(records, [self._children.get(key) for key in keys], tags)
        self._children.update(zip(keys, run_ids, strict=True))

    def children(self) -> dict[str, str]:
        return self._children

    def read_child(self, key: str) -> StoredChild:
        with self._store.downloaded(self._children[key]) as folder:
            paths = [folder / name for name in (RESULT, CURVES, OUT_OF_FOLD)]
            files = {path.name: path.read_bytes() for path in paths if path.exists()}
            model = Model.load(folder / "model") if (folder / "model").exists() else None
            return StoredChild(files, model)

    def amend_child(self, key: str, record: Record) -> None:
        self._runs.log(self._children[key], record)

    def amend_top(self, record: Record) -> None:
        self._runs.log(self._top, record)

    def deliver(self, record: Record) -> str:
        model_id = self._runs.list_model(self._top, record, self._params_of_model(record))
        data = self._datasets[0] if len(self._datasets) == 1 else None
        self._runs.log(self._top, record, model_id, data)

        def about(uri: str) -> str:
            usage = f"\n\n{self.location.how_to_use(uri)}\n\n{flavor.WHY_NO_INPUTS}"
            return entities.fitted(record.model_description, entities.LONGEST_DESCRIPTION - len(usage)) + usage

        self._store.client.set_logged_model_tags(model_id, {DESCRIPTION: about(f"models:/{model_id}")})
        if not self._name:
            return f"runs:/{self._top}/model"
        self._version_uri = models.register(self._store, self._name, self._top, model_id, about)
        return self._version_uri

    def holder(self, *, load: bool) -> Holder | None:
        uri = models.holder_of(self._store, self._name, self._alias)
        if uri is None:
            return None
        try:
            return Holder(uri, models.stored(self._store, uri) if load else None)
        except UserError as error:  # such as a model that another program made
            return Holder(uri, fault=str(error))

    def move_alias(self, away_from: str | None) -> bool:
        def move() -> bool:
            if models.holder_of(self._store, self._name, self._alias) != away_from:
                return False
            self._store.client.set_registered_model_alias(self._name, self._alias, self._version_uri.rpartition("/")[2])
            return True

        with machine_lock(self.location.separate_registry() or self.location):
            return despite_races(move)

    def _params_of_model(self, record: Record) -> dict[str, str]:
        """A sweep's own params are those that its children share. The winner has the rest."""
        top = self._store.client.get_run(self._top).data
        winner = self._store.find_run((top.tags | record.tags).get("winner_run_id", ""))
        return dict(top.params | (winner.data.params if winner else {}) | entities.fitted_pairs(record.params))

    def save_comparison(self, metric: str, ascending: bool, swept: Sequence[str]) -> None:
        experiment_id = self._runs.experiment_id
        experiments.save_comparison(self._store.client, experiment_id, self._top, metric, ascending, swept)

    def end(self, status: str) -> None:
        self._runs.end(self._top, status)

    def log_evaluation(self, record: Record, model_uri: str, dataset: DataSummary) -> Begun:
        source = models.origin(self._store, model_uri)
        run_id = self._runs.start(record, {"model_run_id": source.run_id or ""})
        self._runs.log_dataset(run_id, dataset, "evaluation", source.model_id)
        links = {"Report": page_of_run(self._runs.experiment_id, run_id, REPORT)} if REPORT in record.files else {}
        if trainer := self._store.find_run(source.run_id or ""):
            links["The model's run"] = page_of_run(trainer.info.experiment_id, trainer.info.run_id)
        record.tags[DESCRIPTION] = f"{as_links(links)}\n\n{record.tags.get(DESCRIPTION, '')}".strip()
        self._runs.log(run_id, record, source.model_id, dataset)
        self._runs.end(run_id, "FINISHED")
        return Begun(self._runs.experiment_id, run_id)

    def close(self, status: str, cause: str) -> None:
        self._runs.close(status, cause)
