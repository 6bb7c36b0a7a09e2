"""The pipeline. The command line, the Python API, the tests and the benchmarks all call it."""

from collections.abc import Sequence
from functools import partial

from deltasweep.candidates.start import Start
from deltasweep.errors import UserError
from deltasweep.executors.base import Executor
from deltasweep.settings.jobs import Jobs
from deltasweep.study.evaluating import evaluate
from deltasweep.study.listener import Listener
from deltasweep.study.loading import Tables, load
from deltasweep.study.result import StudyResult
from deltasweep.study.splitting import split
from deltasweep.study.start import fitted_to, read_as_the_model_does
from deltasweep.study.training import Recall, train


def run_study(
    tables: Tables,
    jobs: Jobs,
    executor: Executor,
    listeners: Sequence[Listener] = (),
    recall: Recall | None = None,
    start: Start | None = None,
) -> StudyResult:
    """It prints and stores nothing by itself: the listeners do. `start` is the model of `model.start`."""
    if start:
        jobs = fitted_to(start, jobs)
        datasets = load(tables, jobs, listeners, partial(read_as_the_model_does, start))
    else:
        datasets = load(tables, jobs, listeners)
    jobs = jobs.for_rows(max(len(loaded.dataset.labels) for loaded in datasets.values()))
    for listener in listeners:
        listener.began(jobs)
    try:
        splits = split(datasets, jobs, listeners, start)
    except UserError as refusal:
        if not jobs.fallback:
            raise
        return run_study(tables, jobs.fallback(refusal), executor, listeners, recall)
    leaderboard = train(splits, jobs, executor, listeners, recall)
    return evaluate(leaderboard, executor, listeners)
