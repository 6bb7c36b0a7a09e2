"""Splits, repeated rows, groups and per-fold encoding."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_models import encoder_of
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import dataset_of, notices_of, outcomes_of, patients, splits_of

from deltasweep.data.reading.table import HEART
from deltasweep.data.splits import split
from deltasweep.data.targets.classification import ByClass
from deltasweep.errors import UserError
from deltasweep.settings import EncodeSettings, SplitSettings
from deltasweep.settings.jobs import Job


def split_of(dataset, seed=0, **settings):
    return split(dataset.grouped_labels, SplitSettings(**settings), seed)


def test_the_split_is_scikit_learns_and_the_folds_are_stratified():
    heart = dataset_of()
    ours = split_of(heart, seed=7, repeats=2)
    assert set(ours.test) == set(train_test_split(range(303), test_size=0.2, stratify=heart.labels, random_state=7)[1])
    assert ours.folds == 10 and (ours.held_out.sum(0) == 2).all()
    assert all(abs(heart.labels[ours.train][rows].mean() - 139 / 303) < 0.02 for rows in ours.held_out[1:])


@given(st.integers(0, 1000), st.sampled_from([6, 30, 150]))
def test_no_group_crosses_a_split_or_a_fold(seed, count):
    random = np.random.default_rng(seed)
    groups, labels = pd.factorize(random.integers(0, count, 400))[0], random.integers(0, 2, 400)
    parts = split(ByClass(labels, groups, ["a", "b"]), SplitSettings(group="site"), seed)
    assert sorted([*parts.train, *parts.test]) == list(range(400))
    assert len(parts.test) and not set(groups[parts.train]) & set(groups[parts.test])
    assert (parts.held_out.sum(0) == 1).all()
    for rows in parts.held_out:
        assert not set(groups[parts.train][rows]) & set(groups[parts.train][~rows])


def test_a_table_of_copies_scores_like_its_patients(write):
    copies = pd.read_csv(HEART).sample(1025, replace=True, random_state=0)
    path = write(copies.to_csv(index=False))
    large = {
        "model": {"hidden": [64], "activation": "relu"},
        "train": {"optimizer": "adam", "lr": 0.03, "l2_lambda": 0},
    }
    (outcome,) = outcomes_of({"data": {"path": str(path)}, **large})
    assert outcome.metrics["train_accuracy"] > 0.99
    assert outcome.metrics["cv_accuracy"] < 0.87
    assert f"{copies.duplicated().sum()} repeated rows" in notices_of(dataset_of(path))[0]


def test_natural_repeats_are_split_normally(write):
    table = patients(300).assign(age=lambda table: table.age > 55).drop(columns="weight")
    dataset = dataset_of(write(table.to_csv(index=False)))
    assert "natural" in notices_of(dataset)[0]
    assert len(split_of(dataset).test) == 60


def test_a_group_column_is_no_feature_and_few_groups_make_few_folds(write):
    table = patients().assign(hospital=["A", "a ", "B", "C", "D"] * 24)
    dataset = dataset_of(write(table.to_csv(index=False)), group="Hospital")
    parts = split_of(dataset, group="Hospital")
    assert "hospital" not in dataset.features
    assert parts.folds == 3 and "only 3 groups" in notices_of(parts)[0]
    assert table.hospital[parts.test].str.strip().str.upper().nunique() == 1


@pytest.mark.parametrize("kind", ["category", "number", "gap"])
def test_a_column_that_gives_the_target_away_is_flagged(write, kind):
    table = patients()
    ill = table.target == "yes"
    leak = {"category": ill.map({True: "treated", False: "sent home"}), "number": table.weight + 500 * ill}
    table["after"] = leak.get(kind, table.weight.where(ill))
    with pytest.raises(UserError, match="'after' alone gives the target away, in all 120 rows"):
        dataset_of(write(table.to_csv(index=False)))

    table.loc[table.index[ill][table.weight[ill].argsort().iloc[20]], "target"] = "no"  # one exception
    (notice,) = notices_of(dataset_of(write(table.to_csv(index=False))))
    assert notice.startswith("Possible leak: 'after' alone")


def test_a_class_too_small_for_the_folds(write):
    table = patients()
    table.loc[:3, "target"] = "maybe"
    with pytest.raises(UserError, match=r"'maybe' has 3 rows.*split\.folds=3"):
        split_of(dataset_of(write(table.to_csv(index=False))))


def test_each_fold_is_imputed_and_scaled_by_its_own_training_rows():
    job = Job.of({})
    cohort = splits_of([job]).trial_of(job).data
    numbers = cohort.dataset.features.iloc[cohort.split.train].select_dtypes("number")
    for encoder, held_out in zip(
        [cohort.encoder(EncodeSettings(), fold) for fold in range(6)], cohort.split.held_out, strict=True
    ):
        theirs = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(numbers[~held_out])
        ours = np.hstack(
            [coding.encode(numbers[coding.column]) for coding in encoder.codings if coding.column in numbers]
        )
        np.testing.assert_allclose(ours, theirs.transform(numbers), atol=1e-12)


def test_rare_and_unseen_categories_are_pooled():
    column = pd.DataFrame({"ward": pd.Categorical(["a"] * 10 + ["b"] * 8 + ["c", "d", "e", None])})
    encoded = encoder_of(column[:20], EncodeSettings()).encode(column)
    np.testing.assert_allclose(encoded[[0, 10, 18, 19, 20, 21]], [*np.eye(3)[[0, 1, 2, 2, 2]], [0.5, 0.4, 0.1]])


def test_robust_scaling_clipping_and_pieces():
    column = pd.DataFrame({"pressure": [*np.arange(100.0), 16020]})
    robust = encoder_of(column, EncodeSettings("robust")).encode(column)[:, 0]
    assert (robust[50], robust[75] - robust[25]) == pytest.approx((0, 1.349))
    clipped = encoder_of(column, EncodeSettings("robust", clip=3)).encode(column)[:, 0]
    assert 2.99 < clipped.max() < 3 and (np.diff(clipped) > 0).all()
    pieces = encoder_of(column, EncodeSettings(bins=4)).encode(column)[:, 1:]
    np.testing.assert_allclose(pieces[60] - pieces[0], [1, 1, 0.4, 0], atol=1e-6)
