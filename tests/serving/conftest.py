import pytest

from served import argmax, serving
from support import TOY, parts_of

MODELS = {
    "plain": ["env=CartPole-v1"],
    "dict": [TOY, "env.kwargs={obs:nested,action:nested,mask:info}", "env.info=[goal]"],
    "recurrent": ["env=Pendulum-v1", "agent=lstm", "agent.memory=8"],
    "masked view": [TOY, "env.kwargs={obs:discrete,mask:obs}"],
}


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="package")
def agents(folder):
    agents = {name: parts_of(*overrides).agent.eval() for name, overrides in MODELS.items()}
    for name, agent in agents.items():
        agent.export(folder / f"{name}.onnx")
    argmax(folder / "foreign.onnx")
    return agents


@pytest.fixture(scope="package")
def server(folder, agents):
    with serving(*folder.glob("*.onnx"), "--max-body", 1, "--max-batch", 2000) as running:
        yield running
