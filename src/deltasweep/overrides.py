"""Writes a setting as the argument that a user would type."""

import re
import shlex


def override(key: str, value: object) -> str:
    """`key=value` with the quotes that Hydra's grammar and the shell need."""
    text = f"{key}={hydra_value(value)}"
    # Double quotes are easier to read around single ones, and safe where the shell has nothing to expand.
    return f'"{text}"' if "'" in text and not re.search(r'["$`\\!]', text) else shlex.quote(text)


def hydra_value(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, dict):
        if any(hydra_value(key) != key or ":" in key for key in value):  # Hydra has no quotes for a key
            return hydra_value(list(value.items()))
        return "{" + ",".join(f"{key}:{hydra_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(hydra_value, value)) + "]"
    if not isinstance(value, str):
        return str(value)
    if re.fullmatch(r"(?!(?i:null|true|false|inf|nan)$)([A-Za-z_/][\w./:@-]*|0|-?[1-9]\d*)", value, re.ASCII):
        return value
    # Within quotes, Hydra reads backslashes as escapes only before a quote, and OmegaConf only before ${.
    escaped = re.sub(r"(\\*)('|\$\{)", r"\1\1\\\2", value)
    return "'" + re.sub(r"(\\+)\Z", r"\1\1", escaped) + "'"
