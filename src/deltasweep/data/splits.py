"""The split stage: a stratified test set, and folds of the remaining rows. Groups stay whole."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupShuffleSplit, RepeatedStratifiedKFold, StratifiedGroupKFold, train_test_split

from deltasweep.errors import UserError
from deltasweep.settings import SplitSettings
from deltasweep.wording import count

Index = NDArray[np.int64]
_FEW_GROUPS = 100


@dataclass(frozen=True)
class Split:
    train: Index
    test: Index
    held_out: NDArray[np.bool_]  # fold, training row; fold 0 is the final fit and holds out nothing
    notice: str | None = None

    @property
    def folds(self) -> int:
        return len(self.held_out) - 1


def split(labels: Index, groups: Index, classes: list[str], settings: SplitSettings, seed: int) -> Split:
    votes = np.zeros((groups.max() + 1, len(classes)), dtype=np.int64)
    np.add.at(votes, (groups, labels), 1)
    strata = votes.argmax(1)
    # Many small groups are split like rows, by their commonest class. A few large ones, such as hospitals,
    # hold every class, and need scikit-learn's slower splitters for groups.
    lumpy = len(votes) < len(labels) and (
        (settings.group is not None and len(votes) < _FEW_GROUPS)
        or np.bincount(strata, minlength=len(classes)).min() < 2 * max(settings.folds, 2)
    )
    everything = np.arange(len(labels))
    _require(np.bincount(labels, minlength=len(classes)), 2 if settings.test_size else 1, classes, settings)

    with warnings.catch_warnings(action="ignore"):  # about small classes, which _require has judged
        try:
            if not settings.test_size:
                test = everything[:0]
            elif lumpy:
                test = next(
                    GroupShuffleSplit(1, test_size=settings.test_size, random_state=seed).split(labels, groups=groups)
                )[1]
            else:
                chosen = train_test_split(
                    np.arange(len(votes)), test_size=settings.test_size, stratify=strata, random_state=seed
                )
                test = everything[np.isin(groups, chosen[1])]
        except ValueError:
            raise UserError(
                f"split.test_size={settings.test_size} leaves one side too small for {len(classes)} classes in "
                f"{count(len(votes), 'distinct row')} or groups. Change it, or set it to 0."
            ) from None
        train = np.setdiff1d(everything, test)
        labels, groups = labels[train], groups[train]
        present = np.unique(groups)
        folds = min(settings.folds, len(present))
        _require(np.bincount(labels, minlength=len(classes)), max(folds, 1), classes, settings)
        if folds == 1:
            raise UserError("Only one group is left to train on. Set split.test_size=0 or split.folds=0.")

        held_out = [np.zeros(len(train), dtype=bool)]
        if folds and lumpy:
            random = np.random.RandomState(seed)
            for _ in range(settings.repeats):
                parts = StratifiedGroupKFold(folds, shuffle=True, random_state=random).split(labels, labels, groups)
                held_out += [np.isin(groups, groups[part]) for _, part in parts if len(part)]
        elif folds:
            _require(np.bincount(strata[present], minlength=len(classes)), folds, classes, settings)
            splitter = RepeatedStratifiedKFold(n_splits=folds, n_repeats=settings.repeats, random_state=seed)
            held_out += [np.isin(groups, present[part]) for _, part in splitter.split(present, strata[present])]

    if any(len(np.unique(labels[~rows])) < 2 for rows in held_out):
        raise UserError("Keeping groups together leaves a fold with one class to train on. Change split.group.")
    fewer = f"There are only {folds} groups to train on, so each is one fold." if folds < settings.folds else None
    return Split(train, test, np.array(held_out), fewer)


def _require(sizes: NDArray[np.intp], needed: int, classes: list[str], settings: SplitSettings) -> None:
    if sizes.min() < needed:
        fewer = f"Set split.folds={sizes.min()}, merge" if sizes.min() > 1 else "Mend its label, merge"
        raise UserError(
            f"The class {classes[sizes.argmin()]!r} has {count(int(sizes.min()), 'row')} to train on: too few for "
            f"{settings.folds} folds and a test set. {fewer} classes with data.positive, or leave it out by "
            "naming its label in data.missing or its line in data.skip_rows."
        )
