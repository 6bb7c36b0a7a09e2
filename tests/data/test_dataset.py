"""A number as the target, and what a dataset knows of its rows."""

import numpy as np
import pandas as pd
import pytest
from random_models import dataset_from, model_of
from support import dataset_of, notices_of, patients

from deltasweep.data.new_rows import labelled_table, read_new_table, settings_for
from deltasweep.errors import UserError

TABLE = patients()
PRICES = TABLE.assign(target=1000 + TABLE.index * 977 % 10007)


def test_a_target_is_read_like_any_number_column():
    written = PRICES.target.map("${:,}".format).mask(PRICES.index == 2, "?")
    dataset = dataset_from(PRICES.assign(target=written))
    assert (dataset.target.classes, dataset.labels.dtype) == ([], np.float64)
    assert dataset.labels.tolist() == PRICES.target.drop(2).tolist()
    assert dataset.rows.tolist() == PRICES.index.drop(2).tolist()
    assert "Regression" in dataset.describe()[1]

    commas = PRICES.assign(target=PRICES.target.astype(str) + ",5")
    with pytest.raises(UserError, match=r"data\.decimal"):
        dataset_from(commas)
    assert dataset_from(commas, decimal=",").labels.tolist() == (PRICES.target + 0.5).tolist()


def test_a_short_scale_is_classified_with_a_hint_unless_the_task_is_given():
    table = TABLE.assign(target=TABLE.index % 7)
    assert dataset_from(table).target.classes == list("0123456")
    assert "data.task=regression" in notices_of(dataset_from(table))[0]
    assert not notices_of(dataset_from(table, task="classification"))
    assert dataset_from(table, task="regression").labels.tolist() == table.target.tolist()
    assert len(dataset_from(TABLE, target="age", task="classification").target.classes) == TABLE.age.nunique()


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (PRICES.assign(target=PRICES.target - 1000), {"transform": "log"}, "above 0, but 'target' is 0 on row 1"),
        (TABLE, {"transform": "log"}, "read as classes"),
        (TABLE, {"task": "regression"}, "holds numbers, but row 1"),
        (PRICES, {"task": "regression", "positive": [1]}, "data.positive makes two classes"),
        (PRICES.assign(target=5), {"task": "regression"}, "only the value 5"),
        (PRICES.replace({"target": {1977: "sold"}}), {}, r"row 2 has 'sold'.*data.missing=\[sold\]"),
        (TABLE.assign(w=TABLE.index - 1), {"weight": "w"}, "row 1 has -1"),
        (TABLE.assign(w=[1, None] * 60), {"weight": "w"}, "row 2 is empty"),
        (TABLE.assign(w=0), {"weight": "w"}, "0 in every row"),
        (PRICES, {"weight": "target"}, "both name"),
    ],
    ids=range(10),
)
def test_a_fault_gets_a_message(table, settings, message):
    with pytest.raises(UserError, match=message):
        dataset_from(table, **settings)


def test_an_ambiguous_target_is_asked_about(write):
    table = PRICES.assign(target=PRICES.target.map("{:,}".format)).drop(columns="weight")
    with pytest.raises(UserError, match=r"'target'.*two ways"):
        dataset_of(write(table.to_csv(sep=";", index=False)))


def test_the_leak_guards_watch_a_number_too():
    table = PRICES.assign(tax=np.sqrt(PRICES.target), hint=PRICES.target + np.random.default_rng(0).normal(0, 900, 120))
    leak, repeats = notices_of(dataset_from(pd.concat([table, table[:5]]), keep=["tax"]))
    assert "5 repeated rows" in repeats
    assert "Possible leak: 'tax'" in leak


def test_weights_and_time_are_no_features():
    table = TABLE.assign(w=1 + TABLE.index % 3, day=pd.date_range("2024-01-01", periods=120))
    dataset = dataset_from(table, time="DAY", weight="w", dates=())
    assert (list(dataset.features), notices_of(dataset)) == (["age", "weight", "ward"], [])
    assert dataset.weights.tolist() == table.w.tolist()
    assert dataset.column("day", "split.time")[:2].tolist() == ["2024-01-01", "2024-01-02"]
    assert dataset.digest != dataset_from(table, drop=["w", "day"]).digest == dataset_from(TABLE).digest


def test_the_bundled_table_keeps_its_digest():
    assert dataset_of().digest == "265de755ab99ed5c03ff6d124e393b00"


def test_fingerprints_know_a_row_again_in_another_file(tmp_path):
    table = PRICES.assign(weight=PRICES.weight / 7)
    dataset = dataset_from(table[:100])
    model = model_of(dataset)
    settings = settings_for(model, {})
    table[::-1].to_excel(tmp_path / "new.xlsx", index=False)
    table[::-1].assign(ward=table.ward.str.upper()).to_csv(tmp_path / "new.csv", index=False)
    for path in (tmp_path / "new.xlsx", tmp_path / "new.csv"):
        new = labelled_table(model, read_new_table(path, model, settings), settings)
        assert np.isin(new.fingerprints(), dataset.fingerprints()).tolist() == [False] * 20 + [True] * 100
        assert new.labels.tolist() == table.target[::-1].tolist()
