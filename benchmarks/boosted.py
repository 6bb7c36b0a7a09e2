"""The losses of `experiment=tuned` beside those of boosted trees, AutoGluon and a linear model."""

from functools import partial

import pandas as pd

from benchmarks.held_out import Table, geometric_mean, loss_cells, means, ours, runs_of, said_by, study
from benchmarks.measure import print_table
from benchmarks.peers.trees import PEERS, autogluon

CLASSES = [
    *("credit_g", "vehicle", "churn", "hypothyroid", "california_binary", "phoneme", "hpc_jobs", "orange_juice"),
    *("more/chess", "more/ionosphere", "more/marketing", "more/optdigits", "more/saheart"),
    *("more/australian", "more/satimage", "more/splice"),
]
NUMBERS = [
    *("concrete", "insurance", "ames", "diamonds"),
    *("more/communities", "more/compactiv", "more/skillcraft", "more/casp"),
]
# These played no part in choosing the recipe.
UNSEEN = ["phoneme", "hpc_jobs", "orange_juice", "australian", "satimage", "splice", "diamonds", "casp"]
AUTOGLUON_SPLITS = 2  # each takes a minute on every table
FOR_GAINS = ["credit_g", "vehicle", "churn", "hypothyroid", "concrete", "insurance"]
WITHOUT = {
    "the bag": {"train.bag": False},
    "learnt scales": {"model.scales": False},
    "linear pieces": {"encode.bins": 0},
    "dropout": {"train.dropout": 0},
    "decoupled decay": {"train.weight_decay": 0},
}
BARE = {"evaluate.baselines": []}  # the baselines do not change the model


def tables_in(folder):
    return [Table(folder / f"{name}.csv", name in CLASSES) for name in CLASSES + NUMBERS]


def tuned_runs(table, seed):
    """The losses of the delivered model, of the blend, and of the one configuration that cross-validation prefers."""
    X, X_test, y, y_test = table.split(seed)
    result = study(X, y, table.has_classes, settings=BARE)
    (ranking,) = result.ranking.rankings()
    models = {
        "tuned": result.model,
        "blend": ranking.blends[0].outcome.model,
        "single": ranking.trials[0].outcome.model,
    }
    losses = {name: table.loss(y_test, said_by(model, X_test, table.has_classes)) for name, model in models.items()}
    return [{"table": table.name, "name": name, "split": seed, "loss": loss} for name, loss in losses.items()]


def against_the_trees(folder, splits, cache):
    tables = tables_in(folder)
    automl = {"AutoGluon": partial(autogluon, cache / "autogluon")}
    runs = pd.concat(
        [
            pd.DataFrame([run for table in tables for seed in range(splits) for run in tuned_runs(table, seed)]),
            runs_of(PEERS, tables, splits, cache / "trees.csv"),
            runs_of(automl, tables, min(splits, AUTOGLUON_SPLITS), cache / "trees.csv"),
            runs_of({"best": partial(ours, preset="best", settings=BARE)}, tables, 1),
        ]
    )

    def ratios(one, other):
        """By table, on the splits that both have."""
        both = runs[runs.name.isin([one, other]) & runs.split.isin(runs.split[runs.name == other])]
        return means(both)[one] / means(both)[other]

    losses = means(runs)[["tuned", *PEERS]]
    gaps = {
        "over the better trees": losses.tuned / losses[["CatBoost", "LightGBM"]].min(axis=1),
        "over AutoGluon": ratios("tuned", "AutoGluon"),
        "blend over single": ratios("blend", "single"),
    }
    rows = [
        [name + " (unseen)" * (name in UNSEEN), *loss_cells(row), *(f"{gap[name] - 1:+.1%}" for gap in gaps.values())]
        for name, row in losses.iterrows()
    ]
    print_table(f"Log loss or RMSE, the mean of {splits} splits", ["", *losses, *gaps], rows)

    compared = {f"`tuned` over {peer}": ratios("tuned", peer) for peer in [*PEERS, *automl]}
    compared["the blend over the single"] = ratios("blend", "single")
    compared["`best` over `tuned`"] = 1 / ratios("tuned", "best")
    subsets = {"all 24": losses.index, "the 16 seen": losses.index.drop(UNSEEN), "the 8 unseen": UNSEEN}
    rows = [
        [name, *(f"{geometric_mean(by_table[names]):.3f}" for names in subsets.values())]
        for name, by_table in compared.items()
    ]
    print_table("Ratios of losses, as geometric means", ["", *subsets], rows)


def what_each_part_gains(folder, splits):
    contenders = {"tuned": partial(ours, settings=BARE)}
    contenders |= {f"without {name}": partial(ours, settings=BARE | keys) for name, keys in WITHOUT.items()}
    losses = means(runs_of(contenders, [table for table in tables_in(folder) if table.name in FOR_GAINS], splits))
    rows = []
    for name in list(contenders)[1:]:
        ratios = losses[name] / losses.tuned
        rows.append([name, f"{geometric_mean(ratios) - 1:+.1%}", f"{ratios.max() - 1:+.1%} ({ratios.idxmax()})"])
    print_table(f"Beside tuned, on {splits} split(s)", ["", "loss", "on the worst table"], rows)
