"""What a ranking shows about the keys that were swept."""

from collections.abc import Sequence
from numbers import Real

from deltasweep.trials import Trial


def varied(trials: Sequence[Trial]) -> list[str]:
    """The swept keys that take more than one value among these trials."""
    return [key for key in trials[0].job.swept if len({str(trial.job.swept[key]) for trial in trials}) > 1]


def numbers_of(trials: Sequence[Trial], key: str) -> list[float] | None:
    """The key's distinct values in order, if all are numbers."""
    values = [trial.job.swept[key] for trial in trials]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    return sorted(set(values)) if numeric else None


def edge_hints(ranked: Sequence[Trial]) -> list[str]:
    hints = []
    for key in varied(ranked):
        values, best = numbers_of(ranked, key), ranked[0].job.swept[key]
        fewest = 2 if key.startswith("train.") else 3
        if key.endswith("seed") or not values or len(values) < fewest or best == 0:
            continue
        if best in (values[0], values[-1]):
            direction = "smaller" if best == values[0] else "larger"
            hints.append(f"The winner lies on the grid's edge, at {key}={best:g}. Try {direction} values too.")
    return hints
