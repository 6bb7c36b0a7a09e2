"""The keys that say how a table is split."""

from dataclasses import dataclass

from deltasweep.errors import UserError
from deltasweep.settings import limits, rules
from deltasweep.settings.rules import optional, text, whole
from deltasweep.settings.section import SEED, Section, setting


@dataclass(frozen=True)
class SplitSettings(Section):
    test_size: float = setting(0.2, rules.below_one)
    folds: int = setting(5, whole(0, limits.FOLDS))
    repeats: int = setting(1, whole(1, limits.FOLDS))
    group: str | None = setting(None, optional(text))
    seed: int | None = setting(None, optional(SEED))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds == 1:
            raise UserError("split.folds must be 2 or more, or 0 to turn cross-validation off.")
        if self.folds * self.repeats > limits.FOLDS:
            raise UserError(f"split.folds times split.repeats is over the limit of {limits.FOLDS:,}.")
