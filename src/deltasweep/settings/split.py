"""The keys that say how a table is split."""

from dataclasses import dataclass

from deltasweep.errors import UserError
from deltasweep.settings import limits, rules
from deltasweep.settings.rules import each, optional, text, whole
from deltasweep.settings.section import SEED, Section, setting

_TEST_SIZE = 0.2
_FOLDS = 5


@dataclass(frozen=True)
class SplitSettings(Section):
    test_size: float = setting(_TEST_SIZE, rules.below_one)
    folds: int = setting(_FOLDS, whole(0, limits.FOLDS))
    repeats: int = setting(1, whole(1, limits.FOLDS))
    group: str | None = setting(None, optional(text))
    seed: int | None = setting(None, optional(SEED))
    test_groups: tuple[str, ...] = setting((), each(text))
    test_path: str | None = setting(None, optional(text))
    time: str | None = setting(None, optional(text))
    leave_out: str | None = setting(None, optional(text))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds == 1:
            raise UserError("split.folds must be 2 or more, or 0 to turn cross-validation off.")
        if self.folds * self.repeats > limits.FOLDS:
            raise UserError(f"split.folds times split.repeats is over the limit of {limits.FOLDS:,}.")
        if self.leave_out:
            self._complete_leave_out()
        self._refuse_conflicts()

    def _complete_leave_out(self) -> None:
        """Its column is the group, and no test set is drawn."""
        conflicts = {
            "group": self.group not in (None, self.leave_out),
            "test_size": self.test_size not in (0, _TEST_SIZE),
            "folds": self.folds != _FOLDS,
            "repeats": self.repeats > 1,
            "time": bool(self.time),
        }
        for key, is_set in conflicts.items():
            if is_set:
                raise UserError(
                    f"split.leave_out makes a fold of each group, so split.{key} does not apply. Remove it."
                )
        object.__setattr__(self, "group", self.leave_out)
        object.__setattr__(self, "test_size", 0)

    def _refuse_conflicts(self) -> None:
        chosen = [f"split.{key}" for key in ("test_groups", "test_path", "time") if getattr(self, key)]
        if len(chosen) > 1:
            raise UserError(f"{' and '.join(chosen)} each choose the test set. Keep one of them.")
        if (self.test_groups or self.test_path) and self.test_size not in (0, _TEST_SIZE):
            raise UserError(f"{chosen[0]} chooses the test set, so split.test_size has no effect. Remove one of them.")
        if self.test_groups and not self.group:
            raise UserError("split.test_groups needs split.group, the column that holds those names.")
        if self.time and self.repeats > 1:
            raise UserError("With split.time every repeat would have the same folds. Set split.repeats=1.")
