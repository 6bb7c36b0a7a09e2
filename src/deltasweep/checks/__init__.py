"""What the product notices. Each subject is a module, with its checks and the sentence for each of its codes.

`predict` and `inspect` import all of them, so none may import PyTorch.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from deltasweep.checks.base import CHECKS, Sentences, Stage, fill
from deltasweep.data.dataset import Dataset
from deltasweep.data.two_files import TwoFiles
from deltasweep.findings import Finding

_SUBJECTS = {name: import_module(f"{__name__}.{name}") for _, name, _ in iter_modules(__path__) if name != "base"}
TASKS = {name: _SUBJECTS[name] for name in ("classification", "regression", "survival")}
SENTENCES: Sentences = {code: words for subject in _SUBJECTS.values() for code, words in subject.SENTENCES.items()}


def checks_of(stage: Stage, task: str) -> list[Callable[..., Iterable[Finding]]]:
    return [*CHECKS[stage, task], *CHECKS[stage, None]]


def run_checks(stage: Stage, subject: Any, task: str) -> list[Finding]:
    return [finding for check in checks_of(stage, task) for finding in check(subject)]


def sentence(finding: Finding, *, cells: bool = False) -> str:
    """The terminal, the report, MLflow and Python's warnings all get their words here.

    A cell of the table may point to a person, so only the user's own screen asks for the `cells`.
    """
    finding = finding if cells else _without_cells(finding)
    words = SENTENCES[finding.code]
    text = fill(words, finding) if isinstance(words, str) else words(finding)
    return f"In {finding.values['in_file']}: {text}" if "in_file" in finding.values else text


def sentences(findings: Iterable[Finding], *, cells: bool = False) -> list[str]:
    """Each once."""
    return list(dict.fromkeys(sentence(finding, cells=cells) for finding in findings))


def bullets(findings: Iterable[Finding]) -> list[str]:
    """As the terminal lists them."""
    return [f"- {text}" for text in sentences(findings, cells=True)]


def as_json(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    found = [asdict(finding) | {"text": sentence(finding)} for finding in map(_without_cells, findings)]
    return list(json.loads(json.dumps(found, default=lambda value: value.tolist())))  # a check may give NumPy's values


def table_summary(dataset: Dataset) -> dict[str, Any]:
    """A run's data.json."""
    summary = dataset.summary() | {"notices": sentences(dataset.findings), "findings": as_json(dataset.findings)}
    return summary | {"test": table_summary(dataset.second)} if isinstance(dataset, TwoFiles) else summary


def _without_cells(finding: Finding) -> Finding:
    return replace(finding, values={key: value for key, value in finding.values.items() if key != "cells"})
