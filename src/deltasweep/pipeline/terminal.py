"""What training shows in the terminal."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import TYPE_CHECKING

from tqdm import tqdm

from deltasweep.pipeline import Plan
from deltasweep.report import tables
from deltasweep.study.board import edge_hints
from deltasweep.study.cohort import Cohorts
from deltasweep.wording import count

if TYPE_CHECKING:
    from deltasweep.study.verdict import Verdict

_TOP_ROWS = 5


def say(*lines: str) -> None:
    with tqdm.external_write_mode():
        print(*lines, sep="\n", flush=True)


@contextmanager
def progress_bar(jobs: int) -> Iterator[Callable[[float], None]]:
    """Shown only on a terminal. The function that it yields may be called from any thread."""
    lock, shape = Lock(), "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=jobs, bar_format=shape, disable=None, leave=False, ncols=70) as bar:

        def advance(share: float) -> None:
            with lock:
                bar.update(min(share, jobs - bar.n))

        yield advance


def show_data(cohorts: Cohorts) -> None:
    accounts = [(*cohort.dataset.describe(), *(f"- {notice}" for notice in cohort.notices)) for cohort in cohorts.all()]
    for lines in dict.fromkeys(accounts):
        say(*lines)
    if len(accounts) > 1:
        say(f"The sweep has {len(accounts)} different tables or splits. Each is ranked apart and has its own winner.")


def show_results(verdicts: "list[Verdict]", plan: Plan, links: Mapping[str, str]) -> None:
    for verdict in verdicts:
        if plan.is_sweep:
            ranked = verdict.ranked
            say("", f"The best of {count(len(ranked), 'configuration')}, by {ranked[0].job.settings.evaluate.metric}:")
            say(tables.as_text(tables.leaderboard(ranked[:_TOP_ROWS])))
            if failed := [entry for entry in ranked if entry.outcome.failure]:
                say(f"{len(failed)} failed, such as {failed[0].job.name}: {failed[0].outcome.failure}")
            say(*([] if plan.search else edge_hints(ranked)), "", f"Winner: {verdict.winner.job.name}")
        say("", tables.as_text(tables.score_table(verdict.metrics)), "", *verdict.sentences)
    say("", *(f"{name + ':':9}{link}" for name, link in links.items()))
