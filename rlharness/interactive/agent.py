"""An agent as a script or notebook uses it: NumPy in, NumPy out."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from rlharness.config.exports import aimed_at, parse_exports
from rlharness.core import tree
from rlharness.core.algorithm import Algorithm
from rlharness.core.errors import InputError
from rlharness.core.info import steering_noise
from rlharness.core.modules import copied, registered
from rlharness.core.spaces import Layout, in_dtype
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch, Tree
from rlharness.export.describe import origin_of
from rlharness.interactive import trajectories
from rlharness.interactive.own import with_own
from rlharness.interactive.pilot import Pilot
from rlharness.interactive.runtime import Runtime, as_arrays, as_tensors
from rlharness.runs import fingerprints, state
from rlharness.runs.weights import Weights, assign, is_extra, weights_of
from rlharness.training.actors.player import explore
from rlharness.training.exporting import export_agent

File = str | PathLike[str]


class LiveAgent:
    """What `rlharness.load` and `rlharness.build` give. `module` is the `Agent` itself, not a copy.

    An observation is one as the environment gives it, or a batch with one for each episode.
    """

    def __init__(self, algorithm: Algorithm, config: Mapping[str, Any]) -> None:
        """`config` is in its plain form."""
        self.module, self.head, self.task = algorithm.agent, algorithm.agent.head, algorithm.agent.task
        self.observation_space, self.action_space = self.task.observation_space, self.task.action_space
        self._algorithm, self._origin = algorithm, origin_of(config)
        self._device = next(iter(registered(algorithm).values()), torch.zeros(())).device
        self._pilot = Pilot(self.module, self._device, Streams(config["seed"], "sample"))
        self._actions = Layout(self.task.action_space, "action")
        self._runtime = Runtime(self.module, self._device)

    def __repr__(self) -> str:
        return f"LiveAgent for {self.task.name}: {self.module}"

    def predict(self, obs: Any, action_mask: Any = None) -> Any:
        """The greedy action. It moves the memory on by one step."""
        seen, is_single = self._pilot.inputs(obs, action_mask)
        decided = self._runtime(seen)
        self._pilot.advance(decided["next_state"])
        return self._members(decided["env_action"], is_single)

    def sample(self, obs: Any, action_mask: Any = None) -> Any:
        """An action as training would explore, or as the episode's info says. It moves the memory on."""
        pilot, algorithm = self._pilot, self._algorithm
        seen, is_single = pilot.inputs(obs, action_mask)
        decided = self._runtime(seen)
        params, info = as_tensors(decided["params"], self._device), as_tensors(seen["info"], self._device)

        def choose() -> Tree:
            noise = {"explore": tree.first(algorithm.noise((1, pilot.rows), pilot.generator))}
            noise["steer"] = steering_noise(self.head, info, (pilot.rows,), pilot.generator)
            return self.head.to_env(explore(algorithm, params, noise, info)["action"])

        with torch.no_grad():
            action = choose() if algorithm.compiles else pilot.seeded("explore", choose)
        pilot.advance(decided["next_state"])
        return self._members(as_arrays(action), is_single)

    def probabilities(self, obs: Any, action_mask: Any = None) -> Any:
        """Of each discrete choice, as a model file's `probs`. It leaves the memory as it is."""
        seen, is_single = self._pilot.inputs(obs, action_mask)
        extra = self.head.extra_outputs(as_tensors(self._runtime(seen)["params"], self._device))
        if "probs" not in extra:
            raise InputError(
                f"only a policy over discrete actions has probabilities, not {type(self.head).__name__}."
            )
        return tree.apply(lambda leaf: leaf[0] if is_single else leaf, as_arrays(extra["probs"]))

    def reset(self, rows: Any = None, info: Mapping[str, Any] | None = None) -> None:
        """Begin new episodes: in all rows, or in those that `rows` gives by flags or by indices.

        A value of `info` is for every row, or has an entry for each row of the whole batch. With `rows`, what
        is not given stays as it was.
        """
        if rows is None:
            self._pilot.forget(info or {})
        else:
            self._pilot.restart(np.asarray(rows), info or {})

    def seed(self, seed: int) -> None:
        """Fix what `sample` draws from here on."""
        self._pilot.seed(Streams(int(seed), "sample"))

    def replay(self, batch: Batch | Sequence[Mapping[str, Any]]) -> Tree:
        """The head's [time, batch] params, with gradients, over a rollout or a list of trajectories."""
        return trajectories.replay(self.module, trajectories.padded(batch), self._device)

    def log_prob(self, batch: Batch | Sequence[Mapping[str, Any]]) -> torch.Tensor:
        """By `replay`, the [time, batch] log-probability of each `env_action`. It is zero in the padding."""
        return trajectories.log_prob(self.module, trajectories.padded(batch), self._device)

    @property
    def training(self) -> bool:
        return self.module.training

    def train(self, mode: bool = True) -> Self:
        self.module.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def parameters(self) -> Iterator[nn.Parameter]:
        return self.module.parameters()

    def update_normalizers(self, rollout: Batch) -> None:
        """Take in a rollout's observations, unless in eval mode."""
        if self.training:
            with torch.no_grad():
                self.module.update_normalizers(rollout)

    def get_weights(self, part: str | None = None) -> dict[str, Any]:
        """Copies of the parameters and statistics, by name. `part` is a submodule, such as "encoder"."""
        live = weights_of(self.module, part)
        arrays = {name: it if is_extra(name) else fingerprints.array(it) for name, it in live.items()}
        return copy.deepcopy(arrays)

    def set_weights(self, weights: Mapping[str, Any], part: str | None = None) -> None:
        assign(self.module, weights, part, "the given weights")
        self._algorithm.agent_replaced()

    def save(self, path: File, part: str | None = None) -> None:
        """Write the weights to one safetensors file."""
        if (file := Path(path).expanduser()).is_dir():
            raise InputError(f"{path} is a folder. Name a file, such as {file / 'agent.safetensors'}.")
        named = {f"agent.{name}": it for name, it in weights_of(self.module, part).items()}
        Weights.write([Weights(named, str(path))], file)

    def restore(self, path: File, part: str | None = None) -> None:
        """Take the weights from what `save` wrote, from a checkpoint or from a run folder."""
        weights, *others = Weights.read(Path(path))
        if others:
            raise InputError(f"{path} has several policies. Take one with rlharness.load(run, policy=NAME).")
        assign(self.module, state.below(weights.tensors, "agent"), part, str(path))
        self._algorithm.agent_replaced()

    def export(self, path: File, part: str = "policy", **options: Any) -> list[Path]:
        """Write and check one model file, or several into a folder. `options` are those of `export.*`."""
        target, (registry, options) = Path(path).expanduser(), with_own(options)
        exports = parse_exports(aimed_at(target, options, registry), registry)
        origin = self._origin | {"weights": fingerprints.digest("", registered(self.module).values())[:32]}
        algorithm = copied(self._algorithm).cpu()
        return export_agent(algorithm, None, exports, origin, target, part).expect_passed()

    def _members(self, action: Tree, is_single: bool) -> Any:
        leaves = zip(self._actions.ordered(action), self._actions.leaves, strict=True)
        return self._actions.nest([member(it, leaf.space, is_single) for it, leaf in leaves])


def member(actions: np.ndarray, space: Any, is_single: bool) -> Any:
    actions = in_dtype(actions, space)
    if not is_single:
        return actions
    return actions[0] if isinstance(space, spaces.Discrete) else actions[0, ...]
