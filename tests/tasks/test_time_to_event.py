"""Whole studies of the time to an event."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import support
from cohorts import cohort
from hypothesis import given
from hypothesis import strategies as st
from random_models import save

import deltasweep
from deltasweep.errors import UserError
from deltasweep.network import costs
from deltasweep.portable.model import Model
from deltasweep.tasks.survival import fit_periods

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice", "error::RuntimeWarning:deltasweep")
COHORT = cohort()
QUICK = {"data.event": "died", "train.epochs": 30, "split.folds": 3}


train = partial(support.train, target="days", **QUICK)


@pytest.fixture(scope="module")
def blended():
    """Bags of ensembles that cut time in two ways, with weights, groups and subgroups."""
    frame = COHORT.assign(weight=1 + COHORT.index % 3, family=COHORT.index // 2)
    settings = {"train__bag": True, "model__ensemble": 2, "model__scales": True, "train__lr": 1, "train__refit": "all"}
    evaluate = {"evaluate__blend": True, "evaluate__blend_prior": 100, "evaluate__by": ["smoker"]}
    keys = {"data__weight": "weight", "split__group": "family", "evaluate__horizons": [365, 180.5]}
    return train(frame, sweep={"encode.periods": [3, 12]}, **settings, **evaluate, **keys)


@pytest.mark.slow  # for its imports
@pytest.mark.filterwarnings("ignore:::lifelines")
def test_one_neuron_is_poisson_regression_on_the_periods_and_close_to_cox():
    lifelines, sm = pytest.importorskip("lifelines"), pytest.importorskip("statsmodels.api")
    frame = COHORT.drop(columns="noise").assign(smoker=(COHORT.smoker == "yes").astype(int))
    keys = {"model": "neuron", "split__test_size": 0, "split__folds": 0, "train__l2_lambda": 0}
    result = train(frame, **keys, train__epochs=300, train__optimizer="momentum")
    ours = np.log(result.tables["effects"][["value", "low", "high"]].to_numpy(float))

    cuts = np.unique(result.model.parts[0].target_coding.cuts)
    periods = frame.merge(pd.DataFrame({"start": cuts[:-1], "end": cuts[1:]}), how="cross").query("days > start")
    x = pd.get_dummies(periods[["age", "smoker", "start"]], columns=["start"], dtype=float)
    y, exposure = periods.died * (periods.days <= periods.end), periods.days.clip(upper=periods.end) - periods.start
    poisson = sm.GLM(y, x, sm.families.Poisson(), exposure=exposure - y / 2).fit()
    np.testing.assert_allclose(ours[:, 0], poisson.params[:2], rtol=1e-3)

    cox = lifelines.CoxPHFitter().fit(frame, "days", "died")
    np.testing.assert_allclose(ours[:, 0], cox.params_, rtol=0.05)
    np.testing.assert_allclose(ours[:, 2] - ours[:, 1], 2 * 1.96 * cox.standard_errors_, rtol=0.15)
    assert set(result.tables["effects"].kind) == {"hazard ratio"}

    predicted, survival = result.model.predict(frame), cox.predict_survival_function(frame, np.arange(1200))
    last = int(result.model.target.horizons[-1])
    np.testing.assert_allclose(predicted[f"risk_{last}"], 1 - survival.loc[last], atol=0.04)
    np.testing.assert_allclose(predicted.prediction, survival[:last].sum(), atol=0.03 * last)


def test_the_gradient_check_passes_and_catches_a_delta_without_its_exposure(blended, monkeypatch):
    assert blended.metrics["gradient_error"] < 1e-7
    wrong = costs.Cost(costs.exp_hazard, lambda z, e_and_y: z.exp() - e_and_y.chunk(2, -2)[1])
    monkeypatch.setitem(costs.COSTS, ("exp", "hazard"), wrong)
    assert "gradient check failed" in train(COHORT, split__folds=0, train__epochs=1, train__lr=0.001).verdict


def test_the_model_returns_rising_risks_and_is_stored_whole(blended, tmp_path):
    wild = pd.DataFrame({"age": [-1e9, np.nan, 1e9], "smoker": "new", "noise": 0})
    rows = pd.concat([COHORT, wild], ignore_index=True)
    stored = Model.load(save(blended.model, tmp_path))
    predicted = stored.predict(rows)
    pd.testing.assert_frame_equal(predicted, blended.model.predict(rows))
    assert list(predicted) == ["prediction", "risk_180.5", "risk_365"]
    assert predicted.prediction.between(0, 365).all() and predicted["risk_180.5"].between(0, predicted.risk_365).all()
    assert len(blended.model.parts) >= 3 and "blend" in set(blended.leaderboard.name)


def test_reasons_add_up_to_the_last_risk_and_age_leads(blended):
    explained = blended.model.explain(COHORT.head(3))
    parts = explained.filter(regex="contribution|average").sum(axis=1)
    np.testing.assert_allclose(parts, explained.risk_365, atol=1e-6)
    assert blended.tables["importance"].column[0] == "age"
    assert {"c_index", "brier"} < set(blended.tables["subgroups"].metric)


def test_evaluate_reads_other_names_and_labels(blended):
    new = cohort(seed=1)
    plain = deltasweep.evaluate(blended.model, new)
    other = new.assign(died=new.died + 1).rename(columns={"days": "t", "died": "status"})
    keys = {"data.target": "t", "data.event": "status"}
    assert deltasweep.evaluate(blended.model, other, settings=keys | {"data.positive": 2}).metrics == plain.metrics
    assert plain.metrics["test_c_index_low"] > 0.55
    with pytest.raises(UserError, match="Say which is the event"):
        deltasweep.evaluate(blended.model, other, settings=keys)
    assert "risks are too high" in deltasweep.evaluate(blended.model, new.assign(days=3 * new.days)).verdict


def test_baselines_learn_folds_share_the_events_and_the_unit_of_time_changes_no_score():
    days = train(COHORT, evaluate__horizons=[365], evaluate__baselines=["boosting"])
    years = train(COHORT.assign(days=COHORT.days / 365), evaluate__horizons=[1])
    for name in ("cv_log_loss", "test_log_loss", "test_brier", "test_c_index"):
        assert years.metrics[name] == pytest.approx(days.metrics[name], abs=1e-5)
    guess = days.metrics["baseline_kaplan_meier_cv_log_loss"]
    assert days.metrics["baseline_proportional_hazards_cv_log_loss"] < guess - 0.05
    assert days.metrics["baseline_boosting_cv_c_index"] > days.metrics["baseline_kaplan_meier_cv_c_index"] == 0.5
    assert np.ptp(days.predictions.groupby("fold").event.sum()) <= 1


@pytest.mark.parametrize("periods", [6, 40])
def test_with_whole_years_and_times_of_0_the_mean_risk_is_kaplan_meiers(periods):
    yearly = COHORT.assign(days=(COHORT.days / 200).round())
    keys = {"split__test_size": 0, "split__folds": 0, "encode__periods": periods, "evaluate__horizons": [1, 2]}
    risks = train(yearly, **keys, model="neuron").model.predict(yearly).mean()
    hazards = [yearly.died[yearly.days == year].sum() / (yearly.days >= year).sum() for year in range(3)]
    assert hazards[0] > 0.05
    np.testing.assert_allclose(risks[1:], 1 - np.cumprod(1 - np.array(hazards))[1:], atol=0.02)


def test_a_horizon_too_far_is_refused_with_one_that_works():
    with pytest.raises(UserError, match="The longest horizon") as refusal:
        train(COHORT, evaluate__horizons=[100, 5000])
    longest = str(refusal.value).split()[-1].rstrip(".")
    assert f"risk_{longest}" in train(COHORT, evaluate__horizons=[float(longest)], train__epochs=1).predictions


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("evaluate__threshold", 0.3, "the time to an event"),
        ("model__cost", "huber", "the time to an event"),
        ("data__weight", "died", "data.weight and data.event"),
        ("split__time", "days", "known only afterwards"),
    ],
)
def test_keys_that_make_no_sense_are_refused(key, value, message):
    with pytest.raises(UserError, match=message):
        train(COHORT, **{key: value})


def test_a_second_file_with_short_follow_up_is_scored_only_as_far_as_it_goes(tmp_path):
    cohort(seed=1).query("days < 200").rename(columns=str.upper).to_csv(tmp_path / "new.csv", index=False)
    result = train(COHORT, split__test_path=str(tmp_path / "new.csv"), split__folds=0, evaluate__horizons=[100, 365])
    assert "test_brier_100" in result.metrics and "test_brier_365" not in result.metrics
    assert "follow-up ends before the horizon" in result.verdict


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=1, max_size=40), st.integers(1, 9))
def test_periods_hold_every_event_and_expect_as_many(rows, count):
    labels = np.array([*rows, (3, 1)], float)
    periods = fit_periods(labels, np.ones(len(labels)), count, [1.0, 2.5, 7.0])
    exposures, events = np.hsplit(periods.encode(labels), 2)
    assert events.sum(1).tolist() == labels[:, 1].tolist() and (exposures[events > 0] > 0).all()
    np.testing.assert_allclose(exposures.sum(0), events.sum(0))
    assert (np.diff(periods.decode(np.ones((1, count)))) >= 0).all()


def test_onnx_gives_the_models_columns(blended):
    from exported import assert_same, onnx_predictions

    from deltasweep.export.onnx_model import to_onnx

    rows = COHORT[["age", "smoker", "noise"]]
    assert_same(onnx_predictions(to_onnx(blended.model), rows), blended.model.predict(rows))


@pytest.mark.slow
def test_the_calculator_shows_the_risks_and_the_curve(blended, browser, tmp_path):
    from exported import opened

    from deltasweep.export.calculator import to_calculator

    (tmp_path / "page.html").write_bytes(to_calculator(blended.model, blended.metrics))
    expected = blended.model.predict({"age": 71, "smoker": "yes", "noise": 0.5}).iloc[0]
    with opened(browser, tmp_path / "page.html") as page:
        page.get_by_label("age").fill("71")
        page.get_by_label("noise").fill("0.5")
        page.get_by_label("smoker").select_option(label="yes")
        shown = [float(datum.get_attribute("value")) for datum in page.locator("#result data").all()]
        np.testing.assert_allclose(shown, expected[["risk_180.5", "risk_365", "prediction"]], rtol=1e-6)
        assert page.locator(".curve polyline").count() == 1 and page.locator(".curve circle").count() == 2


@pytest.mark.slow
def test_a_tracked_sweep_has_its_report_resumes_and_is_served(project):
    COHORT.to_csv(project.folder / "cohort.csv", index=False)
    keys = ["data.path=cohort.csv", "data.target=days", *(f"{key}={value}" for key, value in QUICK.items()), "--json"]
    keys += ["evaluate.horizons=[180,365]", "evaluate.blend=true"]
    first = json.loads(project.run("train", "-m", *keys, "train.lr=0.3,1").stdout)
    assert first["metrics"]["test_brier_365_low"] < first["metrics"]["test_brier_365"]
    page = (project.folder / first["report"]).read_text()
    assert all(title in page for title in ("Kaplan-Meier by predicted risk", "Numbers at risk", "Decision curve"))

    again = json.loads(project.run("train", "-m", *keys, "train.lr=0.3,1", "tracking.resume=last").stdout)
    assert again["metrics"]["cv_log_loss"] == first["metrics"]["cv_log_loss"]
    served = project.pyfunc(again["model_uri"]).predict(COHORT.head(2))
    assert list(served) == ["prediction", "risk_180", "risk_365", "warning"]
