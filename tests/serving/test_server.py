"""Starting, stopping and guarding a server."""

import asyncio
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from torch import nn

import rlharness
from rlharness.serving import app
from rlharness.serving.settings import Settings
from served import argmax, foreign, serving
from support import command

BODY = b'{"obs": [1, 3, 2]}'


def half_sent(server):
    connection = server.connect()
    connection.request("POST", "/act", BODY[:5], {"content-length": len(BODY), "expect": "100-continue"})
    assert b" 100 " in connection.sock.recv(100)  # so the server has begun on it
    return connection


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_closed(server):
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", server.port)):
        return False
    return True


@pytest.mark.parametrize("workers", [1, 2])
def test_it_counts_requests_and_on_sigterm_finishes_those_under_way(workers):
    Path("websockets.py").write_text("open('ran', 'w')")  # uvicorn may try to import it
    Path("multiprocessing.py").write_text("open('ran', 'w')")
    with serving(argmax(), "--workers", workers) as server, closing(half_sent(server)) as slow:
        assert [server.ask("/act", body)[0] for body in [{"obs": [[1, 2, 3]] * 2}] * 20 + [{}]] == [
            200
        ] * 20 + [400]
        families = text_string_to_metric_families(server.ask("/metrics")[1].decode())
        samples = {
            (it.name, it.labels.get("status")): it.value for family in families for it in family.samples
        }
        assert [samples["rlharness_requests_total", status] for status in ("200", "400")] == [20, 1]
        assert (samples["rlharness_rows_total", None], samples["rlharness_request_seconds_count", None]) == (
            40,
            21,
        )

        server.process.terminate()
        until(lambda: is_closed(server))
        slow.send(BODY[5:])
        assert b'"action":1' in slow.getresponse().read()
        assert server.process.wait(60) == 128 + signal.SIGTERM
    assert not Path("ran").exists()


def test_a_worker_that_dies_is_replaced_and_none_outlives_the_server():
    with serving(argmax(), "--workers", 2) as server:
        assert server.ask("/act", BODY)[0] == 200
        for child in psutil.Process(server.process.pid).children():
            if "spawn_main" in " ".join(child.cmdline()):
                child.kill()
                until(lambda child=child: not child.is_running())
        assert server.ask("/act", BODY)[0] == 200
        server.process.kill()
        until(lambda: is_closed(server))


def test_a_long_request_holds_up_neither_health_checks_nor_other_clients():
    spin = """g (int64[1] turns, float[n, m] free) => (float[1] y) <float[1] x = {1}, bool yes = {1}> {
        y = Loop<body = b (int64 i, bool c, float[1] a) => (bool d, float[1] z) {
            d = Identity(c)  z = Cos(a)
        }>(turns, yes, x)
    }"""
    slow = foreign("slow.onnx", spin)
    with serving(slow, argmax()) as server, ThreadPoolExecutor() as pool:
        pool.submit(server.ask, "/act/slow", {"turns": [10**12], "free": [[0]]})
        until(lambda: psutil.Process(server.process.pid).cpu_percent(0.2) > 10)
        for _ in range(20):
            assert (server.ask("/v2/health/ready")[0], server.ask("/act/argmax", BODY)[0]) == (200, 200)
        server.process.kill()


def test_the_outputs_of_any_module_keep_their_names_under_a_name_of_choice():
    rlharness.export_module(
        nn.AdaptiveMaxPool1d(1, return_indices=True),
        "a.onnx",
        {"x": ((None, 1, 3), "f")},
        ["value", "action"],
    )
    with serving("my model=a.onnx") as server:
        assert server.ask("/act/my%20model", {"obs": [[1, 3, 2]]})[1] == {"value": [[3]], "action": [[1]]}


def test_a_body_that_never_comes_gets_a_408(monkeypatch):
    monkeypatch.setattr(app, "BODY_SECONDS", 0.01)
    settings, sent = Settings((("", Path(argmax())),)), asyncio.Queue()
    scope = {"path": "/act", "method": "POST", "headers": []}
    asyncio.run(app.App(settings, app.load_models(settings))(scope, asyncio.Event().wait, sent.put))
    assert sent.get_nowait()["status"] == 408


def test_a_token_guards_all_but_the_health_checks():
    with serving(argmax(), RLHARNESS_TOKEN="sesame\n") as server:
        tries = [
            "",
            "Bearer",
            "Bearer sesam",
            "Basic sesame",
            "Bearer sésame",
            "Bearer sesame",
            "bearer sesame",
        ]
        assert [server.ask("/act", BODY, authorization=it)[0] for it in tries] == [401] * 5 + [200] * 2
        paths = ["/v2/health/live", "/v2/health/ready", "/metrics", "/", "/v2/models/argmax", "/nothing"]
        assert [server.ask(path)[0] for path in paths] == [200, 200, 401, 401, 401, 401]
        assert server.ask("/v2", authorization="Bearer sesame", host="robot.invalid")[0] == 200


def test_it_listens_on_loopback_only_and_a_taken_port_is_bad_input(server, folder):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {it.laddr.ip for it in sockets if it.status == "LISTEN"} == {"127.0.0.1"}
    done = command("serve", folder / "plain.onnx", "--port", server.port)
    assert (done.returncode, "already in use" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--host", "0.0.0.0"], "lets other machines in"),
        (["--host", "::"], "lets other machines in"),
        (["--token", ""], "not empty"),
        (["--token", "a", "--no-auth"], "rule each other out"),
        (["--port", "70000"], "must be from 0 to 65535"),
        (["cut.onnx"], "cut.onnx is no usable model file"),
        (["text.onnx"], "text.onnx is no usable model file: x is a tensor(string)"),
        (["policy.zip"], "and not ONNX"),
        (["gone.onnx"], "gone.onnx does not exist"),
        (["argmax.onnx"], "second model named argmax"),
    ],
)
def test_it_does_not_start_on_bad_input(cli, arguments, words):
    Path("cut.onnx").write_bytes(Path(argmax()).read_bytes()[:50])
    foreign("text.onnx", "g (string[n] x) => (string[n] y) { y = Identity(x) }")
    shutil.make_archive("policy", "zip", base_dir="cut.onnx")
    status, output, error = cli("serve", "argmax.onnx", *arguments)
    assert (status, output, error.count("\n")) == (2, "", 1)
    assert words in error
