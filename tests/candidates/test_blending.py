"""Bags, blends, pruning and the time limit."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t, ttest_rel
from sklearn.metrics import log_loss
from support import patients, study_of, train

from deltasweep.config.library import jobs_of
from deltasweep.data.reading.table import table_of
from deltasweep.report.tables import leaderboard
from deltasweep.settings.jobs import Job
from deltasweep.study.loading import load
from deltasweep.study.splitting import split

pytestmark = [pytest.mark.studies, pytest.mark.filterwarnings("ignore::deltasweep.Notice")]


def test_a_bag_is_the_mean_of_the_folds_networks_each_with_its_own_encoding():
    table = patients(200)
    result = train(table, {"train.bag": True, "train.epochs": 40})
    model, rows = result.model, result.predictions.query("split == 'train'")
    centers = [part.encoder.codings[0].center for part in model.parts]
    assert centers == pytest.approx([table.age[rows.index[rows.fold != fold]].mean() for fold in range(1, 6)])
    features = model.schema.features(table)
    each = [part.outputs(part.encoder.encode(features))[:, 1] for part in model.parts]
    predicted = model.predict(table).probability_yes
    np.testing.assert_allclose(predicted, np.mean(each, 0))
    assert result.metrics["train_log_loss"] == pytest.approx(log_loss(rows.label, predicted[rows.index]), rel=1e-5)


@pytest.mark.parametrize(("slow", "weights"), [(0.6, [0.75, 0.25]), (1e-6, [1])])
def test_a_prior_gives_a_share_to_every_configuration_that_is_not_far_behind(slow, weights):
    settings = {"evaluate.blend": True, "evaluate.blend_prior": 242, "train.epochs": 20}
    result = train(settings=settings, sweep={"train.lr": [slow, 1]})
    (blend,) = result.winners[0].ranking.blends
    assert list(blend.ingredients.values()) == pytest.approx(weights)  # the table has 242 training rows


@pytest.mark.parametrize(
    ("metric", "seed", "rates", "wins"),
    [("log_loss", 6, [1, 2], True), ("roc_auc", 5, [1, 2], True), ("log_loss", 3, [0.2, 0.5], False)],
)
def test_one_configuration_beats_the_blend_only_if_it_is_clearly_better(metric, seed, rates, wins):
    settings = {"evaluate.blend": True, "evaluate.blend_prior": 100, "evaluate.metric": f"cv_{metric}"}
    result = train(patients(80, seed), settings | {"train.epochs": 20}, sweep={"seed": [1, 2, 3], "train.lr": rates})
    ranking, sign = result.winners[0].ranking, 1 if metric == "log_loss" else -1
    blend, best = (sign * np.array(each[0].outcome.fold_scores[metric]) for each in (ranking.blends, ranking.trials))
    corrected = ttest_rel(blend, best).statistic / 1.5  # Nadeau and Bengio's factor for five folds
    assert corrected > 0 and (corrected < t.isf(0.05 / 6 / 2, 4)) == wins
    assert (result.leaderboard.name.iloc[0] == "blend") == wins
    assert ("The blend wins all the same" in result.verdict) == wins
    assert ("The blend is first" in leaderboard(ranking.candidates).caption) == wins


def test_a_blend_is_the_same_under_any_version_of_the_code(monkeypatch):
    settings, blends = {"evaluate.blend": True, "evaluate.blend_prior": 100, "train.epochs": 5}, []
    for version in "12":
        monkeypatch.setattr("deltasweep.candidates.trial.code_version", version.__str__)
        result = train(patients(80), settings | {"split.seed": 0}, sweep={"seed": range(6)})
        blends += result.winners[0].ranking.blends
    first, second = blends
    assert first.key != second.key and len({weight for _, weight in first.members}) < 5  # some weights are equal
    assert first.members == second.members
    assert first.outcome.metrics == second.outcome.metrics


def test_pruned_configurations_are_marked_and_cannot_win():
    sweep = {"train.lr": [0.001, 0.002, 0.005, 0.01, 0.2, 0.3, 0.5, 1]}
    full, pruned = (
        train(settings={"search.prune": prune, "train.epochs": 100}, sweep=sweep) for prune in (False, True)
    )
    board = pruned.leaderboard
    assert (
        board.stopped.sum() >= 4
        and board["rank"].isna().equals(board.stopped)
        and (board.epoch[board.stopped] < 100).all()
    )
    assert pruned.metrics["cv_log_loss"] == pytest.approx(full.metrics["cv_log_loss"], abs=0.01)


def test_at_the_time_limit_the_best_model_so_far_is_delivered():
    """The limit has passed before the first epoch ends, on any machine."""
    jobs = [
        Job.of({"model": {"hidden": [n]}, "train": {"time_limit": 1e-9}, "threads": 1}, {"n": n}) for n in (2, 3, 4)
    ]
    result = study_of(jobs)
    assert (
        result.leaderboard.epoch.tolist() == [1]
        and len(result.model.predict(pd.DataFrame(result.winners[0].data.features))) == 242
    )


@pytest.mark.parametrize(("rows", "columns", "sized"), [(100, 3, (128, 7, 40)), (300, 100, (128, 10, 10))])
def test_the_presets_size_themselves_and_an_override_wins(rows, columns, sized):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns)))
    table["target"] = table[0] + table[1] > 0
    jobs = jobs_of(["experiment=tuned", "model=tuned/sparse", "train.epochs=1", "split.test_size=0"])
    used = split(load(partial(table_of, table), jobs, ()), jobs, ()).trial_of(jobs.listed[0]).settings
    assert (used.train.batch_size, used.train.steps_per_epoch, used.encode.bins, used.train.epochs) == (*sized, 1)


@pytest.mark.parametrize(
    ("overrides", "patience"),
    [
        ([], 12),
        (["train.epochs=100"], 40),
        (["train.epochs=5"], 10),
        (["train.patience=3"], 3),
        (["train.bag=false", "evaluate.blend=false", "split.folds=0"], None),
    ],
)
def test_a_presets_bag_gets_a_patience_that_suits_its_epochs(overrides, patience):
    jobs = jobs_of(["experiment=tuned", "model=tuned/deep", *overrides])
    trial = split(load(partial(table_of, patients()), jobs, ()), jobs, ()).trial_of(jobs.listed[0])
    assert trial.settings.train.patience == patience


@pytest.mark.soak
def test_a_blend_of_the_tuned_preset_learns_a_rule_that_is_no_line():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(size=(1300, 4)), columns=list("abcd"))
    table["target"] = (table.a > 0.3) ^ (table.b > 0.6)
    settings = {"split.folds": 2, "split.test_size": 0.7, "train.epochs": 20, "evaluate.baselines": []}
    result = train(table, settings, preset="tuned")
    assert result.leaderboard.failure.isna().all() and len(result.leaderboard) == 6
    assert result.metrics["test_accuracy"] > 0.9
