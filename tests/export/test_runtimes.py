"""Files give the answers of their reference file in runtimes that have never heard of this package."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from support import CLIENTS, ROOT, TOY, parts_of

AGENTS = [
    (["algo=sac", "env=pendulum", "agent.hidden=[8]"], {"stochastic": True}),
    (["algo=dqn", "env=taxi", "algo.dueling=true", "algo.buffer_size=10"], {"opset": 15}),
    (["agent=transformer", "agent.memory=8"], {"batch_size": 3}),
    (
        [
            TOY,
            "env.kwargs={obs:camera,action:nested,mask:info}",
            "agent=lstm",
            "agent.frames=2",
            "agent.channels=[4]",
        ],
        {},
    ),
]
TORCH_ALONE = """
import json, sys
sys.modules["rlharness"] = None
import torch

for file in sys.argv[1:]:
    model = torch.jit.load(file) if file.endswith(".pt") else torch.export.load(file).module()
    answers = []
    for case in json.load(open(file + ".reference.json"))["cases"]:
        given = [torch.tensor(it["data"], dtype=getattr(torch, it["dtype"])) for it in case["inputs"]]
        got = model(*(flat.view(it["shape"]) for flat, it in zip(given, case["inputs"])))
        answers.append({it["name"]: one.flatten().tolist() for it, one in zip(case["outputs"], got)})
    print(json.dumps(answers))
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return [
        file
        for overrides, options in AGENTS
        for file in parts_of(*overrides).agent.export(
            tmp_path_factory.mktemp("models"), formats="onnx,pt,pt2", **options
        )
    ]


def expect_the_references(line, files, **environment):
    printed = subprocess.check_output([*line, *files], text=True, env=os.environ | environment)
    for file, answers in zip(files, printed.splitlines(), strict=True):
        reference = json.loads(file.with_name(f"{file.name}.reference.json").read_text())
        assert len(reference["cases"]) == 3
        for case, answer in zip(reference["cases"], json.loads(answers), strict=True):
            for output in case["outputs"]:
                assert (
                    np.abs(np.subtract(answer[output["name"]], output["data"])) <= output["tolerance"]
                ).all()


def test_onnxruntime_web_and_torch_alone(files):
    archives = [file for file in files if file.suffix != ".onnx"]
    expect_the_references([sys.executable, "-c", TORCH_ALONE], archives)
    for file in files:
        assert not [
            path for path in (ROOT, file.parent, sys.prefix) if str(path).encode() in file.read_bytes()
        ]
    if not (shutil.which("node") and (modules := CLIENTS / "node_modules").is_dir()):
        pytest.skip("the rest needs Node, and the clients that make test installs")
    script = ROOT / "tests/clients/web_runtime.cjs"
    expect_the_references(
        ["node", script], [it for it in files if it not in archives], NODE_PATH=str(modules)
    )
