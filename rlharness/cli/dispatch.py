"""Hands the arguments to a verb, and turns how it ended into an exit status."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from rlharness.core.errors import InputError, RunError, nearest

VERBS = {
    "list": "show the plugins, their packages and their options",
    "eval": "score a run's newest checkpoint",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    sys.path.append(os.getcwd())  # noqa: PTH109  `rlharness` finds the modules that `python -m` would
    try:
        verb = choose_verb(arguments)
        status = import_module(f"rlharness.cli.{verb}").main(arguments)
        sys.stdout.flush()
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `rlharness list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return status


def choose_verb(arguments: list[str]) -> str:
    """Takes the verb, if there is one, off the arguments."""
    if not arguments or "=" in arguments[0] or arguments[0].startswith(("-", "~")):
        return "train"
    word = arguments.pop(0)
    if word not in (*VERBS, "train"):
        match = nearest(word, VERBS)
        hint = f"Did you mean {match}?" if match else f"Use {', '.join(VERBS)}, or key=value to train."
        raise InputError(f"{word} is not a command. {hint}")
    return word
