"""Cuts the steps of a batch of episodes into transitions that can be learned from on their own."""

import torch
from torch import Tensor, nn

from rlharness.core import masks, tree
from rlharness.core.tree import Batch


class Transitions(nn.Module):
    """Here an observation is its number. A step comes out once the `n_step - 1` after it have come in."""

    def __init__(self, frames: int, n_step: int, gamma: float) -> None:
        super().__init__()
        self.frames, self.n_step, self.gamma = frames, n_step, gamma
        self.tail: Batch = {}  # the last steps, which later transitions reach back to or begin with

    def opens(self, rollout: Batch) -> Tensor:
        """Where `obs` is not the `next_obs` of the step before."""
        valid = rollout["valid"]
        before = self.tail["valid"][-1:] if self.tail else torch.zeros_like(valid[:1])
        return valid & (rollout["is_first"] | ~torch.cat([before, valid[:-1]]))

    def numbers(self) -> list[Tensor]:
        return [self.tail[key] for key in ("obs", "next_obs") if self.tail]

    def forward(self, steps: Batch) -> Batch:
        """[time, batch] steps to as many transitions. `obs` is needed only where `opens`.

        Its `obs` and that of its `next` are [time, batch, frames]. Keys that are not used here pass through.
        """
        count, kept = len(steps["valid"]), self.frames + self.n_step - 1
        tail = self.tail or tree.apply(lambda leaf: leaf.new_zeros(kept, *leaf.shape[1:]), steps)
        steps = tree.join([tail, steps], torch.cat)
        steps["obs"][1:] = torch.where(steps["opens"][1:], steps["obs"][1:], steps["next_obs"][:-1])
        self.tail = tree.apply(lambda leaf: leaf[count:], steps)

        time = torch.arange(count + kept, device=steps["valid"].device)[:, None].expand_as(steps["valid"])
        start = torch.where(steps["opens"], time, 0).cummax(0).values

        def history(at: Tensor, lags: range) -> list[Tensor]:
            return [steps["obs"].gather(0, torch.maximum(at - lag, start.gather(0, at))) for lag in lags]

        now = slice(self.frames, self.frames + count)
        rows = tree.apply(lambda leaf: leaf[now], steps)
        last, reward, discount = self.look_ahead(steps, time[now])
        after = [*history(last, range(self.frames - 2, -1, -1)), steps["next_obs"].gather(0, last)]
        following = {"obs": torch.stack(after, -1)}
        if masks.NEXT_KEY in steps:
            following[masks.KEY] = steps[masks.NEXT_KEY].take_along_dim(last[..., None], 0)
        obs = torch.stack(history(time[now], range(self.frames - 1, -1, -1)), -1)
        rest = {
            key: rows[key] for key in rows if key not in ("opens", "next_obs", masks.NEXT_KEY, "terminated")
        }
        return rest | {"obs": obs, "reward": reward, "discount": discount, "next": following}

    def look_ahead(self, steps: Batch, time: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The time of each transition's last step, its discounted rewards, and the discount of what follows.

        It stops short at the end of an episode. Only after termination is the discount 0.
        """
        last, reward = time, steps["reward"].gather(0, time)
        goes_on = ~steps["terminated"][:-1] & steps["valid"][1:] & ~steps["opens"][1:]
        for ahead in range(1, self.n_step):
            moves = (last == time + ahead - 1) & goes_on.gather(0, last)
            last = last + moves
            reward = reward + torch.where(moves, self.gamma**ahead * steps["reward"].gather(0, last), 0.0)
        discount = torch.where(steps["terminated"].gather(0, last), 0.0, self.gamma ** (last - time + 1))
        return last, reward, discount
