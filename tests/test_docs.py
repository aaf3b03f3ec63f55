import ast
import importlib
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

import rlharness
from support import ROOT

API = dict(re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", (ROOT / "docs/api.md").read_text(), re.M | re.S))
OUTSIDERS = [
    *ROOT.glob("plugins/**/*.py"),
    *ROOT.glob("examples/*.py"),
    *ROOT.glob("rlharness/scaffold/*.py"),
]
OUTSIDERS.remove(ROOT / "rlharness/scaffold/package.py")


def blocks(text, language):
    return re.findall(f"```{language}\n(.*?)```", text, re.S)


def test_the_tutorial_works_as_it_is_written(cli, monkeypatch):
    text = (ROOT / "docs/plugins.md").read_text().partition("step by step")[2].partition("## The checks")[0]
    Path("lake.py").write_text("\n".join(blocks(text, "python")))
    monkeypatch.delitem(sys.modules, "lake", raising=False)
    for line in blocks(text, "sh")[0].splitlines():
        status, out, err = cli(*shlex.split(line)[1:])
        assert status == 0, out + err
    result = json.loads(Path("outputs/lake/result.json").read_text())
    assert (result["steps"] >= 10_000, result["exact"]) == (True, True)
    assert rlharness.load("outputs/lake").predict([[-0.5], [0.5]]).tolist() == [1, 0]


@pytest.mark.parametrize("module", API)
def test_the_api_page_lists_each_public_name_once(module):
    assert sorted(re.findall(r"`(\w+)`", API[module])) == sorted(importlib.import_module(module).__all__)


@pytest.mark.parametrize("file", OUTSIDERS, ids=lambda file: str(file.relative_to(ROOT)))
def test_plugins_templates_and_examples_use_only_public_names(file):
    public = {
        *API,
        *(f"{module}.{name}" for module in API for name in importlib.import_module(module).__all__),
    }
    used = set()
    for node in ast.walk(ast.parse(file.read_text())):
        match node:
            case ast.Import(names):
                used |= {it.name for it in names}
            case ast.ImportFrom(module, names):
                used |= {f"{module}.{it.name}" for it in names}
            case ast.Attribute(ast.Name("rlharness" | "blocks" as module), name):
                used.add(f"rlharness.{module}.{name}".replace("rlharness.rlharness", "rlharness"))
    assert {name for name in used if name.partition(".")[0] == "rlharness"} <= public
