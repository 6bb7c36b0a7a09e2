"""A multirun's overrides as a deltasweep plan: a grid, or a search where one of them is an interval."""

import math
from itertools import count, islice, product
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from deltasweep import pipeline
from deltasweep.errors import UserError
from deltasweep.settings import limits
from deltasweep.study.job import Job
from deltasweep.study.search import Interval, propose
from hydra_plugins.deltasweep_plugin._compose import Composed, Composer
from hydra_plugins.deltasweep_plugin._launch import launcher


def sweep(context: HydraContext, master: DictConfig, arguments: list[str], batch_size: int | None) -> float | None:
    folder = Path(master.hydra.sweep.dir).absolute()  # read first, so that every job shares its ${now:}
    composer = Composer(context.config_loader, master)
    space = {override.get_key_element(): _values(override) for override in map(composer.parse, arguments)}
    swept = [key for key, values in space.items() if isinstance(values, Interval) or len(values) > 1]
    searching = any(isinstance(values, Interval) for values in space.values())
    fused = master.hydra.runtime.choices["hydra/launcher"] == "fused"
    composed: dict[Job, Composed] = {}

    def job_at(point: dict[str, Any], number: int) -> Job:
        lines = {key: f"{key}={point[key]}" for key in space}
        config = composer.compose(list(lines.values()), number)
        job = Job.of(config.config, {key.lstrip("+~"): composer.parse(lines[key]).value() for key in swept})
        composed[job] = config
        return job

    def save(jobs: list[Job]) -> list[Job]:
        for job in jobs if fused else ():  # any other launcher makes the folders itself
            composed[job].save()
        return jobs

    def search(losses: pipeline.Losses) -> None:
        numbers = count()
        propose(space, jobs[0].settings, lambda points: losses(save([job_at(p, next(numbers)) for p in points])))

    axes = [values.probes() if isinstance(values, Interval) else values for values in space.values()]
    if not 0 < math.prod(map(len, axes)) <= limits.JOBS:
        raise UserError(
            f"A sweep has from 1 to {limits.JOBS:,} jobs. Change its lists, or search with interval(low,high)."
        )
    jobs = [job_at(dict(zip(space, values, strict=True)), n) for n, values in enumerate(product(*axes))]
    launch = None if fused else launcher(context, master, composed, batch_size)
    plan = pipeline.Plan(jobs, folder, True, search if searching else None, launch)
    folder.mkdir(parents=True, exist_ok=True)
    OmegaConf.save(master, folder / "multirun.yaml")
    save([] if searching else jobs)
    return pipeline.run(plan)


def _values(override: Override) -> Interval | list[str]:
    if isinstance(value := override.value(), IntervalSweep):
        assert value.start is not None and value.end is not None
        if value.start >= value.end or ("log" in value.tags and value.start <= 0):
            raise UserError(f"In {override.input_line}, the low end must be below the high end, and above 0 for log.")
        return Interval(value.start, value.end, "log" in value.tags)
    if override.is_sweep_override():
        return list(islice(override.sweep_string_iterator(), limits.JOBS + 1))
    return [override.get_value_element_as_str()]
