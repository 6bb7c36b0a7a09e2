"""`deltasweep init`: writes the choices that `inspect` makes into a config folder of the user's own."""

import re
import shlex
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from deltasweep.cli.terminal import Terminal
from deltasweep.cli.usage import keys_of
from deltasweep.config.folder import FOUND, TRAIN, is_built_in, own_keys, why_foreign
from deltasweep.config.library import jobs_of, resolved_to_yaml
from deltasweep.config.sweeps import key_of
from deltasweep.errors import UserError, redact
from deltasweep.support.wording import hydra_value

_TRAIN = """\
# Your defaults for deltasweep. `deltasweep train --help all` lists the keys.
defaults:
  - data: {name}
"""
_DATA = """\
# @package _global_
# How deltasweep reads and splits this table. These choices hold for new data too, until you edit them.
"""


def init(terminal: Terminal) -> None:
    arguments, folder = terminal.invocation.arguments, Path(terminal.invocation.config_dir or FOUND).expanduser()
    for key in map(key_of, arguments):
        if not key.startswith(("data.", "split.")) and key != "overwrite":
            raise UserError(f"init takes the keys of data and split, not {key}. Put others in {folder / TRAIN}.")
    jobs = jobs_of(["experiment=plain", *arguments], is_sweep=True)
    if len(jobs) > 1:
        raise UserError("init takes one value for each key. Write a list in brackets, as in 'data.drop=[a,b]'.")
    settings = jobs.listed[0].settings
    if not settings.data.path:
        raise UserError("Name one table and its target, as in: deltasweep init patients.csv outcome")
    if cause := f"{folder} is deltasweep's own" if is_built_in(folder) else why_foreign(folder):
        raise UserError(f"{cause}. Name another folder with --config-dir.")

    terminal.status.begin("Reading the table")
    from deltasweep.data.loading import read_training_table
    from deltasweep.inspection import inspections

    (found,) = inspections(read_training_table, jobs)
    terminal.say(str(found), "")
    name = _name_for(settings.data.path)
    file, text = folder / "data" / f"{name}.yaml", redact(_DATA + _as_yaml(found.choices(read_training_table))).encode()
    if file.exists() and file.read_bytes() != text and not settings.overwrite:
        raise UserError(f"{file} exists, and differs from what init would write. Replace it with overwrite=true.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text)
    if not (folder / TRAIN).exists():  # one that does is the user's, whatever the table
        (folder / TRAIN).write_text(_TRAIN.format(name=name), "utf-8")

    command = ["deltasweep", "train", *([] if folder == FOUND else ["--config-dir", str(folder)])]
    command += [] if own_keys(folder).get("data") == name else [f"data={name}"]
    terminal.say(f"Wrote {file}. Review it, and then run: {shlex.join(command)}")


def _name_for(path: str) -> str:
    """One that both Hydra and YAML read as text, without quotes."""
    letters = unicodedata.normalize("NFKD", Path(path).stem).encode("ascii", "ignore").decode()
    name = re.sub(r"[^\w-]+", "_", letters).strip("_-") or "table"
    is_text = name[0].isalpha() and hydra_value(name) == name and "'" not in resolved_to_yaml({name: 0})
    return name if is_text else f"table_{name}"


def _as_yaml(keys: Mapping[str, Any]) -> str:
    """Each under the comment that train.yaml has for it."""
    sections: dict[str, list[str]] = {}
    for key, _, meaning in keys_of("train"):
        if key in keys:
            section, name = key.split(".")
            lines = [f"# {meaning}", *resolved_to_yaml({name: keys[key]}).rstrip("\n").split("\n")]
            sections.setdefault(section, []).extend(f"  {line}\n" for line in lines)
    return "".join(f"\n{section}:\n{''.join(lines)}" for section, lines in sections.items())
