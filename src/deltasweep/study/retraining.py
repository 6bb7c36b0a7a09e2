"""Trains a configuration again on other rows, for the refit and the learning curve."""

import math
import time
from collections.abc import Sequence

from deltasweep.executors.base import Executor
from deltasweep.trials import Outcome, Trial


def train_again(trials: Sequence[Trial], executor: Executor) -> list[Outcome]:
    """Their outcomes, in order. `train.time_limit` starts anew. No listener hears of them, as they are no rivals."""
    deadline = time.time() + (trials[0].settings.train.time_limit or math.inf)
    blocks = executor.train(trials, lambda share: None, deadline)
    outcomes = {trial.key: trial.outcome for block in blocks for trial in block}
    return [outcomes.get(trial.key, Outcome(failure="train.time_limit ran out.")) for trial in trials]
