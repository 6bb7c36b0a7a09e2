"""What can be typed: the commands, their options, --help and tab completion. It needs none of our libraries."""

import argparse
import os
import re
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from deltasweep.config import CONF
from deltasweep.errors import UserError, redact
from deltasweep.support.wording import hydra_value, suggest

_TRAINING_KEYS = ("train", "model/mlp")
_TABLE_KEYS = ("commands/table", "commands/store")
_MAIN_TABLE_KEYS = ("experiment", "data.path", "data.target", "data.drop", "split.group", "split.time")
_COMPARE_KEYS = ("commands/compare", *_TABLE_KEYS)
_MAIN_TRAINING_KEYS = (
    *_MAIN_TABLE_KEYS,
    *("model.hidden", "train.lr", "train.l2_lambda", "train.epochs", "evaluate.threshold", "tracking.register"),
)
_KEY_LINE = re.compile(r"(?P<indent> *)(?:- )?(?P<key>\w+):(?: +(?P<value>.+?)  # (?P<meaning>.*))?$")
_SEARCH = re.compile(r"[^=]+=\s*((tag|int|float)\(.*)?interval\([^()]*,[^()]*\)[\s)]*")
_BARE_FORMULA = re.compile(
    r"""(?P<key>\+*data\.(where|derive\.\w+))=(?!['"]|choice\(|\$\{)(?P<formula>.*[<>=(~`&|].*)"""
)
_MEANING_AT = 34  # the column
_EXAMPLES = """\
  deltasweep train patients.csv outcome
  deltasweep train -m train.lr=0.1,0.3,1 train.l2_lambda=0,1,10

deltasweep COMMAND --help explains a command's keys."""


class Command(NamedTuple):
    """hydra_app.py lists the functions that do the work."""

    arguments: str
    does: str
    key_files: tuple[str, ...]  # of conf/; the first is the one that Hydra composes
    has_json: bool = False
    main_keys: tuple[str, ...] = _MAIN_TRAINING_KEYS  # of train.yaml, for --help

    @property
    def config(self) -> str:
        return self.key_files[0]


COMMANDS = {
    "train": Command(
        "[FILE TARGET] [-m] [--config-dir FOLDER]",
        "train, cross-validate, test and log; -m sweeps",
        _TRAINING_KEYS,
        True,
    ),
    "inspect": Command(
        "[FILE TARGET] [--config-dir FOLDER]",
        "show how a table is read and split",
        _TRAINING_KEYS,
        True,
        _MAIN_TABLE_KEYS,
    ),
    "init": Command(
        "FILE TARGET [overwrite=true] [--config-dir FOLDER]",
        "write how a table is read and split into conf/",
        _TRAINING_KEYS,
        False,
        _MAIN_TABLE_KEYS[1:],
    ),
    "predict": Command("input=FILE output=FILE", "add predictions to a table", ("commands/predict", *_TABLE_KEYS)),
    "evaluate": Command("input=FILE", "score a labelled table", ("commands/evaluate", *_TABLE_KEYS), True),
    "compare": Command(
        "a=RUN b=RUN [input=FILE]", "say which of two models is better, and what differs", _COMPARE_KEYS, True
    ),
    "drift": Command(
        "input=FILE", "see how far new rows have moved from the training rows", ("commands/drift", *_TABLE_KEYS), True
    ),
    "export": Command(
        "output=FILE", "save a model as .onnx, an .html calculator or a folder", ("commands/export", "commands/store")
    ),
    "runs": Command("", "list past runs and sweeps", ("commands/runs", "commands/store"), True),
    "rerun": Command(
        "run=ID [FILE] [confirm=true]", "train a run or a sweep again from its stored config", _TRAINING_KEYS, True
    ),
    "ui": Command("", "browse and compare runs in MLflow", ("commands/store",)),
    "check-gradients": Command(
        "[FILE TARGET] [-m]", "compare the deltas with finite differences and autograd", _TRAINING_KEYS
    ),
    "relocate": Command("", "mend the store after its folder was moved or copied", ("commands/store",)),
}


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

        if COMMANDS[command].config == "train":
            rest = _with_the_table(rest)
        rest = list(map(_with_quoted_formula, rest))
        rest.sort(key=lambda word: not _is_override(word))  # Hydra takes no option between two overrides
        searches = any(map(_SEARCH.fullmatch, rest))  # a search needs -m, so it goes without saying
        return cls(command, typed, rest, options.multirun or searches, options.json, options.config_dir)

    @property
    def overrides(self) -> list[str]:
        return list(filter(_is_override, self.arguments))

    def line(self, resume: str | None = None) -> str:
        """The command as it was typed, or the one that resumes it."""
        words = [word for word in self.typed if not word.startswith("tracking.resume=")]
        if resume:
            words.append(f"tracking.resume={resume}")
        return redact(shlex.join(["deltasweep", self.command, *words]))


def _with_the_table(words: list[str]) -> list[str]:
    """FILE and TARGET as overrides. Either may hold a `=`, so long as no key stands before it."""
    if any(word.startswith("data.path=") for word in words):
        return words
    known = {name for key, *_ in keys_of("train") for name in (key, key.partition(".")[0])} | {
        "hydra",
        "run",
        "confirm",
    }
    keys, named, others = ["data.path", "data.target"], list[str](), list[str]()
    for word in words:
        if named:
            may_be_text = not others and not word.startswith(("+", "~")) and re.split("[./@=]", word)[0] not in known
        else:
            may_be_text = word.partition("=")[0] not in known and os.path.exists(word)  # noqa: PTH110 (never raises)
        is_an_option = any(each.startswith("-") for each in (*others, word))  # or its value
        if keys and not is_an_option and (may_be_text or not _is_override(word)):
            named.append(f"{keys.pop(0)}={hydra_value(word)}")
        else:
            others.append(word)
    if any(word.startswith("data.target=") for word in others):  # as in the commands that a check offers
        named = named[:1]
    return named + others


def _with_quoted_formula(word: str) -> str:
    """The shell has taken the quotes of data.where='age >= 18' or of a comparison, and Hydra needs them."""
    if word.lstrip("+").startswith("evaluate.require="):
        return re.sub(r"(?<=:) *([<>=][^,}]*)", r"'\1'", word)
    found = _BARE_FORMULA.fullmatch(word)
    return f"{found['key']}={hydra_value(found['formula'])}" if found else word


def _is_override(word: str) -> bool:
    return bool(re.match(r"[^-].*=|~[^/]", word))


def answer_at_once(arguments: Sequence[str]) -> bool:
    """Whether the arguments ask only for help or the version, which is then printed."""
    command, *rest = arguments or ["--help"]
    if command in ("-h", "--help", "help"):
        print(_overview())
    elif "--version" in arguments:
        from importlib.metadata import version

        print(f"deltasweep {version('deltasweep')}")
    elif command in COMMANDS and {"-h", "--help"} & set(rest):
        print(_help_for(command, topics=rest))
    else:
        return False
    return True


def _overview() -> str:
    lines = [f"  {name:17}{command.does}" for name, command in COMMANDS.items()]
    return "\n".join(["usage: deltasweep COMMAND [key=value ...] | --version", "", *lines, "", _EXAMPLES])


def _help_for(name: str, topics: Sequence[str]) -> str:
    """Training has many keys, so it shows the main ones unless a topic is `all` or a section."""
    command = COMMANDS[name]
    words = ["usage: deltasweep", name, command.arguments, "[--json]" if command.has_json else "", "[key=value ...]"]
    described = [key for file in command.key_files for key in keys_of(file)]
    keys = [key for n, key in enumerate(described) if key[0] not in (earlier for earlier, *_ in described[:n])]
    heading, more = "The keys", []
    if command.config == "train" and "all" not in topics:
        sections = ", ".join(dict.fromkeys(key.partition(".")[0] for key, *_ in keys if "." in key))
        more = ["", f"--help all shows every key, and --help SECTION those of one section:\n  {sections}"]
        if asked := [key for key in keys if key[0].partition(".")[0] in topics]:
            keys = asked
        else:
            heading, keys = "The main keys", [key for key in keys if key[0] in command.main_keys]

    lines = [" ".join(filter(None, words)), "", f"{command.does.capitalize()}. {heading}, with their defaults:", ""]
    for key, default, meaning in keys:
        start = f"  {key}={default} ".ljust(_MEANING_AT)
        lines.append(textwrap.fill(meaning, 110, initial_indent=start, subsequent_indent=" " * _MEANING_AT))
    return "\n".join(lines + more)


def keys_of(name: str) -> Iterator[tuple[str, str, str]]:
    """Each key of a file in conf/, with its default and its comment."""
    text = (CONF / f"{name}.yaml").read_text("utf-8").partition("\nhydra:")[0]
    group = "model." if name.startswith("model/") else ""
    section = ""
    for match in filter(None, map(_KEY_LINE.match, text.splitlines())):
        if not match["meaning"]:
            section = "" if match["key"] == "defaults" else f"{match['key']}."
        else:
            prefix = section if match["indent"] else group
            yield prefix + match["key"], match["value"], match["meaning"]


def is_completion(arguments: Sequence[str]) -> bool:
    return bool({"-sc", "--shell-completion"} & set(arguments))


def left_to_hydra(arguments: Sequence[str]) -> list[str] | None:
    """Hydra completes keys, and knows no commands. Returns the words for it, or None if they are answered here."""
    request = [word for word in arguments if word not in COMMANDS]
    if not any(word.startswith("query=") for word in request):
        return ["train", *request]
    line = re.fullmatch(r"(?s)\s*\S+\s+(?P<command>\S*)(?P<rest>\s.*)?", os.environ.get("COMP_LINE", ""))
    if not line or line["rest"] is None:
        print(*COMMANDS, sep="\n")  # the shell keeps those that begin with what was typed
        return None
    if line["command"] not in COMMANDS:
        return None
    os.environ["COMP_LINE"] = "deltasweep" + re.sub(r"\s--json\b", "", line["rest"])
    return ["train" if COMMANDS[line["command"]].config == "train" else line["command"], *request]
