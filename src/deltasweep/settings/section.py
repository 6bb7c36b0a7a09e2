"""What all groups of keys share: checking their values, and reading them from a config."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from deltasweep.errors import UserError
from deltasweep.settings import rules
from deltasweep.support.wording import listing, suggest

SEED = rules.whole(0, 2**32 - 1)


def setting(default: Any, rule: rules.Rule) -> Any:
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
                raise UserError(f"There is no setting {key}.{suggest(key, cls().flat())}")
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
