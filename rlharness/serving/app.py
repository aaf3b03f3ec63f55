"""The ASGI application: routes, limits, and keeping long work off the event loop."""

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rlharness.core.errors import InputError, suggest
from rlharness.serving import plain, v2
from rlharness.serving.access import expect_allowed
from rlharness.serving.files import model_name, policy_folders
from rlharness.serving.messages import JSON, Headers, Job, RefusedError, Reply, as_json
from rlharness.serving.metrics import Metrics
from rlharness.serving.model import Model
from rlharness.serving.settings import Settings

Message = dict[str, Any]
Result = TypeVar("Result")
Receive = Callable[[], Awaitable[Message]]

# Handing work to a thread costs as much as a small request, so it is done only beyond these.
QUICK_BYTES, QUICK_SECONDS = 2**15, 0.002
BODY_SECONDS = 60
OPEN = ("/v2/health/live", "/v2/health/ready")  # a probe has no token


class Route(NamedTuple):
    model: Model
    read: Callable[[Model, Headers, bytes], Job]


def each_policy(name: str, path: Path) -> list[tuple[str, Path]]:
    """The policies of a game's run are named RUN-POLICY."""
    several = policy_folders(path).items()
    return [(f"{name or model_name(path)}-{policy}", folder) for policy, folder in several] or [(name, path)]


def load_models(settings: Settings) -> dict[str, Model]:
    models: dict[str, Model] = {}
    for name, path in (each for given in settings.models for each in each_policy(*given)):
        model = Model(path, settings.threads, name)
        if models.setdefault(model.name, model) is not model:
            raise InputError(
                f"{path} is the second model named {model.name}. Name it yourself, as NAME={path}"
            )
        # A state that the server fills in is in no body, so the limit on bodies applies to it here.
        row_bytes = sum(math.prod(it.sized(1)) * np.dtype(it.dtype).itemsize for it in model.card.inputs)
        model.signature.max_rows = max(1, min(settings.max_batch, settings.max_bytes // max(1, row_bytes)))
    return models


class App:
    def __init__(self, settings: Settings, models: dict[str, Model]) -> None:
        self.settings, self.models, self.metrics = settings, models, Metrics()
        self.threads = ThreadPoolExecutor(4)
        self.routes: dict[str, Route] = {}
        self.pages: dict[str, Any] = {"/v2": v2.SERVER, OPEN[0]: {"live": True}, OPEN[1]: {"ready": True}}
        self.pages[""] = {
            "models": {name: {"act": f"/act/{name}", "v2": f"/v2/models/{name}"} for name in models}
        }
        for name, model in models.items():
            self.metrics.series(name, 200)
            self.routes[f"/act/{name}"] = Route(model, plain.read)
            if len(models) == 1:
                self.routes["/act"] = Route(model, plain.read)
            for path in (f"/v2/models/{name}", f"/v2/models/{name}/versions/{v2.VERSION}"):
                self.routes[f"{path}/infer"] = Route(model, v2.read)
                self.pages |= {path: v2.metadata(model), f"{path}/ready": {"name": name, "ready": True}}

    async def __call__(
        self, scope: Message, receive: Receive, send: Callable[[Message], Awaitable[None]]
    ) -> None:
        started, path, headers = time.perf_counter(), scope["path"].rstrip("/"), dict(scope["headers"])
        route, rows = self.routes.get(path), 0
        try:
            if path not in OPEN:
                expect_allowed(self.settings, headers)
            if route and scope["method"] == "POST":
                rows, reply = await self.infer(route, headers, await self.body(headers, receive))
            else:
                reply = self.page(path, scope["method"])
        except InputError as error:
            reply = as_json({"error": str(error)})._replace(status=400)
        except RefusedError as error:
            reply = Reply(as_json({"error": str(error)}).body, JSON + error.headers, error.status)
        if route:
            self.metrics.count(route.model.name, reply.status, rows, time.perf_counter() - started)
        await asyncio.sleep(0)  # as before a stage
        head = [*reply.headers, (b"content-length", b"%d" % len(reply.body))]
        await send({"type": "http.response.start", "status": reply.status, "headers": head})
        await send({"type": "http.response.body", "body": reply.body})

    async def infer(self, route: Route, headers: Headers, body: bytes) -> tuple[int, Reply]:
        model, read = route
        is_small = len(body) <= QUICK_BYTES
        job = await self.stage(is_small, read, model, headers, body)
        is_quick = is_small and job.rows * model.row_seconds <= QUICK_SECONDS
        outputs = await self.stage(is_quick, model.run, job.inputs)
        return job.rows, await self.stage(is_quick, job.reply, outputs)

    async def stage(self, is_quick: bool, function: Callable[..., Result], *arguments: Any) -> Result:
        if not is_quick:
            return await asyncio.get_running_loop().run_in_executor(self.threads, function, *arguments)
        # Requests that came together then go through each stage together, while its code is still cached.
        await asyncio.sleep(0)
        return function(*arguments)

    async def body(self, headers: Headers, receive: Receive) -> bytes:
        if headers.get(b"content-encoding", b"identity") != b"identity":
            raise RefusedError(415, "the body must not be compressed.")
        self.expect_size(int(headers.get(b"content-length", 0)))
        try:
            async with asyncio.timeout(BODY_SECONDS):
                body, message = bytearray(), Message(more_body=True)
                while message.get("more_body"):
                    body += (message := await receive()).get("body", b"")
                    self.expect_size(len(body))
        except TimeoutError:
            raise RefusedError(
                408, f"the body took over {BODY_SECONDS} seconds.", (b"connection", b"close")
            ) from None
        except asyncio.CancelledError:
            raise RefusedError(503, "the server stopped before the body had arrived.") from None
        return bytes(body)

    def expect_size(self, size: int) -> None:
        if size > self.settings.max_bytes:
            raise RefusedError(413, f"the body is larger than the limit of {self.settings.max_body} MiB.")

    def page(self, path: str, method: str) -> Reply:
        if path in self.routes:
            raise RefusedError(405, f"{path} takes a POST with a JSON body.", (b"allow", b"POST"))
        if path not in self.pages and path != "/metrics":
            raise RefusedError(404, self.lost(path[:200]))
        if method not in ("GET", "HEAD"):
            raise RefusedError(405, f"{path or '/'} takes a GET.", (b"allow", b"GET, HEAD"))
        return self.metrics.report() if path == "/metrics" else as_json(self.pages[path])

    def lost(self, path: str) -> str:
        if path == "/act":
            return f"there are several models. Use /act/NAME, with one of {', '.join(self.models)}."
        if (match := re.match("/(?:act|v2/models)/([^/]+)", path)) and match[1] not in self.models:
            return f"{match[1]} is not a model here. {suggest(match[1], self.models)}"
        return (
            f"there is nothing at {path}. GET / lists the models, each of which has the version {v2.VERSION}."
        )
