"""The error that users see, and other errors in one line without passwords."""

import re

from deltasweep.portable import UserError

__all__ = ["UserError", "cause_of", "redact"]


def cause_of(error: BaseException) -> str:
    """An exception in one line."""
    first = next(iter(str(error).strip().splitlines()), "")
    return redact(first if isinstance(error, UserError) else f"{type(error).__name__}: {first}")


def redact(text: str) -> str:
    """Hide the password of any URI in the text."""
    text = re.sub(r"(://[^:/\s]*:)\S+@", r"\1***@", text)
    return re.sub(r"(?i)([?&](?:password|pwd)=)[^&\s'\"]+", r"\1***", text)
