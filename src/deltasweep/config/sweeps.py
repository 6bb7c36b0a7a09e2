"""A multirun's overrides as jobs: a grid, or a search where one of them is an interval.

In a search, Optuna proposes a round of trials, the round trains as one stack, and Optuna is told the scores.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import count, islice, product
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from deltasweep.config.composer import Composed, Composer
from deltasweep.data.outputs import check_replaceable, save
from deltasweep.errors import UserError
from deltasweep.settings import Settings, limits
from deltasweep.settings.jobs import TUNED, Job, Jobs, Losses

Keep = Callable[[Composed], None]  # told of each job that is going to train

_CHOOSES_A_NETWORK = re.compile(r"model(\.(?!cost|huber_c).+)?")

# Hydra builds the whole list to shuffle or sort a range, before we can count it.
_REORDERED_RANGE = re.compile(r"^[^='\"]+=[^'\"]*?(?:shuffle|sort)\([^()]*(range\([^()]*\))")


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


def key_of(argument: str) -> str:
    return argument.partition("=")[0].lstrip("+~")


def with_preset(arguments: Sequence[str], params: Mapping[str, Any]) -> list[str]:
    """A preset's `hydra.sweeper.params`, other than those that the arguments replace, and the arguments."""
    given = set(map(key_of, arguments))
    return [f"{key}={value}" for key, value in params.items() if key_of(key) not in given] + list(arguments)


def presets_sweep(
    composer: Composer, arguments: Sequence[str], params: Mapping[str, Any], *, is_asked: bool, keep: Keep | None = None
) -> Jobs:
    """The sweep of the arguments and of their preset's `params`. `is_asked` is -m."""
    if "model" in params and any(_CHOOSES_A_NETWORK.fullmatch(key_of(argument)) for argument in arguments):
        params = {**params, "evaluate.blend_baselines": "false"}  # unless the arguments name that key too
    jobs = sweep_of(composer, with_preset(arguments, params), keep)
    is_asked = is_asked or any(composer.parse(argument).is_sweep_override() for argument in arguments)
    if jobs.preset != TUNED:
        return jobs
    jobs.has_networks_for_any_size = "model" not in map(key_of, arguments)
    return jobs if is_asked else jobs.as_one_run()


def sweep_of(composer: Composer, arguments: Sequence[str], keep: Keep | None = None) -> Jobs:
    overrides = [composer.parse(argument) for argument in arguments]
    space = {override.get_key_element(): _values(override) for override in overrides}
    swept = [key for key, values in space.items() if isinstance(values, Interval) or len(values) > 1]
    composed: dict[Job, Composed] = {}

    def job_at(point: Mapping[str, Any], number: int) -> Job:
        lines = {key: f"{key}={point[key]}" for key in space}
        config = composer.compose(list(lines.values()), number)
        apart = {key_of(key): composer.parse(lines[key]).value() for key in swept}
        job = config.job(apart)
        composed[job] = config
        return job

    def kept(jobs: list[Job]) -> list[Job]:
        for config in map(composed.pop, jobs):
            if keep:
                keep(config)
        return jobs

    axes = [values.probes() if isinstance(values, Interval) else values for values in space.values()]
    _refuse_size(math.prod(map(len, axes)))
    points = [dict(zip(space, values, strict=True)) for values in product(*axes)]
    listed = [job_at(point, number) for number, point in enumerate(points)]

    if not any(isinstance(values, Interval) for values in space.values()):
        grid = Jobs(listed, is_sweep=True)
        kept(listed)
        return grid

    def search(train: Losses) -> None:
        numbers = count()
        _propose(space, listed[0].settings, lambda points: train(kept([job_at(p, next(numbers)) for p in points])))

    return Jobs(listed, is_sweep=True, search=search)


def refuse_huge_ranges(arguments: Sequence[str]) -> None:
    """To be called before Hydra parses the arguments."""
    for argument in arguments:
        for inner in _REORDERED_RANGE.findall(argument):
            values = OverridesParser.create().parse_override(f"key={inner}").sweep_string_iterator()
            _refuse_size(len(list(islice(values, limits.JOBS + 1))))


def _refuse_size(jobs: int) -> None:
    if not 0 < jobs <= limits.JOBS:
        raise UserError(
            f"A sweep has from 1 to {limits.JOBS:,} jobs. Change its lists, or search with interval(low,high)."
        )


def _values(override: Override) -> Interval | list[str]:
    value = override.value()
    if isinstance(value, IntervalSweep):
        assert value.start is not None and value.end is not None
        if value.start >= value.end or ("log" in value.tags and value.start <= 0):
            raise UserError(f"In {override.input_line}, the low end must be below the high end, and above 0 for log.")
        return Interval(value.start, value.end, "log" in value.tags)
    if override.is_sweep_override():
        return list(islice(override.sweep_string_iterator(), limits.JOBS + 1))
    return [override.get_value_element_as_str()]


def _propose(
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


class Multirun:
    """As the fused sweeper hands it to a command."""

    def __init__(self, context: HydraContext, master: DictConfig, arguments: list[str]) -> None:
        self.context = context
        self.master = master
        self.folder = Path(master.hydra.sweep.dir).absolute()  # read first, so that every job shares its ${now:}
        self.is_fused = master.hydra.runtime.choices["hydra/launcher"] == "fused"
        self._arguments = arguments
        self._composer = Composer(context.config_loader, master)

    def jobs(self, *, is_asked: bool = True, keep: Keep | None = None) -> Jobs:
        params = self.master.hydra.sweeper.params or {}
        return presets_sweep(self._composer, self._arguments, params, is_asked=is_asked, keep=keep)

    def jobs_with_folders(self, *, is_asked: bool) -> Jobs:
        """Also writes what Hydra would. Any launcher but the fused one makes the jobs' folders itself."""
        file = self.folder / "multirun.yaml"
        check_replaceable(file, self.master.get("overwrite", False))
        jobs = self.jobs(is_asked=is_asked, keep=Composed.save if self.is_fused else None)
        save([OmegaConf.to_yaml(self.master).encode()], file)
        return jobs
