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
from deltasweep.study.findings import Findings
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
    parts: list[Findings | Evaluation] = [*result.findings] if isinstance(result, Result) else [result]
    files: dict[str, bytes] = {}
    sections = []
    for number, part in enumerate(parts, 1):
        findings = part if isinstance(part, Findings) else None
        is_sweep = findings and len(findings.ranked) > 1
        figures = (sweep_figures(findings.singles) if findings else {}) | prediction_figures(part.shown)
        folder = f"figures/{number}" if len(parts) > 1 else "figures"
        files |= {f"{folder}/{name}.png": content for name, content in figures.items()}
        sections.append(
            {
                "verdict": part,
                "findings": findings,
                "data": part.shown.dataset.summary(),
                "scores": tables.score_table(part.metrics, part.shown.task.main_metrics),
                "leaderboard": tables.leaderboard(findings.ranked[:_MOST_ROWS]) if findings and is_sweep else None,
                "failed": [trial for trial in findings.ranked if trial.outcome.failure] if findings else [],
                "hints": edge_hints(findings.singles) if findings and "heat_map" in figures else [],
                "figures": {name: base64.b64encode(content).decode() for name, content in figures.items()},
                "command": _command(findings) if findings else "",
            }
        )
    template = jinja2.Template(
        Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = template.render(sections=sections, most_rows=_MOST_ROWS, tolerance=TOLERANCE, version=code_version())
    return files | {"report.html": page.encode()}


def _command(findings: Findings) -> str:
    return "deltasweep rerun run=ID" if findings.winner.members else reproduce(findings.winner.job)
