"""The ways to fail that a user is told about in plain words."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The request cannot be carried out as given. Exit status 2."""


class UnknownPluginError(InputError):
    """`choice` is its kind and name, as in algo=ppo."""

    def __init__(self, message: str, choice: str = "") -> None:
        super().__init__(message)
        self.choice = choice


class RunError(RuntimeError):
    """Something went wrong after the work began. Exit status 1."""


class ReplayError(RunError):
    """A saved state could not be brought back exactly."""


class DamagedError(RunError):
    """A stored file is not as it was written."""


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` most resembles, whatever its case, if any is close."""
    folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(word.casefold(), folded, n=1, cutoff=0.5)
    return folded[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str], prefix: str = "") -> str:
    """A sentence that names the nearest choice, or lists them all when none is close."""
    choices = sorted(choices)
    if match := nearest(word, choices):
        return f"Did you mean {prefix}{match}?"
    return f"Choose from {', '.join(choices)}." if choices else "There are none."


def describe(error: BaseException) -> str:
    """An exception in one line. The type is shown unless the message was written for users."""
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError | RunError) else f"{type(error).__name__}: {text}"
