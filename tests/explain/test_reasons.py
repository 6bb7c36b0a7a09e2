"""Odds ratios, dependence and contributions, each against another library."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.inspection import partial_dependence
from support import patients, train

from deltasweep.errors import UserError

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")
TABLE = patients(300)
WARD = TABLE.ward.mode()[0]
TERMS = f"age + weight + C(ward, Treatment('{WARD}'))"
NEURON = {"model.hidden": [], "train.l2_lambda": 0, "split.test_size": 0, "split.folds": 0, "train.epochs": 250}


def effects_of(table, settings):
    effects = train(table, NEURON | settings).tables["effects"]
    return effects.set_axis(effects.term.where(effects.column == "ward", effects.column))


def by_term(values):
    return values.drop("Intercept").rename(lambda name: name.rpartition("[T.")[2].rstrip("]"))


def check(effects, fit, scale=lambda values: values):
    ours = scale(effects[["value", "low", "high"]])
    assert ours.value.to_dict() == pytest.approx(by_term(fit.params).to_dict(), rel=0.01, abs=1e-4)
    assert ((ours.high - ours.low) / 3.92).to_dict() == pytest.approx(by_term(fit.bse).to_dict(), rel=0.25)


def test_odds_ratios_equal_statsmodels():
    effects = effects_of(TABLE, {"train.lr": 3})
    check(effects, smf.logit(f"y ~ {TERMS}", TABLE.assign(y=(TABLE.target == "yes") * 1)).fit(disp=0), np.log)
    assert set(effects.kind) == {"odds ratio"}
    assert set(effects.reference) == {"", WARD}


@pytest.mark.parametrize(("transform", "kind"), [(None, "slope"), ("log", "ratio")])
def test_slopes_equal_statsmodels_and_resample_whole_groups(transform, kind):
    random = np.random.default_rng(0)
    people = TABLE[:100].assign(person=range(100), y=TABLE.age / 50 + random.normal(size=300))
    visits = pd.concat([people] * 3, ignore_index=True)
    visits["weight"] += random.normal(size=300)
    table = visits.assign(target=np.exp(visits.y) if transform else visits.y).drop(columns="y")
    effects = effects_of(table, {"split.group": "person", "data.transform": transform})
    fit = smf.ols(f"y ~ {TERMS}", visits).fit(cov_type="cluster", cov_kwds={"groups": visits.person})
    check(effects, fit, np.log if transform else lambda values: values)
    assert set(effects.kind) == {kind}


def test_effects_are_the_delivered_models_and_bins_leave_no_slope():
    settings = {"model.hidden": [], "encode.bins": 4, "train.patience": 2, "train.lr": 4, "train.schedule": "cosine"}
    result = train(TABLE, settings)
    assert result.metrics["epoch"] < 300
    effects = result.tables["effects"].set_index("column")
    assert np.isnan(effects.value["age"]) and effects.note["age"] == "encode.bins leaves no single slope"
    ward = effects.loc["ward"].iloc[0]
    said = result.model.predict(TABLE[:1].loc[[0, 0]].assign(ward=[ward.term, ward.reference]))
    odds, reference_odds = said.probability_yes / said.probability_no
    assert ward.value == pytest.approx(odds / reference_odds, rel=1e-4)


@pytest.fixture(scope="module")
def result():
    return train(TABLE, {"model.activation": "tanh", "train.epochs": 60, "train.bag": True, "evaluate.calibrate": True})


def test_dependence_equals_scikit_learn(result):
    class Wrapped(RegressorMixin, BaseEstimator):
        def fit(self):
            self.model_ = result.model
            return self

        def predict(self, rows):
            return self.model_.predict(rows).probability_yes.to_numpy()

    rows = TABLE[result.predictions.split == "test"].astype({"age": float, "ward": object})
    for column in ("age", "ward"):
        ours = result.tables["dependence"].query("column == @column")[:4]
        grid = {column: ours.value.infer_objects().to_numpy()}
        theirs = partial_dependence(Wrapped().fit(), rows, [column], custom_values=grid, categorical_features=["ward"])
        assert ours.prediction.tolist() == pytest.approx(theirs["average"][0].tolist())
        assert set(ours.label) == {"yes"}


def test_contributions_add_up_and_do_not_depend_on_the_batch(result):
    rows = TABLE[:40].assign(weight=[np.nan, 70.0] * 20)
    explained = result.model.explain(rows, 2)
    parts = explained[["average_prediction", "contribution_1", "contribution_2", "other_contributions"]]
    assert parts.sum(axis=1).tolist() == pytest.approx(explained.probability_yes.tolist())
    assert (explained.contribution_1.abs() >= explained.contribution_2.abs()).all()
    assert explained.average_prediction[0] == pytest.approx(
        result.model.predict(TABLE).probability_yes.mean(), abs=0.04
    )
    pd.testing.assert_frame_equal(result.model.explain(rows[7:8], 2), explained[7:8])
    assert result.model.explain(rows[:0], 2).columns.equals(explained.columns)
    with pytest.raises(UserError, match="number of reasons"):
        result.model.explain(rows, 0)


def test_of_more_classes_the_predicted_one_is_explained():
    model = train(TABLE, target="ward", settings={"train.epochs": 20, "split.folds": 0}).model
    explained = model.explain(TABLE[:20], 9)
    total = explained.average_prediction + explained.filter(like="contribution").sum(axis=1)
    assert total.tolist() == pytest.approx(explained.filter(like="probability_").max(axis=1).tolist())
