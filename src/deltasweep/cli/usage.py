"""--help and --version, which need none of our libraries."""

from collections.abc import Sequence

from deltasweep.cli.commands import COMMANDS
from deltasweep.config.help import keys_help

_EXAMPLES = """\
  deltasweep train experiment=tuned data.path=patients.csv data.target=outcome
  deltasweep train -m train.lr=0.1,0.3,1 train.l2_lambda=0,1,10

deltasweep COMMAND --help explains a command's keys."""


def answer_at_once(arguments: Sequence[str]) -> bool:
    """Whether the arguments ask only for help or the version, which is then printed."""
    command, *rest = arguments or ["--help"]
    if command in ("-h", "--help", "help"):
        print(_overview())
    elif "--version" in arguments:
        from importlib.metadata import version

        print(f"deltasweep {version('deltasweep')}")
    elif command in COMMANDS and {"-h", "--help"} & set(rest):
        print(_help_for(command))
    else:
        return False
    return True


def _overview() -> str:
    lines = [f"  {name:17}{command.does}" for name, command in COMMANDS.items()]
    return "\n".join(["usage: deltasweep COMMAND [key=value ...] | --version", "", *lines, "", _EXAMPLES])


def _help_for(name: str) -> str:
    command = COMMANDS[name]
    words = ["usage: deltasweep", name, command.arguments, "[--json]" if command.has_json else "", "[key=value ...]"]
    usage = " ".join(filter(None, words))
    return f"{usage}\n\n{command.does.capitalize()}. The keys, with their defaults:\n\n{keys_help(command.key_files)}"
