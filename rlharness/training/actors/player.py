"""The policy in a batch of episodes, with what each row keeps from one step to the next."""

from collections.abc import Collection
from typing import NamedTuple

import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlharness.core import masks, tree
from rlharness.core.algorithm import Algorithm
from rlharness.core.info import steer, steering_noise
from rlharness.core.spaces import Layout
from rlharness.core.tree import Batch, Tree
from rlharness.training.inspector import Inspector


class Habits(NamedTuple):
    """How a rollout explores, beyond what the algorithm does."""

    hold: int = 1  # steps for each draw of noise. Fresh draws cancel out, and miss what takes a long push.
    uniform: Collection[str] | None = None  # the policies that act at random. None: none ever does.


class Player(nn.Module):
    """A row's `info` comes from the environment, the algorithm and `given`. The later of those wins."""

    def __init__(
        self,
        algorithm: Algorithm,
        rows: int,
        device: torch.device,
        inspector: Inspector,
        given: Batch | None = None,
    ) -> None:
        super().__init__()
        self.algorithm, self.inspector, self.given = algorithm, inspector, given or {}
        info = Layout(spaces.Dict(algorithm.agent.task.info_space)).zeros(rows, device)
        info |= tree.first(self.offer((1, rows), torch.Generator(device)))
        state = algorithm.agent.initial_state(torch.ones(rows, dtype=torch.bool, device=device), info)
        self.structure = tree.apply(lambda _: None, kept := {"state": state, "info": info})
        for name, leaf in tree.named(kept).items():
            self.register_buffer(name.replace(".", "/"), leaf.detach().contiguous().clone())

    def kept(self) -> Batch:
        return tree.rebuild(self.structure, iter(self._buffers.values()))

    def offer(self, shape: tuple[int, int], generator: torch.Generator) -> Batch:
        given = {key: it.to(generator.device).expand(shape[0], *it.shape) for key, it in self.given.items()}
        return self.algorithm.episode_info(self.algorithm.config, shape, generator) | given

    def noise(self, shape: tuple[int, int], generator: torch.Generator, habits: Habits) -> Batch:
        head, noise = self.algorithm.agent.head, {"explore": self.algorithm.noise(shape, generator)}
        if habits.uniform is not None:
            now = torch.full(
                shape, self.algorithm.agent.task.policy in habits.uniform, device=generator.device
            )
            noise["uniform"] = {"now": now, "noise": head.noise(shape, generator)}
        if habits.hold > 1:
            noise = tree.gather(noise, torch.arange(shape[0], device=generator.device) // habits.hold)
        noise["info"] = self.offer(shape, generator)
        return noise | {"steer": steering_noise(head, noise["info"], shape, generator)}

    def act(self, seen: Batch) -> Batch:
        self.inspector.step(seen | {"noise": {}})
        agent, kept, is_first, info = self.algorithm.agent, self.kept(), seen["is_first"], {}
        if kept["info"]:
            offered = kept["info"] | seen.get("info", {}) | seen["noise"]["info"]
            info = tree.where(is_first, offered, kept["info"])
        state = tree.apply(torch.clone, kept["state"])
        params, next_state = agent(seen["obs"], state, is_first, info, seen.get(masks.KEY))
        self.inspector.agent(params, state, next_state)
        if self._buffers:
            tree.apply(Tensor.copy_, kept, {"state": next_state, "info": info})
        choice = self.choose(params, seen["noise"], info)
        env_action = agent.head.to_env(choice["action"])
        acted = {"params": params, "state": state, "info": info, **choice, "env_action": env_action}
        self.inspector.step(acted)
        return acted

    def choose(self, params: Tree, noise: Batch, info: Batch) -> Batch:
        return explore(self.algorithm, params, noise, info)

    def review(self, rollout: Batch) -> None:
        agent = self.algorithm.agent
        self.inspector.rollout(rollout, agent)
        if (legal := agent.legal(rollout["obs"], rollout.get(masks.KEY))) is not None:
            agent.masks.expect_a_choice(legal[rollout["valid"].flatten()].numpy(force=True))


def explore(algorithm: Algorithm, params: Tree, noise: Batch, info: Batch) -> Batch:
    head, choice = algorithm.agent.head, algorithm.explore(params, noise["explore"])
    action = choice["action"]
    if uniform := noise.get("uniform"):
        action = tree.where(uniform["now"], head.uniform(params, uniform["noise"]), action)
    return choice | {"action": steer(head, params, action, info, noise["steer"])}


class GreedyPlayer(Player):
    """It also records all else that a model file returns."""

    def noise(self, shape: tuple[int, int], generator: torch.Generator, habits: Habits) -> Batch:
        return {"info": self.offer(shape, generator)}

    def choose(self, params: Tree, noise: Batch, info: Batch) -> Batch:
        head = self.algorithm.agent.head
        return {"action": head.mode(params), "extra": head.extra_outputs(params)}

    def act(self, seen: Batch) -> Batch:
        return {**super().act(seen), "next_state": tree.apply(torch.clone, self.kept()["state"])}
