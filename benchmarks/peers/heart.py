"""The heart table, split and encoded with scikit-learn into the same rows, folds and 22 inputs."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def split():
    """Training features, test features, training labels, test labels."""
    table = pd.read_csv(Path(__file__).parents[2] / "src/deltasweep/data/heart.csv")
    parts = train_test_split(np.arange(len(table)), test_size=0.2, stratify=table.target, random_state=0)
    train, test = (table.iloc[np.sort(rows)] for rows in parts)
    return train.drop(columns="target"), test.drop(columns="target"), train.target, test.target


def encoder():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    one_hot = OneHotEncoder(drop="if_binary", sparse_output=False)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot),
    )
