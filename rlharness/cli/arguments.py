import argparse
import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import NoReturn

from rlharness.cli.dispatch import VERBS
from rlharness.core.errors import InputError


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, like any other bad input."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def run_parser(verb: str) -> Parser:
    """For a verb that works on a run folder."""
    parser = Parser(f"rlharness {verb}", description=VERBS[verb])
    parser.add_argument("run", type=Path, help="a run folder")
    parser.add_argument("--json", action="store_true", help="print JSON")
    return parser


def only_json_on_stdout(options: argparse.Namespace) -> AbstractContextManager[object]:
    """With --json, what an environment or a plugin prints goes to stderr."""
    return redirect_stdout(sys.stderr if options.json else sys.stdout)
