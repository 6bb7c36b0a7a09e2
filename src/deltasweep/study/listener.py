"""How the terminal, the progress bar and MLflow follow a study."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # these bring in PyTorch, which loading a table does without
    from deltasweep.candidates.blend import Blend
    from deltasweep.candidates.leaderboard import Leaderboard
    from deltasweep.candidates.split_dataset import SplitDataset
    from deltasweep.candidates.trial import Trial
    from deltasweep.settings.jobs import Jobs
    from deltasweep.study.result import StudyResult
    from deltasweep.training.fit import Curves

TRAINING = "Training"  # the phase in which `progressed` comes


class Listener:
    """The events, in the order in which they come. A listener overrides those that it cares about."""

    def began(self, jobs: Jobs) -> None:
        """These are to be trained. It comes again if the table refuses them, and their fallback is tried."""

    def phase(self, name: str) -> None:
        """A piece of work begins that may take long."""

    def notice(self, text: str) -> None:
        """Something that the user should know."""

    def planned(self, splits: Sequence[SplitDataset], trials: Sequence[Trial]) -> None:
        """Every job has been checked against its table, and none has trained."""

    def progressed(self, trials: float) -> None:
        """That much more is trained. This comes from any thread."""

    def curves_grew(self, curves: dict[Trial, Curves]) -> None:
        """These are still training. This comes every few seconds, from any thread, and at times late."""

    def trained(self, trials: Sequence[Trial]) -> None:
        """These have their outcomes."""

    def blended(self, blend: Blend) -> None:
        """The trials on one table and split have been blended."""

    def failed(self, leaderboard: Leaderboard, cause: str, metrics: dict[str, float]) -> None:
        """No trial gave a model, so there is no result."""

    def evaluated(self, result: StudyResult) -> None:
        """The study is done."""


def announce(listeners: Sequence[Listener], phase: str) -> None:
    for listener in listeners:
        listener.phase(phase)
