"""Threshold tables, decision curves and subgroups against scikit-learn and dcurves."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulations import predictions as simulated
from sklearn import metrics as sk

from deltasweep.metrics.decisions import decision_curve, threshold_table
from deltasweep.metrics.subgroups import levels_of

PREDICTIONS = simulated.two(0.3, 1.5)(np.random.default_rng(0), 120)
TRUTH, POSITIVE = PREDICTIONS.truth, PREDICTIONS.outputs[:, 1]


def test_the_threshold_table_equals_scikit_learn_and_marks_the_models_own():
    table = threshold_table(replace(PREDICTIONS, threshold=0.37), [0.1, 0.5, 1]).set_index("threshold")
    assert table.chosen.to_dict() == {0.1: False, 0.37: True, 0.5: False, 1: False}
    for threshold, row in table.iterrows():
        said = threshold < POSITIVE
        assert row.flagged == pytest.approx(said.mean())
        assert row.precision == pytest.approx(sk.precision_score(TRUTH, said, zero_division=np.nan), nan_ok=True)
        assert row.specificity == pytest.approx(sk.recall_score(TRUTH, said, pos_label=0))
        exact = stats.binomtest(said[TRUTH == 1].sum(), TRUTH.sum()).proportion_ci()
        assert (row.recall_low, row.recall_high) == pytest.approx(exact)


def test_the_decision_curve_equals_dcurves():
    dca = pytest.importorskip("dcurves", reason="dcurves has no release for this Python").dca
    thresholds = [0.01, 0.2, 0.5, 0.8, 0.99]
    expected = dca(pd.DataFrame({"y": TRUTH, "p": POSITIVE}), "y", ["p"], thresholds)
    curve = decision_curve(PREDICTIONS, thresholds)
    for ours, theirs in {"model": "p", "treat_all": "all", "treat_none": "none"}.items():
        assert list(curve[ours]) == pytest.approx(list(expected.net_benefit[expected.model == theirs]), abs=1e-9)
    assert (curve.low < curve.model).all()
    assert (curve.model < curve.high).all()


def test_the_decision_curve_counts_a_weight_as_copies():
    weights = np.arange(120) % 3
    groups = np.repeat(np.arange(120), weights)
    copies = decision_curve(replace(PREDICTIONS.take(groups), groups=groups))
    pd.testing.assert_frame_equal(decision_curve(replace(PREDICTIONS, weights=weights)), copies)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_each_level_has_its_own_rows_whatever_the_index(dtype):
    cells = np.array(["a"] * 60 + ["b"] * 4 + [None] * 56)
    column = pd.Series(cells, index=np.arange(120)[::-1] // 2, dtype=dtype)
    found = {level: rows.tolist() for level, rows in levels_of(column)}
    assert found == {"a": [*range(60)], "b": [*range(60, 64)], "(missing)": [*range(64, 120)]}


@pytest.mark.parametrize(
    ("cells", "sizes"),
    [
        (np.arange(120), {"0 to 29": 30, "30 to 59": 30, "60 to 89": 30, "90 to 119": 30}),
        (np.maximum(np.arange(120) - 79, 0) / 2, {"0": 80, "0.5 to 5": 10, "5.5 to 20": 30}),
        (pd.array([10, 2, None] * 40, "Int64"), {"2": 40, "10": 40, "(missing)": 40}),
        ([True, False, None] * 40, {"False": 40, "True": 40, "(missing)": 40}),
        ([1, "x"] * 60, {"1": 60, "x": 60}),
        ([np.nan] * 120, {"(missing)": 120}),
    ],
)
def test_many_numbers_are_cut_into_quartiles_and_few_are_levels(cells, sizes):
    assert [(level, len(rows)) for level, rows in levels_of(pd.Series(cells))] == list(sizes.items())
