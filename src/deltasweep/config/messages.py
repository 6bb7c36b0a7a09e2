"""Hydra's and the system's errors, reworded to say what to change."""

import re

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from deltasweep.errors import UserError, cause_of
from deltasweep.settings import DEFAULTS
from deltasweep.support.wording import listing, override, suggest

_LISTS = [f"data.{key}" for key in ("positive", "drop", "keep", "categorical", "dates", "text", "missing", "columns")]


def explain(error: Exception) -> str:
    text = str(error).strip()
    if isinstance(error, UserError):
        return text
    if isinstance(error, OverrideParseException):
        return _needs_quotes(error.override)
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return f"There is no {group}={name}.{suggest(name, error.options)} Choose from: {listing(error.options)}."
    if found := re.match(r"Could not override '(.+?)'", text):
        if re.search(rf"full_key: {re.escape(found[1])}\.", str(error.__cause__)):  # a name within its value is new
            return f"{found[1]} has entries from a config file already. To add to them, write +{found[1]}=."
        known = [*DEFAULTS, "experiment", "model", "input", "output"]
        hint = suggest(found[1], [key for key in known if key != found[1]])
        return f"This command has no setting {found[1]}.{hint} Add --help to see them all."
    if found := re.match(r"(?:Ambiguous value for argument|Sweep parameters) '(.+)'", text):
        key, _, value = found[1].partition("=")
        one = override(key, value.split(",") if key in (*_LISTS, "model.hidden") else value)
        return f"{found[1]} names several values. Add -m to sweep over them, or write {one} for one value."
    if isinstance(error, HydraException | OmegaConfBaseException):
        cause = f" {cause_of(error.__cause__)}" if error.__cause__ else ""
        return " ".join(text.partition("Config search path")[0].partition("full_key")[0].split()) + cause
    if isinstance(error, YAMLError):
        return f"A config file is not valid YAML: {' '.join(text.split())}"
    if text.startswith("Config group override must be"):
        return "A config group such as experiment takes names only. To run without it, leave it out."
    if isinstance(error, OSError):
        return f"{error}. Check that the disk has room and that the folder can be written."
    return f"{cause_of(error)}. Set HYDRA_FULL_ERROR=1 to see where this came from."


def _needs_quotes(argument: str) -> str:
    key, equals, value = argument.partition("=")
    if not equals or not re.fullmatch(r"[+~]*[\w./@-]+", key, re.ASCII):
        return (
            f"Cannot read {argument!r}. Write key=value with no space around =, and quote a value with spaces, "
            f"as in {override('data.path', 'my table.csv')}"
        )
    if re.match(r"(range|interval|tag|choice|glob|int|float)\(", value) and not re.search(r"\)\.\w+$", value):
        return (
            f"Hydra cannot read {argument!r}. Write a sweep as in 'train.epochs=range(100,400,100)' "
            "or 'train.lr=tag(log,interval(1e-3,3))'."
        )
    if key.lstrip("+") == "evaluate.require":
        return "Quote the whole of it, as in \"evaluate.require={test_roc_auc:'>=0.8',test_recall:'>0.7'}\""
    if key == "train.class_weight":
        return "Hydra takes only plain labels in braces. Write pairs, as in \"train.class_weight=[['>50K',3]]\""
    meant: object = value
    if key in _LISTS:
        items = [item.strip(" '\"") for item in value.strip("[]{}").split(",")]
        meant = [item.replace(":", "=", 1) for item in items] if value.startswith("{") else items
    return f"Hydra needs quotes around this value. Write: {override(key, meant)}"
