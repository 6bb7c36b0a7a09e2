"""Reading a time and its event, and noticing follow-up where `data.event` is not given."""

import numpy as np
import pytest
from cohorts import cohort
from random_models import dataset_from
from support import notices_of

from deltasweep.errors import UserError

COHORT = cohort(100)
DIED = COHORT.died == 1


def read(frame, **data):
    return dataset_from(frame, **{"target": "days", "event": "died"} | data)


@pytest.mark.parametrize(
    ("event", "censored", "positive"),
    [
        (1, 0, ()),
        (True, False, ()),
        ("Yes", "No", ()),
        ("Deceased", "Living", ()),
        ("1:DECEASED", "0:LIVING", ()),
        ("metastasis", "censored", ()),
        ("Recurred", "Disease-free", ()),
        ("relapse", "no relapse", ()),
        (2, 1, ("2",)),
        (0, 1, ("0",)),
        ("apple", "pear", ("apple",)),
    ],
)
def test_the_event_is_read_however_it_is_written(event, censored, positive):
    dataset = read(COHORT.assign(died=np.where(DIED, event, censored)), positive=positive)
    assert dataset.labels.tolist() == COHORT[["days", "died"]].to_numpy().tolist()
    assert list(dataset.features) == ["age", "smoker", "noise"]


def test_several_kinds_can_be_one_event_and_no_row_need_be_censored():
    kinds = COHORT.died * (1 + np.arange(100) % 2)
    assert read(COHORT.assign(died=kinds), positive=("1", "2")).labels[:, 1].tolist() == COHORT.died.tolist()
    assert read(COHORT.assign(died=1)).labels[:, 1].all()


def test_another_kind_of_event_counts_as_censoring_with_a_word_on_what_that_means():
    dataset = read(COHORT.assign(died=np.where(DIED, 1, np.arange(100) % 2 * 2)), positive=("1",))
    assert dataset.labels[:, 1].tolist() == COHORT.died.tolist()
    assert "2 values of 'died' count as censoring" in " ".join(notices_of(dataset))


def test_a_row_without_a_time_or_an_event_is_left_out():
    gaps = COHORT.assign(days=COHORT.days.mask(COHORT.index == 0), died=COHORT.died.mask(COHORT.index == 1))
    assert "Left out 2 rows with no label." in notices_of(read(gaps))


@pytest.mark.parametrize(
    ("changes", "data", "message"),
    [
        ({"died": COHORT.died + 1}, {}, r"Say which is the event with data.positive, as in 'data.positive=\[2\]'"),
        ({"died": np.where(DIED, "apple", "pear")}, {}, "Say which is the event"),
        ({"died": np.arange(100) % 3}, {}, "Say which is the event .* All others then count as censoring"),
        ({"died": 0}, {}, "There are no events"),
        ({"died": COHORT.index < 4}, {}, "too few events .* in 4 rows"),
        ({"days": COHORT.days.mask(COHORT.index == 6, -3)}, {}, "cannot be negative, but 'days' is -3"),
        ({}, {"event": "days"}, "both name 'days'"),
        ({}, {"target": "died", "event": "days"}, "data.target is the time"),
        ({}, {"transform": "log"}, "data.transform does not apply"),
    ],
)
def test_a_fault_is_named(changes, data, message):
    with pytest.raises(UserError, match=message):
        read(COHORT.assign(**changes), **data)


def notices(frame, target, **data):
    return [notice for notice in notices_of(dataset_from(frame, target=target, **data)) if "follow-up" in notice]


@pytest.mark.parametrize(
    ("time", "event"),
    [("time", "DEATH_EVENT"), ("futime", "status"), ("OS.months", "Relapsed"), ("days_to_death", "dead")],
)
def test_follow_up_is_left_out_as_a_feature_and_asked_about_as_a_target(time, event):
    frame = COHORT.rename(columns={"days": time, "died": event})
    assert list(dataset_from(frame, target=event, drop=["noise"]).features) == ["age", "smoker"]
    assert time in dataset_from(frame, target=event, keep=[time]).features
    with pytest.raises(UserError, match=f"data.target={time} data.event={event}"):
        dataset_from(frame, target=time)
    for (notice,) in (notices(frame, event), notices(frame, time, task="regression")):
        assert f"data.target={time} data.event={event}" in notice


@pytest.mark.parametrize(
    ("time", "event"), [("tenure", "Churn"), ("months", "churned"), ("duration", "status"), ("days_to_event", "left")]
)
def test_a_time_that_may_be_known_in_advance_stays_a_feature(time, event):
    assert time in dataset_from(cohort(400).rename(columns={"days": time, "died": event}), target=event).features


def test_a_plain_duration_is_left_out_only_if_death_cuts_it_short():
    frame = cohort(600).rename(columns={"days": "duration"})
    assert "duration" not in dataset_from(frame, target="died").features
    assert "duration" in dataset_from(frame.assign(duration=frame.duration.to_numpy()[::-1]), target="died").features


def test_tenure_as_the_target_is_cut_short_by_those_who_stay():
    with pytest.raises(UserError, match=r"data\.event=Churn"):
        dataset_from(COHORT.rename(columns={"days": "tenure", "died": "Churn"}), target="tenure")


def test_other_times_raise_no_notice():
    assert not notices(COHORT.rename(columns={"days": "lead_time"}), "died")
    assert not notices(COHORT.assign(days=COHORT.days + 20_000), "died")  # a date
    later = COHORT.drop(columns="died").assign(bought=COHORT.days + 100 * COHORT.noise > 200)
    assert not notices(later, "bought")
    assert not notices(COHORT.drop(columns="died"), "days")
