"""Going on from a stored model: its weights, its encoding, and the rows that it has seen."""

import numpy as np
import own_functions
import pandas as pd
import pytest
from arrays import shapes_unchecked
from support import notices_of, patients

from deltasweep import UserError
from deltasweep.candidates.start import Start
from deltasweep.data.reading.table import table_of
from deltasweep.executors.threads import ThreadExecutor
from deltasweep.settings.jobs import Job, Jobs
from deltasweep.study.pipeline import run_study

pytestmark = pytest.mark.studies

OLD, NEW = patients(100), patients(100, seed=1)
BOTH = pd.concat([OLD, NEW], ignore_index=True)


@shapes_unchecked()
def winner(frame, start=None, **sections):
    config = {"split": {"folds": 2}} | sections | {"train": {"epochs": 10} | sections.get("train", {})}
    jobs = Jobs([Job.of(config)])
    return run_study(lambda data: table_of(frame, data), jobs, ThreadExecutor(), start=start).winners[0]


def start_from(found):
    return Start("first", found.model, found.training_rows)


@pytest.fixture(scope="module")
def first():
    return winner(OLD, model={"hidden": [5], "activation": "gelu", "ensemble": 2}, encode={"bins": 3})


def test_on_the_same_rows_it_equals_one_longer_run(first):
    more = winner(OLD, start_from(first), seed=7)
    longer = winner(
        OLD, model={"hidden": [5], "activation": "gelu", "ensemble": 2}, encode={"bins": 3}, train={"epochs": 20}
    )
    pd.testing.assert_frame_equal(more.model.predict(NEW), longer.model.predict(NEW), atol=1e-5)
    assert more.data.split.test.tolist() == first.data.split.test.tolist()
    assert not [name for name in more.metrics if name.startswith("cv_")]


@pytest.mark.parametrize("split", [{}, {"time": "day"}])
def test_no_row_that_the_first_model_trained_on_is_scored(first, split):
    shuffled = BOTH.sample(frac=1, random_state=0).assign(day=range(len(BOTH)))
    more = winner(shuffled, start_from(first), split={"folds": 2} | split, train={"refit": "all", "lr": 1e-9})
    scored = shuffled.index[[*more.test.rows, *more.out_of_fold.rows]]
    assert len(scored) > 60 and not set(scored) & set(first.data.split.train)
    pd.testing.assert_frame_equal(more.model.predict(NEW), first.model.predict(NEW), atol=1e-5)  # also the refit


def test_the_next_model_remembers_the_rows_of_both(first):
    second = winner(NEW, start_from(first))
    assert start_from(second).knows(winner(BOTH, start_from(first)).data.dataset).sum() == 160


def test_a_model_that_does_not_say_what_it_trained_on_gives_no_scores_and_nor_do_its_heirs(first):
    unknown = Start("folder", first.model, None)
    heir = winner(BOTH, unknown)
    assert not [name for name in heir.metrics if name.startswith(("cv_", "test_"))]
    assert "does not say which rows it trained on, so none is scored" in notices_of(heir.data)[-1]
    assert heir.training_rows is None
    with pytest.raises(UserError, match="does not say which rows it trained on"):
        winner(BOTH, unknown, train={"patience": 3})


@pytest.mark.parametrize(
    ("data", "model"),
    [({"transform": "log"}, {}), ({}, {"cost": "poisson"}), ({"event": "target", "positive": ["yes"]}, {})],
)
def test_each_task_keeps_the_coding_of_its_target(data, model):
    before = winner(OLD, data={"target": "weight"} | data, model=model)
    after = winner(NEW.assign(weight=NEW.weight * 1.2), start_from(before), train={"lr": 1e-9})
    np.testing.assert_allclose(*(each.model.predict(OLD).prediction for each in (before, after)), rtol=2e-3)


@pytest.mark.parametrize(
    ("frame", "sections", "reason"),
    [
        (NEW, {"model": {"hidden": [8]}}, r"It has 'model.hidden=\[5\]', not \[8\]"),
        (NEW.drop(columns="age"), {}, "'age'"),
        (NEW, {"data": {"event": "smoker"}}, "data.event needs a model of the time to an event"),
        (NEW, {"data": {"task": "regression"}}, "task is classification, not regression"),
        (NEW.replace({"no": "maybe"}), {}, "maybe"),
        (OLD, {"train": {"patience": 3}}, "train.patience chooses .* too few rows are new"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_reason(first, frame, sections, reason):
    with pytest.raises(UserError, match=f"cannot go on from model.start=first.*{reason}"):
        winner(frame, start_from(first), **sections)


def test_a_bag_is_refused_and_an_own_activation_must_be_named_again():
    with pytest.raises(UserError, match="a bag or a blend of 2"):
        winner(NEW, start_from(winner(OLD, train={"bag": True})))
    start = start_from(winner(OLD, model={"activation": "own_functions:mish"}))
    for activation in ("sigmoid", own_functions.wave):
        with pytest.raises(UserError, match="your own activation, own_functions:mish"):
            winner(NEW, start, model={"activation": activation})
    assert winner(NEW, start, model={"activation": own_functions.mish}).metrics["test_roc_auc"] > 0.7
