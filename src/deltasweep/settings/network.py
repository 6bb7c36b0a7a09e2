"""The keys of the network: its inputs, its shape and its descent."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from deltasweep.errors import UserError
from deltasweep.settings import limits, rules
from deltasweep.settings.own import or_own
from deltasweep.settings.rules import each, one_of, optional, whole
from deltasweep.settings.section import Section, setting

ACTIVATIONS = ("sigmoid", "tanh", "relu", "leaky_relu", "silu", "gelu", "sin")
COSTS = ("cross_entropy", "squared_error", "huber", "poisson", "hazard")


@dataclass(frozen=True)
class EncodeSettings(Section):
    scaling: str = setting("standard", one_of("standard", "robust"))
    clip: float | None = setting(None, optional(rules.positive))
    bins: int = setting(0, whole(0, 256))
    flag_gaps: bool = setting(False, rules.flag)
    min_count: int = setting(5, whole(1, 10**9))
    periods: int = setting(12, whole(1, 100))


def by_member(default: Any, rule: rules.Rule) -> Any:
    """A setting in which the configurations of one stack may differ."""
    return field(default=default, metadata={"rule": rule, "by_member": True})


def shared_values(section: Section) -> tuple[Any, ...]:
    """The values that all configurations of a stack have in common."""
    return tuple(getattr(section, item.name) for item in fields(section) if not item.metadata.get("by_member"))


@dataclass(frozen=True)
class ModelSettings(Section):
    hidden: tuple[int, ...] = setting((16,), each(whole(1, limits.WEIGHTS)))
    activation: str = setting("sigmoid", or_own(one_of(*ACTIVATIONS), "Activation"))
    output: str = setting("sigmoid", one_of("sigmoid", "softmax"))
    cost: str | None = setting(None, optional(or_own(one_of(*COSTS), "Cost")))
    ensemble: int = setting(1, whole(1, limits.ENSEMBLE))
    huber_c: float = setting(1, rules.positive)
    init: str = by_member("random", one_of("random", "zeros", "prior"))
    scales: bool = setting(False, rules.flag)
    start: str | None = setting(None, optional(rules.text))

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.hidden) > limits.LAYERS:
            raise UserError(f"model.hidden has {len(self.hidden)} layers; the limit is {limits.LAYERS}.")


@dataclass(frozen=True)
class TrainSettings(Section):
    lr: float = by_member(0.3, rules.positive)
    l2_lambda: float = by_member(1, rules.non_negative)
    epochs: int = by_member(300, whole(1, limits.EPOCHS))
    batch_size: int | None = setting(None, optional(whole(1, 10**9)))
    max_steps: int | None = by_member(None, optional(whole(1, 10**9)))
    optimizer: str = setting("gd", one_of("gd", "momentum", "adam"))
    momentum: float = by_member(0.9, rules.below_one)
    schedule: str = by_member("constant", one_of("constant", "cosine", "cosine_by_step"))
    target_accuracy: float | None = setting(
        None, optional(rules.number("a share above 0 and at most 1, such as 0.9", lambda n: 0 < n <= 1))
    )
    patience: int | None = by_member(None, optional(whole(1, limits.EPOCHS)))
    class_weight: str | tuple[tuple[str, float], ...] | None = by_member(None, optional(rules.class_weight))
    steps_per_epoch: int | None = setting(None, optional(whole(1, 10**6)))
    warmup_steps: int = by_member(0, whole(0, 10**9))
    beta2: float = setting(0.999, rules.below_one)
    dropout: float = by_member(0, rules.below_one)
    weight_decay: float = by_member(0, rules.non_negative)
    scale_l1: float = by_member(0, rules.non_negative)
    scale_lr_factor: float = by_member(10, rules.positive)
    bag: bool = setting(False, rules.flag)
    time_limit: float | None = setting(None, optional(rules.positive))
    refit: str | None = by_member(None, optional(one_of("all")))
    diagnostics: bool = setting(False, rules.flag)

    def steps_on(self, rows: int) -> int:
        """The steps in one epoch."""
        return self.steps_per_epoch or math.ceil(rows / (self.batch_size or rows))

    def epochs_on(self, rows: int) -> int:
        """`epochs`, or as many whole ones as fit into `max_steps`, but at least one."""
        if not self.max_steps:
            return self.epochs
        return max(1, min(self.epochs, self.max_steps // self.steps_on(rows)))
