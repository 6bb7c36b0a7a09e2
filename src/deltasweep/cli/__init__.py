"""The command line: runs a command, and turns any error into one message and an exit code."""

import gc
import os
import shlex
import signal
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NoReturn

from deltasweep.cli.usage import Invocation, answer_at_once, is_completion, left_to_hydra
from deltasweep.errors import Stopped, redact
from deltasweep.support.process import configure_process
from deltasweep.support.wording import override


class Terminated(KeyboardInterrupt):
    """SIGTERM, which is handled as Ctrl-C is."""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    configure_process()
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    code = run(sys.argv[1:] if arguments is None else arguments)
    gc.freeze()  # spares the interpreter a last sweep over PyTorch's objects
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Returns the exit code."""
    debugging = os.environ.get("HYDRA_FULL_ERROR") == "1"
    try:
        words = left_to_hydra(arguments) if is_completion(arguments) else arguments
        if words is not None and not answer_at_once(words):
            from deltasweep.cli.hydra_app import run_command

            return run_command(Invocation.of(words))
    except KeyboardInterrupt as interrupt:
        _report("Interrupted.", interrupt)
        return 143 if isinstance(interrupt, Terminated) else 130
    except BrokenPipeError:  # the reader, such as head, has had enough
        os._exit(128 + signal.SIGPIPE)
    except Exception as error:
        if debugging:
            raise
        from deltasweep.config.messages import explain

        message = error.offering(partial(_command, arguments)) if isinstance(error, Stopped) else explain(error)
        _report(f"Error: {message}", error)
        return 1
    return 0


def _command(arguments: Sequence[str], keys: Mapping[str, object]) -> str:
    """As it was typed, with these settings in place of any that it gave them."""
    words = [word for word in arguments if word.partition("=")[0].lstrip("+") not in keys]
    return " ".join([shlex.join(["deltasweep", *words]), *(override(key, value) for key, value in keys.items())])


def _interrupt(number: int, frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)  # a second one ends the command at once
    raise Terminated if number == signal.SIGTERM else KeyboardInterrupt


def _report(message: str, error: BaseException) -> None:
    print(redact("\n".join([message, *getattr(error, "__notes__", [])])), file=sys.stderr)
