"""The verdict says what matters first, and nothing that misleads."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from support import patients, train

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")


def sentences(result):
    return result.winners[0].sentences.all()


def normal(rows, columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns))).add_prefix("x")


def rare(rows, share):
    table = normal(rows, 3)
    risk = table.x0 + np.random.default_rng(1).logistic(size=rows)
    return table.assign(target=(risk > risk.quantile(1 - share)).astype(int))


def test_the_baselines_use_the_same_folds():
    table = rare(600, 0.4)
    result = train(table, train__epochs=50)
    rows = result.predictions.query("split == 'train'")
    X, y = table.drop(columns="target").loc[rows.index], rows.label
    losses = [
        log_loss(y[held], LogisticRegression().fit(X[~held], y[~held]).predict_proba(X[held]))
        for held in (rows.fold.to_numpy() == fold for fold in range(1, 6))
    ]
    assert result.metrics["baseline_logistic_cv_log_loss"] == pytest.approx(np.mean(losses), abs=5e-3)
    assert result.metrics["baseline_majority_cv_accuracy"] == pytest.approx(1 - y.mean(), abs=1e-3)


@pytest.mark.parametrize(
    ("epochs", "pattern", "words"), [(300, "xor", ("ahead of", "better")), (3, "line", ("behind", "worse"))]
)
def test_it_gives_the_size_of_a_gap_and_then_says_better_or_worse(epochs, pattern, words):
    table = normal(400, 3)
    result = train(
        table.assign(target=(table.x0 * table.x1 if pattern == "xor" else table.x0 + table.x1) > 0),
        model__activation="relu",
        train__epochs=epochs,
    )
    ours, theirs = result.metrics["cv_log_loss"], result.metrics["baseline_logistic_cv_log_loss"]
    said = f"{abs(ours / theirs - 1):.0%} {words[0]} logistic regression ({theirs:.3f}; clearly {words[1]}"
    assert said in result.winners[0].sentences.compared[0]
    if pattern == "xor":
        importance = result.winners[0].shown.importance
        assert importance[-1][0] == "x2" and importance[1][1] > 0.5


def test_a_fit_that_is_worse_than_guessing_is_called_broken():
    result = train(model="neuron", train__lr=1, train__batch_size=1, train__epochs=5)
    assert result.metrics["cv_log_loss"] > result.metrics["baseline_majority_cv_log_loss"]
    assert (
        sentences(result)[0].startswith("This fit is broken")
        and "within noise, p" not in sentences(result)[1].split(" and ")[0]
    )


def test_noise_is_said_first_and_a_blend_of_it_does_not_beat_the_guess():
    """On one table a score lies on either side of the guess's by chance, so the test takes several."""
    sweep = {"train.lr": [0.03, 0.3, 1], "train.l2_lambda": [0, 30]}
    gaps = []
    for seed in range(4):
        table = normal(200, 50, seed).assign(target=np.arange(200) % 2)
        result = train(table, sweep=sweep, train__bag=True, evaluate__blend=True, train__epochs=60, split__test_size=0)
        assert sentences(result)[0].startswith("No signal was found")
        assert result.metrics["baseline_logistic_cv_log_loss"] < 0.72
        blend = result.leaderboard.set_index("name").cv_log_loss["blend"]
        gaps.append(blend - result.metrics["baseline_majority_cv_log_loss"])
    assert np.mean(gaps) > 0


def test_with_few_positives_it_leads_with_the_auc_and_names_the_setting_that_helps():
    result = train(rare(1500, 0.15), model="neuron")
    how_good, (caution,) = sentences(result)[1], [line for line in sentences(result) if "finds only" in line]
    assert "accuracy" not in how_good and "only 45 are positive, AUC is" in how_good
    assert f"finds only {result.metrics['test_recall']:.0%}" in caution and "evaluate.threshold=f1" in caution


def test_a_model_that_never_says_yes_is_named_and_an_undefined_score_gets_its_reason():
    result = train(rare(1000, 0.01), train__epochs=50)
    assert "never predicts the positive class" in result.verdict and "test_precision" not in result.metrics
    assert "no score for precision, because no row is predicted positive" in result.verdict
    assert result.metrics.get("test_roc_auc_low", 0) < 0.6


def test_class_weights_are_explained_and_calibration_undoes_their_shift():
    table = rare(1500, 0.15)
    shifted = train(table, train__class_weight="balanced", train__epochs=100)
    assert "class_weight shifts the probabilities" in shifted.verdict and "broken" not in shifted.verdict
    corrected = train(table, train__class_weight="balanced", train__epochs=100, evaluate__calibrate=True)
    means = [result.model.predict(table).probability_1.mean() for result in (shifted, corrected)]
    assert means[0] > 0.35 and means[1] == pytest.approx(0.15, abs=0.015)
    assert (
        corrected.metrics["cv_log_loss"]
        < corrected.metrics["baseline_majority_cv_log_loss"]
        < shifted.metrics["cv_log_loss"]
    )
    assert corrected.metrics["test_roc_auc"] == pytest.approx(shifted.metrics["test_roc_auc"])


def test_it_says_so_when_trees_win():
    table = normal(600, 2)
    result = train(
        table.assign(target=(table.x0 - 0.4).abs() > 0.7),
        model="neuron",
        train__epochs=20,
        evaluate__baselines=["boosting"],
        split__folds=3,
    )
    assert result.metrics["baseline_boosting_cv_log_loss"] < 0.3 and "Boosted trees win on this table" in result.verdict


def test_weights_count_in_the_scores():
    table = patients(300).assign(w=lambda table: 1 + table.age % 3)
    result = train(table, data__weight="w", train__epochs=30)
    test = result.predictions.query("split == 'test'")
    expected = log_loss(test.label == "yes", test.probability_yes, sample_weight=table.w[test.index])
    assert result.metrics["test_log_loss"] == pytest.approx(expected)


def test_a_strong_signal_in_few_positive_rows_is_not_called_none():
    table = normal(1000, 2)
    result = train(table.assign(target=table.x0.rank() > 990), train__epochs=5)
    assert result.metrics["baseline_logistic_cv_roc_auc"] > 0.95 and "No signal" not in result.verdict


def test_groups_and_times_are_read_as_the_data_keys_say():
    table = patients().assign(region=["NA", "EU", "AA", "aa"] * 30, day=[-9, *range(119)])
    keys = {"train__epochs": 2, "data__not_missing": ["NA"], "data__categorical": ["region"]}
    rows = train(table, split__group="region", split__test_groups=["NA", "aa"], **keys).predictions
    assert set(table.region[rows.split == "test"]) == {"NA", "aa"}
    rows = train(table, split__time="day", data__missing=[-9], **keys).predictions
    assert list(table.day[rows.split == "unused"]) == [-9]
