"""The order of a table's columns changes no result, and is the one that users see."""

import numpy as np
import pandas as pd
import pytest
from random_models import dataset_from
from support import patients, train

from deltasweep.data.reading.table import HEART

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")
QUICK = {"train.epochs": 5, "model.hidden": [4], "split.folds": 2, "split.time": "none"}


def stays(seed):
    table, random = patients(seed=seed), np.random.default_rng(seed)
    came = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, len(table)), "D")
    table = table.assign(start=came, end=came + pd.to_timedelta(random.integers(1, 9, len(table)), "D"))
    table.loc[table.start.nlargest(10).index, "end"] = None
    return pd.concat([table, table[:6]], ignore_index=True)


def test_reversed_columns_give_the_same_scores_and_predictions():
    table = stays(0)
    settings = QUICK | {"evaluate.baselines": ["boosting"]}
    one, other = train(table, settings), train(table.iloc[:, ::-1], settings)
    assert "baseline_boosting_cv_log_loss" in one.metrics
    assert other.metrics == pytest.approx(one.metrics, rel=1e-9, nan_ok=True)
    pd.testing.assert_frame_equal(one.model.predict(stays(1)), other.model.predict(stays(1)), rtol=1e-9)


def test_a_model_has_its_columns_in_the_files_order_and_predicts_what_training_saw():
    table = stays(0).iloc[:, ::-1]
    result = train(table, QUICK | {"split.test_size": 0})
    assert [column.name for column in result.model.schema.columns] == ["end", "start", "ward", "weight", "age"]
    table = table.drop(columns=["start", "end"])  # their training rows are coded out of fold
    result = train(table, QUICK | {"split.test_size": 0})
    risk = result.model.predict(table).probability_yes
    log_loss = -np.log(np.where(table.target == "yes", risk, 1 - risk)).mean()
    assert result.metrics["train_log_loss"] == pytest.approx(log_loss, rel=1e-5)


def test_days_are_counted_from_the_earlier_date_and_the_bundled_table_keeps_its_order():
    ranks = {column.name: column.rank for column in dataset_from(stays(0).iloc[:, ::-1]).schema.columns}
    assert sorted(ranks, key=ranks.get) == ["age", "ward", "weight", "start", "end"]
    assert [column.rank for column in dataset_from(pd.read_csv(HEART)).schema.columns] == list(range(13))
