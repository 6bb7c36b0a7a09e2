"""The keys that say how a table is read."""

from dataclasses import dataclass

from deltasweep.errors import UserError
from deltasweep.settings import rules
from deltasweep.settings.rules import each, one_of, optional
from deltasweep.settings.section import Section, setting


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
    dates: str | tuple[str, ...] = setting((), rules.auto_or_columns)
    date_order: str | None = setting(None, optional(one_of("dmy", "mdy", "ymd")))
    text: str | tuple[str, ...] = setting((), rules.auto_or_columns)
    event: str | None = setting(None, optional(rules.text))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.thousands == self.decimal:
            raise UserError(f"data.thousands and data.decimal are both {self.decimal!r}. Change one of them.")
        if self.event and (self.task != "auto" or self.transform):
            other = "data.transform" if self.transform else f"data.task={self.task}"
            raise UserError(f"data.event makes the target a time to an event, so {other} does not apply. Leave it out.")
        if self.positive and (self.task == "regression" or self.transform):
            other = "data.transform" if self.transform else "data.task=regression"
            raise UserError(f"data.positive makes two classes, but {other} is for predicting a number. Leave one out.")
        if self.transform and self.task == "classification":
            raise UserError("data.transform is for predicting a number, but data.task=classification. Leave one out.")
