"""Tab completion. Hydra completes the keys, but knows nothing of commands."""

import os
import re
from collections.abc import Sequence

from deltasweep.cli.commands import COMMANDS

_FLAGS = {"-sc", "--shell-completion"}
_LINE = re.compile(r"\s*\S+\s+(?P<command>\S*)(?P<rest>\s.*)?", re.DOTALL)


def is_completion(arguments: Sequence[str]) -> bool:
    return bool(_FLAGS & set(arguments))


def left_to_hydra(arguments: Sequence[str]) -> list[str] | None:
    """The command with which Hydra installs or answers the completion, or None if it is answered here."""
    request = [word for word in arguments if word not in COMMANDS]
    if not any(word.startswith("query=") for word in request):
        return ["train", *request]
    line = _LINE.fullmatch(os.environ.get("COMP_LINE", ""))
    if not line or line["rest"] is None:
        print(*COMMANDS, sep="\n")  # the shell keeps those that begin with what was typed
        return None
    if line["command"] not in COMMANDS:
        return None
    os.environ["COMP_LINE"] = "deltasweep" + re.sub(r"\s--json\b", "", line["rest"])
    return ["train" if COMMANDS[line["command"]].config == "train" else line["command"], *request]
