"""The error that users see, and other errors in one line without passwords."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from deltasweep.portable import UserError

__all__ = ["Stopped", "UserError", "cause_of", "redact"]

# Each matches what stays, as a group, and then the secret. A URL that was taken for a path has lost a slash.
_SECRETS = (
    re.compile(  # a password with spaces, which YAML may fold. It is no port, and a host ends the URI after it.
        r"""(?m)(sql[\w+]*://[^:/\s\[]*:(?!\d+[/'"])|https?://[^:/\s\[]*:(?!\d+\W))(?!\$\{|\*\*\*@)"""
        r"""\S(?:.|\n +){0,200}?(?=@[\w.:\[\]-]+(?:[/?'"]|$))"""
    ),
    re.compile(r"((?:://|(?<!models):/)[^:/\s]*:)\S+(?=@)"),
    re.compile(r"(https?://?)[^:/\s@]+(?=@)"),  # a token in place of the user
    re.compile(
        r"(?i)((?:[?&;]|%3B)(?:[\w.-]*(?:password|passwd|pwd|secret|token|signature|(?:api|access|account)[_-]?key)"
        r"|pass|key|sig|auth)(?:=|%3D))(?:[^&\s'\"\\]|\\[^\"n\s])+"
    ),
)
_MAY_HAVE_ONE = re.compile("[@?&;%]")  # few texts do, and a sweep has thousands


class Stopped(UserError):
    """The data cannot settle something. It takes the cause, and then the settings of each way to go on."""

    def __str__(self) -> str:
        return self.offering(lambda keys: f"settings={dict(keys)!r}")

    def offering(self, typed: Callable[[Mapping[str, Any]], str]) -> str:
        cause, *ways = self.args
        return "\n".join([cause, "Go on with one of these:", *(f"  {typed(keys)}" for keys in ways)])


def cause_of(error: BaseException) -> str:
    """An exception in one line."""
    first = next(iter(str(error).strip().splitlines()), "")
    return redact(first if isinstance(error, UserError) else f"{type(error).__name__}: {first}")


def redact(text: str) -> str:
    """Hide the passwords and tokens of any URI in the text."""
    for secret in _SECRETS if _MAY_HAVE_ONE.search(text) else ():
        text = secret.sub(r"\1***", text)
    return text
