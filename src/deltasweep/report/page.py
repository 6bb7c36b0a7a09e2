"""The report: one HTML page that needs no script and no other file, and its figures and tables as files."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2

from deltasweep.data.writing import to_csv
from deltasweep.report import answers, overview, sections
from deltasweep.report.charts import Exhibit, Figure, PageSection, Paragraph
from deltasweep.report.pictures import inline, picture
from deltasweep.study.answer import Answer
from deltasweep.study.new_table import ScoredTable
from deltasweep.study.result import StudyResult
from deltasweep.version import code_version

# Drawing a file is slow, so the other figures are on the page alone, unless `report.vector` asks for them.
_ON_REQUEST = ("comparison", "importance", "dependence", "words", "decision_curve", "lambda_curve")


@dataclass(frozen=True)
class Chapter:
    """The report of one winner, one evaluation or one answer."""

    overview: overview.Overview | Answer
    sections: list[PageSection]

    @property
    def blocks(self) -> list[Exhibit]:
        first = [] if isinstance(self.overview, Answer) or not self.overview.comparison else [self.overview.comparison]
        return [*first, *(block for section in self.sections for block in section.blocks)]


def make_report(
    result: StudyResult | ScoredTable | Answer, *, vector: bool = False, rerun: str | None = None
) -> dict[str, bytes]:
    """The page, its figures and its tables, by their paths among the run's artifacts.

    `vector` is `report.vector` for an evaluation; a study has it in its settings. `rerun` repeats its run.
    """
    if isinstance(result, StudyResult):
        jobs = result.ranking.jobs
        vector = vector or any(job.settings.report.vector for job in jobs.listed)
        parts = [Chapter(overview.of_winner(each), sections.of_winner(each, jobs, rerun)) for each in result.winners]
    elif isinstance(result, Answer):
        parts = [Chapter(result, answers.sections(result))]
    else:
        parts = [Chapter(overview.of_evaluation(result), sections.of_evaluation(result))]

    files: dict[str, bytes] = {}
    for number, part in enumerate(parts, 1):
        folder = f"{number}/" if len(parts) > 1 else ""
        for block in part.blocks:
            files |= _files_of(block, folder, vector)
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    page = _template().render(parts=parts, style=style, inline=inline, version=code_version())
    return files | {"report.html": page.encode()}


@cache
def _template() -> jinja2.Template:
    text = Path(__file__).with_name("page.html").read_text("utf-8")
    options = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return options.from_string(text)


def _files_of(block: Exhibit, folder: str, vector: bool) -> dict[str, bytes]:
    if isinstance(block, Paragraph):
        return {}
    files = {}
    if block.source is not None:
        files[f"tables/{folder}{block.name}.csv"] = to_csv(block.source)
    if isinstance(block, Figure) and (vector or block.name not in _ON_REQUEST):
        for file_format in ("png", "svg") if vector else ("png",):
            files[f"figures/{folder}{block.name}.{file_format}"] = picture(block, file_format)
    return files
