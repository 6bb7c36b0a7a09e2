import numpy as np
import pytest
from arrays import shapes_unchecked
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from deltasweep.api.network_estimators import NetworkClassifier, NetworkRegressor
from deltasweep.settings import ModelSettings, TrainSettings


@parametrize_with_checks([NetworkClassifier(epochs=20, lr=2), NetworkRegressor(epochs=30)])
@shapes_unchecked()
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@shapes_unchecked()
def test_in_a_pipeline_and_a_grid_search():
    iris = load_iris()
    pipeline = make_pipeline(StandardScaler(), NetworkClassifier(optimizer="adam", patience=10, epochs=100))
    search = GridSearchCV(pipeline, {"networkclassifier__lr": [1e-5, 0.05]}, cv=3)
    search.fit(iris.data, iris.target_names[iris.target])
    assert search.best_params_ == {"networkclassifier__lr": 0.05} and search.best_score_ > 0.9
    assert search.predict(iris.data[:1]).tolist() == ["setosa"]


@pytest.mark.parametrize("unit", [1e-6, 1e9])
@shapes_unchecked()
def test_one_neuron_is_ridge_regression_in_any_unit_and_with_sample_weights(unit):
    x, y = load_diabetes(return_X_y=True)
    x, weights = StandardScaler().fit_transform(x[:, :4]), np.arange(len(x)) % 4
    ours = NetworkRegressor((), l2_lambda=50, epochs=80).fit(x, y * unit, weights)
    np.testing.assert_allclose(ours.predict(x), Ridge(alpha=50).fit(x, y * unit, weights).predict(x), rtol=1e-5)


def test_the_regressors_patience_picks_the_epoch_from_folds():
    x, y = load_diabetes(return_X_y=True)
    ours = NetworkRegressor(optimizer="adam", lr=0.1, patience=3).fit(StandardScaler().fit_transform(x), y)
    assert ours.epoch_ == ours.val_cost_.argmin() == len(ours.val_cost_) - 4


def test_the_arguments_are_the_model_and_train_keys():
    keys = vars(ModelSettings()) | vars(TrainSettings()) | {"random_state": 0, "device": "auto"}
    classifier, regressor = NetworkClassifier().get_params(), NetworkRegressor().get_params()
    assert (classifier.pop("cost"), regressor.pop("cost")) == ("cross_entropy", "squared_error")
    assert classifier.items() <= keys.items() and regressor.items() <= keys.items()
    of_a_study = {"bag", "time_limit", "refit", "start", "diagnostics"}
    assert set(keys) - set(classifier) - set(regressor) <= {"cost", *of_a_study}
    with pytest.raises(ValueError, match="lr must be a number above 0"):
        NetworkClassifier(lr=-1).fit([[0], [1]], [0, 1])
