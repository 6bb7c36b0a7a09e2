"""Small arrays for the engine's tests."""

from contextlib import contextmanager

import jaxtyping
import numpy as np

from deltasweep.network.last_layer import ClassLayer, NumberLayer
from deltasweep.settings import ModelSettings, Settings, TrainSettings
from deltasweep.training.rows import FoldArrays


@contextmanager
def shapes_unchecked():
    """Checking shapes costs far more than a small step, so tests that only repeat other tests' shapes go without."""
    jaxtyping.config.update("jaxtyping_disable", True)
    try:
        yield
    finally:
        jaxtyping.config.update("jaxtyping_disable", False)


def arrays_of(x, targets, classes=2, folds=0, final_fit=True):
    """Row n is held out in fold 1 + n % folds. With 0 classes the targets are numbers."""
    rows, inputs = x.shape
    numbers = tuple(range(0 if final_fit else 1, folds + 1))
    held_out = np.array([np.arange(rows) % max(folds, 1) == fold - 1 for fold in numbers])
    return FoldArrays(
        x=np.stack([x] * len(numbers)),
        widths=(inputs,) * len(numbers),
        training=~held_out,
        held_out=held_out,
        weights=np.ones(held_out.shape),
        targets=np.stack([targets] * len(numbers)),
        last_layer=ClassLayer(tuple("abcdef"[:classes])) if classes else NumberLayer(),
        folds=numbers,
        numbers=((0, inputs - 1),) * len(numbers),
    )


def random_rows(classes=2, folds=0, rows=41, inputs=5, dtype=np.float64, final_fit=True):
    random = np.random.default_rng(1)
    x = random.normal(size=(rows, inputs)).astype(dtype)
    scores = x @ random.normal(size=(inputs, classes or 1)) + random.normal(size=(rows, classes or 1))
    targets = scores.argmax(1) if classes else (scores[:, 0] - scores.mean()) / scores.std()
    return arrays_of(x, targets, classes, folds, final_fit)


def configuration(seed=0, **keys):
    """Settings from `model.` and `train.` keys without their prefixes. There are four hidden units unless told."""
    model = {"hidden": (4,)} | {key: keys.pop(key) for key in vars(ModelSettings()) if key in keys}
    return Settings(model=ModelSettings(**model), train=TrainSettings(**keys), seed=seed)
