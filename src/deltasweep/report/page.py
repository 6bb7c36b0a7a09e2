"""The report: one HTML page that needs no script and no other file."""

import base64
from pathlib import Path

import jinja2

from deltasweep.jobs import Job
from deltasweep.overrides import override
from deltasweep.report.prediction_figures import prediction_figures
from deltasweep.report.sweep_figures import sweep_figures
from deltasweep.settings import Settings
from deltasweep.study import tables
from deltasweep.study.new_table import Evaluation
from deltasweep.study.result import Result
from deltasweep.study.swept import edge_hints
from deltasweep.training.check import TOLERANCE
from deltasweep.version import code_version

_MOST_ROWS = 15


def reproduce(job: Job) -> str:
    """The command that trains this configuration alone."""
    defaults = Settings().flat()
    changed = [override(key, value) for key, value in job.recipe().items() if value != defaults[key]]
    return " ".join(["deltasweep train", *changed])


def make_report(result: Result | Evaluation) -> dict[str, bytes]:
    """The page and its figures, by their paths among the run's artifacts."""
    verdicts, is_sweep = result.findings, result.trials.jobs.is_sweep
    files: dict[str, bytes] = {}
    sections = []
    for number, verdict in enumerate(verdicts, 1):
        figures = sweep_figures(verdict.ranked) | prediction_figures(verdict.shown)
        folder = f"figures/{number}" if len(verdicts) > 1 else "figures"
        files |= {f"{folder}/{name}.png": content for name, content in figures.items()}
        sections.append(
            {
                "verdict": verdict,
                "data": verdict.data.dataset.summary(),
                "scores": tables.score_table(verdict.metrics),
                "leaderboard": tables.leaderboard(verdict.ranked[:_MOST_ROWS]) if is_sweep else None,
                "failed": [trial for trial in verdict.ranked if trial.outcome.failure],
                "hints": edge_hints(verdict.ranked) if "heat_map" in figures else [],
                "figures": {name: base64.b64encode(content).decode() for name, content in figures.items()},
                "command": reproduce(verdict.winner.job),
            }
        )
    template = jinja2.Template(
        Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = template.render(sections=sections, most_rows=_MOST_ROWS, tolerance=TOLERANCE, version=code_version())
    return files | {"report.html": page.encode()}
