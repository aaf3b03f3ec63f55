import json
import re

import pytest

from broken import FAULTS
from rlharness.core.kinds import KINDS
from rlharness.core.registry import Registry
from rlharness.testing import checks
from rlharness.testing.kit import NAMES
from rlharness.testing.subject import WANDER


@pytest.mark.parametrize(("subject", "name", "message"), FAULTS, ids=[it[0][-1] for it in FAULTS])
def test_a_broken_plugin_is_told_what_to_change(subject, name, message):
    (check,) = (check for check in checks(*subject, "plugins=broken") if check.name == name)
    with pytest.raises(AssertionError, match=re.compile(message, re.DOTALL)):
        check()


def test_every_check_has_a_plugin_that_fails_it():
    assert {name for _, name, _ in FAULTS} == NAMES


NEEDS = {
    "env=gym": ["env.id=LunarLander-v3"],
    "env=pettingzoo": ["env.id=game_toys"],
    "logger=early_stop": ["logger.early_stop.score=1e9"],
}
BUILT_IN = [f"{kind}={name}" for kind in KINDS for name in Registry().names(kind)]
BUILT_IN.remove("deploy=ray")  # which tests/deployments starts away from the network


@pytest.mark.parametrize("choice", BUILT_IN)
def test_every_built_in_passes(choice, cli, request):
    """Builds, new processes and more tasks take long, and other tests cover them, so they need --full."""
    has_own_tasks = choice.startswith(("env=", "algo=")) or choice == "agent=cnn"
    quick = ["--skip=compiled,process", *[f"env={WANDER}"] * (not has_own_tasks)]
    skips = [] if request.config.getoption("--full") else quick
    status, out, err = cli("check", choice, *NEEDS.get(choice, ()), *skips, "--json")
    if choice == "backend=cuda" and "needs a GPU" in err:
        pytest.skip("needs a GPU")
    assert status == 0, out + err
    assert any(check["passed"] for check in json.loads(out)["checks"].values())


def test_the_command_names_each_outcome_and_fails(cli):
    status, out, _ = cli("check", "plugins=broken", "buffer=negative", "--skip", "process,repeat,seed")
    assert status == 1
    assert re.search(r"contract +FAILED: draw must return", out)
    assert re.search(r"seed +skipped: as asked\nresume +passed\nbuffer=negative fails contract.\n$", out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["algo=ppp"], "Did you mean algo=ppo?"),
        (["algos"], "as in algo=ppo"),
        (["alg=ppo"], "alg is not a kind of plugin. Did you mean algo?"),
        (["algo=ppo", "algo.lrr=1"], "Did you mean algo.lr?"),
        (["algo=ppo", "--skip", "compile"], "Did you mean compiled?"),
        (["algo=dqn", "env=pendulum"], "dqn needs"),
    ],
)
def test_bad_input_is_no_failed_check(arguments, message, cli):
    status, out, err = cli("check", *arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_first_weights_that_happen_to_be_right_pass_no_probe():
    check = next(it for it in checks("algo=idle", "plugins=broken", "seed=4") if it.name == "probe-reward")
    with pytest.raises(AssertionError, match="with Discrete actions it does not learn"):
        check()
