"""Listens, runs the application on uvicorn, and drains on a signal."""

import ipaddress
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Collection
from functools import partial

import uvicorn
from uvicorn.supervisors import Multiprocess

from rlharness.core.errors import InputError, RunError
from rlharness.serving import metrics
from rlharness.serving.app import App, load_models
from rlharness.serving.settings import TOKEN_VARIABLE, Settings

DRAIN_SECONDS = 20  # less than the 30 after which Kubernetes kills
IDLE_SECONDS = 75  # more than the 60 for which load balancers keep a connection


def serve(settings: Settings, announce: Callable[[str, Collection[str]], None]) -> int:
    """`announce` gets the URL and the names of the models. Returns the signal that ended it."""
    models = load_models(settings)
    with listen(settings) as listener:
        host, port = listener.getsockname()[:2]
        announce(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}", list(models))
        if settings.workers == 1:
            received: list[int] = []
            for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again once it has drained
                signal.signal(number, lambda number, _: received.append(number))
            uvicorn.Server(configured(settings, partial(hosted, App(settings, models)))).run([listener])
            return received[0]
        models.clear()
        with tempfile.TemporaryDirectory() as folder:
            # Without the second, a worker would import from the working directory.
            os.environ |= {metrics.FOLDER: folder, "PYTHONSAFEPATH": "1"}
            supervisor = Supervisor(configured(settings, partial(worker, settings)), sockets=[listener])
            supervisor.run()
    if not supervisor.received:
        raise RunError("a worker failed to start.")
    return supervisor.received


def listen(settings: Settings) -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM))
        if not (ipaddress.ip_address(address[0]).is_loopback or settings.token or settings.no_auth):
            raise InputError(
                f"--host {settings.host} lets other machines in. Set {TOKEN_VARIABLE} or --token, or add "
                "--no-auth if something else guards the port."
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        why = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"cannot listen on --host {settings.host} --port {settings.port}: {why}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def configured(settings: Settings, make_app: Callable[[], App]) -> uvicorn.Config:
    return uvicorn.Config(
        make_app,
        factory=True,
        workers=settings.workers,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )


def hosted(app: App) -> App:
    sys.setswitchinterval(0.0005)  # how long the event loop waits for a thread that reads a large batch
    return app


def worker(settings: Settings) -> App:
    def stop_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    return hosted(App(settings, load_models(settings)))


class Supervisor(Multiprocess):
    """It replaces a worker that dies."""

    received = 0

    def handle_int(self) -> None:
        self.stop(signal.SIGINT)

    def handle_term(self) -> None:
        self.stop(signal.SIGTERM)

    def stop(self, number: int) -> None:
        self.received = number
        self.should_exit.set()
        self.sockets[0].close()  # or else new clients would wait in its queue
