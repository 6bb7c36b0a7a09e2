"""Logs a sweep to MLflow as a parent run with a child for each configuration, and recalls those of a resumed one."""

import hashlib
from collections.abc import Sequence

from deltasweep.data.writing import to_csv
from deltasweep.jobs import Jobs
from deltasweep.study.leaderboard import Leaderboard
from deltasweep.study.result import Result
from deltasweep.tracking import contents
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import Writer
from deltasweep.tracking.listener import Caller, MlflowListener
from deltasweep.tracking.records import KEY, KIND, SEARCH, Outline, Record
from deltasweep.trials import Trial
from deltasweep.version import code_version

_CHILDREN_PER_CALL = 8  # few enough that Ctrl-C is answered promptly


def mlflow_listener(store: BackgroundStore, jobs: Jobs, caller: Caller) -> MlflowListener:
    return SweepListener(store, jobs, caller) if jobs.is_sweep else MlflowListener(store, jobs, caller)


class SweepListener(MlflowListener):
    _recalled_before = False
    _has_failed = False

    def recall(self, trials: Sequence[Trial]) -> list[Trial]:
        if not self._jobs.tracking.resume:
            return []
        if self.begun.notice and not self._recalled_before:
            self._caller.notify(self.begun.notice)
        self._recalled_before = True
        stored = [trial for trial in trials if trial.key in self.begun.stored]
        if stored:
            self._caller.notify(f"Resuming: {len(stored)} of {len(trials)} configurations are already trained.")
        children = (self._store.send(Writer.read_child, trial.key).result() for trial in stored)
        return [trial.ending_in(contents.stored_outcome(child)) for trial, child in zip(stored, children, strict=True)]

    def trained(self, trials: Sequence[Trial]) -> None:
        for start in range(0, len(trials), _CHILDREN_PER_CALL):
            records = [self._child_record(trial) for trial in trials[start : start + _CHILDREN_PER_CALL]]
            self._store.send(Writer.add_children, records)

    def failed(self, leaderboard: Leaderboard, cause: str, metrics: dict[str, float]) -> None:
        self._has_failed = True
        self._store.send(Writer.amend_top, self._leaderboard_record(leaderboard))
        super().failed(leaderboard, cause, metrics)

    def evaluated(self, result: Result) -> None:
        for findings in result.findings:
            known = findings.winner.outcome.metrics
            added = {name: value for name, value in findings.metrics.items() if name not in known}
            self._store.send(Writer.amend_child, findings.winner.key, Record(tags={"winner": "true"}, metrics=added))

        record = self._leaderboard_record(result.trials)
        run_ids = self._store.send(Writer.children).result()
        winners = [findings.winner for findings in result.findings]
        record.tags["winner_run_ids"] = " ".join(run_ids[winner.key] for winner in winners)
        if result.has_one_winner:
            record.tags |= {"winner_run_id": run_ids[winners[0].key], "winner_name": winners[0].job.name}
            record.files |= contents.config_file(winners[0].job)
        self._store.send(Writer.amend_top, record)
        self._ranked_by = winners[0].settings.evaluate.metric
        super().evaluated(result)

    def links(self) -> dict[str, str]:
        compare = self._store.location.link_to_children(self.begun.experiment_id, self.begun.run_id, self._ranked_by)
        return super().links() | {"Compare": compare}

    def resumable_id(self) -> str | None:
        if self._has_failed or not self._begun or self._begun.cancel() or self._begun.exception():
            return None
        return self.begun.run_id

    def _opening_record(self, trials: Sequence[Trial]) -> Record:
        first, *others = (contents.params_of(trial.job) for trial in trials)
        shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
        name = f"sweep of {', '.join(trials[0].job.swept) or 'one job'}"
        return Record(name, {KIND: "sweep", SEARCH: self._search_fingerprint(trials)}, shared)

    def _outline(self, trials: Sequence[Trial]) -> Outline:
        params = [contents.params_of(trial.job) for trial in trials]
        values = {key: {each[key] for each in params} for key in trials[0].job.recipe()}
        values["data_hash"] = {trial.data.dataset.digest for trial in trials}
        values["code_version"] = {code_version()}
        values[SEARCH] = {self._search_fingerprint(trials)}
        keys = None if self._jobs.search else {trial.key for trial in trials}
        return Outline(values, keys, cohorts=len({trial.data for trial in trials}))

    def _search_fingerprint(self, corners: Sequence[Trial]) -> str:
        if not self._jobs.search:
            return "none"
        space = sorted({corner.key for corner in corners}), self._jobs.budget.round_size
        return hashlib.sha256(repr(space).encode()).hexdigest()[:32]

    def _child_record(self, trial: Trial) -> Record:
        record = contents.trial_record(trial)
        record.tags |= {KEY: trial.key, "data_hash": trial.data.dataset.digest} | self._caller.data_tags
        return record

    def _leaderboard_record(self, leaderboard: Leaderboard) -> Record:
        table = leaderboard.table()
        table["run_id"] = table.index.map(self._store.send(Writer.children).result())
        return Record(files={"leaderboard.csv": to_csv(table)})
