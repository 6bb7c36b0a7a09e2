"""The stored model that `model.start` names, and a split in which no row that it trained on is scored."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from deltasweep.data import splits
from deltasweep.data.dataset import Dataset
from deltasweep.data.splits import Split
from deltasweep.errors import UserError, redact
from deltasweep.findings import Finding, note
from deltasweep.portable.model import Model
from deltasweep.portable.parts import Part
from deltasweep.settings import SplitSettings
from deltasweep.support.wording import listing

Mask = NDArray[np.bool_]
_FEWEST_IN_A_FOLD = 5
HOW_TO_KNOW = "If its run knows them, name it by its URI in the store that it came from, or export it from there again."


@dataclass(frozen=True, eq=False)
class Start:
    uri: str
    model: Model
    training_rows: NDArray[np.uint64] | None  # their fingerprints, where they are known
    run: tuple[str, str] | None = None  # the ids of the experiment and of the run that trained it
    test_rows: NDArray[np.uint64] | None = None  # if given, the fingerprints of the only rows that it is scored on

    def refusal(self, reason: str) -> UserError:
        return UserError(f"Training cannot go on from model.start={redact(self.uri)}. {reason}")

    @property
    def part(self) -> Part:
        if len(self.model.parts) > 1:
            raise self.refusal(
                f"It is a bag or a blend of {len(self.model.parts)} fits, each with its own encoding. Start from one "
                "configuration that was trained with train.bag=false."
            )
        if self.model.trees:
            raise self.refusal("It has only trees.")
        return self.model.parts[0]

    @cached_property
    def digest(self) -> str:
        """Of the model itself, since an alias may move."""
        return hashlib.sha256(b"".join(self.model.files().values())).hexdigest()[:32]

    def knows(self, dataset: Dataset) -> Mask:
        """The rows that it trained on, and those in a group with one. If it does not say, that may be any row."""
        if self.training_rows is None:
            return np.ones(len(dataset.labels), bool)
        rows = dataset.fingerprints()
        known = np.isin(dataset.groups, dataset.groups[np.isin(rows, self.training_rows)])
        return known if self.test_rows is None else known | ~np.isin(rows, self.test_rows)

    def split(self, dataset: Dataset, settings: SplitSettings, seed: int) -> Split:
        if absent := listing(map(repr, dataset.absent_columns)):
            raise self.refusal(f"It reads {absent}, which the table lacks.")
        known = self.knows(dataset)
        if not known.any():
            return dataset.split(settings, seed)
        if settings.time or settings.leave_out or settings.test_groups or settings.test_path:
            found = _scoring_only_new_rows(dataset.split(settings, seed), known)
        else:
            found = _drawn_from_new_rows(dataset, known, settings, seed, tests_all=self.test_rows is not None)
        about = note("warm_start_unknown_rows") if self.training_rows is None else _about_known_rows(found, known)
        return replace(found, findings=[*found.findings, about])

    def rows_after(self, fingerprints: NDArray[np.uint64]) -> NDArray[np.uint64] | None:
        """The training rows of a model that goes on from this one, on those."""
        if self.training_rows is None:
            return None
        return np.concatenate([fingerprints, self.training_rows[~np.isin(self.training_rows, fingerprints)]])


def _drawn_from_new_rows(dataset: Dataset, known: Mask, settings: SplitSettings, seed: int, tests_all: bool) -> Split:
    """The test set has its usual size if the new rows allow. The folds hold out what is left of them."""
    new = np.flatnonzero(~known)
    wanted = settings.test_size * len(known)
    if tests_all or len(new) - wanted < _FEWEST_IN_A_FOLD * max(settings.folds, 1):
        test = new if wanted else new[:0]
        everything = np.ones((1, len(known) - len(test)), bool)
        return Split(np.setdiff1d(np.arange(len(known)), test), test, everything, ~everything, [])

    drawn = splits.split(dataset.grouped_labels.at(new), replace(settings, test_size=wanted / len(new)), seed)
    train = np.setdiff1d(np.arange(len(known)), new[drawn.test])
    held_out = np.zeros((len(drawn.held_out), len(train)), bool)
    held_out[:, ~known[train]] = drawn.held_out
    return Split(train, new[drawn.test], ~held_out, held_out, drawn.findings)


def _scoring_only_new_rows(split: Split, known: Mask) -> Split:
    """For a split by time, by group or by file, which has to stay where the user put it."""
    test = split.test[~known[split.test]]
    held_out = split.held_out & ~known[split.train]
    folds = np.flatnonzero(held_out.sum(1) >= _FEWEST_IN_A_FOLD)
    if len(folds) < 2:
        folds = folds[:0]
    return replace(split, test=test, training=split.training[[0, *folds]], held_out=held_out[[0, *folds]])


def _about_known_rows(split: Split, known: Mask) -> Finding:
    return note(
        "warm_start_known_rows",
        known=int(known.sum()),
        rows=len(known),
        test=len(split.test),
        folds=split.folds,
        held_out=int(split.held_out.any(0).sum()),
    )
