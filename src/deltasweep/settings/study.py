"""The keys that say how jobs are judged, reported, searched for, logged and run."""

import re
from dataclasses import dataclass

from deltasweep.errors import UserError
from deltasweep.settings import limits, rules
from deltasweep.settings.own import or_own
from deltasweep.settings.rules import each, one_of, optional, text, whole
from deltasweep.settings.section import Section, setting


@dataclass(frozen=True)
class EvaluateSettings(Section):
    metric: str | None = setting(None, optional(or_own(rules.metric, "Metric")))
    threshold: float | str = setting(0.5, rules.threshold)
    test: str = setting("winner", one_of("winner", "all"))
    calibrate: bool = setting(False, rules.flag)
    coverage: float = setting(0.9, rules.number("a share between 0 and 1, such as 0.9", lambda n: 0 < n < 1))
    blend: bool = setting(False, rules.flag)
    blend_prior: float = setting(0, rules.non_negative)
    baselines: tuple[str, ...] = setting(
        (), each(one_of("boosting", "logistic", "majority", "ridge", "mean", "proportional_hazards", "kaplan_meier"))
    )
    by: tuple[str, ...] = setting((), each(text))
    learning_curve: bool = setting(False, rules.flag)
    horizons: tuple[float, ...] = setting((), each(rules.positive))


@dataclass(frozen=True)
class SearchSettings(Section):
    trials: int = setting(32, whole(1, limits.JOBS))
    round_size: int = setting(8, whole(1, limits.JOBS))
    prune: bool = setting(False, rules.flag)


@dataclass(frozen=True)
class TrackingSettings(Section):
    uri: str | None = setting(None, optional(text))
    experiment: str = setting("deltasweep", text)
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
    vector: bool = setting(False, rules.flag)
    title: str | None = setting(None, optional(text))
    labels: tuple[tuple[str, str], ...] = setting((), rules.texts_by_name)
    units: tuple[tuple[str, str], ...] = setting((), rules.texts_by_name)
    classes: tuple[tuple[str, str], ...] = setting((), rules.texts_by_name)
