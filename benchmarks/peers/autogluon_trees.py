"""AutoGluon's `best_quality` with its tree models, for 60 seconds on one core.

It needs older libraries than we do, so it is a script for another Python: FOLDER holds train.csv and test.csv, and
gets said.csv. Usage: python -I autogluon_trees.py FOLDER classes|number
"""

import sys
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor

folder, has_classes = Path(sys.argv[1]), sys.argv[2] == "classes"
train, test = pd.read_csv(folder / "train.csv"), pd.read_csv(folder / "test.csv")
kind_of_classes = "binary" if train.target.nunique() == 2 else "multiclass"
predictor = TabularPredictor(
    "target",
    problem_type=kind_of_classes if has_classes else "regression",
    eval_metric="log_loss" if has_classes else "root_mean_squared_error",
    path=str(folder / "models"),
    verbosity=0,
)
predictor.fit(
    train,
    presets="best_quality",
    included_model_types=["GBM", "CAT", "XGB", "RF", "XT"],
    time_limit=60,
    num_cpus=1,
    ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},  # this and the next keep it from Ray
    ds_args={"memory_safe_fits": False},
)
said = predictor.predict_proba(test) if has_classes else predictor.predict(test)
said.to_csv(folder / "said.csv", index=False)
