import argparse
from typing import NoReturn

from rlharness.core.errors import InputError


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, like any other bad input."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")
