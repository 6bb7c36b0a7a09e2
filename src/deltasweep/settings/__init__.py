"""Frozen, validated settings. conf/train.yaml explains each key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from deltasweep.errors import UserError, listing, suggest
from deltasweep.settings import limits, rules
from deltasweep.settings.rules import each, one_of, optional, text, whole

METRICS = ("accuracy", "log_loss", "roc_auc", "precision", "recall", "f1")
_SEED = whole(0, 2**32 - 1)


def _setting(default: Any, rule: rules.Rule) -> Any:
    return field(default=default, metadata={"rule": rule})


@dataclass(frozen=True)
class Section:
    """A group of keys. Constructing one checks every value."""

    @classmethod
    def prefix(cls) -> str:
        name = cls.__name__.removesuffix("Settings").lower()
        return f"{name}." if name else ""

    def __post_init__(self) -> None:
        for item in fields(self):
            if rule := item.metadata.get("rule"):
                value = getattr(self, item.name)
                try:
                    object.__setattr__(self, item.name, rule(value))
                except rules.Expected as expected:
                    raise UserError(f"{self.prefix()}{item.name} must be {expected}, not {value!r}.") from None

    @classmethod
    def of(cls, config: Any) -> Self:
        """Build the section, and the sections within it, from plain dictionaries."""
        known = {item.name: item for item in fields(cls)}
        if not isinstance(config, Mapping):
            keys = listing(cls.prefix() + name for name in known)
            raise UserError(f"{cls.prefix()[:-1]} is a group of keys, not a value. Set one of {keys}.")
        values = {}
        for name, value in config.items():
            if name not in known:
                key = f"{cls.prefix()}{name}"
                raise UserError(f"There is no setting {key}.{suggest(key, Settings().flat())}")
            default = known[name].default
            values[name] = default.of(value) if isinstance(default, Section) else value
        return cls(**values)

    def flat(self) -> dict[str, Any]:
        """Every value under its dotted key, in the form that a config would give it."""
        flat: dict[str, Any] = {}
        for item in fields(self):
            value = getattr(self, item.name)
            if isinstance(value, Section):
                flat |= value.flat()
            elif isinstance(value, tuple):
                flat[self.prefix() + item.name] = dict(value) if value and type(value[0]) is tuple else list(value)
            else:
                flat[self.prefix() + item.name] = value
        return flat


@dataclass(frozen=True)
class DataSettings(Section):
    path: str | None = _setting(None, optional(text))
    target: str = _setting("target", text)
    positive: tuple[str, ...] = _setting((), each(text))
    drop: tuple[str, ...] = _setting((), each(text))
    keep: tuple[str, ...] = _setting((), each(text))
    categorical: tuple[str, ...] = _setting((), each(text))
    missing: tuple[str, ...] = _setting((), rules.markers)
    columns: tuple[str, ...] = _setting((), each(text))
    separator: str | None = _setting(None, optional(rules.separator))
    decimal: str = _setting(".", one_of(".", ","))
    thousands: str | None = _setting(None, optional(one_of(",", ".", "none")))
    encoding: str = _setting("utf-8", text)
    skip_rows: int | tuple[int, ...] = _setting(0, rules.lines)
    sheet: str | None = _setting(None, optional(text))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.thousands == self.decimal:
            raise UserError(f"data.thousands and data.decimal are both {self.decimal!r}. Change one of them.")


@dataclass(frozen=True)
class SplitSettings(Section):
    test_size: float = _setting(0.2, rules.below_one)
    folds: int = _setting(5, whole(0, limits.FOLDS))
    repeats: int = _setting(1, whole(1, limits.FOLDS))
    group: str | None = _setting(None, optional(text))
    seed: int | None = _setting(None, optional(_SEED))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds == 1:
            raise UserError("split.folds must be 2 or more, or 0 to turn cross-validation off.")
        if self.folds * self.repeats > limits.FOLDS:
            raise UserError(f"split.folds times split.repeats is over the limit of {limits.FOLDS:,}.")


@dataclass(frozen=True)
class EncodeSettings(Section):
    scaling: str = _setting("standard", one_of("standard", "robust"))
    clip: float | None = _setting(None, optional(rules.positive))
    bins: int = _setting(0, whole(0, 256))
    flag_gaps: bool = _setting(False, rules.flag)
    min_count: int = _setting(5, whole(1, 10**9))


@dataclass(frozen=True)
class ModelSettings(Section):
    hidden: tuple[int, ...] = _setting((16,), each(whole(1, limits.WEIGHTS)))
    activation: str = _setting("sigmoid", one_of("sigmoid", "tanh", "relu"))
    output: str = _setting("sigmoid", one_of("sigmoid", "softmax"))
    cost: str = _setting("cross_entropy", one_of("cross_entropy", "squared_error"))
    ensemble: int = _setting(1, whole(1, limits.ENSEMBLE))

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.hidden) > limits.LAYERS:
            raise UserError(f"model.hidden has {len(self.hidden)} layers; the limit is {limits.LAYERS}.")


@dataclass(frozen=True)
class TrainSettings(Section):
    lr: float = _setting(0.3, rules.positive)
    l2_lambda: float = _setting(1, rules.non_negative)
    epochs: int = _setting(300, whole(1, limits.EPOCHS))
    batch_size: int | None = _setting(None, optional(whole(1, 10**9)))
    max_steps: int | None = _setting(None, optional(whole(1, 10**9)))
    optimizer: str = _setting("gd", one_of("gd", "momentum", "adam"))
    momentum: float = _setting(0.9, rules.below_one)
    schedule: str = _setting("constant", one_of("constant", "cosine"))
    target_accuracy: float | None = _setting(
        None, optional(rules.number("a share above 0 and at most 1, such as 0.9", lambda n: 0 < n <= 1))
    )
    patience: int | None = _setting(None, optional(whole(1, limits.EPOCHS)))
    class_weight: str | tuple[tuple[str, float], ...] | None = _setting(None, optional(rules.class_weight))

    def epochs_on(self, rows: int) -> int:
        """`epochs`, or as many whole ones as fit into `max_steps`, but at least one."""
        steps = -(-rows // (self.batch_size or rows))
        return max(1, min(self.epochs, self.max_steps // steps)) if self.max_steps else self.epochs


@dataclass(frozen=True)
class EvaluateSettings(Section):
    metric: str = _setting("cv_log_loss", one_of(*(f"{part}_{name}" for part in ("cv", "train") for name in METRICS)))
    threshold: float | str = _setting(0.5, rules.threshold)
    test: str = _setting("winner", one_of("winner", "all"))


@dataclass(frozen=True)
class SearchSettings(Section):
    trials: int = _setting(32, whole(1, limits.JOBS))
    round_size: int = _setting(8, whole(1, limits.JOBS))


@dataclass(frozen=True)
class TrackingSettings(Section):
    uri: str | None = _setting(None, optional(text))
    experiment: str = _setting("deltasweep", text)
    resume: str | None = _setting(None, optional(text))
    register: str | None = _setting(None, optional(text))
    curve_points: int = _setting(100, whole(2, limits.EPOCHS + 1))
    port: int = _setting(5000, whole(1, 65535))

    def __post_init__(self) -> None:
        super().__post_init__()
        # MLflow keeps the aliases latest and v1, v2, ... for itself.
        if self.register and not re.fullmatch(r"[^/:@]+(@(?!(?i:latest|v\d+)$)[A-Za-z0-9_-]+)?", self.register):
            raise UserError(
                f"tracking.register must be NAME or NAME@alias, not {self.register!r}. A name has no / or :, "
                "and an alias is letters, digits, _ and -, other than latest or v1, v2, ..."
            )


@dataclass(frozen=True)
class ClusterSettings(Section):
    address: str | None = _setting(None, optional(text))


@dataclass(frozen=True)
class Settings(Section):
    data: DataSettings = DataSettings()
    split: SplitSettings = SplitSettings()
    encode: EncodeSettings = EncodeSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    search: SearchSettings = SearchSettings()
    tracking: TrackingSettings = TrackingSettings()
    cluster: ClusterSettings = ClusterSettings()
    seed: int = _setting(0, _SEED)
    device: str = _setting("auto", one_of("auto", "cpu", "cuda", *(f"cuda:{n}" for n in range(8))))
    threads: int | None = _setting(None, optional(whole(1, 1024)))
    memory_mb: int = _setting(512, whole(1, 10**7))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.split.folds and self.train.patience:
            raise UserError("train.patience chooses the epoch from the folds. Set split.folds to 2 or more.")
        if not self.split.folds and isinstance(self.evaluate.threshold, str):
            raise UserError("This evaluate.threshold is chosen from the folds. Set split.folds to 2 or more.")

    @property
    def split_seed(self) -> int:
        return self.seed if self.split.seed is None else self.split.seed
