"""The scores that allow for censoring, against scikit-survival, lifelines and sums written out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deltasweep.checks.survival import miscalibrated_risks
from deltasweep.metrics.comparison import paired_differences
from deltasweep.metrics.definitions import scores
from deltasweep.metrics.intervals import influences_of
from deltasweep.metrics.survival import c_index
from deltasweep.metrics.terms import PaddedFolds
from deltasweep.portable.classification import ClassTarget
from deltasweep.portable.survival import TimeTarget
from deltasweep.tasks import task_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:deltasweep")
EVENT = ClassTarget("died", ["0", "1"], {"0": 0, "1": 1}, [])
TASK = task_of(
    TimeTarget("days", [], {}, [], event=EVENT, horizons=(2.0, 4.0), edges=(2.0, 6.0), times=(2.0, 4.0, 6.0))
)


def predictions(times, events, hazards, weights=None):
    risks = 1 - np.exp(-np.outer(hazards, TASK.target.times))
    return TASK.predictions(np.column_stack([times, events]).astype(float), risks, weights=weights)


def simulated(rows=150, whole_times=False):
    random = np.random.default_rng(0)
    hazards = np.exp(random.normal(-1.5, 0.8, rows).round(1))  # so that some predictions tie
    happens, leaves = random.exponential(1 / hazards), random.uniform(0, 12, rows)
    times = np.minimum(happens, leaves)
    return predictions(times.round() if whole_times else times, happens <= leaves, hazards)


def test_scores_equal_those_of_scikit_survival():
    metrics = pytest.importorskip("sksurv.metrics")
    said = simulated()
    y = np.rec.fromarrays([said.truth[:, 1] == 1, said.truth[:, 0]])
    risks = said.outputs[:, :2]
    brier = metrics.brier_score(y, y, 1 - risks, [2, 4])[1]
    followed = np.rec.fromarrays([y.f0 & (y.f1 < 5), y.f1.clip(max=5)])  # its weights must be defined for every event
    auc = metrics.cumulative_dynamic_auc(y, followed, risks, [2, 4])[0]
    expected = {
        "brier_2": brier[0],
        "brier_4": brier[1],
        "brier": brier.mean(),
        "roc_auc_2": auc[0],
        "roc_auc_4": auc[1],
    }
    expected["c_index"] = metrics.concordance_index_censored(y.f0, y.f1, risks[:, 0])[0]
    assert scores(said, expected) == pytest.approx(expected)


def test_with_ties_and_weights_the_observed_risks_and_the_curves_are_those_of_lifelines():
    lifelines = pytest.importorskip("lifelines")
    said = replace(simulated(whole_times=True), weights=np.arange(150) % 3 + 1)
    tables = TASK.tables(said)
    everyone = lifelines.KaplanMeierFitter().fit(*said.truth.T, weights=said.weights)
    np.testing.assert_allclose(tables["horizons"].observed, 1 - everyone.predict([2, 4]))
    treat_all = tables["decision_curve"].set_index(["horizon", "threshold"]).treat_all[4, 0.2]
    assert treat_all == pytest.approx(1 - everyone.predict(4) * 1.25)

    riskiest = said.take(said.outputs[:, 1] > np.quantile(said.outputs[:, 1], 2 / 3))
    theirs = lifelines.KaplanMeierFitter().fit(*riskiest.truth.T, weights=riskiest.weights)
    ours = tables["kaplan_meier"].query("risk_group == 3")
    np.testing.assert_allclose(ours.without_event, theirs.predict(ours.time), atol=1e-12)
    assert ours.at_risk.tolist() == [(riskiest.truth[:, 0] >= time).sum() for time in ours.time]


@given(
    st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.integers(1, 9), st.integers(1, 3)), min_size=1, max_size=12)
)
def test_harrells_c_counts_every_pair(rows):
    pairs = [
        (w * v, (hazard > other) + (hazard == other) / 2)
        for time, event, hazard, w in rows
        for later, its_event, other, v in rows
        if event and (later > time or (later == time and not its_event))
    ]
    times, events, hazards, weights = np.array(rows, float).T
    found = scores(predictions(times, events, hazards / 10, weights), ["c_index"])["c_index"]
    expected = sum(w * right for w, right in pairs) / sum(w for w, _ in pairs) if pairs else np.nan
    assert found == pytest.approx(expected, nan_ok=True)


def test_a_rows_influence_on_c_is_the_slope_by_its_weight():
    said = simulated(20, whole_times=True)
    padded, before = PaddedFolds([said]), scores(said, ["c_index"])["c_index"]
    after = [scores(replace(said, weights=1 + step), ["c_index"])["c_index"] for step in 1e-6 * np.eye(20)]
    np.testing.assert_allclose(influences_of(c_index(padded), padded)[0], (np.array(after) - before) / 1e-6, atol=1e-6)


def test_the_log_loss_is_of_the_span_of_the_event_or_of_lasting():
    truth = np.array([[0, 1], [2, 1], [3, 1], [3, 0], [9, 1]], float)
    said = TASK.predictions(truth, np.tile([0.2, 0.5, 0.6], (5, 1)))
    expected = -np.log([0.2, 0.2, 0.6 - 0.2, 1 - 0.35, 1 - 0.6]).mean()
    assert scores(said, ["log_loss"])["log_loss"] == pytest.approx(expected)


def test_follow_up_that_ends_at_the_horizon_counts_and_shorter_gives_a_reason():
    said = predictions([1, 1, 2, 2], [1, 0, 0, 0], np.full(4, np.log(2) / 2))
    card = TASK.scorecard(said)
    assert card.values["brier_2"] == pytest.approx(0.25)
    assert "brier_4" not in card.values and "brier" not in card.values
    assert card.reasons["brier_4"] == "follow-up ends before the horizon"


def test_a_paired_difference_is_that_of_the_scores_and_tells_a_model_from_a_guess():
    model = simulated(600)
    guess = replace(model, outputs=np.tile(model.outputs.mean(0), (600, 1)))
    for name, difference in paired_differences(guess, model, TASK.metrics).items():
        assert difference.value == pytest.approx(scores(model, [name])[name] - scores(guess, [name])[name])
        assert difference.p_value < 0.05, name


def with_entries(said, entry):
    """Of the rows that last until their entry."""
    return replace(said, truth=np.column_stack([said.truth, entry])).take((entry < said.truth[:, 0]) | (entry == 0))


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 2, st.booleans(), *[st.integers(1, 4)] * 2), min_size=1, max_size=12))
def test_harrells_c_pairs_an_event_only_with_rows_that_have_entered(rows):
    rows = [(entry + 1 + length, event, hazard, w, entry) for entry, length, event, hazard, w in rows]
    pairs = [
        (w * v, (hazard > other) + (hazard == other) / 2)
        for time, event, hazard, w, _ in rows
        for later, its_event, other, v, entry in rows
        if event and entry < time and (later > time or (later == time and not its_event))
    ]
    times, events, hazards, weights, entry = np.array(rows, float).T
    found = scores(with_entries(predictions(times, events, hazards / 10, weights), entry), ["c_index"])["c_index"]
    expected = sum(w * right for w, right in pairs) / sum(w for w, _ in pairs) if pairs else np.nan
    assert found == pytest.approx(expected, nan_ok=True)


def test_a_late_rows_influence_on_c_is_the_slope_by_its_weight():
    said = with_entries(simulated(40, whole_times=True), np.arange(40) % 3)
    padded, before = PaddedFolds([said]), scores(said, ["c_index"])["c_index"]
    after = [scores(replace(said, weights=1 + step), ["c_index"])["c_index"] for step in 1e-6 * np.eye(len(said))]
    np.testing.assert_allclose(influences_of(c_index(padded), padded)[0], (np.array(after) - before) / 1e-6, atol=1e-6)


@pytest.mark.parametrize("shuffled", [False, True])
def test_cutting_follow_up_into_spells_changes_no_score_and_later_values_none_at_a_horizon(shuffled):
    whole = simulated()
    person, entry = np.repeat(np.arange(150), 8), np.tile(1.5 * np.arange(8), 150)
    time, event = whole.truth[person].T
    truth = np.column_stack([time.clip(max=entry + 1.5), event * (time <= entry + 1.5), entry])
    spells = replace(whole.take(person), truth=truth, groups=person if shuffled else None).take(entry < time)
    if shuffled:
        spells = spells.take(np.random.default_rng(0).permutation(len(spells)))
    names = ["brier_2", "brier_4", "roc_auc_4", "calibration_slope_4", "calibration_intercept_4", "c_index"]
    expected = {name: TASK.scorecard(whole).values[name] for name in names}
    assert {name: TASK.scorecard(spells).values[name] for name in names} == pytest.approx(expected)

    hindsight = replace(spells, outputs=np.where(spells.truth[:, 2:] > 0, spells.truth[:, 1:2], spells.outputs))
    assert scores(hindsight, ["roc_auc_4"])["roc_auc_4"] == pytest.approx(expected["roc_auc_4"])


def test_with_late_entry_the_observed_risks_and_the_numbers_at_risk_are_those_of_lifelines():
    lifelines = pytest.importorskip("lifelines")
    said = with_entries(replace(simulated(), weights=np.arange(150) % 3 + 1), np.arange(150) % 7 / 2)
    time, event, entry = said.truth.T
    theirs = lifelines.KaplanMeierFitter().fit(time, event, entry=entry, weights=said.weights)
    table = TASK.by_horizon(said)
    np.testing.assert_allclose(table.observed, 1 - theirs.predict([2, 4]))
    assert table.followed.tolist() == [((entry < horizon) & (time >= horizon)).sum() for horizon in (2, 4)]


def test_the_scores_of_late_rows_are_those_of_everyone_who_began():
    everyone = simulated(20_000)
    seen = with_entries(everyone, np.random.default_rng(1).uniform(-1, 4, 20_000).clip(0))
    names = ["brier_4", "roc_auc_2", "roc_auc_4"]
    assert scores(seen, names) == pytest.approx(scores(everyone, names), abs=0.01)
    assert TASK.by_horizon(seen).predicted.tolist() == pytest.approx(everyone.outputs[:, :2].mean(0), abs=0.01)


def test_the_log_loss_of_a_late_row_is_given_that_it_lasted_until_its_entry():
    truth = np.array([[3, 0, 2], [5, 1, 4], [3, 1, 1], [9, 1, 7]], float)
    said = TASK.predictions(truth, np.tile([0.2, 0.5, 0.6], (4, 1)))
    expected = -np.log([0.65 / 0.8, 0.1 / 0.5, 0.4 / 0.9, 1]).mean()
    assert scores(said, ["log_loss"])["log_loss"] == pytest.approx(expected)


@pytest.mark.soak
def test_with_late_entry_the_intervals_hold_and_true_risks_are_seldom_called_wrong():
    def sample(rows, random):
        hazards = np.exp(random.normal(-1.5, 0.8, rows))
        happens, leaves = random.exponential(1 / hazards), random.uniform(0, 12, rows)
        said = predictions(np.minimum(happens, leaves), happens <= leaves, hazards)
        return with_entries(said, random.uniform(-1, 4, rows).clip(0))

    random, names = np.random.default_rng(0), ["c_index", "roc_auc_4", "brier_4", "log_loss"]
    truth = scores(sample(200_000, random), names) | {"calibration_slope_4": 1, "calibration_intercept_4": 0}
    samples = [sample(300, random) for _ in range(300)]
    cards = [TASK.scorecard(said).intervals for said in samples]
    held = {name: np.mean([card[name][0] <= value <= card[name][1] for card in cards]) for name, value in truth.items()}
    alarms = np.mean([bool(list(miscalibrated_risks(TASK.by_horizon(said)))) for said in samples])
    assert min(held.values()) > 0.91 and alarms < 0.07
