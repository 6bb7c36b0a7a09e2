"""Frozen, validated settings, with a class for each group of keys. conf/train.yaml explains each key."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from deltasweep.errors import UserError
from deltasweep.settings import limits, rules
from deltasweep.settings.own import Own, or_own
from deltasweep.settings.rules import SEED, Section, by_member, each, flag, one_of, optional, setting, text, whole


@dataclass(frozen=True)
class DataSettings(Section):
    path: str | None = setting(None, optional(rules.text))
    target: str = setting("target", rules.text)
    positive: tuple[str, ...] = setting((), each(rules.text))
    drop: tuple[str, ...] = setting((), each(rules.text))
    keep: tuple[str, ...] = setting((), each(rules.text))
    categorical: tuple[str, ...] = setting((), each(rules.text))
    missing: tuple[str, ...] = setting((), rules.markers)
    columns: tuple[str, ...] = setting((), each(rules.text))
    separator: str | None = setting(None, optional(rules.separator))
    decimal: str = setting(".", one_of(".", ","))
    thousands: str | None = setting(None, optional(one_of(",", ".", "none")))
    encoding: str = setting("utf-8", rules.text)
    skip_rows: int | tuple[int, ...] = setting(0, rules.lines)
    sheet: str | None = setting(None, optional(rules.text))
    task: str = setting("auto", one_of("auto", "classification", "regression"))
    transform: str | None = setting(None, optional(one_of("log")))
    weight: str | None = setting(None, optional(rules.text))
    not_missing: tuple[str, ...] = setting((), rules.markers)
    dates: str | tuple[str, ...] = setting("auto", rules.auto_or_columns)
    date_order: str | None = setting(None, optional(one_of("dmy", "mdy", "ymd")))
    text: str | tuple[str, ...] = setting("auto", rules.auto_or_columns)
    event: str | None = setting(None, optional(rules.text))
    censored: str | None = setting(None, optional(rules.text))
    since: str | None = setting(None, optional(rules.text))
    entry: str | None = setting(None, optional(rules.text))
    derive: tuple[tuple[str, str], ...] = setting((), rules.formulas_by_name)
    where: str | None = setting(None, optional(rules.text))
    other_times: tuple[str, ...] = setting((), each(rules.text))  # no key: the rest of a target that is a list

    def __post_init__(self) -> None:
        given: Any = self.target
        if isinstance(given, list | tuple) and given:
            object.__setattr__(self, "target", given[0])
            object.__setattr__(self, "other_times", given[1:])
        super().__post_init__()
        if self.thousands == self.decimal:
            raise UserError(f"data.thousands and data.decimal are both {self.decimal!r}. Change one of them.")
        if self.censored and self.event:
            raise UserError("data.event and data.censored both say how follow-up ended. Keep one of them.")
        if self.censored and self.positive:
            raise UserError("data.positive names the event, so use it with data.event in place of data.censored.")
        if self.ending and (self.task != "auto" or self.transform):
            other = "data.transform" if self.transform else f"data.task={self.task}"
            raise UserError(
                f"{self.ending_key} makes the target a time to an event, so {other} does not apply. Leave it out."
            )
        if self.positive and (self.task == "regression" or self.transform):
            other = "data.transform" if self.transform else "data.task=regression"
            raise UserError(f"data.positive makes two classes, but {other} is for predicting a number. Leave one out.")
        if self.transform and self.task == "classification":
            raise UserError("data.transform is for predicting a number, but data.task=classification. Leave one out.")

    @property
    def ending(self) -> str | None:
        """The column that says how follow-up ended."""
        return self.event or self.censored

    @property
    def ending_key(self) -> str:
        return "data.censored" if self.censored else "data.event"

    @property
    def follow_up_key(self) -> str | None:
        """One that is given, and that only the time to an event takes."""
        given = [f"data.{name}" for name in ("event", "censored", "since", "entry") if getattr(self, name)]
        return next(iter(given), "A list as data.target" if self.other_times else None)

    def flat(self) -> dict[str, Any]:
        flat = super().flat()
        others = flat.pop("data.other_times")
        return flat | {"data.target": [self.target, *others]} if others else flat


AUTO = "auto"  # a value that a check replaces before anything trains
AUTO_KEYS = ("split.group", "split.time")  # auto in conf/, and None where no check has acted
NEAR_COPIES = "near_copies"  # in place of a column of `split.group`
_TEST_SIZE = 0.2
_FOLDS = 5


@dataclass(frozen=True)
class SplitSettings(Section):
    test_size: float = setting(_TEST_SIZE, rules.below_one)
    folds: int = setting(_FOLDS, whole(0, limits.FOLDS))
    repeats: int = setting(1, whole(1, limits.FOLDS))
    group: str | None = setting(None, rules.column_or_none)
    seed: int | None = setting(None, optional(SEED))
    test_groups: tuple[str, ...] = setting((), each(text))
    test_path: str | None = setting(None, optional(text))
    time: str | None = setting(None, rules.column_or_none)
    leave_out: str | None = setting(None, optional(text))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds == 1:
            raise UserError("split.folds must be 2 or more, or 0 to turn cross-validation off.")
        if self.folds * self.repeats > limits.FOLDS:
            raise UserError(f"split.folds times split.repeats is over the limit of {limits.FOLDS:,}.")
        if self.time == AUTO and (self.leave_out or self.test_groups or self.test_path or self.repeats > 1):
            object.__setattr__(self, "time", None)  # the user has chosen another split
        if self.leave_out:
            self._complete_leave_out()
        self._refuse_conflicts()

    @property
    def without_auto(self) -> "SplitSettings":
        """What holds where no check has acted."""
        return self.with_keys({key: None for key in ("group", "time") if getattr(self, key) == AUTO})

    def _complete_leave_out(self) -> None:
        """Its column is the group, and no test set is drawn."""
        conflicts = {
            "group": self.group not in (None, AUTO, self.leave_out),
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
        if self.test_groups and self.group in (None, AUTO, NEAR_COPIES):
            raise UserError("split.test_groups needs split.group, the column that holds those names.")
        if self.time and self.repeats > 1:
            raise UserError("With split.time every repeat would have the same folds. Set split.repeats=1.")


ACTIVATIONS = ("sigmoid", "tanh", "relu", "leaky_relu", "silu", "gelu", "sin")
COSTS = ("cross_entropy", "squared_error", "huber", "poisson", "hazard")


@dataclass(frozen=True)
class EncodeSettings(Section):
    scaling: str = setting("standard", one_of("standard", "robust"))
    clip: float | None = setting(None, optional(rules.positive))
    bins: int = setting(0, whole(0, 256))
    flag_gaps: bool = setting(True, flag)
    min_count: int = setting(5, whole(1, 10**9))
    periods: int = setting(12, whole(1, 100))


@dataclass(frozen=True)
class ModelSettings(Section):
    hidden: tuple[int, ...] = setting((16,), each(whole(1, limits.WEIGHTS)))
    activation: str = setting("sigmoid", or_own(one_of(*ACTIVATIONS), "Activation"))
    output: str = setting("sigmoid", one_of("sigmoid", "softmax"))
    cost: str | None = setting(None, optional(or_own(one_of(*COSTS), "Cost")))
    ensemble: int = setting(1, whole(1, limits.ENSEMBLE))
    huber_c: float = setting(1, rules.positive)
    init: str = by_member("random", one_of("random", "zeros", "prior"))
    scales: bool = setting(False, flag)
    frequency_scale: float | None = by_member(None, optional(rules.positive))
    norm: str = setting("none", lambda value: one_of("none", "layer")("none" if value is None else value))
    skip: bool = setting(False, flag)
    start: str | None = setting(None, optional(text))

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.hidden) > limits.LAYERS:
            raise UserError(f"model.hidden has {len(self.hidden)} layers; the limit is {limits.LAYERS}.")
        if self.norm == "layer" and min(self.hidden, default=0) < 3:  # fewer would be left with only a sign
            raise UserError("model.norm=layer needs hidden layers of 3 or more units, such as model.hidden=[16].")
        if self.skip and len(self.hidden) < 2:
            raise UserError("model.skip joins two hidden layers, so it needs more, such as model.hidden=[16,16].")

    @property
    def normed(self) -> tuple[int, ...]:
        """The units of each layer that is normalised."""
        return self.hidden if self.norm == "layer" else ()


@dataclass(frozen=True)
class TrainSettings(Section):
    lr: float = by_member(0.3, rules.positive)
    l2_lambda: float = by_member(1, rules.non_negative)
    epochs: int = by_member(300, whole(0, limits.EPOCHS))
    batch_size: int | None = setting(None, optional(whole(1, 10**9)))
    max_steps: int | None = by_member(None, optional(whole(1, 10**9)))
    optimizer: str = setting("gd", or_own(one_of("gd", "momentum", "adam"), "Optimizer"))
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
    bag: bool = setting(False, flag)
    time_limit: float | None = setting(None, optional(rules.positive))
    refit: str | None = by_member(AUTO, optional(one_of(AUTO, "all", "none")))
    diagnostics: bool = setting(False, flag)

    def steps_on(self, rows: int) -> int:
        """The steps in one epoch."""
        return self.steps_per_epoch or math.ceil(rows / (self.batch_size or rows))

    def epochs_on(self, rows: int) -> int:
        """`epochs`, or as many whole ones as fit into `max_steps`, but at least one."""
        if not self.max_steps:
            return self.epochs
        return min(self.epochs, max(1, self.max_steps // self.steps_on(rows)))


@dataclass(frozen=True)
class EvaluateSettings(Section):
    metric: str | None = setting(None, optional(or_own(rules.metric, "Metric")))
    threshold: float | str = setting(0.5, rules.threshold)
    test: str = setting("winner", one_of("winner", "all"))
    calibrate: bool = setting(False, flag)
    coverage: float = setting(0.9, rules.number("a share between 0 and 1, such as 0.9", lambda n: 0 < n < 1))
    blend: bool = setting(False, flag)
    blend_baselines: bool = setting(False, flag)
    blend_prior: float = setting(0, rules.non_negative)
    baselines: tuple[str, ...] = setting((), each(one_of("boosting")))
    by: tuple[str, ...] = setting((), each(text))
    learning_curve: bool = setting(False, flag)
    horizons: tuple[float, ...] = setting((), each(rules.positive))
    require: tuple[tuple[str, str], ...] = setting((), rules.comparisons_by_name)


@dataclass(frozen=True)
class SearchSettings(Section):
    trials: int = setting(32, whole(1, limits.JOBS))
    round_size: int = setting(8, whole(1, limits.JOBS))
    prune: bool = setting(False, flag)


_OUR_TAGS = (
    r"(mlflow|deltasweep)\..*|.*_hash|code_version|command|preset|verdict|findings|failure|diverged|stopped"
    r"|(winner|promotion)(_.*)?|model_(id|uri)|(model|start|reused)_run_id"
)


@dataclass(frozen=True)
class TrackingSettings(Section):
    uri: str | None = setting(None, optional(text))
    experiment: str | None = setting(None, optional(text))
    run_name: str | None = setting(None, optional(text))
    tags: tuple[tuple[str, str], ...] = setting((), rules.texts_by_name)
    resume: str | None = setting(None, optional(text))
    register: str | None = setting(None, optional(text))
    only_if: str | None = setting("not_worse", optional(one_of("not_worse", "better", "always")))
    curve_points: int = setting(100, whole(2, limits.EPOCHS + 1))
    port: int = setting(5000, whole(1, 65535))

    def __post_init__(self) -> None:
        super().__post_init__()
        # MLflow keeps the aliases latest and v1, v2, ... for itself.
        if self.register and not re.fullmatch(r"[^/:@]+(@(?!(?i:latest|v\d+)$)[A-Za-z0-9_-]+)?", self.register):
            raise UserError(
                f"tracking.register must be NAME or NAME@alias, not {self.register!r}. A name has no / or :, "
                "and an alias is letters, digits, _ and -, other than latest or v1, v2, ..."
            )
        for name, _ in self.tags:
            if re.fullmatch(_OUR_TAGS, name):
                raise UserError(f"The tag {name} is kept for deltasweep and MLflow. Rename it in tracking.tags.")
        if self.only_if is None:  # as in the stored configs of earlier releases
            object.__setattr__(self, "only_if", "not_worse")
        if self.only_if != "not_worse" and not self.alias:
            raise UserError("tracking.only_if says when an alias moves. Name one with tracking.register=NAME@alias.")

    @property
    def alias(self) -> str:
        return (self.register or "").partition("@")[2]


@dataclass(frozen=True)
class ClusterSettings(Section):
    address: str | None = setting(None, optional(text))


@dataclass(frozen=True)
class ReportSettings(Section):
    vector: bool = setting(False, flag)
    title: str | None = setting(None, optional(text))
    labels: tuple[tuple[str, str], ...] = setting((), rules.texts_by_name)
    units: tuple[tuple[str, str], ...] = setting((), rules.texts_by_name)
    classes: tuple[tuple[str, str], ...] = setting((), rules.texts_by_name)


@dataclass(frozen=True)
class Settings(Section):
    data: DataSettings = DataSettings()
    split: SplitSettings = SplitSettings()
    encode: EncodeSettings = EncodeSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    report: ReportSettings = ReportSettings()
    search: SearchSettings = SearchSettings()
    tracking: TrackingSettings = TrackingSettings()
    cluster: ClusterSettings = ClusterSettings()
    fail_on: tuple[str, ...] = setting((), each(text))
    auto_size: bool = setting(False, flag)
    seed: int = setting(0, SEED)
    device: str = setting("auto", one_of("auto", "cpu", "cuda", *(f"cuda:{n}" for n in range(8))))
    threads: int | None = setting(None, optional(whole(1, 1024)))
    memory_mb: int = setting(512, whole(1, 10**7))
    overwrite: bool = setting(False, flag)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.train.epochs or self.model.start):
            raise UserError("train.epochs must be 1 or more, or 0 to score the weights of model.start as they are.")
        for reason, is_set in self.needs_folds.items():
            if is_set and not self.split.folds:
                raise UserError(f"{reason}. Set split.folds to 2 or more.")

    @property
    def needs_folds(self) -> dict[str, object]:
        """Each reason to need folds, and whether it holds."""
        return {
            "train.patience chooses the epoch from the folds": self.train.patience,
            "train.bag delivers the folds' networks": self.train.bag,
            "This evaluate.threshold is chosen from the folds": isinstance(self.evaluate.threshold, str),
            "evaluate.calibrate learns from the folds": self.evaluate.calibrate,
            "evaluate.blend chooses its weights on the folds": self.evaluate.blend,
            "search.prune compares configurations on the folds": self.search.prune,
        }

    @property
    def own_functions(self) -> dict[str, Own]:
        """By their keys."""
        return {key: value for key, value in self.flat().items() if isinstance(value, Own)}

    @property
    def split_seed(self) -> int:
        return self.seed if self.split.seed is None else self.split.seed


DEFAULTS: Mapping[str, Any] = Settings().flat()  # by key
CONFIG_DEFAULTS: Mapping[str, Any] = {**DEFAULTS, **dict.fromkeys(AUTO_KEYS, AUTO)}  # as in conf/
