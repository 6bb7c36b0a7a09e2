"""`experiment=tuned` beside scikit-learn's classifiers at their defaults, by nested cross-validation."""

import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from deltasweep.study.board import Entry
from deltasweep.study.cohort import Cohort
from deltasweep.study.trainer import Trainer
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neural_network import MLPClassifier

from benchmarks.measure import print_table
from benchmarks.tables import read, tables
from deltasweep.config import CONF
from deltasweep.data.encoding import fit_encoder
from deltasweep.data.splits import split
from deltasweep.jobs import Job
from deltasweep.settings import EncodeSettings, SplitSettings

PEERS = {
    "logistic": LogisticRegression,
    "forest": RandomForestClassifier,
    "boosting": HistGradientBoostingClassifier,
    "MLP": MLPClassifier,
}
MOST_ROWS = 10_000  # of a larger table, the first ones


def tuned_jobs():
    """The preset's own sweep, as Hydra composes it."""
    with initialize_config_dir(str(CONF), version_base="1.3"):
        swept = compose("train", ["experiment=tuned"], return_hydra_config=True).hydra.sweeper.params
        points = product(*([f"{key}={value}" for value in values.split(",")] for key, values in swept.items()))
        return [Job.of(OmegaConf.to_container(compose("train", ["experiment=tuned", *point]))) for point in points]


def rows_of(dataset, rows):
    groups = pd.factorize(dataset.groups[rows])[0]
    return replace(dataset, features=dataset.features.iloc[rows], labels=dataset.labels[rows], groups=groups)


def folds_of(dataset):
    return split(dataset.labels, dataset.groups, dataset.target.classes, SplitSettings(test_size=0), seed=0)


def probabilities(jobs, train, test):
    """Each contender sees the outer training rows alone. The preset makes its own inner folds of them."""
    results = Trainer(dict.fromkeys(jobs, Cohort(train, folds_of(train)))).train(jobs)
    winner = min((Entry("", job, outcome) for block in results for job, outcome in block), key=Entry.order)
    yield "tuned", winner.outcome.model.probabilities(test.features)
    encoder = fit_encoder(train.features, EncodeSettings())
    x, x_test = (encoder.encode(part.features).astype(float) for part in (train, test))
    for name, peer in PEERS.items():
        with warnings.catch_warnings(action="ignore"):
            yield name, peer(random_state=0).fit(x, train.labels).predict_proba(x_test)


def quality(scratch, folder):
    jobs, scores = tuned_jobs(), []
    for table, settings in tables(folder, scratch):
        dataset = rows_of(read(settings), slice(MOST_ROWS))
        for held_out in folds_of(dataset).held_out[1:]:
            train, test = rows_of(dataset, ~held_out), rows_of(dataset, held_out)
            for name, p in probabilities(jobs, train, test):
                auc = roc_auc_score(test.labels, p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr")
                scores.append({"table": table, "name": name, "log loss": log_loss(test.labels, p), "AUC": auc})
        print(f"{table} is done", flush=True)

    for metric, sign in (("log loss", 1), ("AUC", -1)):
        means = pd.DataFrame(scores).pivot_table(metric, "table", "name", sort=False)
        rows = [
            [table, *(f"**{value:.3f}**" if sign * value == (sign * row).min() else f"{value:.3f}" for value in row)]
            for table, row in means.iterrows()
        ]
        rows.append(["mean rank", *(f"{rank:.2f}" for rank in (sign * means).rank(axis=1).mean())])
        print_table(f"Outer-fold {metric}", ["", *means], rows)
        if sign > 0:
            ratios = means.tuned / means[list(PEERS)].min(axis=1)
            behind = ", ".join(f"{table} ({ratio - 1:.1%})" for table, ratio in ratios[ratios > 1.02].items())
            print(
                f"\nWithin 2% of the best peer, or better: {np.sum(ratios <= 1.02)} of {len(ratios)}. Behind: {behind}"
            )
