import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import pytest
import torch
from hypothesis import settings

from support import registry_with_toys

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption(
        "--full", action="store_true", help="run every cell of the contract test, and every check"
    )


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        own = tmp_path_factory.getbasetemp()
        shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
        patch.setenv("RLHARNESS_CACHE", str(shared / "cache"))
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process, with the toy plugins. Returns the status, stdout and stderr."""
    from rlharness.cli.dispatch import main

    monkeypatch.setattr("rlharness.core.registry.Registry", registry_with_toys)
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("sys.path_hooks", list(sys.path_hooks))

    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run
