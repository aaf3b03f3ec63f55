import numpy as np
import pytest
import torch
from gymnasium import spaces

from rlharness import Agent, InputError
from rlharness.blocks import History, Transformer
from rlharness.core import tree
from support import TINY_PG, TINY_PPO, TOY, finished, parts_of, trainer_of

STATEFUL = [
    "gru",
    "lstm",
    "transformer agent.window=4 agent.layers=2",
    "mlp agent.frames=3",
    "gru agent.frames=2",
]
stateful = pytest.mark.parametrize("agent", STATEFUL)


def lively(agent, *overrides):
    """With weights large enough for any mistake to show."""
    parts = parts_of(*f"agent={agent}".split(), "env.num_envs=3", *overrides)
    generator = torch.Generator().manual_seed(0)
    for parameter in parts.agent.parameters():
        parameter.detach().add_(0.1 * torch.randn(parameter.shape, generator=generator))
    return parts


@stateful
def test_a_sequence_at_once_equals_step_by_step_and_what_was_collected(agent):
    with lively(
        agent,
        TOY,
        "env.kwargs={obs:camera,action:nested,mask:info}",
        "env.info=[goal]",
        "algo.rollout_steps=30",
    ) as parts:
        module, (_, rollout) = parts.agent.module, (parts.collect(), parts.collect())
    assert rollout["is_first"][1:].any()
    assert not rollout["is_first"][0].all()
    torch.testing.assert_close(module.recall(rollout), Agent.recall(module, rollout), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(module.unroll(rollout), rollout["params"], atol=1e-4, rtol=1e-4)


@stateful
def test_each_row_forgets_at_its_own_reset(agent):
    obs = np.random.default_rng(0).normal(size=(5, 3, 4))
    live = lively(agent).agent.eval()
    fresh = live.probabilities(obs[4])
    for step in obs[:4]:
        live.predict(step)
    remembering = live.probabilities(obs[4])
    live.reset(np.array([False, True, False]))
    assert (np.abs(fresh - remembering).max(1) > 1e-4).all()
    np.testing.assert_allclose(
        live.probabilities(obs[4]), [remembering[0], fresh[1], remembering[2]], atol=1e-6
    )
    with pytest.raises(InputError, match="booleans, or indices without repeats"):
        live.reset([0, 1, 0])
    with pytest.raises(InputError, match="in 3 episodes, but got 1"):
        live.predict(obs[0, 0])


def test_frames_are_oldest_first_and_an_episode_starts_with_copies_of_its_first():
    history, is_first = History(spaces.Discrete(9), 3), torch.tensor([[1], [0], [0], [0], [1], [0]]).bool()
    frames = history.unroll(torch.arange(1, 7)[:, None], history.initial_state(is_first[0]), is_first)
    assert frames[:, 0].tolist() == [[1, 1, 1], [1, 1, 2], [1, 2, 3], [2, 3, 4], [5, 5, 5], [5, 5, 6]]


@pytest.mark.parametrize(
    ("layers", "start", "reached"), [(1, 0, range(7, 10)), (2, 0, range(5, 10)), (2, 8, range(8, 10))]
)
def test_attention_reaches_its_window_and_stops_at_the_episodes_start(layers, start, reached):
    memory, inputs = Transformer(2, 8, 3, layers, 2), torch.ones(12, 1, 2, requires_grad=True)
    is_first = torch.arange(12)[:, None] == start
    memory.unroll(inputs * torch.arange(1, 13)[:, None, None], memory.initial_state(is_first[0]), is_first)[
        9
    ].square().sum().backward()
    assert inputs.grad.abs().sum((1, 2)).nonzero()[:, 0].tolist() == list(reached)


@pytest.mark.parametrize("algo", [TINY_PG, TINY_PPO], ids=["pg", "ppo"])
def test_the_random_agent_learns_nothing_and_scores_as_random_actions_do(algo):
    job = [it for it in algo if not it.startswith(("agent.", "eval.", "total"))]
    short, long = (finished(*job, "agent=random", "eval.episodes=400", f"total_steps={n}") for n in (1, 2000))
    assert short.result["eval"] == long.result["eval"]
    assert long.result["eval"]["mean"] == pytest.approx(22.2, abs=2)  # always pushing one way scores 9.4


def test_the_random_agents_greedy_actions_are_uniform_and_independent():
    agent = parts_of("agent=random", "env=match").agent.eval()
    actions = np.array([agent.predict(np.zeros(50, int)) + 1 for _ in range(200)])
    for pairs in (3 * actions[1:] + actions[:-1], 3 * actions[:, 1:] + actions[:, :-1]):
        np.testing.assert_allclose(np.bincount(pairs.ravel()) / pairs.size, 1 / 9, atol=0.012)


def test_the_random_agent_explores_a_box_evenly():
    torque = parts_of("agent=random", "env=pendulum").collect()["env_action"]
    np.testing.assert_allclose(torque.histc(4, -2, 2) / torque.numel(), 0.25, atol=0.04)


def test_the_default_agent_convolves_images_and_cnn_insists_on_one():
    weights = parts_of(TOY, "env.kwargs.obs=camera").agent.get_weights()
    assert [it.shape for it in tree.leaves(weights) if it.ndim == 4] == [
        (32, 1, 3, 3),
        (64, 32, 3, 3),
        (64, 64, 3, 3),
    ]
    with pytest.raises(InputError, match=r"needs an image.*Try agent=mlp"):
        trainer_of("agent=cnn")
