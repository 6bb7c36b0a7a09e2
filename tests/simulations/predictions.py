"""Simulated predictions whose truth is known."""

from functools import partial

import numpy as np
from scipy.special import softmax

from deltasweep.metrics.predictions import Predictions
from deltasweep.metrics.smoothing import smooth_band

ERRORS = {
    "normal": lambda random, x: random.normal(size=len(x)),
    "growing": lambda random, x: random.normal(size=len(x)) * np.exp(x / 3),
    "skewed": lambda random, x: random.exponential(size=len(x)) - 1,
    "Student 5": lambda random, x: random.standard_t(5, len(x)),
    "Student 3": lambda random, x: random.standard_t(3, len(x)),
    "log-normal": lambda random, x: random.lognormal(size=len(x)) - np.exp(0.5),
    "outliers": lambda random, x: (
        random.normal(0, 0.1, len(x)) + random.uniform(1, 3, len(x)) * (random.random(len(x)) < 0.09)
    ),
    "step": lambda random, x: random.normal(size=len(x)) * np.where(x > 0, 5, 1),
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


def simulate_band(errors, size, repeats):
    """The mean coverage of a 90% prediction band: overall, and in the bottom and top thirds of the predictions."""
    random = np.random.default_rng(0)
    new = numbers(random, 30_000, errors, 1)
    new = new.take(np.argsort(new.outputs[:, 0]))
    predicted = new.outputs[:, 0]
    inside = np.zeros(len(new))
    for _ in range(repeats):
        knots, half_widths = smooth_band(numbers(random, size, errors, 1), 0.9)
        inside += np.abs(new.truth - predicted) <= np.interp(predicted, knots, half_widths)
    bottom, _, top = np.split(inside / repeats, 3)
    return inside.mean() / repeats, bottom.mean(), top.mean()
