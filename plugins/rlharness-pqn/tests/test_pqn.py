import pytest
import torch

import rlharness
from rlharness.testing import checks


@pytest.mark.parametrize("check", checks("algo=pqn"), ids=str)
def test_it_keeps_the_promises(check):
    check()


def targets(**changes):
    """Three steps that pay 1, 2 and 3, where the two actions are always worth 4 and 8."""
    options = "algo.gamma=0.5", "algo.q_lambda=0.25", "agent.hidden=[]", "backend.compile=false"
    algorithm = rlharness.build("algo=pqn", "env=cartpole", *options).algorithm
    weight, bias = algorithm.agent.parameters()
    no, obs = torch.zeros(3, 1, dtype=torch.bool), torch.zeros(3, 1, 4)
    with torch.no_grad():
        weight.zero_()
        bias.copy_(torch.tensor([4.0, 8.0]))
        rollout = {"obs": obs, "next_obs": obs, "state": {}, "info": {}, "params": bias.expand(3, 1, 2)}
        rollout |= {"reward": torch.tensor([[1.0], [2.0], [3.0]]), "action": no.long()}
        rollout |= {"is_first": no, "terminated": no, "truncated": no}
        rollout |= {key: torch.tensor(value)[:, None] for key, value in changes.items()}
        return algorithm.prepare(rollout)["target"].flatten().tolist()


def test_the_target_mixes_the_next_target_with_the_best_value():
    # 3 + 8/2, then 2 + (7/4 + 6)/2, then 1 + (5.875/4 + 6)/2
    assert targets() == [4.734375, 5.875, 7.0]


def test_only_truncation_bootstraps():
    assert targets(terminated=[False, True, False]) == [4.25, 2.0, 7.0]
    assert targets(truncated=[False, True, False]) == [4.75, 6.0, 7.0]


@pytest.mark.parametrize(("legal", "last"), [([True, False], 5.0), ([False, False], 3.0)])
def test_only_legal_actions_are_worth_anything(legal, last):
    assert targets(next_action_mask=[[True, True], [True, True], legal])[-1] == last


def test_it_normalises_its_layers():
    agent = rlharness.build("algo=pqn", "backend.compile=false").algorithm.agent
    assert sum(isinstance(module, torch.nn.LayerNorm) for module in agent.modules()) == 2
