"""The keys of the network: its inputs, its shape and its descent."""

from dataclasses import dataclass

from deltasweep.errors import UserError
from deltasweep.settings import limits, rules
from deltasweep.settings.rules import each, one_of, optional, whole
from deltasweep.settings.section import Section, setting


@dataclass(frozen=True)
class EncodeSettings(Section):
    scaling: str = setting("standard", one_of("standard", "robust"))
    clip: float | None = setting(None, optional(rules.positive))
    bins: int = setting(0, whole(0, 256))
    flag_gaps: bool = setting(False, rules.flag)
    min_count: int = setting(5, whole(1, 10**9))


@dataclass(frozen=True)
class ModelSettings(Section):
    hidden: tuple[int, ...] = setting((16,), each(whole(1, limits.WEIGHTS)))
    activation: str = setting("sigmoid", one_of("sigmoid", "tanh", "relu"))
    output: str = setting("sigmoid", one_of("sigmoid", "softmax"))
    cost: str = setting("cross_entropy", one_of("cross_entropy", "squared_error"))
    ensemble: int = setting(1, whole(1, limits.ENSEMBLE))

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.hidden) > limits.LAYERS:
            raise UserError(f"model.hidden has {len(self.hidden)} layers; the limit is {limits.LAYERS}.")


@dataclass(frozen=True)
class TrainSettings(Section):
    lr: float = setting(0.3, rules.positive)
    l2_lambda: float = setting(1, rules.non_negative)
    epochs: int = setting(300, whole(1, limits.EPOCHS))
    batch_size: int | None = setting(None, optional(whole(1, 10**9)))
    max_steps: int | None = setting(None, optional(whole(1, 10**9)))
    optimizer: str = setting("gd", one_of("gd", "momentum", "adam"))
    momentum: float = setting(0.9, rules.below_one)
    schedule: str = setting("constant", one_of("constant", "cosine"))
    target_accuracy: float | None = setting(
        None, optional(rules.number("a share above 0 and at most 1, such as 0.9", lambda n: 0 < n <= 1))
    )
    patience: int | None = setting(None, optional(whole(1, limits.EPOCHS)))
    class_weight: str | tuple[tuple[str, float], ...] | None = setting(None, optional(rules.class_weight))

    def epochs_on(self, rows: int) -> int:
        """`epochs`, or as many whole ones as fit into `max_steps`, but at least one."""
        steps = -(-rows // (self.batch_size or rows))
        return max(1, min(self.epochs, self.max_steps // steps)) if self.max_steps else self.epochs
