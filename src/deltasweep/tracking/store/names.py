"""Makes names and values fit MLflow's rules, and the widths of its columns, which PostgreSQL enforces."""

import hashlib
import posixpath
import re
from collections.abc import Mapping
from functools import cache

from deltasweep.errors import UserError
from deltasweep.tracking.records import LONGEST_VALUE

LONGEST_RUN_NAME = 250
LONGEST_DATASET_NAME = 500
_LONGEST_KEY = 250
_LONGEST_MODEL_NAME = 500
_LONGEST_GIVEN_NAME = 255


def fitted(text: str, longest: int = LONGEST_VALUE) -> str:
    """A text that is cut ends in a mark, whose digest still tells it from one that differs only after the cut."""
    text = text.encode(errors="backslashreplace").decode().replace("\0", r"\0")
    if len(text) <= longest:
        return text
    mark = f"... cut from {len(text)} characters {_digest(text)}"
    return text[: longest - len(mark)] + mark


@cache
def key_name(key: str) -> str:
    """Of a param, a metric or a tag. MLflow wants a plain relative path; a key that is changed stays distinct."""
    name = re.sub(r"[^\w./ -]", "_", key)
    if posixpath.normpath(name) != name or name == "." or name.startswith(("/", "..")):
        name = re.sub("[./]", "_", name)
    if name != key:
        name = f"{name}_{_digest(key)}"
    return fitted(name, _LONGEST_KEY)


def fitted_pairs(values: Mapping[str, str]) -> dict[str, str]:
    return {key_name(key): fitted(value) for key, value in values.items()}


def model_name(name: str | None) -> str:
    short = fitted((name or "model").replace(": ", " - "), _LONGEST_MODEL_NAME)
    return re.sub("""[/:.%"']""", "_", short)


def require_short(setting: str, name: str) -> None:
    """A name by which the user looks something up cannot be cut."""
    if len(name) > _LONGEST_GIVEN_NAME:
        raise UserError(
            f"{setting} has {len(name)} characters, and this store takes {_LONGEST_GIVEN_NAME}. Shorten it."
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]
