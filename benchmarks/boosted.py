"""The losses and times of `experiment=tuned` beside those of boosted trees, AutoGluon and a linear model."""

import statistics
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import pandas as pd

import deltasweep
from benchmarks.held_out import Table, geometric_mean, loss_cells, means, ours, runs_of, said_by, study
from benchmarks.measure import interleaved, print_table
from benchmarks.peers.trees import autogluon, bagged_lightgbm, fitted_catboost, for_catboost, linear, said

SMALL_CLASSES = [
    *("credit_g", "vehicle", "churn", "hypothyroid", "california_binary", "phoneme", "hpc_jobs", "orange_juice"),
    *("more/chess", "more/ionosphere", "more/marketing", "more/optdigits", "more/saheart"),
    *("more/australian", "more/satimage", "more/splice"),
]
SMALL_NUMBERS = [
    *("concrete", "insurance", "ames", "diamonds"),
    *("more/communities", "more/compactiv", "more/skillcraft", "more/casp"),
]
# These played no part in choosing the recipe.
UNSEEN = [
    *("phoneme", "hpc_jobs", "orange_juice", "australian", "satimage", "splice", "diamonds", "casp"),
    *("all of health_insurance", "all of diamonds"),
]
FOR_GAINS = ["credit_g", "vehicle", "churn", "hypothyroid", "concrete", "insurance"]
WITHOUT = {
    "the baselines": {"evaluate.blend_baselines": False},
    "learnt scales": {"model.scales": False},
    "linear pieces": {"encode.bins": 0},
}
ROWS_ONE_BY_ONE = 50


def small_tables(data):
    return [Table(data / f"quality/{name}.csv", name in SMALL_CLASSES) for name in SMALL_CLASSES + SMALL_NUMBERS]


def larger_tables(data, scratch):
    classes, numbers = ["letter", "health_insurance"], ["california", "casp", "diamonds"]
    frames = {name: pd.read_parquet(data / f"quality/medium/{name}.parquet") for name in classes + numbers}
    cardio = pd.read_csv(data / "cardio_train.csv", sep=";", index_col=0)
    frames["cardio"] = cardio.rename(columns={"cardio": "target"})
    for name, frame in frames.items():
        frame.to_csv(scratch / f"all of {name}.csv", index=False)
    return [Table(scratch / f"all of {name}.csv", name not in numbers) for name in frames]


def side_by_side(table, seed):
    """The loss, the seconds of training and the milliseconds for one row, of tuned and of CatBoost."""
    X, X_test, y, y_test = table.split(seed)
    has_classes = table.has_classes
    fits = {"tuned": lambda: study(X, y, has_classes).model, "CatBoost": lambda: fitted_catboost(X, y, has_classes)}
    seconds, models = interleaved(fits, repeats=1)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in models["tuned"].files().items():
            Path(folder, name).write_bytes(content)
        loaded = deltasweep.load(folder)
    trees, for_trees = partial(said, models["CatBoost"], has_classes=has_classes), for_catboost(X_test)
    outputs = {"tuned": said_by(loaded, X_test, has_classes), "CatBoost": trees(for_trees)}
    one_row = {"tuned": _one_row(loaded.predict, X_test), "CatBoost": _one_row(trees, for_trees)}
    run = {"table": table.name, "split": seed}
    return [
        run | {"name": name, "loss": table.loss(y_test, outputs[name]), "wall": seconds[name], "row": one_row[name]}
        for name in fits
    ]


def _one_row(predict, X):
    """The median milliseconds, with another row each time."""
    milliseconds = []
    with warnings.catch_warnings(action="ignore"):
        for row in [X[n : n + 1] for n in range(ROWS_ONE_BY_ONE)]:
            start = time.perf_counter()
            predict(row)
            milliseconds.append(1000 * (time.perf_counter() - start))
    return statistics.median(milliseconds)


def against_the_trees(tables, splits, cache, with_autogluon):
    """AutoGluon takes a minute on every table, so it gets the first split only."""
    X, _, y, _ = tables[0].split(0)
    study(X[:500], y[:500], tables[0].has_classes)  # so that no import is timed
    automl = {"AutoGluon": partial(autogluon, cache / "autogluon")} if with_autogluon else {}
    runs = pd.concat(
        [
            pd.DataFrame([run for table in tables for seed in range(splits) for run in side_by_side(table, seed)]),
            runs_of({"LightGBM": bagged_lightgbm, "linear": linear}, tables, splits, cache / "trees.csv"),
            runs_of(automl, tables, 1, cache / "trees.csv"),
        ]
    )

    def tuned_over(peer, of="loss"):
        """By table, on the splits that both have."""
        both = means(runs[runs.split.isin(runs.split[runs.name == peer])], of)
        return both.tuned / both[peer]

    losses, seconds = means(runs)[["tuned", "CatBoost", "LightGBM", "linear"]], means(runs, "wall")
    behind = {"over the better trees": losses.tuned / losses[["CatBoost", "LightGBM"]].min(axis=1)}
    behind |= {f"over {peer}": tuned_over(peer) for peer in automl}
    rows = [
        [
            name + " (unseen)" * (name in UNSEEN),
            *loss_cells(row),
            *(f"{ratios[name] - 1:+.1%}" for ratios in behind.values()),
            *(f"{seconds.loc[name, trained]:.1f}" for trained in ("tuned", "CatBoost")),
        ]
        for name, row in losses.iterrows()
    ]
    print_table(f"Log loss or RMSE, the mean of {splits} splits", ["", *losses, *behind, "tuned s", "CatBoost s"], rows)

    is_unseen = losses.index.isin(UNSEEN)
    subsets = {"all": losses.index, "seen": losses.index[~is_unseen], "unseen": losses.index[is_unseen]}
    rows = [
        [f"`tuned` over {peer}", *(f"{geometric_mean(tuned_over(peer)[names]):.3f}" for names in subsets.values())]
        for peer in [*losses.columns[1:], *automl]
    ]
    print_table("Ratios of losses, as geometric means", ["", *subsets], rows)

    rows = []
    for name, of in {"training, s": "wall", "one row, ms": "row"}.items():
        times, ratios = means(runs, of), tuned_over("CatBoost", of)
        figures = times.tuned.median(), times.CatBoost.median(), ratios.median(), ratios.min(), ratios.max()
        rows.append([name, *(f"{figure:.2f}" for figure in figures)])
    print_table("Medians over the tables", ["", "tuned", "CatBoost", "times CatBoost", "lowest", "highest"], rows)


def what_each_part_gains(data, splits):
    contenders = {"tuned": ours} | {f"without {name}": partial(ours, settings=keys) for name, keys in WITHOUT.items()}
    losses = means(runs_of(contenders, [table for table in small_tables(data) if table.name in FOR_GAINS], splits))
    rows = []
    for name in list(contenders)[1:]:
        ratios = losses[name] / losses.tuned
        rows.append([name, f"{geometric_mean(ratios) - 1:+.1%}", f"{ratios.max() - 1:+.1%} ({ratios.idxmax()})"])
    print_table(f"Beside tuned, on {splits} split(s)", ["", "loss", "on the worst table"], rows)
