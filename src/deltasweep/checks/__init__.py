"""What the product notices. Each subject is a module, with its checks and the sentence for each of its codes.

`predict` and `inspect` import all of them, so none may import PyTorch.
"""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from deltasweep.checks import cells, fit
from deltasweep.checks.base import CHECKS, Sentences, Stage, fill
from deltasweep.findings import Finding

_SUBJECTS = (cells, fit)
SENTENCES: Sentences = {code: words for subject in _SUBJECTS for code, words in subject.SENTENCES.items()}


def run_checks(stage: Stage, *subject: Any) -> list[Finding]:
    return [finding for check in CHECKS[stage] for finding in check(*subject)]


def sentence(finding: Finding) -> str:
    """The terminal, the report, MLflow and Python's warnings all get their words here."""
    words = SENTENCES[finding.code]
    return fill(words, finding) if isinstance(words, str) else words(finding)


def sentences(findings: Iterable[Finding]) -> list[str]:
    """Each once."""
    return list(dict.fromkeys(map(sentence, findings)))


def as_json(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [asdict(finding) | {"text": sentence(finding)} for finding in findings]
