"""Stochastic policies and critics, against what training itself computes."""

import numpy as np
import pytest
import torch

from rlharness import InputError
from rlharness.serving import Policy
from support import TINY, TINY_PPO, TINY_REPLAY, TOY, parts_of


def test_a_stochastic_file_samples_at_its_probabilities_and_zero_noise_is_greedy():
    agent = parts_of(TOY, "env.kwargs={action:nested,mask:info}").agent
    with torch.no_grad():
        agent.module.policy[-1].bias.normal_(generator=torch.Generator().manual_seed(0))
    policy = Policy(*agent.export("policy.onnx", stochastic=True), seed=0)
    obs, mask = np.zeros((4000, 2)), np.ones((4000, 10))
    mask[:, 7] = 0
    action = policy.predict(obs, mask)
    shares = np.bincount(action["tool"], minlength=4)[1:] / 4000
    np.testing.assert_allclose(shares, agent.probabilities(obs[0], mask[0])["tool"], atol=0.03)
    assert shares[0] == 0
    np.testing.assert_allclose(action["aim"].std(0), agent.sample(obs, mask)["aim"].std(0), atol=0.03)
    zeros = {port.name: port.zeros(1) for port in policy.card.inputs if port.noise}
    np.testing.assert_allclose(
        policy.predict(obs[0], mask[0], **zeros)["aim"], agent.predict(obs[0], mask[0])["aim"], 1e-5
    )


def test_the_critic_of_ppo_gives_returns_in_the_units_of_the_reward():
    parts = parts_of(*TINY_PPO, "agent=gru")
    batch = parts.prepare(rollout := parts.collect())
    scale = float(parts.algorithm.baseline.scale_reward.normalizer.scale)
    critic = Policy(*parts.agent.export("critic.onnx", part="critic"))
    assert scale < 0.5
    for step, obs in enumerate(rollout["obs"]):
        value = critic.predict(obs.numpy(), is_first=rollout["is_first"][step].numpy())
        np.testing.assert_allclose(value, (batch["target"] - batch["advantage"])[step] / scale, atol=1e-4)


@pytest.mark.parametrize("algo", ["sac", "td3"])
def test_a_critic_of_actions_takes_them_as_the_environment_does(algo):
    parts = parts_of(*TINY, *TINY_REPLAY, f"algo={algo}", "env=pendulum")
    rollout = parts.collect()
    onnx, *_ = parts.agent.export("out", part="critic", formats="onnx,pt,pt2" if algo == "sac" else "onnx")
    wanted = parts.algorithm.critics(parts.agent.module.recall(rollout), rollout["action"]).amin(0)[0]
    value = Policy(onnx).predict(rollout["obs"][0].numpy(), action=rollout["env_action"][0].numpy())
    np.testing.assert_allclose(value, wanted.detach(), atol=1e-5)


def test_the_values_of_dqn_and_the_features_of_any_agent():
    agent, obs = parts_of(*TINY, *TINY_REPLAY, "algo=dqn").agent, np.random.default_rng(0).normal(size=(9, 4))
    values = Policy(*agent.export("values.onnx", part="critic")).predict(obs)
    assert values.argmax(1).tolist() == agent.predict(obs).tolist()
    np.testing.assert_allclose(
        Policy(*agent.export("features.onnx", part="features")).predict(obs), obs, 1e-6
    )
    with pytest.raises(InputError, match=r"DQN has no part critics\. Did you mean critic"):
        agent.export("out", part="critics")
    with pytest.raises(InputError, match="only the policy can be stochastic"):
        agent.export("out", part="critic", stochastic=True)
