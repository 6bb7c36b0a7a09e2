"""What the user typed, sorted into our own options and Hydra's arguments."""

import argparse
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from deltasweep.cli.commands import COMMANDS
from deltasweep.errors import UserError, redact
from deltasweep.support.wording import suggest


@dataclass(frozen=True)
class Invocation:
    command: str
    typed: list[str]  # everything after the command
    arguments: list[str]  # for Hydra: the overrides, and then any of its own options
    sweeps: bool
    json: bool
    config_dir: str | None

    @classmethod
    def of(cls, words: Sequence[str]) -> "Invocation":
        command, *typed = words
        if command not in COMMANDS:
            raise UserError(f"There is no command {command!r}.{suggest(command, COMMANDS)} See deltasweep --help.")
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        parser.add_argument("-m", "--multirun", action="store_true")
        parser.add_argument("--json", action="store_true")
        parser.add_argument("--config-dir")
        try:
            options, rest = parser.parse_known_args(["--config-dir" if word == "-cd" else word for word in typed])
        except argparse.ArgumentError as error:
            raise UserError(f"Cannot read the {error}.") from None
        if options.json and not COMMANDS[command].has_json:
            raise UserError(f"{command} has no --json.")

        rest.sort(key=lambda word: not _is_override(word))  # Hydra takes no option between two overrides
        searches = any("interval(" in word for word in rest)  # a search needs -m, so it goes without saying
        return cls(command, typed, rest, options.multirun or searches, options.json, options.config_dir)

    def line(self, resume: str | None = None) -> str:
        """The command as it was typed, or the one that resumes it."""
        words = [word for word in self.typed if not word.startswith("tracking.resume=")]
        if resume:
            words.append(f"tracking.resume={resume}")
        return redact(shlex.join(["deltasweep", self.command, *words]))


def _is_override(word: str) -> bool:
    return bool(re.match(r"[^-].*=|~[^/]", word))
