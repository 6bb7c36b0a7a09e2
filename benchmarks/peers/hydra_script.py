"""The conventional script: Hydra's own launcher, autograd, batched MLflow calls, and a model for each run."""

import time
from functools import cache

import hydra
import mlflow
import numpy as np
import torch
from hydra.core.config_store import ConfigStore
from mlflow.entities import Metric, Param
from sklearn import metrics

from benchmarks.peers import heart
from benchmarks.peers.networks import autograd_loop

ConfigStore.instance().store("config", {"train": {"lr": 0.3, "l2_lambda": 1.0, "epochs": 300}, "seed": 0})


@cache
def prepared():
    """The five folds, then the final fit with the test rows. Encoded once for the whole sweep."""
    X, X_test, y, y_test = heart.split()
    parts = [(X.iloc[a], y.iloc[a], X.iloc[b], y.iloc[b]) for a, b in heart.FOLDS.split(X, y)]
    tensors = []
    for rows, labels, other_rows, other_labels in [*parts, (X, y, X_test, y_test)]:
        encoder = heart.encoder().fit(rows)
        arrays = encoder.transform(rows), labels.to_frame(), encoder.transform(other_rows), other_labels.to_frame()
        tensors.append([torch.tensor(np.asarray(array), dtype=torch.float32) for array in arrays])
    return tensors


def score(network, x, y):
    p, y = network(x).sigmoid().detach().numpy()[:, 0], y.numpy()[:, 0]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(y, p > 0.5, average="binary", zero_division=0)
    scores = {"accuracy": ((p > 0.5) == y).mean(), "log_loss": metrics.log_loss(y, p)}
    return scores | {"roc_auc": metrics.roc_auc_score(y, p), "precision": precision, "recall": recall, "f1": f1}


@hydra.main(None, "config", version_base="1.3")
def main(cfg):
    *folds, (x, y, x_test, y_test) = prepared()
    settings = cfg.train.lr, cfg.train.l2_lambda, cfg.train.epochs
    fits = [autograd_loop(*fold, *settings, seed=n) for n, fold in enumerate(folds, 1)]
    network, train_costs, _ = autograd_loop(x, y, [], [], *settings, seed=0)
    by_fold = [score(fit[0], *fold[2:]) for fit, fold in zip(fits, folds, strict=True)]
    final = {f"cv_{name}": np.mean([scores[name] for scores in by_fold]) for name in by_fold[0]}
    final |= {f"test_{name}": value for name, value in score(network, x_test, y_test).items()}
    curves = {"train_cost": train_costs, "val_cost": np.mean([fit[2] for fit in fits], 0)}

    now, epochs = int(time.time() * 1000), np.linspace(0, cfg.train.epochs - 1, 100).astype(int).tolist()
    points = [Metric(name, float(value), now, 0) for name, value in final.items()]
    points += [Metric(name, float(curve[epoch]), now, epoch) for name, curve in curves.items() for epoch in epochs]
    with mlflow.start_run() as run:
        params = [Param(f"train.{key}", str(value)) for key, value in cfg.train.items()]
        # The model goes first: logged after the metrics, MLflow would copy each of them over to it.
        mlflow.pytorch.log_model(network, name="model", pip_requirements=["torch"], serialization_format="pickle")
        mlflow.MlflowClient().log_batch(run.info.run_id, points, params)


if __name__ == "__main__":
    main()
