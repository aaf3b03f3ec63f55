import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlharness import InputError
from rlharness.runs import logs

LINES = [json.dumps({"step": 7 * index, "iteration": index}).encode() + b"\n" for index in range(1, 6)]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("logs") / "metrics.jsonl"


@given(cut=st.integers(0, len(b"".join(LINES))))
def test_a_file_cut_anywhere_gives_its_whole_lines(file, cut):
    file.write_bytes(kept := b"".join(LINES)[:cut])
    assert list(logs.read(file)) == [json.loads(line) for line in LINES[: kept.count(b"\n")]]


@given(iteration=st.integers(1, 5), rest=st.binary())
def test_whatever_follows_an_iteration_is_cut_off(file, iteration, rest):
    file.write_bytes(b"".join(LINES[:iteration]) + rest)
    assert logs.end_of(file, iteration) == len(b"".join(LINES[:iteration]))


@pytest.mark.parametrize("line", [b"[]", b"{", b'{"step": "1", "iteration": 2}', b"\xff"])
def test_a_damaged_line_is_named(file, line):
    file.write_bytes(LINES[0] + line + b"\n")
    with pytest.raises(InputError, match="damaged at line 2"):
        list(logs.read(file))
