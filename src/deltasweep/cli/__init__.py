"""The command line: composes the config with Hydra, and turns any error into one message and an exit code."""

import gc
import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from deltasweep.errors import UserError, redact
from deltasweep.process import configure_process
from deltasweep.wording import suggest

if TYPE_CHECKING:
    from omegaconf import DictConfig

USAGE = """\
usage: deltasweep COMMAND [key=value ...]

  train [-m]         train, cross-validate, test and log; -m sweeps over lists of values
  predict            input=FILE output=FILE [model=URI]
  evaluate           input=FILE [model=URI], for a labelled file that the model has not seen
  ui                 browse and compare runs in MLflow
  check-gradients    compare the hand-written gradients with finite differences and autograd
  relocate           mend the store after its folder was moved or copied

  deltasweep train experiment=tuned data.path=patients.csv data.target=outcome
  deltasweep train -m train.lr=0.1,0.3,1 train.l2_lambda=0,1,10

deltasweep COMMAND --help lists a command's keys."""

# A wheel carries conf/ inside the package; a checkout has it at the top.
_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
_CONFIGS = {
    "train": CONF / "train",
    "check-gradients": CONF / "train",
    "predict": CONF / "commands/predict",
    "evaluate": CONF / "commands/evaluate",
    "ui": CONF / "commands/store",
    "relocate": CONF / "commands/store",
}


class Terminated(KeyboardInterrupt):
    """SIGTERM, which is handled as Ctrl-C is."""


class _PastHydra(BaseException):
    """Carries a command's error out through Hydra, which would print the overrides, passwords and all."""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    command, *overrides = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help", "help"):
        print(USAGE)
        sys.exit(0)
    debugging = os.environ.get("HYDRA_FULL_ERROR") == "1"
    configure_process()
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        _run(command, overrides)
    except KeyboardInterrupt as interrupt:
        _leave("Interrupted.", interrupt, 143 if isinstance(interrupt, Terminated) else 130)
    except BrokenPipeError:  # the reader, such as head, has had enough
        os._exit(128 + signal.SIGPIPE)
    except Exception as error:
        if debugging:
            raise
        from deltasweep.cli.messages import explain

        _leave(f"Error: {explain(error)}", error, 1)
    finally:
        gc.freeze()  # spares the interpreter a last sweep over PyTorch's and MLflow's objects
    sys.exit(0)


def _interrupt(number: int, frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)  # a second one ends the command at once
    raise Terminated if number == signal.SIGTERM else KeyboardInterrupt


def _leave(message: str, error: BaseException, code: int) -> NoReturn:
    print(redact("\n".join([message, *getattr(error, "__notes__", [])])), file=sys.stderr)
    sys.exit(code)


def _run(command: str, overrides: list[str]) -> None:
    if command not in _CONFIGS:
        raise UserError(f"There is no command {command!r}.{suggest(command, _CONFIGS)} See deltasweep --help.")
    import hydra
    from hydra.core.hydra_config import HydraConfig
    from omegaconf import OmegaConf

    def task(cfg: "DictConfig") -> float | None:
        runtime = HydraConfig.get().runtime
        try:
            config: Any = OmegaConf.to_container(cfg, resolve=True, throw_on_missing=True)
            with chdir(runtime.cwd):  # paths are the user's, even with hydra.job.chdir
                if command == "train":
                    return _train(config, Path(runtime.output_dir))
                import_module(f"deltasweep.commands.{command.replace('-', '_')}").run(config)
                return None
        except Exception as error:
            raise _PastHydra(error) from None

    # Hydra takes no option between two overrides. A search needs -m, so it goes without saying.
    rest = [argument for argument in overrides if argument not in ("-m", "--multirun")]
    sweeps = len(rest) < len(overrides) or any("interval(" in argument for argument in rest)
    rest.sort(key=lambda argument: not re.match(r"[^-].*=|~[^/]", argument))
    if command == "check-gradients":
        rest = ["hydra.mode=RUN", "hydra.run.dir=.", "hydra.output_subdir=null", *rest]
    sys.argv = [f"deltasweep {command}", *["-m"] * sweeps, *rest]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, instead of printing them and exiting
    config_file = _CONFIGS[command]
    try:
        hydra.main(str(config_file.parent), config_file.name, version_base="1.3")(task)()
    except _PastHydra as carrier:
        raise carrier.args[0] from None


def _train(config: dict[str, Any], folder: Path) -> float | None:
    from deltasweep import pipeline
    from deltasweep.study.job import Job

    job = Job.of(config)
    return pipeline.run(pipeline.Plan([job], folder, is_sweep=bool(job.settings.tracking.resume)))
