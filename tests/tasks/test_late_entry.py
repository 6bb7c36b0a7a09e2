"""Whole studies of rows that enter late, and of people with a row for each spell."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import support
from cohorts import cohort, entering_late, in_spells
from random_models import save

import deltasweep
from deltasweep.errors import UserError
from deltasweep.portable.model import Model
from deltasweep.tasks.survival import fit_periods

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice", "error::RuntimeWarning:deltasweep")
KEYS = {"data.event": "died", "data.entry": "start", "train.epochs": 30, "split.folds": 3}
train = partial(support.train, target="days", preset="plain", **KEYS)


def test_a_persons_spells_have_the_exposures_and_events_of_their_whole_follow_up():
    whole, spells = cohort(), in_spells(cohort())
    periods = fit_periods(whole[["days", "died"]].to_numpy(), np.ones(len(whole)), 6, [365.0])
    by_spell = pd.DataFrame(periods.encode(spells[["days", "died", "start"]].to_numpy()))
    np.testing.assert_allclose(
        by_spell.groupby(spells.person).sum(), periods.encode(whole[["days", "died"]].to_numpy())
    )


@pytest.mark.slow  # for its imports
@pytest.mark.filterwarnings("ignore:::lifelines")
@pytest.mark.parametrize("shift", [0, 3000])
def test_one_neuron_is_close_to_cox_with_late_entry_however_late_the_first_row_enters(shift):
    lifelines = pytest.importorskip("lifelines")
    frame = entering_late().drop(columns="noise").assign(smoker=lambda rows: (rows.smoker == "yes").astype(int))
    keys = {"model": "neuron", "split__test_size": 0, "split__folds": 0, "train__l2_lambda": 0}
    keys |= {"train__epochs": 300, "train__optimizer": "momentum", "evaluate__horizons": [365 + shift]}
    result = train(frame.assign(days=frame.days + shift, start=frame.start + shift), **keys)
    cox = lifelines.CoxPHFitter().fit(frame, "days", "died", entry_col="start")
    ours = np.log(result.tables["effects"][["value", "low", "high"]].to_numpy(float))
    np.testing.assert_allclose(ours[:, 0], cox.params_, rtol=0.05)
    np.testing.assert_allclose(ours[:, 2] - ours[:, 1], 2 * 1.96 * cox.standard_errors_, rtol=0.15)

    ratios, events = np.exp(frame[["age", "smoker"]] @ cox.params_), frame.days[(frame.died == 1) & (frame.days <= 365)]
    breslow = sum(1 / ratios[(frame.start < day) & (frame.days >= day)].sum() for day in events)
    np.testing.assert_allclose(result.model.predict(frame).iloc[:, 1], 1 - np.exp(-breslow * ratios), atol=0.03)


def test_spells_of_noise_score_as_noise_and_each_person_is_in_one_fold(tmp_path):
    people = cohort(400)[["days", "died"]]
    frame = in_spells(people).assign(visit=lambda rows: rows.start / 180)
    frame["noise"] = np.random.default_rng(0).normal(size=len(frame))
    result = train(frame, split__group="auto", evaluate__horizons=[365], evaluate__baselines=["boosting"])
    scores = {name: value for name, value in result.metrics.items() if name.endswith(("cv_c_index", "cv_roc_auc_365"))}
    assert len(scores) == 8 and scores == pytest.approx(dict.fromkeys(scores, 0.5), abs=0.07)
    assert result.predictions.groupby(frame.person).fold.nunique(dropna=False).max() == 1

    days = np.unique(people.days[people.days <= 365])
    risk = 1 - np.prod([1 - people.died[people.days == day].sum() / (people.days >= day).sum() for day in days])
    stored = Model.load(save(result.model, tmp_path))
    assert stored.predict(frame[frame.start == 0]).risk_365.mean() == pytest.approx(risk, abs=0.05)
    assert "events (died is 1; time in days)" in result.verdict


def test_on_the_scale_of_age_risks_begin_where_rows_do_also_in_onnx():
    from exported import assert_same, onnx_predictions

    from deltasweep.export.onnx_model import to_onnx

    frame = cohort().assign(start=lambda rows: rows.age.clip(40), days=lambda rows: rows.start + (rows.days + 1) / 40)
    frame = frame.drop(columns="age").rename(columns={"days": "exit"})
    result = train(frame, target="exit")
    assert result.model.target.start == 40 and 40 < min(result.model.target.horizons) < 65
    assert "time in the unit of 'exit', from 40 on" in result.verdict
    curves = result.tables["kaplan_meier"]
    at_risk = curves.groupby("risk_group").at_risk
    assert curves.without_event[at_risk.cummax() < at_risk.transform("max").clip(upper=5)].min() == 1  # no early fall
    rows = frame[["smoker", "noise"]]
    assert_same(onnx_predictions(to_onnx(result.model), rows), result.model.predict(rows))
    with pytest.raises(UserError, match="risks are counted from then"):
        train(frame, target="exit", evaluate__horizons=[30, 60])


@pytest.mark.soak
def test_later_commands_read_dates_censoring_and_entry_as_training_did(project):
    for seed, name in enumerate(["old.csv", "new.csv"]):
        rows, began = entering_late(400, seed), pd.Timestamp("2020-01-01")
        ended = began + pd.to_timedelta(rows.pop("days"), "D")
        rows = rows.assign(began=began, left=ended.where(rows.died == 1), seen=ended.where(rows.died == 0))
        rows.assign(CNSR=1 - rows.died).drop(columns="died").to_csv(project.folder / name, index=False)
    quick = ["experiment=plain", "train.epochs=20", "split.folds=3", "tracking.register=risk@best"]
    keys = ["data.target=[left,seen]", "data.since=began", "data.censored=CNSR", "data.entry=start", *quick]

    def run(*arguments):
        return json.loads(project.run(*arguments, "--json").stdout)

    first = run("train", "data.path=old.csv", *keys)
    scored = run("evaluate", f"model={first['model_uri']}", "input=new.csv")
    new = entering_late(400, 1)
    with project.entered():
        model = deltasweep.load(first["model_uri"])
    plain = deltasweep.evaluate(model, new, settings={"data.target": "days", "data.event": "died"})
    assert scored["metrics"]["test_c_index"] == pytest.approx(plain.metrics["test_c_index"])

    warm = run("train", "data.path=new.csv", f"model.start={first['model_uri']}", *quick)
    assert "alias_moved" in [finding["code"] for finding in warm["findings"]]
    again = run("rerun", f"run={first['run_id']}", "tracking.register=null")
    assert again["metrics"]["cv_log_loss"] == first["metrics"]["cv_log_loss"]
    assert run("compare", f"a={first['run_id']}", f"b={again['run_id']}")["metrics"]["rows"] > 40
