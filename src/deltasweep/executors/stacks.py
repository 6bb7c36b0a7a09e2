"""Which trials train together."""

from collections.abc import Iterable
from dataclasses import replace

from deltasweep.trials import Trial


def stacks(trials: Iterable[Trial]) -> list[list[Trial]]:
    """Trials that differ only in learning rate, lambda and scoring share a stack. Equal encodings are adjacent."""
    found: dict[object, dict[object, list[Trial]]] = {}
    for trial in trials:
        settings = trial.settings
        shape = (settings.model, replace(settings.train, lr=1, l2_lambda=0), settings.seed, settings.device)
        found.setdefault((trial.data, settings.encode), {}).setdefault(shape, []).append(trial)
    return [stack for shapes in found.values() for stack in shapes.values()]
