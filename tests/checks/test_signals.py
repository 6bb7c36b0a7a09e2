"""Where the verdict says that the signal is: in one column, in reach of trees alone, or nowhere."""

import numpy as np
import pytest
from simulations.signals import findings, table, trained

import deltasweep


@pytest.mark.parametrize(("settings", "metric"), [({}, "test_roc_auc"), ({"split.test_size": 0}, "cv_roc_auc")])
def test_the_score_without_a_column_is_that_of_a_run_that_drops_it(settings, metric):
    frame = table("leak", 0)
    result = trained(frame, settings | {"data.drop": ["d"]})
    (found,) = (each for each in result.findings if each.code == "one_column")
    assert found.fix == {"data.drop": ["d", "reason"]}
    without = trained(frame, settings | found.fix).metrics[metric]
    assert found.values["without"] == pytest.approx(without) and without < result.metrics[metric] - 0.15
    assert f"'reason': trained without it, the same network has {metric} {without:.3f}" in result.verdict


def test_one_column_is_named_for_a_time_to_an_event():
    frame = table("noise", 1)
    frame = frame.assign(target=np.exp(frame.a + 0.5 * frame.pop("d")), died=(frame.pop("c") > -1).astype(int))
    found = findings(frame, {"data.event": "died"})["one_column"]
    assert found.columns == ("a",) and found.values["without"] < 0.6 < 0.75 < found.values["score"]


def test_a_signal_of_several_columns_needs_no_trees_and_names_none():
    result = trained(table("spread", 0))
    assert "comes from" not in result.verdict and "boosted trees" not in result.verdict


def test_no_signal_is_said_only_where_trees_find_none():
    assert findings(table("noise", 0)).keys() & {"no_signal", "missed_signal"} == {"no_signal"}
    found = findings(table("interaction", 0))
    assert found.keys() & {"no_signal", "missed_signal", "broken_fit", "trees_win"} == {"missed_signal"}
    assert found["missed_signal"].fix == {"experiment": "tuned"} and found["missed_signal"].values["theirs"] > 0.8


@pytest.mark.soak
@pytest.mark.filterwarnings("ignore::deltasweep.Notice")
def test_the_preset_that_is_advised_finds_the_missed_signal():
    assert deltasweep.train(table("interaction", 0), preset="tuned", track=False).metrics["cv_roc_auc"] > 0.85
