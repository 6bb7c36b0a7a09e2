"""`deltasweep check-gradients`: each layer's gradient error for the configured model and table."""

from collections.abc import Mapping
from typing import Any

from deltasweep.errors import UserError
from deltasweep.report.tables import as_text
from deltasweep.study.blocks import encode_rows
from deltasweep.study.cohort import Cohorts
from deltasweep.study.job import Job
from deltasweep.training.check import TOLERANCE, check_gradients


def run(config: Mapping[str, Any]) -> None:
    job = Job.of(config)
    settings = job.settings
    rows = encode_rows(Cohorts([job])[job], settings.encode)
    errors = check_gradients(rows, settings.model, settings.train, settings.seed, samples=400)
    table = [
        [str(e.layer), f"{e.units} x {e.inputs}", f"{e.finite_differences:.1e}", f"{e.autograd:.1e}"] for e in errors
    ]
    print("Relative error of the hand-written gradients, in float64:\n")
    print(as_text([["layer", "units x inputs", "finite differences", "autograd"], *table]))
    if not all(error.worst < TOLERANCE for error in errors):
        raise UserError(
            f"The gradient check failed: an error is above {TOLERANCE:.0e}. Look at the deltas in network/."
        )
    print(f"\nPassed: every error is below {TOLERANCE:.0e}.")
