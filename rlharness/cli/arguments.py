import argparse
import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import Literal, NoReturn

from rlharness.cli.dispatch import VERBS
from rlharness.core.errors import InputError


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, like any other bad input."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def run_parser(verb: str, takes: str = "a run folder") -> Parser:
    """For a verb that works on a run folder."""
    parser = Parser(f"rlharness {verb}", description=VERBS[verb])
    parser.add_argument("run", type=Path, help=takes)
    parser.add_argument("--json", action="store_true", help="print JSON")
    return parser


def only_json_on_stdout(options: argparse.Namespace) -> AbstractContextManager[object]:
    """With --json, what an environment or a plugin prints goes to stderr."""
    return redirect_stdout(sys.stderr if options.json else sys.stdout)


def add_checkpoint(parser: Parser) -> None:
    parser.add_argument("--checkpoint", default="last", metavar="WHICH", help="last, best or a step")


def checkpoint_of(options: argparse.Namespace) -> Literal["last", "best"] | int:
    from rlharness.core.options import parse_value  # it needs pluggy, which a server's install lacks

    return parse_value(Literal["last", "best"] | int, options.checkpoint, "--checkpoint", {})
