"""What an analyst would run on a table. Each returns the probabilities or the values of the test rows."""

import subprocess
import tempfile
import venv
from functools import cache, partial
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


def for_catboost(X):
    text = text_columns(X)
    return X.astype(dict.fromkeys(text, str)).fillna(dict.fromkeys(text, ""))


def fitted_catboost(X, y, has_classes, threads=-1):
    """At its defaults, with its own handling of categories and gaps."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if has_classes else CatBoostRegressor
    model = kind(verbose=False, allow_writing_files=False, thread_count=threads)
    return model.fit(for_catboost(X), y, cat_features=text_columns(X))


def catboost(X, y, X_test, has_classes, threads=-1):
    return said(fitted_catboost(X, y, has_classes, threads), for_catboost(X_test), has_classes)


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


@cache
def python_with_autogluon(environment):
    python = environment / "bin" / "python"
    venv.create(environment, symlinks=True, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-qr", Path(__file__).with_name("autogluon.txt")], check=True)
    return python


def autogluon(environment, X, y, X_test, has_classes):
    """`environment` is a folder for a Python of its own."""
    python, script = python_with_autogluon(environment), Path(__file__).with_name("autogluon_trees.py")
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
