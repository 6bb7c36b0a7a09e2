"""What the verdict says is true of the table at hand, and its advice fits the cause."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import support
from support import patients

import deltasweep

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")
TABLE = patients(200)


train = partial(support.train, split__folds=2, train__epochs=30)


def test_odds_ratios_are_the_calibrated_models_in_a_readable_unit():
    table = TABLE.assign(platelets=TABLE.weight * 8000).drop(columns="weight")
    result = train(table, model__hidden=[], train__l2_lambda=300, evaluate__calibrate=True)
    effects = result.tables["effects"].set_index("column")
    for column, step, term in [("age", 1, "per 1"), ("platelets", 10_000, "per 10,000")]:
        said = result.model.predict(table.loc[[0, 0]].assign(**{column: table[column][0] + np.array([step, 0])}))
        odds, before = said.probability_yes / said.probability_no
        assert (effects.value[column], effects.term[column]) == (pytest.approx(odds / before, rel=1e-4), term)


def test_with_repeats_each_row_counts_once():
    table = TABLE.assign(target=np.where(np.arange(200) % 8, "no", "yes"))
    verdict = train(table, split__test_size=0, split__repeats=3).verdict
    assert "On 200 out-of-fold rows, pooled, of which only 25 are positive" in verdict and "the 25 positive" in verdict


def test_new_rows_of_coarse_columns_are_not_taken_for_training_rows():
    cells = np.random.default_rng(0).integers(4, size=(900, 5))
    table = pd.DataFrame(cells[:, :4]).add_prefix("x").assign(target=cells[:, 0] + cells[:, 4] > 3)
    model = train(table[:400], split__folds=0).model
    new = deltasweep.evaluate(model, table[400:])
    assert new.metrics["overlap_rows"] == 0 and "by chance" in new.verdict
    assert deltasweep.evaluate(model, table[:400]).metrics["overlap_rows"] >= 320


SEPARABLE = TABLE.assign(target=TABLE.age > 55)
NOISY = TABLE.join(pd.DataFrame(np.random.default_rng(0).normal(size=(200, 10))).add_prefix("x"))
ADAM = {"train__optimizer": "adam", "train__lr": 0.1, "train__epochs": 100, "train__l2_lambda": 0}


@pytest.mark.parametrize(
    ("table", "settings", "advice", "mended"),
    [
        (
            SEPARABLE,
            {"model__hidden": [], "train__lr": 1, "data__keep": ["age"]},
            "Raise train.lr or train.epochs",
            {"train__epochs": 100},
        ),
        (NOISY, ADAM, "It overfits", {"train__l2_lambda": 1}),
        (TABLE, {"train__time_limit": 1e-9, "train__lr": 1}, "Raise train.time_limit", {"train__time_limit": None}),
    ],
)
def test_the_advice_names_the_cause_and_following_it_helps(table, settings, advice, mended):
    before, after = train(table, **settings), train(table, **settings | mended)
    assert advice in before.verdict and "Lower train.lr" not in before.verdict
    assert after.metrics["cv_log_loss"] < 0.95 * before.metrics["cv_log_loss"]


def test_a_bag_that_stopped_by_its_patience_has_not_run_out_of_time():
    """Here the mean of the folds' costs is at its lowest within the last five epochs."""
    random = np.random.default_rng(67)
    table = pd.DataFrame(random.normal(size=(150, 6)), columns=list("abcdef"))
    table["target"] = (0.3 * table.a + random.normal(size=150) > 0).astype(int)
    bag = {"train__bag": True, "train__patience": 5, "train__epochs": 100, "train__batch_size": 16, "train__lr": 0.5}
    verdict = train(table, **bag, split__folds=5, train__time_limit=1000).verdict
    assert "No signal was found" in verdict and "time ran out" not in verdict


def test_class_weights_are_not_advised_when_they_are_on():
    table = TABLE.assign(target=TABLE.target.where(np.arange(200) % 20 > 0, "maybe"))
    assert "class_weight=balanced" in train(table, train__lr=2).verdict
    verdict = train(table, train__lr=2, train__class_weight="balanced", evaluate__calibrate=True).verdict
    assert "never predicts 'maybe'" in verdict and "class_weight=balanced" not in verdict
