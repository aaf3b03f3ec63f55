"""Each check of debug=true, on a component that is really broken."""

import pytest
import torch

from rlharness import RunError
from rlharness.core import tree
from rlharness.testing.subject import first_actor
from support import TINY_PPO, TOY, parts_of, trainer_of

NAN = float("nan")


def spoil(owner, method, key, change):
    """Change one entry of what a method returns, or all of it."""
    original = getattr(owner, method)

    def spoilt(*arguments):
        result = original(*arguments)
        if isinstance(result, tuple):
            return tuple(tree.apply(change, it) if index == key else it for index, it in enumerate(result))
        return change(result) if key is None else result | {key: change(result[key])}

    setattr(owner, method, spoilt)


@pytest.mark.parametrize(
    ("path", "key", "change", "message"),
    [
        (
            "actor.env.observe",
            "obs",
            torch.Tensor.double,
            "env=cartpole.* obs is torch.float64, not torch.float32",
        ),
        ("actor.env.observe", "obs", torch.Tensor.numpy, "env=cartpole.* obs is a ndarray, not a tensor"),
        ("actor.env.observe", "obs", lambda it: it.to("meta"), "env=cartpole.* obs is on meta, not on cpu"),
        (
            "actor.env.observe",
            "obs",
            lambda it: it[:, :3],
            r"env=cartpole.* obs has shape \[4, 3\], not \[4, 4\]",
        ),
        ("actor.env.step", "reward", lambda it: it / 0, "env=cartpole.* reward is NaN or infinite"),
        ("actor.env.step", "terminated", torch.Tensor.float, "env=cartpole.* terminated is torch.float32"),
        ("algorithm.agent.respond", None, lambda it: it * NAN, "agent=gru.* params is NaN"),
        (
            "algorithm.agent.perceive",
            1,
            lambda it: it[:1],
            r"agent=gru.* next_state.hidden has shape \[1, 64\]",
        ),
        (
            "algorithm.agent.perceive",
            1,
            torch.Tensor.double,
            "agent=gru.* next_state.hidden is torch.float64",
        ),
        (
            "algorithm.agent.recall",
            None,
            lambda it: it + 1,
            "agent=gru.* params differs between collection and unroll",
        ),
        ("algorithm.explore", "action", lambda it: it + 2, r"algo=ppo.* env_action is outside Discrete\(2\)"),
        ("algorithm.explore", "action", torch.Tensor.float, "algo=ppo.* env_action is torch.float32"),
        ("prepare", "target", lambda it: it * NAN, "algo=ppo.* prepare.target is NaN"),
        (
            "prepare",
            "target",
            lambda it: it.T,
            r"algo=ppo.* prepare.target has shape \[4, 16\], not \[16, 4, ...\]",
        ),
        ("learn", "entropy", lambda it: it * NAN, "algo=ppo.* learn.entropy is NaN"),
    ],
)
def test_the_component_at_fault_is_named(path, key, change, message):
    trainer = trainer_of(*TINY_PPO, "agent=gru", "debug=true")
    owner, _, method = path.rpartition(".")
    (learner,) = trainer.learners
    learner.actor = first_actor(trainer).actor
    spoil(learner.get_submodule(owner), method, key, change)
    with pytest.raises(RunError, match=message):
        trainer.iterate()


def test_a_discrete_observation_outside_its_space_is_named():
    with pytest.raises(RunError, match=r"env=gym is at fault: its obs is outside Discrete\(3, start=5\)"):
        trainer_of(*TINY_PPO, TOY, "env.kwargs={obs:discrete,fault:outside}", "debug=true").iterate()


def test_outputs_of_the_wrong_width_are_named_without_the_switch():
    trainer = trainer_of(*TINY_PPO)
    spoil(trainer.algorithms[0].agent, "respond", None, lambda it: it.repeat(1, 2))
    with pytest.raises(RunError, match=r"Auto.respond gave shape \[4, 4\], but the head needs \[batch, 2\]"):
        trainer.iterate()


def test_an_agent_that_fails_only_while_it_learns_is_named():
    trainer = trainer_of(*TINY_PPO, "debug=true")
    agent = trainer.algorithms[0].agent
    spoil(agent, "respond", None, lambda it: it * NAN if agent.training else it)
    with pytest.raises(RunError, match="agent=auto is at fault: its output in train mode is NaN"):
        trainer.iterate()


def test_an_update_that_spoils_the_weights_and_a_bad_batch_of_ones_own_are_named():
    with parts_of(*TINY_PPO, "debug=true") as parts:
        batch = parts.prepare(parts.collect())
        with pytest.raises(RunError, match=r"your loop is at fault: its batch\.advantage is NaN"):
            parts.algorithm.learn(batch | {"advantage": batch["advantage"] * NAN})
        parts.algorithm.optimizer.lr.fill_(NAN)
        with pytest.raises(RunError, match=r"algo=ppo is at fault: its update of agent\.policy"):
            parts.algorithm.learn(batch)


def test_a_discrete_observation_outside_its_space_stops_any_run():
    with pytest.raises(RunError, match="the environment's obs is outside Discrete"):
        trainer_of(*TINY_PPO, TOY, "env.kwargs={obs:discrete,fault:outside}").iterate()
