"""`experiment=tuned` on the time to an event, beside Cox regression, a survival forest and boosted Cox trees."""

import hashlib
import inspect
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import deltasweep
from benchmarks.held_out import RANDOM_ROWS, geometric_mean
from benchmarks.measure import print_table
from benchmarks.peers import cohorts
from benchmarks.peers.cohorts import PEERS

FILES = {
    "lung": "survival/lung.csv",
    "gbsg": "survival/gbsg.csv",
    "flchain": "survival/flchain.csv",
    "heart_failure": "heart_failure_thousands.csv",
}
BUNDLED = {
    "whas500": "load_whas500",
    "veterans": "load_veterans_lung_cancer",
    "aids": "load_aids",
}  # in scikit-survival
TABLES = [*FILES, *BUNDLED, "rossi"]


def read(folder, table):
    """With the columns time and event."""
    if table in FILES:
        return pd.read_csv(folder / FILES[table], thousands=",").rename(columns={"DEATH_EVENT": "event"})
    if table == "rossi":
        from lifelines.datasets import load_rossi

        return load_rossi().rename(columns={"week": "time", "arrest": "event"})
    from sksurv import datasets

    X, y = getattr(datasets, BUNDLED[table])()
    event, times = (y[name] for name in y.dtype.names)
    return X.astype(dict.fromkeys(X.select_dtypes("category"), str)).assign(time=times, event=event.astype(int))


def ours(train, test, horizons, **options):
    settings = {"data.event": "event", "evaluate.horizons": horizons, **RANDOM_ROWS, "device": "cpu"}
    options = {"preset": "tuned"} | options | {"settings": settings | options.get("settings", {})}
    model = deltasweep.train(train, target="time", track=False, **options).model
    return model.predict(test).drop(columns="prediction").to_numpy()


def theirs(name, train, test, horizons, cache):
    """A cached result serves only the same rows, horizons and code."""
    key = hashlib.sha256(repr([name, horizons, train.to_csv(), test.to_csv(), inspect.getsource(cohorts)]).encode())
    file = cache / f"{key.hexdigest()[:20]}.npy"
    if not file.exists():
        X, X_test = (rows.drop(columns=["time", "event"]) for rows in (train, test))
        cache.mkdir(parents=True, exist_ok=True)
        np.save(file, PEERS[name](X, structured(train), X_test, horizons))
    return np.load(file)


def structured(rows):
    return np.array(list(zip(rows.event == 1, rows.time, strict=True)), [("event", bool), ("time", float)])


def splits_of(frame, splits):
    """Training rows, the held-out 30%, and the quartiles of the training rows' event times as horizons."""
    for seed in range(splits):
        train, test = train_test_split(frame, test_size=0.3, stratify=frame.event, random_state=seed)
        yield train, test, np.quantile(train.time[train.event == 1], [0.25, 0.5, 0.75], method="lower").tolist()


def brier(frame, test, horizons, risks):
    """By scikit-survival, with the chance of being followed taken from all the rows."""
    from sksurv.metrics import brier_score

    # Ending follow-up just after the last horizon changes no score, and keeps every weight defined.
    end = horizons[-1] + 1
    cut = test.assign(event=test.event * (test.time < end), time=test.time.clip(upper=end))
    return brier_score(structured(frame), structured(cut), 1 - risks, horizons)[1].mean()


def against_the_peers(folder, tables, splits, cache):
    warnings.simplefilter("ignore")
    rows = []
    for table in tables:
        frame = read(folder, table)
        for train, test, horizons in splits_of(frame, splits):
            started = time.process_time()
            risks = {"tuned": ours(train, test, horizons)}
            seconds = time.process_time() - started
            risks |= {name: theirs(name, train, test, horizons, cache) for name in PEERS}
            scores = {name: brier(frame, test, horizons, each) for name, each in risks.items()}
            rows.append({"table": table, "rows": len(frame), "seconds": seconds, **scores})
        print(f"{table} is done", flush=True)

    found = pd.DataFrame(rows).groupby("table", sort=False).mean()
    scores = found[["tuned", *PEERS]]
    behind = scores.tuned / scores[list(PEERS)].min(axis=1) - 1
    rows = []
    for table, row in scores.iterrows():
        cells = [f"**{score:.4f}**" if score == row.min() else f"{score:.4f}" for score in row]
        rows.append(
            [table, f"{found.rows[table]:,.0f}", *cells, f"{behind[table]:+.1%}", f"{found.seconds[table]:.1f}"]
        )
    header = ["", "rows", *scores, "over the best peer", "tuned CPU s"]
    print_table(f"Brier score, the mean of {splits} splits", header, rows)

    parts = {"the files": scores[scores.index.isin(FILES)], "the others": scores[~scores.index.isin(FILES)]}
    rows = [
        [name, *(f"{geometric_mean(part.tuned / part[peer]):.3f}" for peer in PEERS)]
        for name, part in parts.items()
        if len(part)
    ]
    print_table("The Brier score of tuned, as a geometric mean", ["", *(f"over {peer}" for peer in PEERS)], rows)
