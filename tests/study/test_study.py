"""Fusing, ranking and the found, in one process."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, recall_score
from support import outcomes_of, patients, splits_of, study_of

from deltasweep.candidates import blocks, split_dataset
from deltasweep.candidates.blocks import stacks
from deltasweep.data import loading
from deltasweep.data.reading.table import HEART
from deltasweep.errors import UserError
from deltasweep.executors import threads
from deltasweep.executors.base import Work
from deltasweep.settings import Settings
from deltasweep.settings.jobs import Job
from deltasweep.settings.size import size_of
from deltasweep.training.packing import pack


def grid(rates=(0.03, 0.3), lambdas=(0, 3), **config):
    return [
        Job.of(config | {"train": {"lr": lr, "l2_lambda": l2, "epochs": 60}}, {"train.lr": lr, "train.l2_lambda": l2})
        for lr in rates
        for l2 in lambdas
    ]


def findings_of(jobs):
    return study_of(jobs).winners


def test_the_default_run_scores_as_expected():
    (outcome,) = outcomes_of({})
    assert 0.82 <= outcome.metrics["cv_accuracy"] <= 0.86
    assert 0.88 <= outcome.metrics["cv_roc_auc"] <= 0.92


@pytest.mark.parametrize("train", [{}, {"batch_size": 32, "optimizer": "adam", "patience": 3, "epochs": 20}])
def test_a_configuration_gives_one_result_wherever_it_trains(train):
    def config(lr, **more):
        return {"train": {"lr": lr, "epochs": 50, **train}, **more}

    sweep = [config(0.01), config(0.05), config(1e20), config(0.2), config(0.05, model={"hidden": [3]})]
    (alone,) = outcomes_of(sweep[1])
    one_to_a_block = [each | {"memory_mb": 1} for each in sweep]
    for other in (outcomes_of(*sweep)[1], outcomes_of(*sweep[::-1])[3], outcomes_of(*one_to_a_block)[1]):
        assert other.metrics == pytest.approx(alone.metrics, abs=1e-5)
        np.testing.assert_allclose(
            other.model.parts[0].networks.layers[0][0], alone.model.parts[0].networks.layers[0][0], atol=1e-4
        )


def test_jobs_share_stacks_tables_and_encodings(monkeypatch):
    calls = []

    def counted(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments: calls.append(name) or real(*arguments))

    counted(loading, "read_table")
    counted(split_dataset, "fit_encoder")
    counted(threads, "encode")
    jobs = grid() + grid(model={"hidden": []}) + grid(seed=1) + grid(data={"drop": ["age"]})
    trials = list(map(splits_of(jobs).trial_of, jobs))
    assert [len(stack) for stack in stacks(trials)] == [4, 4, 4, 4]
    assert sum(map(len, threads.ThreadExecutor().train(Work(trials)))) == 16
    assert [calls.count(name) for name in ("read_table", "fit_encoder", "encode")] == [1, 3 * 6, 3]


@pytest.mark.parametrize("configurations", [1, 64, 1000])
def test_blocks_cover_the_stack_within_the_memory_budget(configurations):
    settings = Settings(memory_mb=16)
    size = size_of(settings, (6, 242, 22), 2)
    packing = pack(configurations, size, settings, "cpu", workers=2)
    blocks = [range(configurations)[block] for block in packing.blocks]
    assert [n for block in blocks for n in block] == list(range(configurations))
    assert max(map(len, blocks)) * packing.side_by_side * size.bytes <= 16 * 2**20


def test_a_crash_fails_its_own_jobs_only(monkeypatch):
    real = blocks.train
    monkeypatch.setattr(
        blocks,
        "train",
        lambda rows, block, *rest, **named: real(rows, block, *rest, **named) if block[0].model.hidden else 1 / 0,
    )
    (found,) = findings_of(grid(model={"hidden": []}) + grid())
    assert [trial.outcome.failure for trial in found.ranked] == [None] * 4 + ["ZeroDivisionError: division by zero"] * 4


def _without_codes(model):
    """Like a column's kind, the numbers that would be codes for a missing value are settled as the file is read."""
    columns = tuple(replace(column, codes=()) for column in model.schema.columns)
    return replace(model, schema=replace(model.schema, columns=columns))


def test_the_test_rows_change_neither_the_winner_nor_its_weights(write):
    """Among the test rows, the file's features are shuffled and scaled, which leaves the split as it is."""
    table = pd.read_csv(HEART)
    config = {"data": {"path": str(write(table.to_csv(index=False)))}, "evaluate": {"threshold": "f1"}}
    honest = study_of(grid(**config))
    test = honest.predictions.split.to_numpy() == "test"
    features = table.columns.drop("target")
    table.loc[test, features] = table.loc[test, features].sample(frac=1, random_state=0).set_axis(table.index[test])
    table.loc[test, "chol"] *= 10
    write(table.to_csv(index=False))
    spoilt = study_of(grid(**config))
    assert spoilt.winners[0].candidate.job.name == honest.winners[0].candidate.job.name
    assert _without_codes(spoilt.model).files() == _without_codes(honest.model).files()
    assert spoilt.metrics["cv_log_loss"] == honest.metrics["cv_log_loss"]
    assert spoilt.metrics["test_accuracy"] < 0.7 < honest.metrics["test_accuracy"]


def test_other_splits_are_ranked_apart_and_other_starts_together():
    assert [len(v.ranked) for v in findings_of(grid() + grid(seed=1))] == [4, 4]
    assert [len(v.ranked) for v in findings_of(grid() + grid(seed=1, split={"seed": 0}))] == [8]


def test_the_metric_picks_the_winner_and_all_can_be_tested():
    (found,) = findings_of(grid(evaluate={"metric": "cv_precision", "test": "all"}))
    precisions = [trial.outcome.metrics["cv_precision"] for trial in found.ranked]
    assert precisions == sorted(precisions, reverse=True) and precisions[0] > precisions[-1]
    assert all("test_accuracy" in trial.outcome.metrics for trial in found.ranked)


def test_the_hint_names_the_edge_but_not_a_lambda_of_zero():
    (found,) = findings_of(grid(rates=(0.03, 0.3), lambdas=(0, 100)))
    (hint,) = found.sentences.about_the_sweep
    assert hint == "The winner lies on the grid's edge, at train.lr=0.3. Try larger values too."


def test_one_threshold_serves_metrics_and_predictions():
    (found,) = findings_of([Job.of({"evaluate": {"threshold": "recall:0.97"}})])
    heart, test = found.data.dataset, found.data.split.test
    predicted = found.model.predict_features(heart.features.iloc[test])
    assert found.model.rule.threshold == found.metrics["threshold"] < 0.3
    assert found.metrics["cv_recall"] >= 0.96
    assert predicted.prediction.tolist() == (predicted.probability_1 > found.model.rule.threshold).tolist()
    assert found.metrics["test_recall"] == recall_score(heart.labels[test], predicted.prediction)


@pytest.mark.parametrize("output", ["sigmoid", "softmax"])
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_the_stored_model_gives_the_probabilities_that_training_scored(write, activation, output):
    table = patients()
    model = {"hidden": [5, 4], "activation": activation, "output": output, "ensemble": 2}
    data = {"path": str(write(table.to_csv(index=False))), "target": "ward"}
    (outcome,) = outcomes_of(
        {"data": data, "model": model, "split": {"test_size": 0}, "encode": {"bins": 3, "clip": 2}}
    )
    probabilities = outcome.model.predict(table).drop(columns="prediction")
    assert log_loss(table.ward, probabilities) == pytest.approx(outcome.metrics["train_log_loss"], rel=1e-5)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model": {"hidden": [4000, 4000]}}, "weights; the limit"),
        ({"model": {"hidden": [100_000], "ensemble": 100}}, "GB; the limit"),
        ({"train": {"class_weight": {"ill": 2}}}, "the classes are 0, 1"),
        ({"data": {"target": "cp"}, "evaluate": {"threshold": "f1"}}, "needs two classes"),
    ],
)
def test_jobs_are_checked_against_their_table(config, message):
    with pytest.raises(UserError, match=message):
        study_of([Job.of({}), Job.of(config)])


def test_a_run_without_folds_or_test_set_has_a_report():
    job = Job.of({"split": {"folds": 0, "test_size": 0}})
    found = study_of([job])
    assert not any(key.startswith(("cv_", "test_")) for key in found.metrics)
    assert "no test set" in found.verdict
    with pytest.raises(UserError, match="chosen on the folds"):
        findings_of([job, replace(job)])
