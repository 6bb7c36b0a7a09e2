"""A row of weight 0 is no row, a row of weight 2 is the row twice, and a class's weight goes to that class."""

import numpy as np
import pandas as pd
import pytest
from random_models import dataset_from
from support import notices_of, patients, train

from deltasweep.data.targets.classification import class_weights
from deltasweep.errors import UserError

TABLE = patients().assign(target=lambda rows: rows.age * 2.5 + rows.weight, w=np.resize([1, 2, 7], 120))
pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")


def test_rows_of_weight_0_change_nothing():
    junk = pd.DataFrame({"age": [-99999, "old"], "weight": "¥5", "ward": "x", "target": [-99999, "lost"], "w": 0})
    dataset = dataset_from(pd.concat([junk, TABLE]), weight="w")
    clean = dataset_from(TABLE, weight="w")
    assert (dataset.digest, dataset.schema) == (clean.digest, clean.schema)
    assert notices_of(dataset) == ["Left out 2 rows of weight 0."] and dataset.rows[0] == 2


def test_the_encoding_is_that_of_the_repeated_rows():
    table = TABLE.assign(age=TABLE.age.mask(TABLE.index % 7 == 0), ward=TABLE.ward.mask(TABLE.index % 11 == 0))
    settings = {"data.weight": "w", "split.test_size": 0, "split.folds": 0, "train.epochs": 1, "encode.bins": 2}
    (part,) = train(table, settings).model.parts
    age, _, ward = part.encoder.codings
    repeated = table.loc[table.index.repeat(table.w)]
    filled = repeated.age.fillna(repeated.age.median())
    assert (age.fill, age.center, age.scale) == pytest.approx((filled.median(), filled.mean(), filled.std(ddof=0)))
    assert age.knots == pytest.approx(repeated.age.quantile([0, 0.5, 1]).tolist(), abs=0.5)
    assert age.encode(repeated.age).mean(0)[:-1] == pytest.approx(0)
    assert ward.shares == pytest.approx(repeated.ward.value_counts(normalize=True)[ward.levels].tolist())
    coding = part.target_coding
    assert (coding.center, coding.scale) == pytest.approx((repeated.target.mean(), repeated.target.std(ddof=0)))


def test_a_class_weight_goes_to_the_class_that_is_spelt_so():
    assert class_weights([("aa", 20)], ["AA", "Aa", "aa"]) == [1, 1, 20]
    assert class_weights([("250.1", 3)], ["250.10", "250.1"]) == [1, 3]
    assert class_weights([("YES", 3), ("0", 2)], ["0.0", "yes"]) == [2, 3]
    with pytest.raises(UserError, match="names 'aA', but the classes are AA, aa"):
        class_weights([("aA", 2)], ["AA", "aa"])
    with pytest.raises(UserError, match="'AA' twice"):
        class_weights([("AA", 2), ("aa", 3)], ["AA", "b"])


def test_labels_that_differ_only_in_case_are_named():
    with pytest.raises(UserError, match=r"'AA' / 'Aa' / 'aa'.*data.categorical=\[target\]"):
        dataset_from(TABLE.assign(target=["AA", "Aa", "aa"] * 40))
