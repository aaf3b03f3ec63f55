import sys

import pytest

from rlharness import InputError
from rlharness.config.settle import settle
from support import config_of


def compiles(*overrides):
    return settle(config_of("preset=none", *overrides))[0].backend.options.compile


def test_auto_compiles_only_a_long_run(monkeypatch):
    monkeypatch.setenv("CXX", sys.executable)  # any program that exists
    assert (compiles("total_steps=1e4"), compiles("total_steps=1e8")) == (False, True)
    assert compiles("total_steps=1e4", "schedule_steps=1e8") is True


def test_a_short_run_that_could_never_compile_is_told_so():
    assert "does not declare" in settle(config_of("algo=plain", "total_steps=10"))[1]


def test_auto_counts_only_the_updates_that_a_run_takes(monkeypatch):
    monkeypatch.setenv("CXX", sys.executable)
    sac = "algo=sac", "env=Pendulum-v1", "total_steps=20000"
    assert (compiles(*sac), compiles(*sac, "algo.learning_starts=19000")) == (True, False)


@pytest.mark.parametrize(
    ("compiler", "algo", "why"),
    [("no-such-compiler", "ppo", "not on the PATH"), (sys.executable, "plain", "does not declare")],
)
def test_where_compiling_is_impossible_auto_is_eager_and_true_is_refused(monkeypatch, compiler, algo, why):
    monkeypatch.setenv("CXX", compiler)
    config, mode = settle(config_of(f"algo={algo}", "total_steps=1e8"))
    assert (config.backend.options.compile, why in mode) == (False, True)
    with pytest.raises(InputError, match=why):
        compiles(f"algo={algo}", "backend.compile=true")
