"""Boosted trees: read from CatBoost, and predicted without it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import catboost
import numpy as np
import pandas as pd
import pytest
from exported import assert_page_predicts, assert_same, onnx_predictions, opened
from random_models import dataset_from, model_of, part_of, save

from deltasweep.baselines import boosting
from deltasweep.baselines.base import BaselineFold
from deltasweep.export.calculator import to_calculator
from deltasweep.export.onnx_model import to_onnx
from deltasweep.portable.model import Model
from deltasweep.portable.trees import Trees

pytestmark = pytest.mark.filterwarnings("error")


def fold_of(x, y, seed=0):
    x, cut = x.astype(np.float32), len(x) * 3 // 4
    return BaselineFold(x[:cut], y[:cut], np.ones(cut), np.arange(cut), x[cut:], y[cut:], np.ones(len(x) - cut), seed)


def random_trees(x, units, output, seed=0):
    """With 1 to 32 leaves. Every border is a value of x, and many rows lie on it."""
    random = np.random.default_rng(seed)
    inputs, borders = np.zeros((12, 31), np.int32), np.full((12, 31), np.inf, np.float32)
    children = np.full((12, 31, 2), 31, np.uint8)

    def grow(tree, first, leaves, free):
        if leaves == 1:
            return 31 + first
        split, left = next(free), random.integers(1, leaves)
        inputs[tree, split] = random.integers(x.shape[1])
        borders[tree, split] = random.choice(x[:, inputs[tree, split]])
        children[tree, split] = grow(tree, first, left, free), grow(tree, first + left, leaves - left, free)
        return split

    for tree, leaves in enumerate([1, 2, 32, *random.integers(2, 33, 9)]):
        grow(tree, 0, leaves, iter(range(31)))
    values, bias = (random.normal(0, 0.3, size).astype(np.float32) for size in [(12, 32, units), units])
    return Trees(inputs, borders, children, values, bias, output)


def walked(trees, row):
    z = trees.bias.astype(float)
    for inputs, borders, children, values in zip(
        trees.inputs, trees.borders, trees.children, trees.values, strict=True
    ):
        node = 0
        while node < len(inputs):
            node = children[node, int(row[inputs[node]] > borders[node])]
        z += values[node - len(inputs)]
    return z


@pytest.mark.parametrize("seed", range(4))
def test_the_masks_find_the_leaves_that_a_walk_reaches(seed, monkeypatch):
    monkeypatch.setattr("deltasweep.portable.trees._MASKS_AT_ONCE", 5000)
    random = np.random.default_rng(seed)
    x = np.hstack([random.normal(size=(60, 3)), random.choice([-1, -0.0, 0, 1], (60, 9))]).astype(np.float32)
    trees, order = random_trees(x, 1 + seed, "linear", seed), random.permutation(12)
    np.testing.assert_allclose(trees.outputs(x), [walked(trees, row) for row in x], atol=1e-12)
    assert np.array_equal(trees.with_inputs(order).outputs(x[:, order]), trees.outputs(x))
    assert np.array_equal(trees.outputs(x[:1]), trees.outputs(x)[:1]) and trees.outputs(x[:0]).shape == (0, 1 + seed)


def model_on_its_borders(labels):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"a": random.normal(size=30).round(2), "b": random.choice(list("xyz"), 30)})
    dataset = dataset_from(rows.assign(target=np.resize(labels, 30)))
    part = part_of(dataset)
    units, output = part.networks.layers[-1][0].shape[1], part.networks.output
    trees = random_trees(part.encoder.encode(dataset.features), units, output)
    return model_of(dataset, [part, replace(part, weight=3, predictor=trees)]), rows


TARGETS = [["no", "yes"], ["p", "q", "r"], np.linspace(1, 50, 30)]


@pytest.mark.parametrize("labels", TARGETS)
def test_the_stored_model_and_onnx_agree_on_rows_that_lie_on_a_border(labels, tmp_path):
    model, rows = model_on_its_borders(labels)
    pd.testing.assert_frame_equal(Model.load(save(model, tmp_path)).predict(rows), model.predict(rows))
    assert_same(onnx_predictions(to_onnx(model), rows), model.predict(rows))


@pytest.mark.soak
@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("labels", TARGETS)
def test_the_calculator_agrees_on_rows_that_lie_on_a_border(labels, tmp_path, browser):
    model, rows = model_on_its_borders(labels)
    (tmp_path / "page.html").write_bytes(to_calculator(model, {}))
    with opened(browser, tmp_path / "page.html") as page:
        assert_page_predicts(page, rows, model.predict(rows))


@pytest.mark.parametrize("scale", [1e-5, 1, 1e4])
def test_on_and_beside_each_border_they_decide_as_catboost_does(scale, monkeypatch):
    models, fit = [], catboost.CatBoost.fit
    monkeypatch.setattr(catboost.CatBoost, "fit", lambda *given, **named: models.append(fit(*given, **named)))
    x = np.random.default_rng(0).normal(size=(80, 1))
    trees = boosting.number_trees(fold_of(scale * x, np.sin(3 * x[:, 0]))).predictor
    borders = np.unique(trees.borders[np.isfinite(trees.borders)])
    near = np.concatenate([np.nextafter(borders, np.float32(way)) for way in (-np.inf, np.inf)] + [borders])[:, None]
    theirs = models[0].predict(np.rint(near * 2**20), "RawFormulaVal", ntree_end=len(trees.inputs))
    assert len(borders) > 5
    np.testing.assert_allclose(trees.outputs(near)[:, 0], theirs + trees.bias, atol=1e-6)


def test_a_rounding_error_is_no_signal():
    y = np.arange(80) % 2
    learnt = boosting.class_trees(fold_of(np.sin(np.pi * (1 + y))[:, None], y))
    np.testing.assert_allclose(learnt.held_out(1), 0.5)


def test_a_constant_target_is_predicted():
    x = np.random.default_rng(0).normal(size=(40, 2))
    np.testing.assert_allclose(boosting.number_trees(fold_of(x, np.full(40, 3.0))).predictor.outputs(x), 3)


def test_trees_that_are_misread_are_refused(monkeypatch):
    read = boosting._as_trees
    monkeypatch.setattr(boosting, "_as_trees", lambda *given: replace(t := read(*given), borders=t.borders + 0.1))
    x = np.random.default_rng(0).normal(size=(80, 2))
    with pytest.raises(ValueError, match="predict otherwise"):
        boosting.number_trees(fold_of(x, x[:, 0]))


def test_fits_side_by_side_print_nothing_and_leave_no_file(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=(200, 3))
    folds = [fold_of(x[:rows], (x[:rows, 0] > x[:rows, 1] ** 2).astype(int)) for rows in (20, 200, 30, 90, 20, 60)]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(boosting.class_trees, folds))
    assert np.array_equal(together[3].losses, boosting.class_trees(folds[3]).losses)
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())
