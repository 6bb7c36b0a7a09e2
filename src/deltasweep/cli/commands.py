"""The commands. Each has a module of its name here, whose `run` does the work."""

from typing import NamedTuple

_TRAINING_KEYS = ("train", "model/mlp")
_TABLE_KEYS = ("commands/table", "commands/store")


class Command(NamedTuple):
    arguments: str
    does: str
    key_files: tuple[str, ...]  # of conf/; the first is the one that Hydra composes
    has_json: bool = False

    @property
    def config(self) -> str:
        return self.key_files[0]


COMMANDS = {
    "train": Command(
        "[-m] [--config-dir FOLDER]", "train, cross-validate, test and log; -m sweeps", _TRAINING_KEYS, True
    ),
    "predict": Command("input=FILE output=FILE", "add predictions to a table", ("commands/predict", *_TABLE_KEYS)),
    "evaluate": Command("input=FILE", "score a labelled table", ("commands/evaluate", *_TABLE_KEYS), True),
    "export": Command(
        "output=FILE", "save a model as .onnx, an .html calculator or a folder", ("commands/export", "commands/store")
    ),
    "runs": Command("", "list past runs and sweeps", ("commands/runs", "commands/store"), True),
    "rerun": Command("run=ID", "train a run or a sweep again from its stored config", _TRAINING_KEYS, True),
    "ui": Command("", "browse and compare runs in MLflow", ("commands/store",)),
    "check-gradients": Command("[-m]", "compare the deltas with finite differences and autograd", _TRAINING_KEYS),
    "relocate": Command("", "mend the store after its folder was moved or copied", ("commands/store",)),
}
