"""A command's keys with their defaults and meanings, from the comments of its YAML files."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from deltasweep.config import CONF

_LINE = re.compile(r"(?P<indent> *)(?:- )?(?P<key>\w+):(?: +(?P<value>.+?)  # (?P<meaning>.*))?$")
_MEANING_AT = 34  # the column


def keys_help(names: Sequence[str]) -> str:
    lines = []
    for name in names:
        for setting, meaning in _keys_of(name):
            start = f"  {setting} ".ljust(_MEANING_AT)
            lines.append(textwrap.fill(meaning, 110, initial_indent=start, subsequent_indent=" " * _MEANING_AT))
    return "\n".join(lines)


def _keys_of(name: str) -> Iterator[tuple[str, str]]:
    text = (CONF / f"{name}.yaml").read_text("utf-8").partition("\nhydra:")[0]
    group = "model." if name.startswith("model/") else ""
    section = ""
    for match in filter(None, map(_LINE.match, text.splitlines())):
        if not match["meaning"]:
            section = "" if match["key"] == "defaults" else f"{match['key']}."
        else:
            prefix = section if match["indent"] else group
            yield f"{prefix}{match['key']}={match['value']}", match["meaning"]
