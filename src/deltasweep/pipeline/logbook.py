"""The log stage: what a run, or a sweep's parent and children, hold in MLflow."""

import hashlib
import json
import shlex
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Self

from deltasweep.data.writing import to_csv
from deltasweep.errors import UserError, redact
from deltasweep.pipeline import Plan, terminal
from deltasweep.portable.model import Model
from deltasweep.study.board import Board, Entry
from deltasweep.study.job import Job
from deltasweep.tracking import records
from deltasweep.tracking.recorder import Recorder
from deltasweep.tracking.records import KEY, KIND, SEARCH, Begun, Outline, Record
from deltasweep.version import code_version

if TYPE_CHECKING:
    from deltasweep.study.verdict import Verdict

_CHILDREN_PER_CALL = 8  # few enough that Ctrl-C is answered promptly


class Logbook:
    def __init__(self, plan: Plan, board: Board, recorder: Recorder) -> None:
        self._plan, self._board, self._recorder = plan, board, recorder
        self.check = recorder.check
        self._resumable = plan.is_sweep
        self._resuming = bool(plan.jobs[0].settings.tracking.resume)
        datasets = list({cohort.dataset.digest: cohort.dataset for cohort in board.cohorts.all()}.values())
        summaries = [dataset.summary() for dataset in datasets]
        first, params = plan.jobs[0], [records.params_of(job) for job in plan.jobs]
        top = Record(
            name=f"sweep of {', '.join(first.swept) or 'one job'}" if plan.is_sweep else None,
            tags={KIND: "sweep" if plan.is_sweep else "run", "command": _command()},
            params={key: value for key, value in params[0].items() if all(p.get(key) == value for p in params)},
            files={"data.json": json.dumps(summaries if summaries[1:] else summaries[0], indent=2).encode()},
        )
        if len(datasets) == 1:
            top.tags["data_hash"] = datasets[0].digest
        keys = {board.key(job) for job in plan.jobs}
        if plan.is_sweep:
            space = repr((sorted(keys), first.settings.search.round_size))
            top.tags[SEARCH] = hashlib.sha256(space.encode()).hexdigest()[:32] if plan.search else "none"
        values = {key: {p[key] for p in params} for key in first.recipe()}
        values |= {"data_hash": {dataset.digest for dataset in datasets}, "code_version": {code_version()}}
        values[SEARCH] = {top.tags.get(SEARCH, "")}
        outline = Outline(values, None if plan.search else keys, len(board.cohorts.all()))
        self._begun = recorder.send("begin", top, summaries, outline)

    def __enter__(self) -> Self:
        if self._resuming and (notice := self._begun.result().notice):
            terminal.say(notice)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Attach the command that resumes to whatever ends a sweep early."""
        if error and self._resumable and not self._begun.cancel() and not self._begun.exception():
            error.add_note(f"Finished configurations are kept. Resume with:\n  {_command(self._begun.result().run_id)}")

    def stored(self, jobs: Mapping[str, Job]) -> Iterator[Entry]:
        """Those of the jobs that the resumed sweep has already trained."""
        keys = [key for key in jobs if key in self._begun.result().stored] if self._resuming else []
        if keys:
            terminal.say(f"Resuming: {len(keys)} of {len(jobs)} configurations are already trained.")
        for key in keys:
            yield Entry(key, jobs[key], records.stored_outcome(self._recorder.send("read_result", key).result()))

    def model_of(self, entry: Entry) -> Model:
        return entry.outcome.model or self._recorder.send("read_model", entry.key).result()

    def add(self, entries: list[Entry]) -> None:
        if not self._plan.is_sweep:
            return
        children = [records.job_record(entry.job, entry.outcome) for entry in entries]
        for child, entry in zip(children, entries, strict=True):
            child.tags |= {KEY: entry.key, "data_hash": self._board.cohorts[entry.job].dataset.digest}
        for start in range(0, len(children), _CHILDREN_PER_CALL):
            written = self._recorder.send("add_children", children[start : start + _CHILDREN_PER_CALL])
            if self._plan.launch:  # it may be handing over what was finished at a Ctrl-C
                written.result()

    def finish(self, verdicts: "list[Verdict]", report: dict[str, bytes]) -> dict[str, str]:
        """Returns the links to show."""
        record = self._closing_record()
        record.files |= report
        if len(self._board.cohorts.all()) == 1:
            (verdict,) = verdicts
            record.metrics = verdict.metrics
            record.files |= records.model_files(verdict.model.files())
            record.tags |= {"verdict": verdict.sentences[0], "mlflow.note.content": "\n\n".join(verdict.sentences)}
        if self._plan.is_sweep:
            self._name_winners(verdicts, record)
        model = self._recorder.send("finish", record).result()
        begun: Begun = self._begun.result()
        location = self._recorder.location
        links = {"Model": model, "Run": location.link(begun.experiment_id, begun.run_id)}
        if self._plan.is_sweep:
            metric = self._plan.jobs[0].settings.evaluate.metric
            links["Compare"] = location.link_to_children(begun.experiment_id, begun.run_id, metric)
        if not location.is_server:
            links["Run"] += "  (start the UI with make ui or deltasweep ui)"
        return {name: link for name, link in links.items() if link}

    def fail(self) -> UserError:
        """Close the top run when no job has a model. Returns the error to raise."""
        from deltasweep.study.verdict import gradient_errors

        first = next(iter(self._board.entries.values()))
        cause = f"Every configuration failed. {first.job.name} " if self._plan.is_sweep else "Training "
        cause += f"{first.outcome.failure}" if first.outcome.diverged else f"failed: {first.outcome.failure}"
        record = self._closing_record()
        record.tags["failure"] = cause
        if first.outcome.diverged:  # a wrong gradient is one way to diverge
            errors = gradient_errors(self._board.cohorts[first.job], first)
            record.metrics = {"gradient_error": max(error.worst for error in errors)}
        self._recorder.send("finish", record).result()
        self._resumable = False
        return UserError(cause)

    def _closing_record(self) -> Record:
        if not self._plan.is_sweep:
            (entry,) = self._board.entries.values()
            return records.job_record(entry.job, entry.outcome)
        table = self._board.table()
        table["run_id"] = table.index.map(self._recorder.send("children").result())
        return Record(files={"leaderboard.csv": to_csv(table)})

    def _name_winners(self, verdicts: "list[Verdict]", record: Record) -> None:
        for verdict in verdicts:
            added = {key: value for key, value in verdict.metrics.items() if key not in verdict.winner.outcome.metrics}
            self._recorder.send("amend_child", verdict.winner.key, Record(tags={"winner": "true"}, metrics=added))
        children = self._recorder.send("children").result()
        winners = [children[verdict.winner.key] for verdict in verdicts]
        record.tags["winner_run_ids"] = " ".join(winners)
        if len(self._board.cohorts.all()) == 1:
            record.tags |= {"winner_run_id": winners[0], "winner_name": verdicts[0].winner.job.name}
            record.files["config.yaml"] = records.config_yaml(verdicts[0].winner.job)


def _command(resume: str | None = None) -> str:
    """The command as it was typed, or the one that resumes it."""
    arguments = [argument for argument in sys.argv[1:] if not argument.startswith("tracking.resume=")]
    arguments += [f"tracking.resume={resume}"] if resume else []
    return redact(shlex.join(["deltasweep", "train", *arguments]))
