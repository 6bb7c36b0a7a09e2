"""The error that users see, and help with wording its message."""

import difflib
import re
import shlex
from collections.abc import Iterable

from deltasweep.portable import UserError

__all__ = ["UserError", "cause_of", "count", "listing", "override", "redact", "suggest"]


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or nothing."""
    close = difflib.get_close_matches(name, list(known), n=1, cutoff=0.7)
    return f" Did you mean {close[0]}?" if close else ""


def listing(items: Iterable[object], most: int = 12) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cause_of(error: BaseException) -> str:
    """An exception in one line."""
    first = next(iter(str(error).strip().splitlines()), "")
    return redact(first if isinstance(error, UserError) else f"{type(error).__name__}: {first}")


def redact(text: str) -> str:
    """Hide the password of any URI in the text."""
    text = re.sub(r"(://[^:/\s]*:)\S+@", r"\1***@", text)
    return re.sub(r"(?i)([?&](?:password|pwd)=)[^&\s'\"]+", r"\1***", text)


def override(key: str, value: object) -> str:
    """`key=value` with the quotes that Hydra's grammar and the shell need."""
    text = f"{key}={_hydra_value(value)}"
    # Double quotes are easier to read around single ones, and safe where the shell has nothing to expand.
    return f'"{text}"' if "'" in text and not re.search(r'["$`\\!]', text) else shlex.quote(text)


def _hydra_value(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, dict):
        if any(_hydra_value(key) != key or ":" in key for key in value):  # Hydra has no quotes for a key
            return _hydra_value(list(value.items()))
        return "{" + ",".join(f"{key}:{_hydra_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_hydra_value, value)) + "]"
    if not isinstance(value, str):
        return str(value)
    if re.fullmatch(r"(?!(?i:null|true|false|inf|nan)$)([A-Za-z_/][\w./:@-]*|0|-?[1-9]\d*)", value, re.ASCII):
        return value
    # Within quotes, Hydra reads backslashes as escapes only before a quote, and OmegaConf only before ${.
    escaped = re.sub(r"(\\*)('|\$\{)", r"\1\1\\\2", value)
    return "'" + re.sub(r"(\\+)\Z", r"\1\1", escaped) + "'"
