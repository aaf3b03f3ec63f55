"""Collection: a fixed batch of environments, and the policy that plays in them."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from rlharness.core import tree
from rlharness.core.algorithm import Algorithm
from rlharness.core.backend import Backend, repeat_eagerly
from rlharness.core.environment import Environment
from rlharness.core.shapes import expect_shape
from rlharness.core.tree import Batch, Tree

CHUNK = 16  # steps between two looks at whether all episodes have ended


class Player(nn.Module):
    """Chooses an action for each row, and keeps the agent's memory from one step to the next."""

    def __init__(self, algorithm: Algorithm, rows: int, device: torch.device) -> None:
        super().__init__()
        self.algorithm = algorithm
        state = algorithm.agent.initial_state(torch.ones(rows, dtype=torch.bool, device=device), {})
        self.structure = tree.apply(lambda _: None, state)
        for name, leaf in tree.named(state).items():
            self.register_buffer(name.replace(".", "/") + "_memory", leaf.detach().contiguous().clone())

    def memory(self) -> Batch:
        return tree.rebuild(self.structure, self.buffers(recurse=False)) if self.structure else {}

    def choose(self, params: Tree, noise: Tree) -> Batch:
        return self.algorithm.explore(params, noise)

    def act(self, seen: Batch) -> Batch:
        agent, memory = self.algorithm.agent, self.memory()
        state = tree.apply(torch.clone, memory)
        params, next_state = agent(seen["obs"], state, seen["is_first"], {})
        tree.apply(Tensor.copy_, memory, next_state)
        choice = self.choose(params, seen["noise"])
        return {**choice, "env_action": agent.head.to_env(choice["action"]), "state": state, "info": {}}


class Actor(nn.Module):
    def __init__(self, env: Environment, player: Player, backend: Backend) -> None:
        super().__init__()
        self.env, self.player, self.backend = env, player, backend
        # The backend gets as much as it could compile: whole stretches of steps, or else the policy.
        self.act = player.act if env.compiles else backend.once(player.act)
        self.play = backend.repeat(self.step) if env.compiles else repeat_eagerly(self.step)

    def step(self, noise: Batch) -> Batch:
        seen = self.env.observe()
        choice = self.act({**seen, "noise": noise["policy"]})
        return {**seen, **choice, **self.env.step(choice["env_action"], noise["env"])}

    def reset(self, generator: torch.Generator, restart: bool) -> None:
        self.env.reset(self.env.noise((self.env.task.num_envs,), generator), restart)

    def collect(self, steps: int, generator: torch.Generator) -> Batch:
        """A [steps, num_envs] rollout."""
        shape = (steps, self.env.task.num_envs)
        policy_noise = self.player.algorithm.noise(shape, generator)
        with torch.no_grad(), self.backend.undisturbed():
            rollout = self.play({"policy": policy_noise, "env": self.env.noise(shape, generator)})
        flat = ("reward", "terminated", "truncated", "valid", "is_first")
        expect_shape(shape, **{name: rollout[name] for name in flat})
        return rollout

    def finish_episodes(self, limit: int, generator: torch.Generator) -> Iterator[Batch]:
        """Short rollouts until every row's episode has ended, or for `limit` steps. Needs `restart` off."""
        for taken in range(0, limit, CHUNK):
            rollout = self.collect(min(CHUNK, limit - taken), generator)
            yield rollout
            if not (rollout["valid"] & ~rollout["terminated"] & ~rollout["truncated"])[-1].any():
                return
