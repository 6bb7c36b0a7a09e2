"""What an analyst would run on a table. Each returns the probabilities or the values of the test rows."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def text_columns(X):
    return list(X.select_dtypes(exclude="number"))


def said(model, X, has_classes):
    return model.predict_proba(X) if has_classes else model.predict(X)


def catboost(X, y, X_test, has_classes, threads=-1):
    """At its defaults, with its own handling of categories and gaps."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = text_columns(X)
    X, X_test = (rows.astype(dict.fromkeys(text, str)).fillna(dict.fromkeys(text, "")) for rows in (X, X_test))
    kind = CatBoostClassifier if has_classes else CatBoostRegressor
    model = kind(verbose=False, allow_writing_files=False, thread_count=threads)
    return said(model.fit(X, y, cat_features=text), X_test, has_classes)


def bagged_lightgbm(X, y, X_test, has_classes, threads=None):
    """The mean of five folds' models, each stopped early on its fold."""
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    both = pd.concat([X, X_test]).astype(dict.fromkeys(text_columns(X), "category"))
    both.columns = [f"x{n}" for n in range(both.shape[1])]
    X, X_test = both[: len(X)], both[len(X) :]
    outputs = []
    for train, held in (StratifiedKFold if has_classes else KFold)(5, shuffle=True, random_state=0).split(X, y):
        kind = LGBMClassifier if has_classes else LGBMRegressor
        model = kind(n_estimators=2000, learning_rate=0.05, verbose=-1, n_jobs=threads)
        stop = early_stopping(50, verbose=False)
        model.fit(X.iloc[train], y.iloc[train], eval_set=[(X.iloc[held], y.iloc[held])], callbacks=[stop])
        outputs.append(said(model, X_test, has_classes))
    return np.mean(outputs, 0)


def linear(X, y, X_test, has_classes):
    """Logistic or ridge regression, with the penalty chosen by cross-validation."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    logistic = LogisticRegressionCV(Cs=np.logspace(-3, 3, 7), scoring="neg_log_loss", max_iter=1000)
    model = make_pipeline(encoder, logistic if has_classes else RidgeCV(np.logspace(-3, 3, 13)))
    return said(model.fit(X, y), X_test, has_classes)


def autogluon(python, X, y, X_test, has_classes):
    """`python` is that of an environment with AutoGluon."""
    script = Path(__file__).with_name("autogluon_trees.py")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        X.assign(target=y).to_csv(folder / "train.csv", index=False)
        X_test.to_csv(folder / "test.csv", index=False)
        subprocess.run([python, "-I", script, folder, "classes" if has_classes else "number"], check=True)
        outputs = pd.read_csv(folder / "said.csv").to_numpy()
    return outputs / outputs.sum(1, keepdims=True) if has_classes else outputs  # they sum to 1 only in float32


def behind_skrub(trees, X, y, X_test, has_classes):
    """With the columns as TableVectorizer codes them at its defaults, and on one thread."""
    from skrub import TableVectorizer

    vectorizer = TableVectorizer()
    return trees(vectorizer.fit_transform(X, y), y, vectorizer.transform(X_test), has_classes, threads=1)


BEHIND_SKRUB = {"CatBoost": partial(behind_skrub, catboost), "LightGBM": partial(behind_skrub, bagged_lightgbm)}
PEERS = {"CatBoost": catboost, "LightGBM": bagged_lightgbm, "linear": linear}
