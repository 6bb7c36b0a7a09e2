"""An ordered target keeps its order."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import dataset_of, patients, train

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")
METALS = ["bronze", "silver", "gold", "platinum"]


def graded(labels):
    return pd.DataFrame({"x": np.linspace(0, 1, 60) ** 2, "target": np.resize(labels, 60)})


@pytest.mark.parametrize("suffix", ["parquet", "dta", "sav"])
@pytest.mark.parametrize("labels", [METALS, ["silver", "gold"]])
def test_a_file_gives_the_order_of_its_classes(suffix, labels, tmp_path):
    table, path = graded(labels), tmp_path / f"medals.{suffix}"
    table["target"] = pd.Categorical(table.target, METALS, ordered=True)
    if suffix == "sav":
        by_code = {"target": dict(list(enumerate(METALS))[::-1])}
        pyreadstat.write_sav(table.assign(target=table.target.cat.codes), path, variable_value_labels=by_code)
    else:
        table.to_parquet(path) if suffix == "parquet" else table.to_stata(path, write_index=False)
    assert dataset_of(path).target.classes == labels


@pytest.mark.parametrize(
    ("labels", "is_sure"),
    [
        (["Poor", "Fair", "Good", "Very good", "Excellent"], True),
        (["low", "medium", "high", "very_high"], True),
        (["Strongly disagree", "Disagree", "Neutral", "Agree"], True),
        (["mild", "moderate", "severe"], True),
        (["low", "medium", "high", "other"], False),
        (["low", "normal", "medium", "high"], False),
    ],
)
def test_words_are_put_in_order_only_if_all_are_on_one_usual_scale(labels, is_sure, write):
    path = write(graded(labels).to_csv(index=False))
    assert dataset_of(path).target.classes == (labels if is_sure else sorted(labels))


def test_the_order_reaches_the_output_columns_and_tables_and_leaves_the_split_alone():
    table = patients(200).assign(target=lambda rows: pd.cut(rows.age + rows.weight / 4, 4, labels=METALS))
    keys = {"model.hidden": [], "train.epochs": 20, "split.folds": 2}
    result, plain = train(table, keys), train(table.astype({"target": str}), keys)
    columns = [f"probability_{label}" for label in METALS]
    assert list(result.model.predict(table[:3]))[1:] == list(result.predictions)[-4:] == columns
    assert result.winners[0].tables["calibration"].label.unique().tolist() == METALS
    assert plain.model.target.classes == sorted(METALS) and result.predictions.split.equals(plain.predictions.split)
