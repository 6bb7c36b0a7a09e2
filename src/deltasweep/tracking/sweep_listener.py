"""Logs a sweep to MLflow as a parent run with a child for each configuration, and recalls those of a resumed one."""

import hashlib
from collections.abc import Mapping, Sequence

import pandas as pd

from deltasweep.candidates.blend import Blend
from deltasweep.candidates.leaderboard import Leaderboard
from deltasweep.candidates.trial import Candidate, Trial
from deltasweep.data.writing import to_csv
from deltasweep.study.result import StudyResult
from deltasweep.study.winner import Winner
from deltasweep.tracking import contents, naming
from deltasweep.tracking.background import Writer
from deltasweep.tracking.calls import BLEND, COHORT, DESCRIPTION, KEY, KIND, SEARCH, Outline, Record
from deltasweep.tracking.listener import PER_CALL, MlflowListener, hashes_among
from deltasweep.tracking.location import as_links, page_of_failed_children, page_of_run, page_of_view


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

    def blended(self, blend: Blend) -> None:
        run_ids = self._store.send(Writer.children).result()
        ingredients = [(trial.name, weight, run_ids[trial.key]) for trial, weight in blend.ingredients.items()]
        record = self._as_child(blend, contents.record_of(blend))
        record.tags[BLEND] = "true"
        record.files["blend.csv"] = to_csv(pd.DataFrame(ingredients, columns=["name", "weight", "run_id"]))
        self._store.send(Writer.write_children, [record])

    def failed(self, leaderboard: Leaderboard, cause: str, metrics: dict[str, float]) -> None:
        self._has_failed = True
        record = Record(files=self._leaderboard_file(leaderboard))
        record.tags[DESCRIPTION] = "\n\n".join(naming.failures(_trials_of(leaderboard)))
        self._store.send(Writer.amend, record)
        super().failed(leaderboard, cause, metrics)

    def evaluated(self, result: StudyResult) -> None:
        run_ids = self._store.send(Writer.children).result()
        for winner in result.winners:
            self._mark_the_winner(winner, run_ids[winner.candidate.key])
        best = result.winners[0].trials[0]
        self._store.send(Writer.save_comparison, best.ranked_by, not best.metric.higher_is_better, list(best.swept))
        super().evaluated(result)

    def links(self) -> dict[str, str]:
        compare = page_of_view(self.begun.experiment_id, self.begun.run_id)
        return super().links() | {"Compare": self._store.location.link(compare)}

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
        values |= hashes_among(trials)
        values[SEARCH] = {self._search_fingerprint(trials)}
        keys = None if self._jobs.search else {trial.key for trial in trials}
        return Outline(values, keys, cohorts=len({trial.data for trial in trials}))

    def _search_fingerprint(self, corners: Sequence[Trial]) -> str:
        if not self._jobs.search:
            return "none"
        space = sorted({corner.key for corner in corners}), self._jobs.budget.round_size
        return hashlib.sha256(repr(space).encode()).hexdigest()[:32]

    def _write(self, records: Mapping[Trial, Record]) -> None:
        children = [self._as_child(trial, record) for trial, record in records.items()]
        for start in range(0, len(children), PER_CALL):
            self._store.send(Writer.write_children, children[start : start + PER_CALL])

    def _as_child(self, candidate: Candidate, record: Record) -> Record:
        record.name = candidate.name or None
        record.started = record.started or candidate.outcome.started
        record.tags |= {KEY: candidate.key, COHORT: str(self._splits.index(candidate.data) + 1)}
        record.tags |= candidate.lead.hashes | self._caller.data_tags
        return record

    def _mark_the_winner(self, winner: Winner, run_id: str) -> None:
        known = winner.candidate.outcome.metrics
        added = {name: value for name, value in winner.metrics.items() if name not in known}
        links = {"Report": self._report, "The sweep": page_of_run(self.begun.experiment_id, self.begun.run_id)}
        description = "\n\n".join([as_links(links), *self._model_card(winner, run_id)])
        record = Record(tags={"winner": "true", DESCRIPTION: description}, metrics=added)
        self._store.send(Writer.amend, record, winner.candidate.key)

    def _closing_record(self, result: StudyResult) -> Record:
        record = super()._closing_record(result)
        record.files |= self._leaderboard_file(result.ranking)
        run_ids = self._store.send(Writer.children).result()
        winners = [winner.candidate for winner in result.winners]
        record.tags["winner_run_ids"] = " ".join(run_ids[candidate.key] for candidate in winners)
        if result.has_one_winner:
            (candidate,) = winners
            record.tags |= {"winner_run_id": run_ids[candidate.key], "winner_name": candidate.name}
            record.files |= contents.config_file(candidate.lead.job)
            record.curves = contents.curves_of(candidate.lead)
            record.replaces_metrics = bool(self.begun.stored)
        return record

    def _pages(self, result: StudyResult) -> dict[str, str]:
        experiment_id, parent = self.begun.experiment_id, self.begun.run_id
        pages = super()._pages(result) | {"Compare the configurations": page_of_view(experiment_id, parent)}
        if any(trial.outcome.failure for trial in _trials_of(result.ranking)):
            pages["Those without a model"] = page_of_failed_children(experiment_id, parent)
        return pages

    def _about_the_study(self, result: StudyResult) -> list[str]:
        lines = [*map(naming.the_winner, result.winners), *naming.failures(_trials_of(result.ranking))]
        return [". ".join(lines) + "."]

    def _leaderboard_file(self, leaderboard: Leaderboard) -> dict[str, bytes]:
        table = leaderboard.table()
        table["run_id"] = table.index.map(self._store.send(Writer.children).result())
        return {"leaderboard.csv": to_csv(table)}


def _trials_of(leaderboard: Leaderboard) -> list[Trial]:
    return [trial for ranking in leaderboard.rankings() for trial in ranking.trials]
