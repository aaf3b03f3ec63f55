"""Real servers on loopback, and ONNX files as other programs make them."""

import http.client
import json
import os
import subprocess
import sys
from contextlib import closing, contextmanager

import onnx


class Server:
    def __init__(self, process):
        self.process, line = process, process.stdout.readline()
        assert line.startswith("Serving on"), process.stderr.read()
        self.port = int(line.rpartition(":")[2])

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def ask(self, path, body=None, method=None, **headers):
        """The status, and the answer as JSON if it is that."""
        body = (
            body if isinstance(body, bytes | None) or hasattr(body, "__next__") else json.dumps(body).encode()
        )
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(self.connect()) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
            response = connection.getresponse()
            is_json = response.getheader("content-type") == "application/json"
            return response.status, json.load(response) if is_json else response.read()


@contextmanager
def serving(*arguments, python=sys.executable, **environment):
    line = [python, "-m", "rlharness", "serve", "--port", "0", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(line, env=os.environ | environment, **pipes) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
        assert process.stderr.read() == ""


def foreign(path, text):
    """From ONNX's text form."""
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}'), path)
    return path


def argmax(path="argmax.onnx"):
    return foreign(
        path,
        """policy (float[n, 3] observation) => (int64[n] choice, float[n, 3] logs) {
            choice = ArgMax<axis=1, keepdims=0>(observation)
            logs = Log(observation)
        }""",
    )
