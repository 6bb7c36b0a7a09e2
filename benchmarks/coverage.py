"""How often each 95% interval holds the true score, in simulated test sets. Run: python -m benchmarks.coverage"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from scipy.special import expit, logit, softmax

from benchmarks.measure import print_table
from deltasweep.evaluation.bands import fit_band
from deltasweep.evaluation.calibration import calibration_curve, calibration_scores
from deltasweep.evaluation.intervals import intervals
from deltasweep.evaluation.metrics import CLASS_METRICS, NUMBER_METRICS, scores
from deltasweep.evaluation.predictions import LOG_LOSS, SQUARED_ERROR, Predictions

POPULATION = 500_000
SIZES = [20, 61, 200, 2000]
ERRORS = {
    "normal": lambda random, x: random.normal(size=len(x)),
    "growing": lambda random, x: random.normal(size=len(x)) * np.exp(x / 3),
    "skewed": lambda random, x: random.exponential(size=len(x)) - 1,
    "Student 5": lambda random, x: random.standard_t(5, len(x)),
    "Student 3": lambda random, x: random.standard_t(3, len(x)),
    "log-normal": lambda random, x: random.lognormal(size=len(x)) - np.exp(0.5),
}


def classes(random, count, shares, signal, boldness=1, hidden=0):
    """Each class lies `signal` standard deviations from the others, but for a `hidden` share that looks like class 0.

    The model gives the true probabilities, with its logits multiplied by `boldness`.
    """
    truth = random.choice(len(shares), count, p=shares)
    looks_like = np.where(random.random(count) < hidden, 0, truth)
    distance = signal / np.sqrt(2)
    features = random.normal(size=(count, len(shares))) + distance * np.eye(len(shares))[looks_like]
    outputs = softmax(boldness * (distance * features + np.log(shares)), axis=1)
    return Predictions(truth, outputs)


def numbers(random, count, errors, signal):
    x = random.normal(size=count)
    return Predictions(signal * x + ERRORS[errors](random, x), signal * x[:, None])


def two(share, signal, **options):
    return partial(classes, shares=[1 - share, share], signal=signal, **options)


def independent(random, population, size):
    return population.take(random.integers(len(population), size=size))


def copied(random, population, size):
    groups = np.repeat(np.arange(size), random.integers(1, 7, size))
    return replace(independent(random, population, size).take(groups), groups=groups)


def clustered(random, population, size):
    """Groups of four rows that are alike in their loss, since the population is sorted by it."""
    groups = np.arange(size) // 4
    centers = random.integers(len(population), size=size)[groups]
    rows = (centers + random.integers(len(population) // 4, size=size)) % len(population)
    return replace(population.take(rows), groups=groups)


def weighted(random, population, size):
    return replace(independent(random, population, size), weights=random.lognormal(0, 0.7, size))


@dataclass(frozen=True)
class World:
    family: str
    draw: Callable
    sample: Callable = independent


def worlds():
    for share in [0.5, 0.15, 0.05, 0.01]:
        for signal in [0.3, 1.5, 3.5]:
            yield World(f"{share:.0%} positive", two(share, signal))
    yield World("overconfident", two(0.3, 1.5, boldness=3))
    yield World("overconfident", two(0.3, 4, hidden=0.1))
    yield World("overconfident", partial(classes, shares=[0.44, 0.36, 0.2], signal=4, hidden=0.05))
    for shares in [[0.44, 0.36, 0.2], [0.4, 0.3, 0.15, 0.1, 0.03, 0.02]]:
        for signal in [1.5, 4]:
            yield World("3 or 6 classes", partial(classes, shares=shares, signal=signal))
    for sample in [copied, clustered, weighted]:
        yield World("groups, weights", two(0.3, 1.5), sample)
        yield World("groups, weights", partial(numbers, errors="normal", signal=1), sample)
    for errors in ERRORS:
        for signal in [0.3, 3]:
            yield World(f"{errors} errors", partial(numbers, errors=errors, signal=signal))


def simulate(world, sizes, repeats, population_size=POPULATION):
    """For each metric and size: the share of the given intervals that hold, how many were given, and their width."""
    random = np.random.default_rng(0)
    population = world.draw(random, population_size)
    names, loss = (CLASS_METRICS, LOG_LOSS) if population.outputs.shape[1] > 1 else (NUMBER_METRICS, SQUARED_ERROR)
    population = population.take(np.argsort(loss.by_row(population)))
    true_scores = scores(population, names)
    found = {}
    for size in sizes:
        trials = [intervals(world.sample(random, population, size), names) for _ in range(repeats)]
        for name, true_score in true_scores.items():
            given = [trial[name] for trial in trials if not isinstance(trial[name], str)]
            if given:
                low, high = np.transpose(given)
                holds = (low <= true_score) & (true_score <= high)
                found[name, size] = (holds.mean(), len(given), np.median(high - low))
    return found


def simulate_band(errors, size, repeats):
    """The mean coverage of a 90% prediction band: overall, and in the bottom and top thirds of the predictions."""
    random = np.random.default_rng(0)
    new = numbers(random, 30_000, errors, 1)
    new = new.take(np.argsort(new.outputs[:, 0]))
    predicted = new.outputs[:, 0]
    inside = np.zeros(len(new))
    for _ in range(repeats):
        knots, half_widths = fit_band(numbers(random, size, errors, 1), 0.9)
        inside += np.abs(new.truth - predicted) <= np.interp(predicted, knots, half_widths)
    bottom, _, top = np.split(inside / repeats, 3)
    return inside.mean() / repeats, bottom.mean(), top.mean()


def simulate_calibration(share, boldness, size, repeats):
    """The coverage of the slope's, the intercept's and the curve's intervals, where they are given."""
    random = np.random.default_rng(0)
    draw = two(share, 1.5, boldness=boldness)
    true_scores = calibration_scores(draw(random, POPULATION // 2)).value
    scores_hold, curve_holds = [], []
    for _ in range(repeats):
        predictions = draw(random, size)
        found = calibration_scores(predictions)
        if found.low.notna().all():
            scores_hold.append(true_scores.between(found.low, found.high).to_numpy())
            curve = calibration_curve(predictions)
            true_curve = expit(logit(curve.predicted) / boldness)
            curve_holds.append(true_curve.between(curve.low, curve.high).mean())
    return *np.mean(scores_hold, 0), np.mean(curve_holds)


def coverage(repeats=200):
    _print_scores(repeats)

    rows = []
    for errors, size in product(["normal", "growing", "log-normal"], [40, 200, 1000]):
        rows.append([errors, size, *_percents(simulate_band(errors, size, repeats // 2))])
    print_table("Coverage of a 90% prediction band, in %", ["Errors", "Rows", "All", "Bottom third", "Top third"], rows)

    rows = []
    for share, boldness, size in [(0.45, 1, 61), (0.45, 3, 61), (0.05, 1, 200), (0.15, 3, 1000)]:
        shares = simulate_calibration(share, boldness, size, 2 * repeats)
        rows.append([f"{share:.0%}", boldness, size, *_percents(shares)])
    header = ["Positive", "Logits times", "Rows", "Slope", "Intercept", "Curve"]
    print_table("Coverage of the calibration intervals, in %", header, rows)


def _print_scores(repeats):
    results = {}
    for world in worlds():
        for (name, _), (share, given, _) in simulate(world, SIZES, repeats).items():
            if given >= repeats / 4:  # fewer say little about their coverage
                results.setdefault(world.family, {}).setdefault(name, []).append(100 * share)
    title = f"Mean (lowest) coverage in %, over worlds of {repeats:,} test sets of each size in {SIZES}"
    for names in [CLASS_METRICS, NUMBER_METRICS]:
        families = [family for family in results if names[0] in results[family]]
        rows = [[name, *(_summary(results[family].get(name)) for family in families)] for name in names]
        print_table(title, ["", *families], rows)


def _summary(shares):
    return f"{np.mean(shares):.0f} ({min(shares):.0f})" if shares else "none given"


def _percents(shares):
    return [f"{100 * share:.1f}" for share in shares]


if __name__ == "__main__":
    coverage()
