"""Settings that spoil a fit, settings that do not, and tables to try them on."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from deltasweep.candidates.baselines import BaselineFits
from deltasweep.candidates.fit import Fit
from deltasweep.candidates.leaderboard import Ranking
from deltasweep.checks.fit import diagnose, is_poor
from deltasweep.data.reading.table import table_of
from deltasweep.executors.threads import ThreadExecutor, finished
from deltasweep.settings.jobs import Job, Jobs
from deltasweep.study.loading import load
from deltasweep.study.splitting import split
from deltasweep.study.training import train

ADAM = {"train.optimizer": "adam", "train.epochs": 100}
RELU = {"model.activation": "relu", "model.hidden": [32, 16]}
TOO_FAST = ("dead_units", "saturated_units", "exploding_gradient")  # one fault, which shows in several ways
PLANTED = {
    "ReLU, Adam at lr 1": (RELU | ADAM | {"train.lr": 1}, TOO_FAST),
    "SiLU, Adam at lr 2": (RELU | ADAM | {"train.lr": 2, "model.activation": "silu"}, TOO_FAST),
    "sigmoid, Adam at lr 5": (ADAM | {"train.lr": 5, "model.hidden": [16, 16]}, TOO_FAST),
    "tanh at lr 8": ({"train.lr": 8, "model.activation": "tanh", "train.epochs": 100}, TOO_FAST),
    "one neuron at lr 40": ({"train.lr": 40, "model.hidden": [], "train.epochs": 100}, TOO_FAST),
    "8 sigmoid layers": ({"model.hidden": [8] * 8}, ("vanishing_gradient",)),
    "4 sigmoid layers": ({"model.hidden": [16] * 4}, ("vanishing_gradient",)),
    "lr 0.001": ({"train.lr": 0.001}, ("too_few_steps",)),
    "2 sigmoid layers at lr 0.003": ({"model.hidden": [32, 32], "train.lr": 0.003}, ("too_few_steps",)),
    "5 epochs": ({"train.epochs": 5}, ("too_few_steps",)),
    "Adam at lr 0.00001": (RELU | ADAM | {"train.lr": 1e-5}, ("too_few_steps",)),
    "lambda 300": ({"train.l2_lambda": 300}, ("heavy_penalty",)),
    "tanh from zeros": ({"model.init": "zeros", "model.activation": "tanh"}, ("equal_units",)),
}
HEALTHY = {
    "the defaults": {},
    "one neuron": {"model.hidden": []},
    "ReLU, Adam, patience": RELU | ADAM | {"train.lr": 0.01, "train.patience": 10},
    "GELU, dropout": RELU | {"model.activation": "gelu", "train.dropout": 0.2, "train.lr": 0.1, "train.epochs": 100},
    "tanh, mini-batches": {"model.activation": "tanh", "train.batch_size": 64, "train.epochs": 30, "train.lr": 0.1},
    "ReLU that overfits": RELU | ADAM | {"train.lr": 0.01, "train.l2_lambda": 0},
}


def table(kind, seed):
    """Of a random size, with a signal of random strength that is partly not linear."""
    random = np.random.default_rng(seed)
    rows, columns = random.integers(150, 500), random.integers(4, 14)
    x = random.normal(size=(rows, columns))
    x[:, -1] = np.exp(x[:, -1])
    outputs = 4 if kind == "four classes" else 2
    signal = x[:, :-1] @ random.normal(size=(columns - 1, outputs))
    signal = signal / signal.std() + 0.5 * np.outer(x[:, 0] * x[:, 1], random.normal(size=outputs))
    signal *= 0 if kind == "noise" else random.uniform(1.5, 3)
    if kind == "a number":
        target = signal[:, 0] + random.normal(size=rows)
    else:
        target = (softmax(signal, 1).cumsum(1) < random.random((rows, 1))).sum(1)
    return pd.DataFrame(x).add_prefix("x").assign(target=target)


class Study:
    """Trains on one table, whose baselines are fitted once."""

    def __init__(self, frame):
        self._frame, self._baselines = frame, None

    def of(self, keys):
        """The loss on the test rows, and the diagnosis. A run that diverges has a message of its own."""
        config = {"model": {}, "train": {}, "evaluate": {"test": "all"}, "threads": 1}
        for key, value in keys.items():
            section, name = key.split(".")
            config[section][name] = value
        jobs = Jobs([Job.of(config)])
        splits = split(load(lambda data: table_of(self._frame, data), jobs, ()), jobs, ())
        trial = train(splits, jobs, ThreadExecutor(), ())[splits.trial_of(jobs.listed[0]).key]
        if trial.outcome.failure:
            return np.inf, None
        if not self._baselines:
            self._baselines = finished(BaselineFits(trial.data, trial.settings, to_deliver=False)).scored(
                trial.settings
            )
        fit = Fit(Ranking([trial], []), self._baselines, jobs)
        return trial.outcome.metrics[f"test_{trial.data.task.loss}"], diagnose(fit) if is_poor(fit) else None
