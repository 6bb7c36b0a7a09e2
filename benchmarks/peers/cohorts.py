"""The peers for the time to an event, from scikit-survival. Each gives (row, horizon) risks."""

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def risks(model, X, y, X_test, horizons):
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False),
    )
    model.fit(encoder.fit_transform(X), y)
    remaining = model.predict_survival_function(encoder.transform(X_test), return_array=True)
    return 1 - remaining[:, np.searchsorted(model.unique_times_, horizons, "right") - 1]


def cox(*data):
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    return risks(CoxPHSurvivalAnalysis(alpha=1, ties="efron"), *data)


def forest(*data):
    """Leaves of 15 rows are the default of R's randomForestSRC."""
    from sksurv.ensemble import RandomSurvivalForest

    return risks(RandomSurvivalForest(100, min_samples_leaf=15, random_state=0), *data)


def boosted_cox(*data):
    from sksurv.ensemble import GradientBoostingSurvivalAnalysis

    trees = GradientBoostingSurvivalAnalysis(subsample=0.5, min_samples_leaf=10, random_state=0)
    return risks(trees, *data)


PEERS = {"Cox": cox, "forest": forest, "boosted Cox": boosted_cox}
