"""GridSearchCV on all cores, with MLflow's autolog. It keeps no curves, and only the best model."""

import sys

import mlflow
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from benchmarks.peers import heart
from benchmarks.peers.networks import mlp_classifier

if __name__ == "__main__":
    rates, lambdas = ([float(value) for value in values.split(",")] for values in sys.argv[1:])
    X, X_test, y, y_test = heart.split()
    mlflow.sklearn.autolog(max_tuning_runs=None, serialization_format="cloudpickle", silent=True)
    pipeline = Pipeline([("encode", heart.encoder()), ("network", mlp_classifier())])
    grid = {"network__learning_rate_init": rates, "network__alpha": lambdas}
    with mlflow.start_run():
        search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=heart.FOLDS, n_jobs=-1).fit(X, y)
        mlflow.log_metrics({"cv_log_loss": -search.best_score_, "test_log_loss": -search.score(X_test, y_test)})
