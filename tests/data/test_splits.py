"""Test sets and folds: stratified, by group, by name and in time."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split
from support import notices_of

from deltasweep.data import splits
from deltasweep.data.splits.forward import time_ranks
from deltasweep.data.targets.classification import ByClass
from deltasweep.data.targets.regression import ByQuantile
from deltasweep.errors import UserError
from deltasweep.portable.cells import Notation
from deltasweep.settings import SplitSettings

pytestmark = pytest.mark.filterwarnings("error")
CLASSES = ["no", "yes"]
SITES = np.repeat(["Cleveland", "Hungary", "Basel", "Long Beach"], [150, 140, 10, 75])


def split(labels, groups, classes, *how, **columns):
    return splits.split(ByClass(labels, groups, classes) if classes else ByQuantile(labels, groups), *how, **columns)


def by_site(seed=0, sites=SITES, **settings):
    labels = np.arange(len(sites)) % 2
    how = SplitSettings(group="site", **settings)
    return split(labels, pd.factorize(sites)[0], CLASSES, how, seed, group_names=sites)


def in_time(times, groups=None, **settings):
    groups = np.arange(len(times)) if groups is None else groups
    return split(np.linspace(0, 1, len(times)), groups, [], SplitSettings(time="day", **settings), 0, times=times)


@pytest.mark.parametrize("copies", [1, 3])
def test_rows_and_even_groups_get_scikit_learns_split(copies):
    labels = np.random.default_rng(0).integers(0, 2, 200)
    groups = np.arange(200).repeat(copies)
    parts = split(labels[groups], groups, CLASSES, SplitSettings(repeats=2), 7)
    train = np.sort(train_test_split(range(200), test_size=0.2, stratify=labels, random_state=7)[0])
    assert np.array_equal(np.unique(groups[parts.train]), train)
    theirs = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=7).split(train, labels[train])
    for held_out, (_, expected) in zip(parts.held_out[1:], theirs, strict=True):
        assert set(groups[parts.train][held_out]) == set(train[expected])
    assert np.array_equal(parts.training, ~parts.held_out)


def test_a_repeated_row_leaves_the_test_set_stratified():
    labels = (np.arange(100) < 8).astype(np.int64)
    groups = np.minimum(np.arange(100), 98)
    for seed in range(60):
        parts = split(labels, groups, CLASSES, SplitSettings(folds=0 if seed > 3 else 5), seed)
        assert labels[parts.test].sum() in (1, 2)
        assert 18 <= len(parts.test) <= 22


@pytest.mark.parametrize("seed", range(4))
def test_the_test_set_is_a_share_of_the_rows_and_is_named(seed):
    parts = by_site(seed)
    assert set(SITES[parts.test]) == {"Long Beach"}
    assert notices_of(parts)[0] == "The test set has 75 rows (20%), from 1 group (such as 'Long Beach')."


@given(st.integers(0, 1000), st.sampled_from([4, 12, 150]), st.booleans())
@example(29, 4, False)  # one group has four fifths of the rows
def test_uneven_groups_stay_whole_and_no_part_is_empty(seed, count, regression):
    random = np.random.default_rng(seed)
    groups = np.arange(count).repeat(random.geometric(count / 400, count) + 3)
    labels = random.normal(size=len(groups)) if regression else np.arange(len(groups)) % 2
    parts = split(labels, groups, [] if regression else CLASSES, SplitSettings(group="site"), seed)
    assert len(parts.test) and not set(groups[parts.test]) & set(groups[parts.train])
    assert (parts.held_out.sum(0) == 1).all() and parts.held_out[1:].any(1).all()
    for held_out in parts.held_out:
        assert not set(groups[parts.train][held_out]) & set(groups[parts.train][~held_out])
    if count == 150:
        assert len(parts.test) / len(groups) == pytest.approx(0.2, abs=0.02)


def test_repeats_of_the_same_folds_are_dropped():
    parts = by_site(test_size=0, repeats=10)
    assert parts.folds == 4 and "Using 1 of the 10 split.repeats" in notices_of(parts)[-1]
    assert by_site(sites=np.arange(7).repeat(20), test_size=0, repeats=10).folds == 5
    assert by_site(sites=np.arange(60).repeat(4), test_size=0, repeats=3).folds == 15


def test_a_number_is_balanced_by_its_quantiles():
    target = np.random.default_rng(0).lognormal(size=500)
    decile = pd.qcut(target, 10, labels=False)
    parts = split(target, np.arange(500), [], SplitSettings(), 0)
    assert np.bincount(decile[parts.test]).tolist() == [10] * 10
    for held_out in parts.held_out[1:]:
        assert np.bincount(decile[parts.train][held_out]).tolist() == [8] * 10


@pytest.mark.parametrize("rows", [3, 6, 11, 25])
def test_a_tiny_table_of_equal_numbers_is_split(rows):
    parts = split(np.zeros(rows), np.arange(rows), [], SplitSettings(), 0)
    assert len(parts.test) == -(-rows // 5) and parts.held_out[1:].any(1).all()


def test_named_groups_are_the_test_set():
    assert set(SITES[by_site(test_groups=[" hungary", "BASEL"]).test]) == {"Hungary", "Basel"}
    assert by_site(sites=np.arange(4.0).repeat(10), test_groups=[2]).test.tolist() == list(range(20, 30))
    with pytest.raises(UserError, match="Did you mean Hungary"):
        by_site(test_groups=["Hungry"])
    with pytest.raises(UserError, match="none is left to train on"):
        by_site(test_groups=list(set(SITES)))


def test_a_row_that_two_sites_share_is_not_tested_on():
    copies = np.arange(len(SITES))
    copies[150] = 0
    groups = pd.factorize(np.where(SITES == "Hungary", "Cleveland", SITES))[0]
    how = SplitSettings(group="site", test_groups=["Hungary"])
    parts = split(np.arange(len(SITES)) % 2, groups, CLASSES, how, 0, group_names=SITES, copies=copies)
    assert parts.test.tolist() == list(range(151, 290)) and len(parts.train) == 235


def test_a_second_file_is_tested_on_without_its_copies_of_training_rows():
    labels, second, how = np.arange(60) % 2, np.arange(60) >= 50, SplitSettings(test_path="new.csv")
    parts = split(labels, np.arange(60) % 58, CLASSES, how, 0, given_test=second)
    assert parts.train.tolist() == list(range(50)) and parts.test.tolist() == list(range(50, 58))
    assert "Left out 2 test rows" in notices_of(parts)[0]
    with pytest.raises(UserError, match="would not be independent"):
        split(labels, np.arange(60) % 50, CLASSES, how, 0, given_test=second)


@given(st.integers(0, 1000), st.sampled_from([4, 30, 10_000]))
def test_no_model_trains_on_the_future_the_present_or_a_scored_group(seed, days):
    random = np.random.default_rng(seed)
    times, groups = random.integers(0, days, 200), random.integers(0, 600, 200)
    parts = in_time(times, groups)
    pairs = [(parts.train[a], parts.train[b]) for a, b in zip(parts.training[1:], parts.held_out[1:], strict=True)]
    assert pairs and parts.training[0].all() and parts.held_out.sum(0).max() == 1
    for trained, scored in [(parts.train, parts.test), *pairs]:
        assert times[trained].max() < times[scored].min()
        assert not set(groups[trained]) & set(groups[scored])


@pytest.mark.parametrize("style", [None, "%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M+02:00"])
def test_dates_are_ordered_however_they_are_written(style):
    days = np.random.default_rng(0).permutation(75)
    dates = pd.Series(pd.Timestamp("2023-11-20") + pd.to_timedelta(days, "D"))
    parts = in_time(dates.dt.strftime(style) if style else dates)
    assert sorted(days[parts.test]) == list(range(60, 75))
    assert parts.training.sum(1).tolist() == [60, 10, 20, 30, 40, 50]


@pytest.mark.parametrize(
    "times",
    [
        [f"{year}.{month}" for year in (2021, 2022) for month in range(1, 13)],
        [f"22.{week}" for week in range(1, 53)],
        [float(f"2022.{month:02}") for month in range(1, 13)],
        [2021 + quarter / 4 for quarter in range(12)],
    ],
    ids=["months", "weeks", "padded months", "fractions"],
)
def test_a_year_with_a_dot_is_ordered_by_what_follows_it(times):
    assert time_ranks(times[::-1], "month", Notation()).tolist() == list(range(len(times)))[::-1]


def test_a_rare_count_is_first_offered_regression():
    with pytest.raises(UserError, match=r"test set\. If the target is a count .* data.task=regression"):
        splits.split(ByClass(np.array([0, 1] * 20 + [2]), np.arange(41), ["0", "1", "8"]), SplitSettings(), 0)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024", "02/01/2024", "03/01/2024"], "the day or the month"),
        (["13/02/2024", "02/13/2024", "14/02/2024"], "'02/13/2024'"),
        (["2024-01-01", None, "NA"], "empty in 2 rows"),
        (["2024-01-01", "soon", "2024-01-03"], "'soon'"),
        (["2024-01-01", "45000", "2024-01-03"], "mixes numbers"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00"], "time zone"),
        (["11.2023", "01.2024", "02.2024"], "a month and a year"),
        ([2022.9, 2022.1, 2022.11, 2022.12], ".1 and .10 cannot be told apart"),
        ([2022.8, 2022.9, 2022.1], ".1 and .10 cannot be told apart"),
        ([2024, 2024, 2024], "too few different times"),
    ],
)
def test_times_without_a_clear_order_are_refused(times, message):
    with pytest.raises(UserError, match=message):
        in_time(times)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test_groups": ["a"]}, "needs split.group"),
        ({"test_path": "a.csv", "time": "day"}, "Keep one"),
        ({"test_path": "a.csv", "test_size": 0.3}, "no effect"),
        ({"time": "day", "repeats": 2}, "same folds"),
    ],
)
def test_conflicting_keys_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        SplitSettings(**settings)
