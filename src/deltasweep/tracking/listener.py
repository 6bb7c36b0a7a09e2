"""Logs a study to MLflow: as one run or, for a sweep, as a parent with children."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Lock

import pandas as pd

from deltasweep.candidates.blend import Blend
from deltasweep.candidates.leaderboard import Leaderboard
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.candidates.trial import Candidate, Trial
from deltasweep.checks import table_summary
from deltasweep.data.writing import to_csv
from deltasweep.findings import Finding, note
from deltasweep.settings.jobs import Jobs
from deltasweep.study.listener import Listener
from deltasweep.study.result import StudyResult
from deltasweep.study.winner import Winner
from deltasweep.tracking import calls, contents, naming
from deltasweep.tracking.background import BackgroundStore, Writer
from deltasweep.tracking.calls import (
    Begun,
    Outline,
    Record,
    now,
)
from deltasweep.tracking.location import as_links, page_of_charts, page_of_curves, page_of_run, page_of_view
from deltasweep.training.fit import Curves
from deltasweep.training.loop import CURVE_SECONDS

_PER_CALL = 8  # runs; few enough that Ctrl-C is answered promptly
_LIVE_POINTS = 20
_CHANGES = {"data_hash": "data_changed", "split_hash": "split_changed", "code_version": "code_changed"}  # by tag


@dataclass(frozen=True)
class Caller:
    """Who started the study."""

    command: str
    started: int
    tell: Callable[[Finding], None]
    warn: Callable[[str], None]
    resume_with: Callable[[str], str]  # says how to resume the sweep of that id
    from_frame: bool = False
    show_link: Callable[[str], None] | None = None  # to the live curves, once the run exists
    earlier: Mapping[str, set[str]] = field(default_factory=dict)  # for a rerun, the tags of the first run

    @property
    def data_tags(self) -> dict[str, str]:
        return {calls.FROM_FRAME: "true"} if self.from_frame else {}


class MlflowListener(Listener):
    """Each thing is stored as soon as it is known, so that a later failure loses none of it.

    Of the networks of a preset such as tuned, the run holds the configs, the leaderboard and the one that wins.
    """

    def __init__(self, store: BackgroundStore, caller: Caller) -> None:
        self._store, self._caller = store, caller
        self.findings: list[Finding] = []
        self._begun: Future[Begun] | None = None
        self._model_uri: Future[str] | None = None
        self._splits: list[SplitDataset] = []
        self._keys: list[str] = []  # of the trials, in order
        self._is_over = False
        self._description: list[str] = []
        self._live = Lock()  # curves come from any thread, and must not follow their trial's outcome
        self._last_epochs: dict[str, float] = {}  # logged so far, by the trial's key; infinite once it has ended

    @property
    def begun(self) -> Begun:
        assert self._begun, "the study has not been planned"
        return self._begun.result()

    @property
    def model_uri(self) -> str | None:
        return self._model_uri.result() if self._model_uri else None

    def began(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def planned(self, splits: Sequence[SplitDataset], trials: Sequence[Trial]) -> None:
        self._splits, self._keys = list(splits), [trial.key for trial in trials]
        self._tell_of_changes(trials)
        datasets = {data.dataset.digest: data.dataset for data in splits}
        summaries = [table_summary(dataset) for dataset in datasets.values()]
        record, outline = self._opening(trials)
        record.started = self._caller.started
        record.tags |= {"command": self._caller.command} | self._caller.data_tags | naming.tags(trials)
        record.tags |= {name: min(values) for name, values in _hashes_among(trials).items() if len(values) == 1}
        if (start := splits[0].start) and start.run:
            record.tags["start_run_id"] = start.run[1]
        record.files["data.json"] = json.dumps(summaries if summaries[1:] else summaries[0], indent=2).encode()
        self._begun = self._store.send(Writer.begin, record, summaries, outline)
        self._begun.add_done_callback(self._show_the_link)

    def _show_the_link(self, begun: Future[Begun]) -> None:
        """Training does not wait for the store, so a short one may be over before its run exists."""
        if self._caller.show_link and not (begun.cancelled() or begun.exception() or self._is_over):
            self._caller.show_link(self._store.location.link(self._live_page(begun.result())))

    def _live_page(self, begun: Begun) -> str:
        return page_of_charts(begun.experiment_id, begun.run_id)

    def recall(self, trials: Sequence[Trial]) -> list[Trial]:
        return []  # only a sweep is resumed

    def progressed(self, trials: float) -> None:
        self._store.check()  # a store that has failed ends a long training at once

    def curves_grew(self, curves: dict[Trial, Curves]) -> None:
        if self._store.is_behind:  # the next curves have these epochs too
            return
        with self._live:
            records = {trial: self._growth(trial, its_curves) for trial, its_curves in curves.items()}
            self._write({trial: record for trial, record in records.items() if record})

    def trained(self, trials: Sequence[Trial]) -> None:
        with self._live:
            begun = self._last_epochs.keys() & {trial.key for trial in trials}
            self._last_epochs |= {trial.key: math.inf for trial in trials}
        if self._jobs.is_one_run:
            return
        for start in range(0, len(trials), _PER_CALL):
            records = {trial: contents.record_of(trial) for trial in trials[start : start + _PER_CALL]}
            for trial, record in records.items():
                record.replaces_metrics = trial.key in begun
            self._write(records)

    def failed(self, leaderboard: Leaderboard, cause: str, metrics: dict[str, float]) -> None:
        self._store.send(Writer.amend, Record(tags={"failure": cause}, metrics=metrics))
        self._store.send(Writer.end, "FAILED").result()

    def evaluated(self, result: StudyResult) -> None:
        self._is_over = True
        record = Record()
        if self._jobs.is_one_run:
            self._store.send(Writer.amend, _chosen_in(result))
        pages = {"Report": self._report}
        if result.has_one_winner:
            record = contents.described(result.model, result.winners[0].training_rows)
            pages["Cost curves"] = page_of_curves(self.begun.experiment_id, self.begun.run_id)
        if (start := self._splits[0].start) and start.run:
            pages["Started from"] = page_of_run(*start.run)
        self._deliver(result, record, pages)

    def _deliver(self, result: StudyResult, record: Record, pages: dict[str, str], about: str = "") -> None:
        """The description begins with links to the `pages`, and with what there is to say `about` a sweep."""
        record.files[calls.PREDICTIONS] = to_csv(result.predictions)
        self._description = [as_links(pages), about]
        if not result.has_one_winner:
            self._store.send(Writer.amend, record)
            return
        (winner,) = result.winners
        record.tags["verdict"] = winner.sentences.all()[0]
        contents.add_metrics(record, winner.metrics, winner.candidate)
        record.model_name = naming.model_name(winner.candidate)
        record.model_description = "\n\n".join([naming.headline(winner), *naming.about_the_model(winner)])
        if not (isinstance(self, SweepListener) or winner.refit) and winner.candidate is winner.candidate.lead:
            record.tags[calls.KEY] = winner.candidate.key  # it holds all that a sweep needs to reuse it
        self._model_uri = self._store.send(Writer.deliver, record, may_register=result.passed)
        self._description += [*self._model_card(winner, self.begun.run_id), *naming.rest_of_the_verdict(winner)]

    def finish(self, record: Record, news: str = "") -> None:
        """`news` stands in the description right after the links."""
        links, *paragraphs = self._description
        record.tags[calls.DESCRIPTION] = "\n\n".join(filter(None, [links, naming.as_markdown(news), *paragraphs]))
        self._store.send(Writer.amend, record)
        self._store.send(Writer.end, "FINISHED").result()

    def links(self) -> dict[str, str]:
        return {"Run": self._store.location.link(page_of_run(self.begun.experiment_id, self.begun.run_id))}

    def resumable_id(self) -> str | None:
        """The run id with which an unfinished study can be taken up again."""
        return None

    def _tell(self, finding: Finding) -> None:
        self.findings.append(finding)
        self._caller.tell(finding)

    def _tell_of_changes(self, trials: Sequence[Trial]) -> None:
        """What is not as in the first run, besides the settings."""
        changed = [name for name, now in _hashes_among(trials).items() if now - self._caller.earlier.get(name, now)]
        tables = list(dict.fromkeys(data.dataset.name for data in self._splits))
        for name in changed:
            if not (name == "split_hash" and "data_hash" in changed):
                self._tell(note(_CHANGES.get(name, "file_changed"), key=name.removesuffix("_hash"), tables=tables))

    def _growth(self, trial: Trial, curves: Curves) -> Record | None:
        """A few of the epochs that are not logged yet, the newest among them."""
        last, newest = self._last_epochs.get(trial.key, -1), len(curves["train_cost"]) - 1
        if newest <= last:
            return None
        self._last_epochs[trial.key] = newest
        record = Record(status="RUNNING", started=now() - int(1000 * CURVE_SECONDS))
        for name, curve in curves.items():
            points = contents.thinned(curve, min(_LIVE_POINTS, self._jobs.tracking.curve_points))
            record.curves[name] = {epoch: value for epoch, value in points.items() if epoch > last}
        if last < 0:
            record.params, record.files = contents.params_of(trial.job), contents.config_file(trial.job)
        return record

    def _write(self, records: Mapping[Trial, Record]) -> None:
        for trial, record in records.items():
            if self._jobs.is_one_run:  # until the winner is known, each network has a curve of its own
                name = f"val_cost_of_network_{self._keys.index(trial.key) + 1}"
                record = Record(curves={name: record.curves.get("val_cost", {})})
            self._store.send(Writer.amend, record)

    @property
    def _report(self) -> str:
        return page_of_run(self.begun.experiment_id, self.begun.run_id, calls.REPORT)

    def _model_card(self, winner: Winner, run_id: str) -> list[str]:
        return [*naming.about_the_model(winner), self._store.location.how_to_use(f"runs:/{run_id}/model")]

    def _opening(self, trials: Sequence[Trial]) -> tuple[Record, Outline]:
        params, files = contents.shared_params(trials), contents.config_files(trials)
        return Record(naming.run_name(*trials), {calls.KIND: "run"}, params, files=files), Outline({}, None, cohorts=1)


def _chosen_in(result: StudyResult) -> Record:
    """The winner among a preset's networks and their blend, and how it was chosen."""
    candidate = result.winners[0].candidate
    record = contents.record_of(candidate)
    record.curves, record.replaces_metrics = contents.curves_of(candidate.lead), True
    record.tags["winner_name"] = candidate.name
    record.files["blend.csv"] = to_csv(pd.DataFrame(candidate.members, columns=["name", "weight"]))
    record.files["leaderboard.csv"] = to_csv(result.leaderboard)
    return record


def _hashes_among(trials: Sequence[Trial]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for trial in trials:
        for name, value in trial.hashes.items():
            found.setdefault(name, set()).add(value)
    return found


class SweepListener(MlflowListener):
    """A parent run with a child for each configuration. With `tracking.resume`, it recalls the finished ones."""

    def __init__(self, store: BackgroundStore, caller: Caller) -> None:
        super().__init__(store, caller)
        self._has_failed = False
        self._reused: dict[str, str] = {}  # by key, the run of which the child is a copy

    def planned(self, splits: Sequence[SplitDataset], trials: Sequence[Trial]) -> None:
        super().planned(splits, trials)
        first = trials[0]
        self._store.send(Writer.save_comparison, first.ranked_by, not first.metric.higher_is_better, list(first.swept))

    def _live_page(self, begun: Begun) -> str:
        return page_of_view(begun.experiment_id, begun.run_id, charts=True)

    def recall(self, trials: Sequence[Trial]) -> list[Trial]:
        if not self._jobs.tracking.resume:
            return []
        if self.begun.obstacle and self.begun.obstacle not in self.findings:  # a search asks in every round
            self._tell(self.begun.obstacle)
        recalled, known = [], self.begun.stored | self.begun.elsewhere
        for trial in trials:
            if trial.key in known and (child := self._store.send(Writer.recall, trial.key).result()):
                recalled.append(trial.ending_in(contents.stored_outcome(child)))
                if trial.key not in self.begun.stored:
                    self._reused[trial.key], recalled[-1].outcome.started = child.run_id, now()
        if recalled:
            self._tell(note("resumed", stored=len(recalled), jobs=len(trials)))
        self.trained([trial for trial in recalled if trial.key in self._reused])
        return recalled

    def blended(self, blend: Blend) -> None:
        run_ids = self._store.send(Writer.children).result()
        by_name = {trial.name: run_ids[trial.key] for trial in blend.ingredients}
        ingredients = [(name, weight, by_name.get(name)) for name, weight in blend.members]  # a baseline has no run
        record = self._as_child(blend, contents.record_of(blend))
        record.tags[calls.BLEND] = "true"
        record.files["blend.csv"] = to_csv(pd.DataFrame(ingredients, columns=["name", "weight", "run_id"]))
        self._store.send(Writer.write_children, [record])

    def failed(self, leaderboard: Leaderboard, cause: str, metrics: dict[str, float]) -> None:
        self._has_failed = True
        record = Record(files=self._leaderboard_file(leaderboard))
        record.tags[calls.DESCRIPTION] = "\n\n".join(naming.failures(_trials_of(leaderboard)))
        self._store.send(Writer.amend, record)
        super().failed(leaderboard, cause, metrics)

    def _deliver(self, result: StudyResult, record: Record, pages: dict[str, str], about: str = "") -> None:
        run_ids = self._store.send(Writer.children).result()
        for winner in result.winners:
            self._mark_the_winner(winner, run_ids[winner.candidate.key])

        record.files |= self._leaderboard_file(result.ranking)
        record.tags["winner_run_ids"] = " ".join(run_ids[winner.candidate.key] for winner in result.winners)
        if result.has_one_winner:
            candidate = result.winners[0].candidate
            record.tags |= {"winner_run_id": run_ids[candidate.key], "winner_name": candidate.name}
            record.files |= contents.config_file(candidate.lead.job)
            record.curves = contents.curves_of(candidate.lead)
            record.replaces_metrics = bool(self.begun.stored)

        pages["Compare the configurations"] = page_of_view(self.begun.experiment_id, self.begun.run_id)
        failures = naming.failures(_trials_of(result.ranking))
        about = ". ".join([*map(naming.the_winner, result.winners), *failures]) + "."
        super()._deliver(result, record, pages, about)

    def links(self) -> dict[str, str]:
        compare = page_of_view(self.begun.experiment_id, self.begun.run_id)
        return super().links() | {"Compare": self._store.location.link(compare)}

    def resumable_id(self) -> str | None:
        if self._has_failed or not self._begun or self._begun.cancel() or self._begun.exception():
            return None
        return self.begun.run_id

    def _opening(self, trials: Sequence[Trial]) -> tuple[Record, Outline]:
        name, search = naming.sweep_name(trials, len(self._jobs)), self._search_fingerprint(trials)
        notes = _digest(sorted({repr(sorted(trial.job.extras.items())) for trial in trials}))
        record = Record(name, {calls.KIND: "sweep", calls.SEARCH: search, calls.NOTES: notes})
        record.params = contents.shared_params(trials)
        params = [contents.params_of(trial.job) for trial in trials]
        values = {key: {each[key] for each in params} for key in trials[0].job.recipe()}
        values |= _hashes_among(trials) | {calls.SEARCH: {search}, calls.NOTES: {notes}}
        keys = None if self._jobs.search else {trial.key for trial in trials}
        return record, Outline(values, keys, cohorts=len({trial.data.cohort for trial in trials}))

    def _search_fingerprint(self, corners: Sequence[Trial]) -> str:
        if not self._jobs.search:
            return "none"
        return _digest((sorted({corner.key for corner in corners}), self._jobs.budget.round_size))

    def _write(self, records: Mapping[Trial, Record]) -> None:
        children = [self._as_child(trial, record) for trial, record in records.items()]
        for start in range(0, len(children), _PER_CALL):
            self._store.send(Writer.write_children, children[start : start + _PER_CALL])

    def _as_child(self, candidate: Candidate, record: Record) -> Record:
        record.name = candidate.name or None
        record.started = record.started or candidate.outcome.started
        record.tags |= {calls.KEY: candidate.key, calls.COHORT: str(candidate.data.cohort)}
        record.tags |= candidate.lead.hashes | self._caller.data_tags
        if original := self._reused.get(candidate.key):
            record.tags["reused_run_id"] = original
        return record

    def _mark_the_winner(self, winner: Winner, run_id: str) -> None:
        links = {"Report": self._report, "The sweep": page_of_run(self.begun.experiment_id, self.begun.run_id)}
        description = "\n\n".join([as_links(links), *self._model_card(winner, run_id)])
        record = Record(tags={"winner": "true", calls.DESCRIPTION: description})
        contents.add_metrics(record, winner.metrics, winner.candidate)
        known = winner.candidate.outcome.metrics  # a resumed sweep logged these in an earlier command
        record.metrics = {name: value for name, value in record.metrics.items() if name not in known}
        self._store.send(Writer.amend, record, winner.candidate.key)

    def _leaderboard_file(self, leaderboard: Leaderboard) -> dict[str, bytes]:
        table = leaderboard.table()
        table["run_id"] = table.index.map(self._store.send(Writer.children).result())
        return {"leaderboard.csv": to_csv(table)}


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


def _trials_of(leaderboard: Leaderboard) -> list[Trial]:
    return [trial for ranking in leaderboard.rankings() for trial in ranking.trials]
