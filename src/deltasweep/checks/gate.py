"""Why a command did not meet `evaluate.require` or `fail_on`. study/gate.py decides it."""

from deltasweep.checks.base import Sentences, fill
from deltasweep.findings import Finding


def _requirement_not_met(finding: Finding) -> str:
    score = "undefined" if finding.values["score"] is None else "{score:.6g}"
    return fill("The gate is not met: {metric} must be {comparison}, and is " + score + ".", finding)


SENTENCES: Sentences = {
    "requirement_not_met": _requirement_not_met,
    "forbidden_finding": "The gate is not met: fail_on names {found}, and that was found.",
}
