"""A search: Optuna proposes a round of trials, the round trains as one stack, and Optuna is told the scores."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from deltasweep.settings import Settings


class Interval(NamedTuple):
    low: float
    high: float
    log: bool

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def probes(self) -> list[float]:
        """The ends and a point between them: if these are valid settings, every trial will be."""
        return (
            [self.low, self.high] if self.whole else [self.low, self.low + (self.high - self.low) / 2**0.5, self.high]
        )


def propose(
    space: Mapping[str, Interval | Sequence[str]],
    settings: Settings,
    run_round: Callable[[list[dict[str, Any]]], Sequence[float]],
) -> None:
    """`run_round` returns each point's loss: infinity for a diverged trial, which steers the sampler away."""
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

    def distribution(values: Interval | Sequence[str]) -> BaseDistribution:
        if not isinstance(values, Interval):
            return CategoricalDistribution(values)
        if values.whole:
            return IntDistribution(int(values.low), int(values.high), log=values.log)
        return FloatDistribution(values.low, values.high, log=values.log)

    distributions = {key: distribution(values) for key, values in space.items()}
    budget, size = settings.search.trials, settings.search.round_size
    sampler = optuna.samplers.TPESampler(seed=settings.seed, n_startup_trials=max(size, 8))
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)  # it would announce the new study
    study = optuna.create_study(direction="minimize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    for done in range(0, budget, size):
        trials = [study.ask(distributions) for _ in range(min(size, budget - done))]
        for trial, loss in zip(trials, run_round([trial.params for trial in trials]), strict=True):
            study.tell(trial, loss)
