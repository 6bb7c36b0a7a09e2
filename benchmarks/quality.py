"""`experiment=tuned` beside scikit-learn's classifiers at their defaults, by nested cross-validation."""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neural_network import MLPClassifier

import deltasweep
from benchmarks.held_out import RANDOM_ROWS
from benchmarks.measure import print_table
from benchmarks.tables import read, tables
from deltasweep.data.columns import fit_encoder
from deltasweep.data.columns.base import TrainingRows
from deltasweep.data.splits import split
from deltasweep.data.targets.classification import ByClass
from deltasweep.settings import EncodeSettings, SplitSettings
from deltasweep.tasks import task_of

PEERS = {
    "logistic": LogisticRegression,
    "forest": RandomForestClassifier,
    "boosting": HistGradientBoostingClassifier,
    "MLP": MLPClassifier,
}
MOST_ROWS = 10_000  # of a larger table, the first ones


def probabilities(dataset, train, test):
    """Each contender sees the outer training rows alone. The preset makes its own inner folds of them."""
    features, labels = dataset.features, dataset.labels
    settings = {**RANDOM_ROWS, "device": "cpu", "evaluate.baselines": []}
    table = features.iloc[train].assign(target=labels[train])
    model = deltasweep.train(table, preset="tuned", settings=settings, track=False).model
    yield "tuned", model.predict(features.iloc[test]).drop(columns="prediction").to_numpy()
    targets = task_of(dataset.target).as_numbers(labels[train])
    rows = TrainingRows(dataset.schema, features.iloc[train], targets, np.ones(len(train)), dataset.groups[train])
    encoder = fit_encoder(rows, EncodeSettings())
    x, x_test = (encoder.encode(features.iloc[rows]).astype(float) for rows in (train, test))
    for name, peer in PEERS.items():
        yield name, peer(random_state=0).fit(x, labels[train]).predict_proba(x_test)


def quality(scratch, folder):
    warnings.simplefilter("ignore")
    scores = []
    for table, settings in tables(folder, scratch):
        dataset = read(settings)
        labels, groups = dataset.labels[:MOST_ROWS], pd.factorize(dataset.groups[:MOST_ROWS])[0]
        for held_out in split(ByClass(labels, groups, dataset.target.classes), SplitSettings(test_size=0), 0).held_out[
            1:
        ]:
            train, test = np.flatnonzero(~held_out), np.flatnonzero(held_out)
            for name, p in probabilities(dataset, train, test):
                auc = roc_auc_score(labels[test], p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr")
                scores.append({"table": table, "name": name, "log loss": log_loss(labels[test], p), "AUC": auc})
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
