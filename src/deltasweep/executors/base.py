"""What every executor does."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from deltasweep.candidates.baselines import BaselineFits
from deltasweep.candidates.trial import Trial
from deltasweep.training.fit import Curves

OnTrials = Callable[[float], None]  # told of each further share of a trial that is done; it may raise to abort
Show = Callable[[dict[Trial, Curves]], None]  # gets the curves of trials that are still training, from any thread
Finished = Iterator[list[Trial]]  # trials with their outcomes, as they finish


def show_nothing(curves: dict[Trial, Curves]) -> None:
    pass


class Executor(ABC):
    @abstractmethod
    def train(
        self, trials: Sequence[Trial], progress: OnTrials, deadline: float = math.inf, show: Show = show_nothing
    ) -> Finished:
        """A trial that crashes comes back with the cause, and takes no other with it.

        After the deadline, a `time.time()`, what is training ends with its best weights so far. Trials that have not
        begun by then may be left out.
        """

    def train_beside(
        self,
        baselines: Sequence[BaselineFits],
        trials: Sequence[Trial],
        progress: OnTrials,
        deadline: float = math.inf,
        show: Show = show_nothing,
    ) -> Finished:
        """The same. An executor that has this machine's cores fits the baselines too, and another leaves them."""
        return self.train(trials, progress, deadline, show)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027 (most have nothing to close)
        pass
