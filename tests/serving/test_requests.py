"""What a running server answers, and what it refuses."""

import json
import math
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

OBS = {"name": "obs", "shape": [1, 4], "datatype": "FP32", "data": [0, 0, 0.1, 0]}
DICT = {"obs": {"z": [0, 1], "a": [[1, 2], [0.5]]}, "action_mask": [1] * 10, "info": {"goal": [0, 0]}}
STATE = {"hidden": [0] * 8, "cell": [0] * 8}


def infer(*others, **changes):
    return "/v2/models/plain/infer", {"inputs": [OBS | changes, *others]}


def test_metadata_and_routes(server):
    assert server.ask("/v2/models/foreign/versions/1")[1] == {
        "name": "foreign",
        "versions": ["1"],
        "platform": "onnx_onnxv1",
        "inputs": [{"name": "observation", "datatype": "FP32", "shape": [-1, 3]}],
        "outputs": [
            {"name": "choice", "datatype": "INT64", "shape": [-1]},
            {"name": "logs", "datatype": "FP32", "shape": [-1, 3]},
        ],
    }
    assert server.ask("/v2/models/masked%20view/ready")[0] == 200
    assert server.ask("/v2/models/plane/ready") == (
        404,
        {"error": "plane is not a model here. Did you mean plain?"},
    )
    statuses = [
        server.ask(*it)[0]
        for it in [("/v2/models/plain/versions/2",), ("/act", {}), ("/act/plain",), ("/v2", {})]
    ]
    assert statuses == [404, 404, 405, 405]


def test_flat_nested_and_binary_data_agree_and_outputs_can_be_chosen(server, agents):
    obs = np.random.default_rng(0).normal(size=(2000, 4)).astype("f")
    wanted, path = agents["plain"].predict(obs).tolist(), infer()[0]
    for data in (obs.tolist(), obs.ravel().tolist()):
        request = infer(shape=[2000, 4], data=data)[1] | {"id": "é", "outputs": [{"name": "actions"}]}
        answer = server.ask(path, request)[1]
        assert (answer["id"], [it["data"] for it in answer["outputs"]]) == ("é", [wanted])
    assert server.ask("/act/plain", {"obs": obs.tolist()})[1]["action"] == wanted
    tensor = {
        "name": "obs",
        "shape": [2000, 4],
        "datatype": "FP32",
        "parameters": {"binary_data_size": obs.nbytes},
    }
    head = json.dumps({"inputs": [tensor]}).encode()
    for tail, status in [(obs.tobytes(), 200), (obs.tobytes()[:-1], 400), (obs.tobytes() + b"x", 400)]:
        answer = server.ask(path, head + tail, inference_header_content_length=len(head))
        assert answer[0] == status
        assert status == 400 or answer[1]["outputs"][0]["data"] == wanted
    for length in ("-1", "x", "9" * 5000, len(head) + 1):
        assert server.ask(path, head, inference_header_content_length=length)[0] == 400


def test_a_file_from_elsewhere_and_a_body_as_windows_saves_it(server):
    body = b'\xef\xbb\xbf{\r\n"obs": [1, 0, 2]}\r\n'
    assert server.ask("/act/foreign", body)[1] == {
        "action": 2,
        "choice": 2,
        "logs": [0, None, pytest.approx(math.log(2))],
    }


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        (*infer(name="ob"), "ob is not an input. Did you mean obs?"),
        (*infer(shape=[1, 5], data=[0] * 5), "obs has shape [1, 5], but must be float32 [batch, 4]"),
        (*infer(shape=[4]), "obs has shape [4]"),
        (*infer(shape=[0, 4], data=[]), "obs has shape [0, 4]"),
        (*infer(shape=[-1, 4]), "obs has shape [-1, 4]"),
        (*infer(shape=[1.5, 4]), "the shape of obs"),
        (
            *infer(shape=[10**15, 4]),
            "obs has 1,000,000,000,000,000 rows, but a request may have at most 2,000",
        ),
        (*infer(shape=[10**600, 4]), "the shape of obs"),
        ("/act/plain", dict.fromkeys(map(str, range(2000)), 0), "more than 1,024 keys"),
        ("/act/plain", {"obs": [0] * 3}, "obs has shape [3], but"),
        (*infer(shape=[2, 4]), "the data of obs has shape [4]"),
        (*infer(data=[[0, 0], [0, 0]]), "the data of obs has shape [2, 2]"),
        (*infer(datatype="FP64"), "the datatype of obs is FP64, but must be FP32"),
        (*infer(data=[0, 0, 0, math.nan]), "obs holds NaN"),
        (*infer(data=[0, 0, 0, -math.inf]), "obs holds NaN, infinity"),
        (*infer(data=[0, 0, 0, 1e39]), "obs holds NaN, infinity"),
        (*infer(data=[0, 0, 0, None]), "obs must hold only numbers"),
        (*infer(data=[0, 0, 0, "1"]), "obs must be numbers"),
        (*infer(OBS), "obs is given twice"),
        (infer()[0], {"inputs": []}, "obs is missing"),
        (infer()[0], infer()[1] | {"outputs": [{"name": "action"}]}, "Did you mean actions?"),
        (infer()[0], b'{"inputs": [', "truncated"),
        (infer()[0], b'{"id": "\xff", "inputs": []}', "not the JSON that is expected"),
        ("/act/plain", b"", "Send an object"),
        ("/act/plain", [0, 0, 0, 0], "Send an object"),
        ("/act/plain", {"observation": [0] * 4}, "observation is not an input"),
        ("/act/plain", {"obs": [[0] * 4, [0] * 3]}, "obs must be numbers, in lists of equal length"),
        ("/act/plain", {"obs": [[0] * 4] * 2001}, "at most 2,000"),
        ("/act/plain", b'{"obs": %b%b}' % (b"[" * 33, b"]" * 33), "obs is nested more than 32 levels"),
        ("/act/plain", b'{"obs": ' + b"[" * 500_000, "nested too deeply"),
        (
            "/act/dict",
            DICT | {"obs": {"z": [0, 2], "a": [[1, 2], [0]]}},
            "obs.z holds 2, where its space allows 0 to 1",
        ),
        (
            "/act/dict",
            DICT | {"obs": {"z": [0, 1], "a": [[2, 2], [0]]}},
            "obs.a.0 holds 2, where its space allows 0 to 1",
        ),
        (
            "/act/dict",
            DICT | {"obs": {"z": [0, 0.5], "a": [[1, 2], [0]]}},
            "obs.z holds 0.5, which is no int64",
        ),
        ("/act/dict", DICT | {"obs": {"z": [0, 1], "a": [[1, 2]]}}, "obs.a must be a list of 2 parts"),
        ("/act/dict", DICT | {"obs": [0, 1]}, "obs must be an object with the keys z, a"),
        ("/act/dict", DICT | {"info": {}}, "info.goal is missing"),
        ("/act/dict", DICT | {"action_mask": [1] * 7 + [0] * 3}, "action_mask allows no action in row 0"),
        ("/act/dict", DICT | {"action_mask": [2] * 10}, "action_mask holds 2, which is no bool"),
        (
            "/act/dict",
            DICT | {"action_mask": [[1] * 10] * 2},
            "action_mask has a batch of 2, but obs.z of 1",
        ),
        (
            "/act/masked%20view",
            {"obs": {"view": 4, "action_mask": [1, 0, 0]}},
            "obs.view holds 4, where its space allows 5 to 7",
        ),
        (
            "/act/masked%20view",
            {"obs": {"view": 5, "action_mask": [0, 0, 0]}},
            "obs.action_mask allows no action",
        ),
        ("/act/recurrent", {"obs": [0] * 3}, "state.hidden is missing"),
        ("/act/recurrent", {"obs": [0] * 3, "state": {"hidden": [0] * 8}}, "state.cell is missing"),
        (
            "/act/recurrent",
            {"obs": [0] * 3, "state": STATE | {"cell": [math.nan] * 8}},
            "state.cell holds NaN",
        ),
        ("/act/foreign", {"obs": [-1, 0, 0]}, "no finite logs for these values of observation"),
    ],
    ids=lambda it: it[:30] if isinstance(it, str) else "",
)
def test_a_wrong_request_gets_a_400_that_names_its_input(server, path, body, words):
    status, answer = server.ask(path, body)
    assert (status, list(answer)) == (400, ["error"])
    assert words in answer["error"]


def mutated(value):
    """Mostly the value itself, with any JSON somewhere in it."""
    junk = st.recursive(
        st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats() | st.text(max_size=3),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
        max_leaves=4,
    )
    if not isinstance(value, dict | list):
        return junk
    keys = list(value) if isinstance(value, dict) else range(len(value))

    def at(key):
        if isinstance(value, dict):
            return mutated(value[key]).map(lambda new: value | {key: new})
        return mutated(value[key]).map(lambda new: [*value[:key], new, *value[key + 1 :]])

    return st.one_of(junk, *map(at, keys))


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (infer()[0], infer(parameters={"other": 1})[1] | {"outputs": [{"name": "probs"}], "id": ""}),
        ("/act/dict", DICT),
        ("/act/recurrent", {"obs": [0] * 3, "state": STATE, "is_first": False}),
    ],
)
@settings(max_examples=60)
@given(data=st.data())
def test_no_request_gets_a_500(server, path, body, data):
    assert server.ask(path, body)[0] == 200
    assert server.ask(path, json.dumps(data.draw(mutated(body))).encode())[0] in (200, 400)


def test_a_large_body_is_refused_before_it_is_sent_or_as_soon_as_it_shows(server):
    with closing(server.connect()) as connection:
        connection.request("POST", "/act/plain", headers={"content-length": 10**12})
        assert connection.getresponse().status == 413
    assert server.ask("/act/plain", iter([b" " * 2**16] * 17))[0] == 413
    assert server.ask("/act/plain", iter([b" " * 2**16] * 15 + [b'{"obs": [0, 0, 0, 0]}']))[0] == 200
    assert server.ask("/act/plain", b"x", content_encoding="gzip")[0] == 415


def test_the_same_request_serves_with_and_without_memory_or_masks(server):
    assert (
        server.ask("/act/plain", {"obs": [0] * 4, "state": None, "action_mask": None, "is_first": True})[0]
        == 200
    )
    assert len(server.ask("/act/recurrent", {"obs": [[0] * 3] * 2, "is_first": True})[1]["action"]) == 2


def test_a_page_cannot_reach_it_under_its_own_name(server):
    hosts = ["localhost:1", "[::1]:80", "127.0.0.1", "page.invalid", "localhost.page.invalid"]
    assert [server.ask("/v2", host=host)[0] for host in hosts] == [200, 200, 200, 403, 403]
