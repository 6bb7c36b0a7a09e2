"""The report is an extra: if it cannot be made, the run keeps its model and its metrics."""

from collections.abc import Callable

from deltasweep.errors import cause_of
from deltasweep.study.answer import Answer
from deltasweep.study.new_table import ScoredTable
from deltasweep.study.result import StudyResult


def report_or_notice(
    result: StudyResult | ScoredTable | Answer,
    notify: Callable[[str], None],
    *,
    vector: bool = False,
    rerun: str | None = None,
) -> dict[str, bytes]:
    try:
        from deltasweep.report.page import make_report  # importing matplotlib can fail, too

        return make_report(result, vector=vector, rerun=rerun)
    except Exception as error:
        notify(f"The report could not be made ({cause_of(error)}). The model and its metrics are stored.")
        return {}
