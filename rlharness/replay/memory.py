"""An algorithm's buffers, and the observations that they share."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from rlharness.core import masks, tree
from rlharness.core.agent import Agent, blank_inputs
from rlharness.core.algorithm import Replay
from rlharness.core.backend import GROUP_BYTES, Backend
from rlharness.core.buffer import Buffer
from rlharness.core.errors import InputError, RunError, suggest
from rlharness.core.tree import Batch
from rlharness.replay.footprint import expect_room, observation_count, step_bytes
from rlharness.replay.observations import Observations
from rlharness.replay.transitions import Transitions

STORED = ("info", masks.KEY, masks.NEXT_KEY, "reward", "terminated", "valid")
# The keys that replay fills in itself, and that neither `prepare` nor the name of a buffer may take.
RESERVED = {"obs", "next_obs", "opens", "state", "is_first", "next", "discount", "noise", "slot", "weight"}


class ReplayMemory(nn.Module):
    """A row of a buffer is a whole transition, with numbers in the place of its observations."""

    def __init__(self, plan: Replay, agent: Agent, backend: Backend) -> None:
        super().__init__()
        expect_rebuildable(agent, device := backend.device)
        expect_room(plan, agent, backend.free_memory(), str(device))
        self.plan, self.state_after, self.takes_mask = plan, agent.state_after, agent.takes_mask
        self.by_name: dict[str, Buffer] = {
            name: choice.cls(choice.options, size, device) for name, (choice, size) in plan.buffers.items()
        }
        self.kept = nn.ModuleList(self.by_name.values())
        self.observations = Observations(observation_count(plan, agent), device)
        self.transitions = Transitions(agent.frames, plan.n_step, plan.gamma)

        obs, rest = step_bytes(agent)
        batch_bytes = len(self.kept) * plan.batch_size * (2 * agent.frames * obs + rest)
        self.group_size = min(max(1, GROUP_BYTES // batch_bytes), *(it.draws_ahead for it in self.each()))

    def each(self) -> Iterator[Buffer]:
        return iter(self.by_name.values())

    def add(self, rollout: Batch, prepared: Batch, generator: torch.Generator) -> None:
        """`prepared` may hold `keep`: by name, flags for the steps that a buffer after the first gets."""
        self.expect_storable(prepared)
        if self.takes_mask and masks.NEXT_KEY not in rollout:
            raise RunError(
                f"the environment's step must return {masks.NEXT_KEY}, for an algorithm that replays."
            )
        opens, valid = self.transitions.opens(rollout), rollout["valid"]
        self.observations.reserve(int(opens.sum() + valid.sum()), self.numbers_in_use)
        steps = {key: rollout[key] for key in STORED if key in rollout} | prepared | {"opens": opens}
        for key, is_new in (("obs", opens), ("next_obs", valid)):
            numbers = self.observations.add(selected(rollout[key], is_new))
            steps[key] = torch.zeros_like(valid, dtype=torch.int64).index_put_((is_new,), numbers)
        rows = self.transitions(steps)
        valid, keep = rows.pop("valid"), rows.pop("keep", {})
        for name, buffer in self.by_name.items():
            buffer.insert(selected(rows, valid & keep.get(name, True)), generator)

    def expect_storable(self, prepared: Batch) -> None:
        others = set(list(self.by_name)[1:])
        for key in (prepared.keys() & (RESERVED | others)) | (others & {*RESERVED, *STORED, "error"}):
            raise RunError(f"{key} has its own meaning in a replayed batch. Give yours another name.")
        keep = prepared.get("keep", {})
        if not (isinstance(keep, dict) and all(it in others and keep[it].dtype == torch.bool for it in keep)):
            raise RunError(f"keep must map names of buffers after the first, {sorted(others)}, to booleans.")

    @property
    def ready(self) -> bool:
        """Whether each buffer has something to sample."""
        return all(map(len, self.each()))

    def numbers_in_use(self) -> Iterator[Tensor]:
        yield from self.transitions.numbers()
        for rows in filter(None, map(Buffer.stored, self.each())):
            yield from (rows["obs"], rows["next"]["obs"])

    def groups(self, count: int, generator: torch.Generator) -> Iterator[Batch]:
        """`count` batches, several at a time. There are none while a buffer is empty."""
        for done in range(0, count if self.ready else 0, self.group_size):
            yield self.sample(min(self.group_size, count - done), generator)

    def sample(self, batches: int, generator: torch.Generator) -> Batch:
        """[batches, 1, batch_size, ...] from the first buffer, with the same from each other by its name."""
        drawn = {
            name: self.restored(tree.flatten(buffer.sample(self.plan.batch_size, generator, batches)))
            for name, buffer in self.by_name.items()
        }
        first = drawn.pop(next(iter(drawn)))
        return tree.unflatten(first | drawn, (batches, 1, self.plan.batch_size))

    def hear(self, batch: Batch, results: Batch) -> Batch:
        """Pass on each `error` that `learn` returned, and return the metrics that are left."""
        results = dict(results)
        for index, (name, buffer) in enumerate(self.by_name.items()):
            given, got = (batch[name], results.pop(name, {})) if index else (batch, results)
            if "error" in got:
                if got["error"].shape != given["slot"].shape:
                    raise RunError("the error that learn returns must have one number for each row.")
                buffer.prioritize(given["slot"], got.pop("error"))
            elif type(buffer).prioritize is not Buffer.prioritize:
                raise RunError(f"the buffer {name} has priorities, so learn must return each row's error.")
        return results

    def contents(self, name: str = "replay") -> Batch:
        """The transitions in a buffer, oldest first, with their observations."""
        if name not in self.by_name:
            raise InputError(f"{name} is no buffer of this algorithm. {suggest(name, self.by_name)}")
        return self.restored(self.by_name[name].contents()) if len(self.by_name[name]) else {}

    def restored(self, rows: Batch) -> Batch:
        """With all that the agent takes, for the transition's start and for its `next`."""
        valid = torch.ones_like(rows["discount"], dtype=torch.bool)

        def inputs(side: Batch) -> Batch:
            obs, earlier = (self.observations.read(it) for it in (side["obs"][:, -1], side["obs"][:, :-1]))
            return side | {"obs": obs, "state": self.state_after(earlier), "is_first": ~valid}

        return inputs(rows) | {"next": inputs(rows["next"]) | {"info": rows["info"]}, "valid": valid}


def selected(steps: Batch, flags: Tensor) -> Batch:
    """The [count, ...] rows of [time, batch, ...] steps."""
    return tree.gather(tree.flatten(steps), flags.flatten().nonzero()[:, 0])


def expect_rebuildable(agent: Agent, device: torch.device) -> None:
    obs, is_first, info = blank_inputs(agent.task, device)
    earlier = tree.apply(lambda leaf: leaf[:, None].expand(-1, agent.frames - 1, *leaf.shape[1:]), obs)
    if agent.initial_state(is_first, info).keys() - agent.state_after(earlier).keys():
        raise InputError(
            f"the agent {type(agent).__name__} has a state that a replay buffer cannot rebuild. Use "
            "algo=ppo, or agent=auto, which sees the past with agent.frames=N."
        )
