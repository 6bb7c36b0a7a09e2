"""Follow-up as people record it gives the labels of the plain table, or a stop whose first way on does."""

import json

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, entering_late, in_spells
from random_models import as_text

from deltasweep.data.loading import labelled_rows
from deltasweep.data.reading.table import table_of
from deltasweep.data.targets.clocks import refuse_selective_gaps
from deltasweep.errors import Stopped, UserError
from deltasweep.settings import DataSettings, Settings
from deltasweep.study.loading import checked

PLAIN = cohort(100)
X, DAYS, DIED = PLAIN[["age", "smoker", "noise"]], PLAIN.days, PLAIN.died == 1
LABELS = PLAIN[["days", "died"]].to_numpy().tolist()
BEGAN = pd.Timestamp("2019-01-01") + pd.to_timedelta(7 * X.index, "D").to_series(index=X.index)
ENDED = BEGAN + pd.to_timedelta(DAYS, "D")
LATE, SPELLS = entering_late(200), in_spells(PLAIN)


def load(frame, group="auto", **data):
    settings = Settings().with_keys({f"data.{key}": value for key, value in data.items()} | {"split.group": group})
    return checked(table_of(frame, settings.data), settings).dataset


def going_on(frame, way=0, **data):
    with pytest.raises(Stopped) as stopped:
        load(frame, **data)
    return load(
        frame, **data | {key.removeprefix("data."): value for key, value in stopped.value.args[1 + way].items()}
    )


def as_trained(dataset, frame, **data):
    settings = DataSettings(**{"target": dataset.target.column} | data)
    table = table_of(frame, settings)
    target, _ = dataset.target_kind.in_table(table, settings, dataset.schema.notation)
    return labelled_rows(table, dataset.schema, target, settings, None)


def ending(event, *censored):
    return pd.Series(np.resize(np.array(censored, object), 100)).mask(DIED, event)


def signed(form, rows=~DIED):
    return X.assign(days=[form.format(day) if has else f"{day:g}" for day, has in zip(DAYS, rows, strict=True)])


ONE, TWO = X.assign(days=DAYS), X.assign(to_death=DAYS.where(DIED), last_seen=DAYS.mask(DIED), died=DIED)
DATES = X.assign(began=BEGAN, ended=ENDED, died=DIED)
REASONS = ONE.assign(outcome=ending("Died", "Withdrew", "End of study", "Lost to follow-up"))
WAYS = {
    "censoring": (ONE.assign(CNSR=ending(0, 1)), {"censored": "CNSR"}),
    "numbered reasons": (ONE.assign(CNSR=ending(0, 1, 2, 3)), {"censored": "CNSR"}),
    "alive": (ONE.assign(alive=ending("no", "yes")), {"censored": "alive"}),
    "words under either key": (ONE.assign(status=ending("Dead", "Alive")), {"censored": "status"}),
    "words under a misleading name": (ONE.assign(censor=ending("event", "censored")), {"event": "censor"}),
    "a negated name": (ONE.assign(not_censored=DIED), {"event": "not_censored"}),
    "known reasons": (REASONS, {"event": "outcome"}),
    "any reasons": (ONE.assign(fin=ending("Décès", "Perdu", "Vivant")), {"event": "fin", "positive": "décès"}),
    "reasons or a blank": (ONE.assign(why=ending("Died", "Withdrew", None)), {"event": "why", "positive": "Died"}),
    "a mark": (ONE.assign(died=ending("x", None)), {"event": "died"}),
    "a 1 or a blank": (ONE.assign(died=ending(1, None)), {"event": "died"}),
    "a mark of censoring": (ONE.assign(lost=ending(None, "✓")), {"censored": "lost"}),
    "a date or a blank": (ONE.assign(died_on=ENDED.where(DIED)), {"event": "died_on"}),
    "108+": (signed("{:g}+"), {}),
    ">108": (signed("> {:g}"), {}),
    "108*": (signed("{:g}*"), {"censored": "days"}),
    "108†": (signed("{:g}†", DIED), {"event": "days"}),
    "two columns": (TWO, {"target": ["to_death", "last_seen"], "event": "died"}),
    "an earlier visit too": (
        TWO.assign(last_seen=DAYS / (1 + DIED)),
        {"target": ["last_seen", "to_death"], "event": "died"},
    ),
    "the filled column": (TWO.drop(columns="died"), {"target": ["to_death", "last_seen"], "event": "to_death"}),
    "dates": (DATES, {"target": "ended", "since": "began", "event": "died"}),
    "day first": (
        DATES.assign(began=BEGAN.dt.strftime("%d/%m/%Y"), ended=ENDED.dt.strftime("%d/%m/%Y")),
        {"target": "ended", "since": "began", "event": "died"},
    ),
    "two end dates": (
        X.assign(began=BEGAN, left=ENDED.where(DIED), seen=ENDED.mask(DIED)),
        {"target": ["seen", "left"], "since": "began", "event": "left"},
    ),
    "two numbers": (
        X.assign(t0=X.index, t1=X.index + DAYS, died=DIED),
        {"target": "t1", "since": "t0", "event": "died"},
    ),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.studies
def test_each_way_is_read_alike_in_training_and_afterwards(way):
    frame, data = WAYS[way]
    dataset = load(frame, **{"target": "days"} | data)
    assert dataset.labels.tolist() == LABELS and list(dataset.features) == list(X)
    assert f"{DIED.sum()} events ({dataset.target.event.column} is " in dataset.describe()[1]
    stored = type(dataset.target)(**json.loads(json.dumps(dataset.target, default=vars)))
    assert stored == dataset.target
    for rows in (DIED | True, DIED, ~DIED):  # a later table may well show one side only
        again = as_trained(dataset, as_text(frame[rows]).rename(columns=str.upper))
        assert again.labels.tolist() == dataset.labels[rows].tolist()


@pytest.mark.parametrize("name", ["CNSR", "censored", "is_alive", "EventFree", "no_event"])
def test_a_name_that_says_the_opposite_stops_with_both_ways(name):
    assert going_on(ONE.assign(**{name: ~DIED}), target="days", event=name).labels.tolist() == LABELS
    assert going_on(ONE.assign(**{name: DIED}), 1, target="days", event=name).labels.tolist() == LABELS
    assert going_on(ONE.assign(died=DIED), target="days", censored="died").labels.tolist() == LABELS


@pytest.mark.parametrize(
    ("frame", "data"),
    [
        (TWO, {"target": "to_death", "event": "died"}),
        (TWO, {"target": "last_seen", "event": "died"}),
        (TWO.assign(last_seen=DAYS), {"target": "to_death", "event": "died"}),
        (DATES.assign(born=BEGAN - pd.to_timedelta(X.age * 365, "D")), {"target": "ended", "event": "died"}),
        (signed("{:g}*"), {"target": "days"}),
    ],
)
def test_the_first_way_on_from_a_stop_is_right(frame, data):
    assert going_on(frame, **data).labels.tolist() == LABELS


@pytest.mark.parametrize(
    ("frame", "data", "message"),
    [
        (PLAIN.assign(days=DAYS.where(DIED)), {}, "missing for .* every risk would be wrong. Fill in"),
        (PLAIN, {"censored": "died"}, "Keep one of them"),
        (PLAIN, {"event": None, "entry": "age"}, "data.entry is for the time to an event"),
        (PLAIN, {"entry": "days"}, "Name its beginning"),
        (PLAIN, {"entry": "age"}, "'age' comes after 'days' on"),
        (LATE.assign(start=LATE.start.shift()), {"entry": "start"}, "'start' is missing on"),
        (DATES, {"target": "began", "since": "ended"}, "'began' comes before 'ended'"),
        (DATES.assign(days=DAYS), {"since": "began"}, "holds numbers"),
        (PLAIN.assign(months=1), {"target": ["days", "months"]}, "in days and months"),
        (REASONS, {"event": "outcome", "positive": ["Died", "Killed"]}, "names Killed"),
    ],
)
def test_a_fault_is_named(frame, data, message):
    with pytest.raises(UserError, match=message):
        load(frame, **{"target": "days", "event": "died"} | data)


def test_times_that_are_missing_by_chance_stop_almost_no_table():
    random, table = np.random.default_rng(0), table_of(PLAIN, Settings().data)
    stops = 0
    for share in random.uniform(0.01, 0.3, 300):
        try:
            refuse_selective_gaps(["days"], random.random(100) < share, DIED.to_numpy(float), table, Settings().data)
        except UserError:
            stops += 1
    assert stops <= 1


def test_another_table_may_say_it_in_another_way_but_never_turns_it_round():
    by_censoring = load(ONE.assign(CNSR=1 - DIED), target="days", censored="CNSR")
    assert as_trained(by_censoring, PLAIN, event="died").labels.tolist() == LABELS
    by_event = load(PLAIN, target="days", event="died")
    assert as_trained(by_event, ONE.assign(flag=1 - DIED), censored="flag").labels.tolist() == LABELS
    with pytest.raises(Stopped, match="marks censoring"):
        as_trained(by_event, ONE.assign(CNSR=1 - DIED), event="CNSR")
    with pytest.raises(UserError, match="are in days, but 'months' is in months"):
        as_trained(by_event, PLAIN.assign(months=DAYS / 30), target="months")
    by_reasons = load(REASONS, target="days", event="outcome")
    assert as_trained(by_reasons, REASONS.replace("Withdrew", "Moved away")).labels.tolist() == LABELS
    with pytest.raises(UserError, match="holds Killed, which the model has not seen"):
        as_trained(by_reasons, REASONS.replace("Withdrew", "Killed"))


def test_the_top_of_a_scale_is_no_censoring_and_a_unit_is_never_invented():
    ages = X.drop(columns="age").assign(age=X.age.round().astype(int).astype(str).mask(X.age > 75, "75+"))
    assert load(ages, target="age").target.kind == "classification"
    names = {"AVAL": "", "time": "", "OS.months": "months", "days_to_death": "days", "monday": ""}
    assert {
        name: load(X.assign(**{name: DAYS}, died=DIED), target=name, event="died").target.unit for name in names
    } == names


@pytest.mark.parametrize(
    ("frame", "time", "entry"),
    [
        (LATE, "days", "start"),
        (LATE, "days", "EntryTime"),
        (LATE, "age_at_exit", "age_at_baseline"),
        (SPELLS, "days", "tstart"),
        (SPELLS, "days", "von"),
        (SPELLS.sample(frac=1, random_state=0), "days", "von"),
    ],
)
def test_an_entry_that_is_not_named_stops(frame, time, entry):
    frame = frame.drop(columns="age").rename(columns={"days": time, "start": entry})
    dataset = going_on(frame, target=time, event="died")
    assert dataset.labels.tolist() == frame[[time, "died", entry]].to_numpy().tolist() and entry not in dataset.features
    assert load(frame, target=time, event="died", entry="none", keep=[entry]).labels.shape[1] == 2


@pytest.mark.parametrize("unit", [1, 30, 365])
def test_other_columns_are_taken_for_no_entry(unit):
    for seed in range(4):
        random, frame = np.random.default_rng(seed), cohort(150, seed)
        frame["days"] = np.ceil(frame.days / unit)
        frame["age_at_entry"], frame["start_dose"] = frame.age, random.uniform(0, 20, 150)
        frame["start_month"], frame["start_year"] = random.integers(1, 13, 150), random.integers(2001, 2020, 150)
        frame["treated"], frame["stage"] = random.integers(0, 2, 150), random.integers(1, 4, 150)
        assert "unnamed_entry" not in [finding.code for finding in load(frame, target="days", event="died").findings]


def test_an_entry_with_no_telling_name_gets_a_warning():
    findings = load(LATE.rename(columns={"start": "W"}), target="days", event="died").findings
    assert [(each.severity, each.fix) for each in findings if each.code == "unnamed_entry"] == [
        ("warning", {"data.entry": "W"})
    ]


def test_a_persons_spells_stay_together_whatever_the_column_is_called():
    keys = {"target": "days", "event": "died", "entry": "start"}
    dataset = load(SPELLS.rename(columns={"person": "wer"}), **keys)
    assert dataset.groups.tolist() == SPELLS.person.tolist() and list(dataset.features) == list(X)
    nameless = SPELLS.drop(columns="person").assign(age=SPELLS.age.round(), noise=np.arange(len(SPELLS)) ** 0.5)
    with pytest.raises(Stopped, match="no column tells whose"):
        load(nameless, **keys)
    assert "spells" not in [finding.code for finding in load(LATE, **keys).findings]


def test_an_entry_may_be_a_date():
    born = pd.Timestamp("2000-01-01") + pd.to_timedelta(LATE.index, "D")
    dates = {
        name: born + pd.to_timedelta(LATE[old], "D") for name, old in {"enrolled": "start", "ended": "days"}.items()
    }
    frame = LATE.drop(columns=["start", "days"]).assign(diagnosed=born, **dates)
    dataset = going_on(frame, target="ended", since="diagnosed", event="died")
    assert dataset.labels.tolist() == LATE[["days", "died", "start"]].to_numpy().tolist()
    assert as_trained(dataset, frame).labels.tolist() == dataset.labels.tolist()
