"""A multirun's overrides as jobs: a grid, or a search where one of them is an interval."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import count, islice, product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override

from deltasweep.config.composer import Composed, Composer
from deltasweep.config.search import Interval, propose
from deltasweep.errors import UserError
from deltasweep.settings import limits
from deltasweep.settings.jobs import Job, Jobs, Losses

Keep = Callable[[Composed], None]  # told of each job that is going to train

# Hydra builds the whole list to shuffle or sort a range, before we can count it.
_REORDERED_RANGE = re.compile(r"(?:shuffle|sort)\([^()]*(range\([^()]*\))")


def key_of(argument: str) -> str:
    return argument.partition("=")[0].lstrip("+~")


def with_preset(arguments: Sequence[str], params: Mapping[str, Any]) -> list[str]:
    """A preset's `hydra.sweeper.params`, other than those that the arguments replace, and the arguments."""
    given = set(map(key_of, arguments))
    return [f"{key}={value}" for key, value in params.items() if key_of(key) not in given] + list(arguments)


def sweep_of(composer: Composer, arguments: Sequence[str], keep: Keep = lambda composed: None) -> Jobs:
    overrides = [composer.parse(argument) for argument in arguments]
    space = {override.get_key_element(): _values(override) for override in overrides}
    swept = [key for key, values in space.items() if isinstance(values, Interval) or len(values) > 1]
    composed: dict[Job, Composed] = {}

    def job_at(point: Mapping[str, Any], number: int) -> Job:
        lines = {key: f"{key}={point[key]}" for key in space}
        config = composer.compose(list(lines.values()), number)
        apart = {key_of(key): composer.parse(lines[key]).value() for key in swept}
        job = Job.of(config.config, apart, config.overrides)
        composed[job] = config
        return job

    def kept(jobs: list[Job]) -> list[Job]:
        for job in jobs:
            keep(composed.pop(job))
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
        propose(space, listed[0].settings, lambda points: train(kept([job_at(p, next(numbers)) for p in points])))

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
