"""Training from end to end. `stages.py` is the whole of it on one screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from deltasweep.errors import UserError
from deltasweep.study.job import Job, Results
from deltasweep.tracking.recorder import Recorder

Losses = Callable[[list[Job]], list[float]]  # trains jobs and returns their losses, lower being better


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]  # all of them; of a search, its corners
    folder: Path  # Hydra's output folder
    is_sweep: bool = False
    search: Callable[[Losses], None] | None = None
    launch: Callable[[Sequence[Job]], Results] | None = None  # trains through another Hydra launcher

    def __post_init__(self) -> None:
        first = self.jobs[0].settings
        if self.launch and first.cluster.address:
            raise UserError("cluster.address and hydra/launcher both say where jobs train. Leave one out.")
        for job in self.jobs:
            other = job.settings
            if (other.tracking, other.cluster, other.search) != (first.tracking, first.cluster, first.search):
                raise UserError("The tracking, cluster and search keys belong to a whole sweep. Give each one value.")
            if other.evaluate.metric != first.evaluate.metric:
                raise UserError("A sweep is ranked by one evaluate.metric. Give it one value.")
        for path in {job.settings.data.path for job in self.jobs}:
            if path and not Path(path).expanduser().is_file():
                raise UserError(f"There is no file {path!r}. Set data.path to a CSV, Excel or Parquet file.")


def run(plan: Plan) -> float | None:
    """Returns the winner's `evaluate.metric`, where there is one winner."""
    with Recorder(plan.jobs[0].settings.tracking) as recorder:
        from deltasweep.pipeline import stages  # pandas and scikit-learn load here while MLflow loads there

        return stages.run(plan, recorder)
