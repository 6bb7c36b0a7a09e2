"""Contributions against shap, which takes seconds to import and so waits until its test runs."""

import numpy as np
import pandas as pd
import pytest
from support import train

from deltasweep.explain.contributions import Explainer

pytestmark = pytest.mark.slow


def test_contributions_are_near_exact_shapley_values():
    import shap

    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, 4)), columns=list("abcd")).assign(e=random.integers(0, 3, 300))
    table["target"] = (table.a * table.b + table.c + (table.e == 1) + random.logistic(size=300) / 3 > 0) * 1
    settings = {"model.activation": "tanh", "data.categorical": ["e"], "split.folds": 0}
    model = train(table, settings).model
    columns, rows = list("abcde"), table[:10]

    def predict(cells):
        return model.predict(pd.DataFrame(cells, columns=columns).astype({"e": int})).probability_1.to_numpy()

    typical = Explainer(model).typical.astype(float).to_numpy()
    exact = shap.KernelExplainer(predict, typical)  # with five columns it tries every subset
    expected = pd.DataFrame(
        exact.shap_values(rows[columns].to_numpy(float), l1_reg=False, silent=True), columns=columns
    )

    ours = model.explain(rows, 5)
    assert ours.average_prediction[0] == pytest.approx(exact.expected_value)
    for place in range(1, 6):
        theirs = [expected.loc[row, column] for row, column in ours[f"reason_{place}"].items()]
        assert ours[f"contribution_{place}"].tolist() == pytest.approx(theirs, abs=0.015)
    assert expected.abs().max(axis=None) > 0.2
