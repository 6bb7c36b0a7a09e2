"""Logs a sweep to MLflow as a parent run with a child for each configuration, and recalls those of a resumed one."""

import hashlib
from collections.abc import Sequence

import pandas as pd

from deltasweep.candidates.blend import Blend
from deltasweep.candidates.candidate import Candidate
from deltasweep.candidates.trial import Trial
from deltasweep.data.writing import to_csv
from deltasweep.study.leaderboard import Leaderboard
from deltasweep.study.result import StudyResult
from deltasweep.tracking import contents, naming
from deltasweep.tracking.calls import BLEND, COHORT, KEY, KIND, SEARCH, Outline, Record, Writer
from deltasweep.tracking.listener import MlflowListener
from deltasweep.version import code_version

_CHILDREN_PER_CALL = 8  # few enough that Ctrl-C is answered promptly


class SweepListener(MlflowListener):
    _recalled_before = False
    _has_failed = False
    _compare_link = ""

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

    def blended(self, blend: Blend) -> None:
        run_ids = self._store.send(Writer.children).result()
        ingredients = [(trial.name, weight, run_ids[trial.key]) for trial, weight in blend.ingredients.items()]
        record = self._child_record(blend)
        record.tags[BLEND] = "true"
        record.params["blend.members"] = "; ".join(f"{weight:.3g} {name}" for name, weight, _ in ingredients)
        record.files["blend.csv"] = to_csv(pd.DataFrame(ingredients, columns=["name", "weight", "run_id"]))
        self._store.send(Writer.add_children, [record])

    def failed(self, leaderboard: Leaderboard, cause: str, metrics: dict[str, float]) -> None:
        self._has_failed = True
        self._store.send(Writer.amend_top, self._leaderboard_record(leaderboard))
        super().failed(leaderboard, cause, metrics)

    def evaluated(self, result: StudyResult) -> None:
        winners = [findings.winner for findings in result.findings]
        for findings in result.findings:
            known = findings.winner.outcome.metrics
            added = {name: value for name, value in findings.metrics.items() if name not in known}
            self._store.send(Writer.amend_child, findings.winner.key, Record(tags={"winner": "true"}, metrics=added))

        record = self._leaderboard_record(result.ranking)
        run_ids = self._store.send(Writer.children).result()
        record.tags["winner_run_ids"] = " ".join(run_ids[winner.key] for winner in winners)
        if result.has_one_winner:
            (winner,) = winners
            record.tags |= {"winner_run_id": run_ids[winner.key], "winner_name": winner.name}
            record.files |= contents.config_file(winner.lead.job)
            record.curves = contents.curves_of(winner.lead)
        self._store.send(Writer.amend_top, record)
        self._compare_link = self._link_to_children(result.findings[0].trials[0])
        super().evaluated(result)

    def links(self) -> dict[str, str]:
        return super().links() | {"Compare": self._compare_link}

    def _link_to_children(self, trial: Trial) -> str:
        ascending = not trial.metric.higher_is_better
        return self._store.send(Writer.link_to_children, trial.ranked_by, ascending, list(trial.job.swept)).result()

    def _links_within_the_ui(self) -> dict[str, str]:
        return {
            "Compare the configurations": "#" + self._compare_link.partition("#")[2]
        } | super()._links_within_the_ui()

    def resumable_id(self) -> str | None:
        if self._has_failed or not self._begun or self._begun.cancel() or self._begun.exception():
            return None
        return self.begun.run_id

    def _opening_record(self, trials: Sequence[Trial]) -> Record:
        name = naming.sweep_name(trials, len(self._jobs))
        return Record(name, {KIND: "sweep", SEARCH: self._search_fingerprint(trials)}, contents.shared_params(trials))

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

    def _child_record(self, candidate: Candidate) -> Record:
        data = candidate.data
        record = contents.record_of(candidate)
        record.name = candidate.name or None
        record.started = candidate.outcome.started
        record.tags |= {KEY: candidate.key, COHORT: str(self._cohort(data)), "data_hash": data.dataset.digest}
        record.tags |= self._caller.data_tags
        return record

    def _leaderboard_record(self, leaderboard: Leaderboard) -> Record:
        table = leaderboard.table()
        table["run_id"] = table.index.map(self._store.send(Writer.children).result())
        return Record(files={"leaderboard.csv": to_csv(table)})
