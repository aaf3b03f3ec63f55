"""`rlharness serve RUN|FILE...`"""

import os
import re
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from urllib.parse import quote

from rlharness.cli.arguments import Parser
from rlharness.cli.dispatch import VERBS
from rlharness.cli.terminal import show
from rlharness.core.errors import InputError
from rlharness.serving.settings import TOKEN_VARIABLE, Settings

NUMBERS = {
    "port": (0, 65535, "0 takes any that is free"),
    "workers": (1, 1024, "processes"),
    "threads": (1, 1024, "of ONNX Runtime, for each request"),
    "max_body": (1, 2047, "largest request, in MiB"),
    "max_batch": (1, 2**31, "most rows in a request"),
}


def main(arguments: Sequence[str]) -> int:
    parser = Parser("rlharness serve", description=VERBS["serve"])
    parser.add_argument(
        "models", nargs="+", type=named, metavar="RUN|FILE", help="run folders or ONNX files, or NAME=PATH"
    )
    parser.add_argument("--host", default=Settings.host, help="default: %(default)s")
    for name, (low, high, text) in NUMBERS.items():
        flag, default = f"--{name.replace('_', '-')}", getattr(Settings, name)
        parser.add_argument(
            flag, type=between(low, high), default=default, metavar="N", help=f"{text} (default: {default})"
        )
    parser.add_argument(
        "--token", help=f"a bearer token. Other users cannot see it if it is in {TOKEN_VARIABLE}"
    )
    parser.add_argument("--no-auth", action="store_true", help="listen beyond this machine without a token")
    options = vars(parser.parse_intermixed_args(arguments))
    options["models"] = tuple(options["models"])
    options["token"] = checked(
        os.environ.get(TOKEN_VARIABLE) if options["token"] is None else options["token"]
    )
    if options["token"] and options["no_auth"]:
        raise InputError(f"--no-auth and a token, from --token or {TOKEN_VARIABLE}, rule each other out.")

    from rlharness.serving.server import serve

    return 128 + serve(Settings(**options), announce)


def named(text: str) -> tuple[str, Path]:
    match = None if Path(text).exists() else re.fullmatch(r"([^/=]+)=(.+)", text)
    return (match[1], Path(match[2]).expanduser()) if match else ("", Path(text).expanduser())


def between(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise ArgumentTypeError(f"must be from {low} to {high}, not {text}")
        return int(text)

    return number


def checked(token: str | None) -> str | None:
    """An empty one is most likely a variable that was not set, and must not leave the server open."""
    if token is not None and not ((token := token.strip()) and token.isascii() and token.isprintable()):
        raise InputError(
            f"the token, from --token or {TOKEN_VARIABLE}, must be printable ASCII, and not empty."
        )
    return token


def announce(url: str, names: Collection[str]) -> None:
    routes = (f"  POST /act/{name}  or  /v2/models/{name}/infer" for name in map(quote, names))
    show([f"Serving on {url}", *routes])
    sys.stdout.flush()
