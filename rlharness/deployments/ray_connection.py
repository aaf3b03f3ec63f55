"""Starts a private Ray instance that stays off the network, or joins a cluster."""

import logging
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rlharness.core.errors import InputError, describe
from rlharness.core.settings import variable

TOKEN = ".ray/auth_token"
QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DEDUP_LOGS": "0"}
# Despite its name, this holds on Linux too: Ray then listens on loopback, and looks for no other address.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextmanager
def connected(address: str | None, timeout: float, cpus: int, modules: list[Any]) -> Iterator[Any]:
    """Yields the module `ray`. A connection that the user has made is used as it is."""
    with ExitStack() as stack:
        with variables(QUIET if address else QUIET | LOOPBACK), own_sigterm():
            ray = imported()
            if ray.is_initialized() and address:
                raise InputError("this process is connected to Ray already, so leave out deploy.address.")
            if not ray.is_initialized():
                stack.callback(ray.shutdown)
                try:
                    if address:
                        knock(address, timeout)
                        ray.init(address, runtime_env={"py_modules": modules}, logging_level=logging.ERROR)
                    else:
                        start_private(ray, cpus, Path(stack.enter_context(tempfile.TemporaryDirectory())))
                except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                    aim = f"reach deploy.address={address}" if address else "start"
                    raise InputError(f"Ray could not {aim}. {describe(error)[:300]}") from error
        yield ray


def knock(address: str, timeout: float) -> None:
    """Ray itself would try an address that does not answer for many minutes, deaf to signals."""
    if (place := urlsplit(address if "://" in address else f"//{address}")).port:
        socket.create_connection((place.hostname, place.port), timeout).close()


def imported() -> Any:
    try:
        import ray
    except ImportError as error:
        raise InputError(
            'deploy=ray needs a package that is missing: pip install "rlharness[ray]"'
        ) from error
    return ray


def start_private(ray: Any, cpus: int, home: Path) -> None:
    # Even with its statistics off, Ray asks the metadata services of three clouds which one it is in,
    # unless it finds this file. It asks Google's for TPUs too, unless it is told their number.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    # A process keeps the first token that Ray finds or makes, so both homes must hold the same one.
    usual_token, token = Path.home() / TOKEN, home / TOKEN
    copy_if_missing(usual_token, token)
    constants = sys.modules[
        "ray._private.ray_constants"
    ]  # it has read LOOPBACK if the user imported it first
    usual, constants.ENABLE_RAY_CLUSTER = constants.ENABLE_RAY_CLUSTER, False  # type: ignore[attr-defined]
    try:
        with variables({"HOME": str(home)}):
            options = {"include_dashboard": False, "resources": {"TPU": 0}, "logging_level": logging.ERROR}
            ray.init("local", num_cpus=cpus, **options)
    finally:
        constants.ENABLE_RAY_CLUSTER = usual  # type: ignore[attr-defined]
    copy_if_missing(token, usual_token)


def copy_if_missing(source: Path, target: Path) -> None:
    with suppress(OSError):  # there is none, or the home cannot be written to
        if source.is_file() and not target.exists():
            target.parent.mkdir(mode=0o700, exist_ok=True)
            shutil.copy(source, target)


@contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            variable(name).move_to(value)


@contextmanager
def own_sigterm() -> Iterator[None]:
    """Ray would replace the handler with one that exits."""
    usual = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, usual)
