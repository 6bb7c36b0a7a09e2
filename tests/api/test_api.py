"""The Python API, on DataFrames as people have them."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
import support
import torch
from example_tables import awkward
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from sklearn import metrics as sk
from sklearn.model_selection import cross_val_score
from support import patients

import deltasweep
from deltasweep import Notice, TableClassifier, UserError
from deltasweep.portable.model import Model

SHORT = {"train.epochs": 30}
pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")


train = partial(support.train, **SHORT)


@pytest.mark.parametrize("repeats", [1, 2])
def test_the_scores_can_be_recomputed_from_the_predictions(repeats):
    frame = awkward()
    result = train(frame, {"split.repeats": repeats}, target="outcome")
    rows = result.predictions
    assert rows.index.equals(frame.index[rows.row - 1]) and set(rows.row) == set(range(1, 121))
    assert rows.label.fillna("").tolist() == frame.outcome.fillna("").iloc[rows.row - 1].tolist()

    def scores(part):
        truth, p = part.label == "yes", part.probability_yes
        return sk.accuracy_score(part.label, part.prediction), sk.log_loss(truth, p), sk.roc_auc_score(truth, p)

    names = ["accuracy", "log_loss", "roc_auc"]
    folds = [scores(part) for _, part in rows[rows.split == "train"].groupby("fold")]
    assert len(folds) == 5 * repeats
    assert [result.metrics[f"cv_{name}"] for name in names] == pytest.approx(np.mean(folds, 0))
    assert [result.metrics[f"test_{name}"] for name in names] == pytest.approx(scores(rows[rows.split == "test"]))


def test_two_threads_get_their_own_results_and_leave_no_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = [patients(seed=1), patients(seed=2)]
    alone = [train(frame).metrics for frame in frames]
    before = dict(os.environ), torch.get_num_threads(), list(warnings.filters), torch.get_rng_state().tolist()
    with ThreadPoolExecutor(2) as pool:
        assert [result.metrics for result in pool.map(train, frames)] == alone
    assert before == (dict(os.environ), torch.get_num_threads(), warnings.filters, torch.get_rng_state().tolist())
    assert not list(tmp_path.iterdir())


def test_it_works_inside_the_users_own_hydra(tmp_path):
    (tmp_path / "app.yaml").write_text("mine: 1")
    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert train(preset="single_neuron").model.parts[0].networks.layers[0][0].shape == (1, 1, 22)
        assert compose("app") == {"mine": 1}


def test_a_folders_defaults_leave_no_trace_in_hydra(tmp_path):
    (tmp_path / "train.yaml").write_text("model: {hidden: [3]}")
    assert train(config_dir=tmp_path).model.parts[0].networks.layers[0][0].shape == (1, 3, 22)
    assert "model" not in ConfigStore.instance().list("")


def test_a_search_and_a_winner_for_each_split():
    searched = train(settings={"search.trials": 3}, sweep={"train.lr": "interval(0.1,1)"})
    assert searched.leaderboard["train.lr"].between(0.1, 1).tolist() == [True] * 3
    apart = train(sweep={"seed": range(2)})
    assert apart.predictions.cohort.value_counts().to_dict() == {1: 303, 2: 303}
    with pytest.raises(UserError, match=r"fix split\.seed"):
        _ = apart.metrics


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"train.lrr": 1}}, "Did you mean train.lr?"),
        ({"settings": {"train.lr": -1}}, "train.lr must be"),
        ({"preset": "tunde"}, "Did you mean tuned?"),
        ({"sweep": {"train.lr": 0.1}}, "give a list"),
        ({"target": "${oc.env:HOME}"}, "names '${oc.env:HOME}'"),
        ({"frame": np.eye(3)}, "DataFrame or a path"),
        ({"frame": patients(), "target": patients().target}, "the name of a column"),
        ({"frame": patients(), "settings": {"data.path": "a.csv"}}, "both as a DataFrame and by data.path"),
        ({"sweep": {"seed": [0, 1]}, "settings": {"train.refit": "all"}}, "train.refit needs one winner"),
        ({"frame": "nothing.csv"}, "no file 'nothing.csv'"),
        ({"settings": {"tracking.register": "a"}}, "track=True"),
    ],
)
def test_a_fault_is_one_kind_of_value_error(options, message):
    with pytest.raises(UserError) as error:
        train(**options)
    assert isinstance(error.value, ValueError) and message in str(error.value)


def test_the_table_classifier_takes_raw_frames_in_scikit_learn():
    table = patients(200)
    X = table.drop(columns="target").assign(name=[f"Mr. {n}" for n in table.index], age=table.age.mask(table.index < 9))
    y = table.target.map({"yes": "None", "no": "some"})  # a file's reader would take None for a gap
    model = TableClassifier(None, {"split.folds": 0, "train.epochs": 100, "train.class_weight": {"None": 1.1}})
    assert cross_val_score(model, X, y, cv=2, scoring="roc_auc").min() > 0.8
    fitted = model.fit(X, y)
    assert fitted.predict(X).tolist() == fitted.classes_[fitted.predict_proba(X).argmax(1)].tolist()
    assert fitted.score(X, y) > 0.75


def test_a_table_estimator_takes_any_frame_by_name_and_checks_its_columns():
    polars = pytest.importorskip("polars")
    table = polars.from_pandas(patients()).with_columns(target=2 * polars.col("age") - polars.col("weight"))
    X, y = table.drop("target"), table["target"]
    model = deltasweep.TableRegressor(None, {"split.folds": 0, "train.epochs": 100}).fit(X, y)
    assert model.score(X.select("ward", "weight", "age"), y) == model.score(X.to_arrow(), y) > 0.95
    assert model.feature_names_in_.tolist() == ["age", "weight", "ward"]
    for wrong, message in [(X.drop("age"), "missing:\n- age"), (table, "unseen at fit time:\n- target")]:
        with pytest.raises(UserError, match=message):
            model.predict(wrong)
    with pytest.warns(UserWarning, match="feature names"):
        assert model.predict(X.to_numpy()).tolist() == model.predict(X).tolist()
        with pytest.raises(UserError, match="X has 2 features, but TableRegressor is expecting 3"):
            model.predict(X.to_numpy()[:, :2])

    trained = train(table.lazy(), {"split.folds": 0}).model
    expected = trained.predict(X.to_pandas())
    assert trained.predict(X.select("ward", "weight", "age")).equals(expected)
    assert Model.predict(trained, X.with_columns(tags=[1, 2])).equals(expected)


def test_doubtful_frames_get_a_notice():
    frame = patients().assign(code=lambda table: pd.Categorical(table.age % 3))
    with pytest.warns(Notice, match="categories of 'code' as numbers"):
        model = train(frame).model
    with pytest.warns(Notice, match="'age' is empty in every row"):
        model.predict(frame.assign(age=np.nan))
    assert model.predict(frame.iloc[4]).probability_yes.item() == pytest.approx(model.predict(frame).probability_yes[4])
