"""Hands the arguments to a verb, and turns how it ended into an exit status."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from rlharness.cli.terminal import show_error
from rlharness.core.errors import InputError, RunError, nearest

VERBS = {
    "list": "show the plugins, their packages and their options",
    "resume": "go on with a run or a sweep, or extend it, in its own folder",
    "verify": "train a run or a sweep again, and compare",
    "diff": "show where two runs parted, and what differs in config, code and platform",
    "eval": "score a run's checkpoint, or a model file",
    "export": "write and check a run's model files again, with other options",
    "inspect": "show a model file's origin, inputs and outputs, and how to call it",
    "serve": "answer HTTP requests with ONNX policies",
    "report": "statistics and figures over the runs in some folders",
    "check": "test that a plugin or a Gymnasium environment repeats, resumes and exports",
    "new-plugin": "write a package with a working plugin, to make your own",
}
NO_PLUGINS = "--no-plugins"
LIGHT = ("serve", "inspect")
IMPORT_NOTHING = ("diff", "report", "new-plugin", *LIGHT)  # of the user's


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does, for a locale that has no ±
    atexit.register(gc.freeze)  # or else Python ends by searching all of torch for garbage, in 0.2 s
    if NO_PLUGINS in arguments:
        arguments = [argument for argument in arguments if argument != NO_PLUGINS]
        os.environ["RLHARNESS_NO_PLUGINS"] = "1"  # which a launcher's processes then inherit
    try:
        if (name := choose_verb(arguments)) not in LIGHT and not all(map(find_spec, ("torch", "hydra"))):
            raise InputError(
                f"this install can only {' and '.join(LIGHT)}. The rest needs all of its requirements."
            )
        verb = import_module(f"rlharness.cli.{name.replace('-', '_')}")
        if name not in IMPORT_NOTHING:
            sys.path.append(str(Path.cwd()))  # for the user's own modules
        status = verb.main(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `rlharness list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (InputError, RunError, OSError) as error:
        show_error(error)
        return 2 if isinstance(error, InputError) else 1
    return status


def choose_verb(arguments: list[str]) -> str:
    """Takes the verb, if there is one, off the arguments."""
    if not arguments or "=" in arguments[0] or arguments[0].startswith(("-", "~")):
        return "train"
    word = arguments.pop(0)
    if word.endswith((".yaml", ".yml")):
        raise InputError(f"{word} is not a command. To run that file, write --config {word}")
    if word not in (*VERBS, "train"):
        match = nearest(word, VERBS)
        hint = f"Did you mean {match}?" if match else f"Use {', '.join(VERBS)}, or key=value to train."
        raise InputError(f"{word} is not a command. {hint}")
    return word
