import subprocess
import sys

import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from deltasweep import NetworkClassifier
from deltasweep.settings import ModelSettings, TrainSettings


@parametrize_with_checks([NetworkClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_and_a_grid_search():
    iris = load_iris()
    pipeline = make_pipeline(StandardScaler(), NetworkClassifier(optimizer="adam", patience=10, epochs=100))
    search = GridSearchCV(pipeline, {"networkclassifier__lr": [1e-5, 0.05]}, cv=3)
    search.fit(iris.data, iris.target_names[iris.target])
    assert search.best_params_ == {"networkclassifier__lr": 0.05} and search.best_score_ > 0.9
    assert search.predict(iris.data[:1]).tolist() == ["setosa"]


def test_its_arguments_are_the_model_and_train_keys():
    keys = vars(ModelSettings()) | vars(TrainSettings())
    assert NetworkClassifier().get_params() == keys | {"random_state": 0, "device": "auto"}
    with pytest.raises(ValueError, match="lr must be a number above 0"):
        NetworkClassifier(lr=-1).fit([[0], [1]], [0, 1])


def test_importing_it_starts_neither_hydra_nor_mlflow():
    code = "import sys; from deltasweep import NetworkClassifier; print({'hydra', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
