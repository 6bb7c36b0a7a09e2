"""`experiment=tuned` beside CatBoost, bagged LightGBM and a linear model, on held-out rows."""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

import deltasweep
from benchmarks.measure import print_table
from benchmarks.peers.trees import PEERS

CLASSES = ["credit_g", "vehicle", "churn", "hypothyroid", "california_binary", "phoneme", "hpc_jobs", "orange_juice"]
NUMBERS = ["concrete", "insurance", "ames", "diamonds"]
UNSEEN = ["phoneme", "hpc_jobs", "orange_juice", "diamonds"]  # played no part in choosing the recipe
FOR_GAINS = ["credit_g", "vehicle", "churn", "hypothyroid", "concrete", "insurance"]
WITHOUT = {
    "the blend": {"evaluate.blend": False},
    "the bag": {"train.bag": False},
    "learnt scales": {"model.scales": False},
    "linear pieces": {"encode.bins": 0},
    "dropout": {"train.dropout": 0},
    "decoupled decay": {"train.weight_decay": 0},
}


def ours(X, y, X_test, has_classes, preset="tuned", settings=()):
    settings = {"split.test_size": 0, "device": "cpu", **dict(settings)}
    model = deltasweep.train(X.assign(target=y), preset=preset, settings=settings, track=False).model
    predicted = model.predict(X_test)
    return predicted.drop(columns="prediction").to_numpy() if has_classes else predicted.prediction


def held_out_runs(path, has_classes, contenders, seeds):
    """A row for each split and contender. None of them sees the held-out 35%."""
    warnings.simplefilter("ignore")
    X = pd.read_csv(path)
    y = X.pop("target")
    if has_classes:
        y = pd.Series(pd.factorize(y, sort=True)[0])
    rows = []
    for seed in seeds:
        parts = train_test_split(X, y, test_size=0.35, stratify=y if has_classes else None, random_state=seed)
        X_train, X_test, y_train, y_test = parts
        for name, contender in contenders.items():
            wall, cpu = time.perf_counter(), time.process_time()
            said = contender(X_train, y_train, X_test, has_classes)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            loss = log_loss(y_test, said) if has_classes else root_mean_squared_error(y_test, said)
            rows.append({"table": path.stem, "name": name, "split": seed, "loss": loss, "wall": wall, "cpu": cpu})
    return rows


def measure(folder, tables, contenders, splits):
    rows = []
    for table in tables:
        rows += held_out_runs(folder / f"{table}.csv", table in CLASSES, contenders, range(splits))
        print(f"{table} is done", flush=True)
    return pd.DataFrame(rows).groupby(["table", "name"], sort=False).mean().unstack(sort=False)


def loss_cells(losses):
    """The lowest is bold."""
    texts = [f"{loss:.4f}" if loss < 1 else f"{loss:.3f}" if loss < 100 else f"{loss:.0f}" for loss in losses]
    return [f"**{text}**" if loss == losses.min() else text for loss, text in zip(losses, texts, strict=True)]


def geometric_mean(ratios):
    return np.exp(np.log(ratios).mean())


def against_the_trees(folder, splits):
    found = measure(folder, CLASSES + NUMBERS, {"tuned": ours, **PEERS}, splits)
    losses = found["loss"]
    behind = losses.tuned / losses[list(PEERS)].min(axis=1) - 1
    rows = []
    for table, row in losses.iterrows():
        seconds = [f"{found[clock][name][table]:.1f}" for clock in ("wall", "cpu") for name in ("tuned", "CatBoost")]
        rows.append([table + " (unseen)" * (table in UNSEEN), *loss_cells(row), f"{behind[table]:+.1%}", *seconds])
    header = ["", *losses, "over the best peer", "tuned s", "CatBoost s", "tuned CPU s", "CatBoost CPU s"]
    print_table(f"Log loss or RMSE, the mean of {splits} splits", header, rows)

    subsets = {"all 12": losses.index, "the 8 seen": losses.index.drop(UNSEEN), "the 4 unseen": UNSEEN}
    rows = []
    for name, tables in subsets.items():
        part = losses.loc[tables]
        ranks = part.rank(axis=1).mean()
        ratios = [f"{geometric_mean(part.tuned / part[peer]):.3f}" for peer in PEERS]
        rows.append([name, *ratios, " / ".join(f"{rank:.2f}" for rank in ranks), f"{(behind[tables] <= 0.03).sum()}"])
    header = ["", *(f"over {peer}" for peer in PEERS), f"mean rank: {' / '.join(losses)}", "within 3% of the best peer"]
    print_table("The loss of tuned, as a geometric mean", header, rows)
    print(
        f"\nThe median of tuned's time over CatBoost's: {(found['wall'].tuned / found['wall'].CatBoost).median():.2f}"
    )


def what_each_part_gains(folder, splits):
    bare = {"evaluate.baselines": [], "threads": 1}
    contenders = {
        "tuned": partial(ours, settings=bare),
        "`experiment=best`": partial(ours, preset="best", settings=bare),
    }
    contenders |= {f"without {name}": partial(ours, settings=bare | keys) for name, keys in WITHOUT.items()}
    found = measure(folder, FOR_GAINS, contenders, splits)
    rows = []
    for name in list(contenders)[1:]:
        ratios, cpu = (found[column][name] / found[column].tuned for column in ("loss", "cpu"))
        worst = f"{ratios.max() - 1:+.1%} ({ratios.idxmax()})"
        rows.append([name, f"{geometric_mean(ratios) - 1:+.1%}", worst, f"{cpu.median():.1f}"])
    print_table(f"Beside tuned, on {splits} split(s)", ["", "loss", "on the worst table", "times the CPU time"], rows)
