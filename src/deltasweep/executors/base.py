"""What every executor does."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

from deltasweep.candidates.baselines import BaselineFits
from deltasweep.candidates.trial import Trial
from deltasweep.training.fit import Curves

Show = Callable[[dict[Trial, Curves]], None]  # gets the curves of trials that are still training, from any thread
Finished = Iterator[list[Trial]]  # trials with their outcomes, as they finish


class Work(NamedTuple):
    trials: Sequence[Trial]
    baselines: Sequence[BaselineFits] = ()  # only an executor that has this machine's cores fits them
    deadline: float = math.inf  # a `time.time()`
    progress: Callable[[float], None] = lambda share: None  # told of each further share of a trial; it may raise
    show: Show = lambda curves: None


class Executor(ABC):
    @abstractmethod
    def train(self, work: Work) -> Finished:
        """A trial that crashes comes back with the cause, and takes no other with it.

        After the deadline, what is training ends with its best weights so far, and other trials may be left out.
        """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027 (most have nothing to close)
        pass
