import numpy as np
import pytest
import torch

import rlharness
from gym_toys import Toy
from rlharness import InputError
from support import TOY, parts_of

AGENTS = ["mlp", "gru", "lstm", "transformer agent.window=3", "mlp agent.frames=2", "recurrent"]


@pytest.mark.parametrize("name", AGENTS)
def test_replay_gives_back_what_was_recorded_and_padding_has_no_effect(name):
    env, episodes = Toy("nested", mask="info"), []
    agent = parts_of(
        TOY, "env.kwargs={obs:nested,mask:info}", "env.info=[goal]", *f"agent={name}".split()
    ).agent.eval()
    for length in (7, 1, 4):
        (obs, info), steps = env.reset(seed=length), []
        agent.reset(info=(given := {"goal": info["goal"]}))
        for _ in range(length):
            mask = info["action_mask"]
            steps.append(
                {"obs": obs, "action_mask": mask, "info": given, "probs": agent.probabilities(obs, mask)}
            )
            obs, *_, info = env.step(agent.sample(obs, mask))
        episodes.append({key: [step[key] for step in steps] for key in steps[0]})

    batch, params = rlharness.pad(episodes), agent.replay(episodes)
    valid = batch["valid"]
    assert valid.sum(0).tolist() == [7, 1, 4]
    torch.testing.assert_close(params.exp()[valid], batch["probs"][valid], atol=1e-6, rtol=0)
    assert not params[~valid].any()

    def gradient(batch):
        return torch.autograd.grad(agent.replay(batch).exp().square().sum(), list(agent.parameters()))

    clean = gradient(batch)
    batch["obs"]["a"]["1"][~valid] = torch.nan
    torch.testing.assert_close(gradient(batch), clean, atol=0, rtol=0)
    assert all(part.any() for part in clean if part.ndim > 1)


@pytest.mark.parametrize("algo", ["pg", "ppo"])
def test_a_collected_rollout_replays(algo):
    with parts_of(f"algo={algo}", "agent=lstm", "preset=none", "algo.minibatch_size=9") as parts:
        _, rollout = parts.collect(), parts.collect()
        valid = rollout["valid"]
        torch.testing.assert_close(parts.agent.replay(rollout)[valid], rollout["params"][valid])


@pytest.mark.parametrize(
    ("trajectories", "cause"),
    [
        ([], "pad needs"),
        ([{"obs": np.zeros((3, 4)), "reward": [1, 2]}], "lengths {'obs': 3, 'reward': 2}"),
        ([{"obs": np.zeros((3, 5))}], r"obs has shape \[3, 1, 5\], but must be \[time, batch, 4\]"),
        ([{"observation": np.zeros((3, 4))}], "needs obs"),
    ],
)
def test_trajectories_that_do_not_fit_are_refused(trajectories, cause):
    with pytest.raises(InputError, match=cause):
        parts_of().agent.replay(trajectories)


def test_log_prob_takes_actions_as_the_environment_does():
    with parts_of(TOY, "env.kwargs.action=nested", "algo=pg", "algo.initial_std=0.1") as parts:
        rollout, agent = parts.collect(), parts.agent
    expected = agent.head.log_prob(rollout["params"], rollout["action"]) * rollout["valid"]
    torch.testing.assert_close(agent.log_prob(rollout), expected, atol=1e-4, rtol=1e-4)
    rollout["env_action"]["tool"][0, 0] = 0
    with pytest.raises(InputError, match=r"env_action.tool is outside Discrete\(3, start=1\)"):
        agent.log_prob(rollout)
