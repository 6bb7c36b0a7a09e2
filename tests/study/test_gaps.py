"""A prediction interval allows for a gap or an unseen category that matters, wherever the model runs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from exported import assert_page_predicts, assert_same, onnx_predictions, opened
from scipy.stats import chi2, zscore
from support import train

import deltasweep
from deltasweep.export.onnx_model import to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")


def customers(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"age": random.normal(size=rows), "idle": random.normal(size=rows)})
    table["smoker"] = random.choice(["no", "yes"], rows, p=[0.8, 0.2])
    return table.assign(target=3 * table.age + 12 * (table.smoker == "yes") + random.normal(size=rows))


@pytest.fixture(scope="module")
def model():
    settings = {"model.hidden": [], "train.epochs": 80, "split.folds": 3}
    return train(customers(800, 0), settings).model


@pytest.mark.parametrize("empty", [["smoker"], ["age"], ["age", "smoker"], ["idle"]])
def test_the_interval_holds_as_promised(model, empty):
    new = customers(3000, 1).assign(**dict.fromkeys(empty, np.nan))
    said = model.predict(new)
    assert 0.85 < new.target.between(said.prediction_low, said.prediction_high).mean() < 0.97


def test_it_warns_of_the_columns_that_matter_and_an_older_model_of_all(model):
    rows = customers(3, 1).assign(smoker=["no", None, "yes"], idle=[None, 1, 1])
    with pytest.warns(deltasweep.Notice) as notices:
        model.predict(rows)
    assert [str(each.message) for each in notices] == [
        "'smoker' is empty in 1 row, and never was in training. The interval is wider there."
    ]
    with pytest.warns(deltasweep.Notice, match="may be far too narrow") as notices:
        replace(model, rule=replace(model.rule, gap_factors=None)).predict(rows)
    assert len(notices) == 2


def test_onnx_widens_as_predict_does(model):
    rows = with_gaps()
    assert_same(onnx_predictions(to_onnx(model), rows), model.predict(rows))


@pytest.mark.slow
def test_the_calculator_widens_as_predict_does_and_says_so(model, browser, project):
    for name, content in model.files().items():
        (project.folder / name).write_bytes(content)
    project.run("export", "model=.", "output=model.html")
    rows = with_gaps()
    with opened(browser, project.folder / "model.html") as page:
        assert_page_predicts(page, rows, model.predict(rows))
        assert "wider because of the empty fields" in page.locator("#result").inner_text()


def with_gaps():
    return pd.DataFrame({"age": [1, np.nan] * 3, "idle": 0.0, "smoker": ["no", "yes", "ex", "ex", None, None]})


def branches(rows, effects, random, prefix, log):
    """`effects` has those of each column's levels."""
    table = pd.DataFrame({"age": random.normal(size=rows)})
    target = 3 * table.age + random.normal(size=rows)
    for n, its_effects in enumerate(effects):
        levels = random.integers(len(its_effects), size=rows)
        table[f"branch {n}"] = [f"{prefix} {level}" for level in levels]
        target += its_effects[levels]
    return table.assign(target=np.exp(target / 5) if log else target)


def unseen_coverage(levels, spread, columns=1, log=False, tables=1):
    """Effects are normal. The spreads of the tables' known levels are evenly spaced quantiles of their sampling law."""
    random, shares = np.random.default_rng(0), []
    names = [f"branch {n}" for n in range(columns)]
    settings = {"model.hidden": [], "train.epochs": 80, "split.folds": 3, "data.categorical": names}
    settings["data.transform"] = "log" if log else None
    spreads = spread * np.sqrt(chi2.ppf((np.arange(tables) + 0.5) / tables, levels - 1) / (levels - 1))
    for its_spreads in zip(*(random.permutation(spreads) for _ in names), strict=True):
        effects = [each * zscore(random.normal(size=levels), ddof=1) for each in its_spreads]
        table = branches(1500, effects, random, "old", log)
        model = train(table, settings).model
        new_effects = random.normal(0, spread * np.sqrt(1 + 1 / levels), (columns, 3000))  # from the known ones' mean
        new = branches(3000, new_effects, random, "new", log)
        said = model.predict(new)
        shares.append(new.target.between(said.prediction_low, said.prediction_high).mean())
    return np.mean(shares)


def test_the_interval_holds_for_an_unseen_category():
    assert 0.86 < unseen_coverage(25, 3) < 0.94


@pytest.mark.soak
@pytest.mark.parametrize(
    "design",
    [
        {"levels": 2, "spread": 3, "tables": 10},
        {"levels": 4, "spread": 3, "tables": 6},
        {"levels": 4, "spread": 0.5, "tables": 4},
        {"levels": 4, "spread": 0, "tables": 2},
        {"levels": 25, "spread": 0.5},
        {"levels": 25, "spread": 0},
        {"levels": 120, "spread": 3},
        {"levels": 400, "spread": 3},
        {"levels": 10, "spread": 3, "log": True, "tables": 4},
        {"levels": 10, "spread": 3, "columns": 2, "tables": 4},
    ],
)
def test_it_does_for_few_and_many_levels_with_any_effect(design):
    assert 0.86 < unseen_coverage(**design) < 0.95


def test_rows_of_known_categories_keep_their_intervals(model):
    rows = customers(50, 2)
    assert model.rule.unseen_factors
    assert model.predict(rows).equals(replace(model, rule=replace(model.rule, unseen_factors={})).predict(rows))


def test_a_new_word_in_a_yes_or_no_column_stands_for_one_of_the_two(model):
    new = customers(3000, 1).assign(smoker="ex")
    said = model.predict(new)
    assert 0.85 < new.target.between(said.prediction_low, said.prediction_high).mean() < 0.97
