"""A causal transformer over a sliding window, whose state is each layer's last inputs (Dai et al., 2019)."""

import math

import torch
from torch import Tensor, nn

from rlharness.blocks.memory import Memory, zeros
from rlharness.core.head import MASKED
from rlharness.core.tree import Batch


class Transformer(Memory):
    """Each layer attends to the last `window` steps of the episode, the present one included."""

    def __init__(self, inputs: int, size: int, window: int, layers: int, heads: int) -> None:
        super().__init__()
        self.size, self.window = size, window
        self.embed = nn.Linear(inputs, size)
        # On the first layer's inputs, a norm would hide the size of a difference between two observations.
        self.layers = nn.ModuleList(Layer(size, window, heads, index > 0) for index in range(layers))

    def initial_state(self, is_first: Tensor) -> Batch:
        past = self.window - 1
        return {"tokens": zeros(is_first, len(self.layers), past, self.size), "filled": zeros(is_first, past)}

    def forward(self, inputs: Tensor, state: Batch) -> tuple[Tensor, Batch]:
        outputs, state = self.attend(inputs[:, None], state, torch.zeros_like(state["filled"][:, :1]))
        return outputs[:, 0], state

    def unroll(self, inputs: Tensor, state: Batch, is_first: Tensor) -> Tensor:
        time = torch.arange(len(is_first), device=is_first.device)
        episode = (is_first.T[:, None] * (time <= time[:, None])).sum(-1)  # cumsum, which would not fuse
        return self.attend(inputs.transpose(0, 1), state, episode.float())[0].transpose(0, 1)

    def attend(self, inputs: Tensor, state: Batch, episode: Tensor) -> tuple[Tensor, Batch]:
        """All of [batch, time] at once. `episode` counts the resets so far. The state is of episode 0."""
        steps, past = int(episode.shape[1]), self.window - 1
        owner = torch.cat([state["filled"] - 1, episode], 1)
        place = torch.arange(past + steps, device=episode.device)
        lag = (place[past:, None] - place)[..., None] == place[: self.window]  # [time, past + time, window]
        visible = (episode[:, :, None] == owner[:, None]) & (lag.sum(-1) > 0)
        tokens, kept = self.embed(inputs), []
        for layer, earlier in zip(self.layers, state["tokens"].unbind(1), strict=True):
            context = torch.cat([earlier, tokens], 1)
            kept.append(context[:, steps:])
            tokens = layer(context, steps, lag.float(), visible)
        return tokens, {
            "tokens": torch.stack(kept, 1),
            "filled": (owner[:, steps:] == episode[:, -1:]).float(),
        }


class Layer(nn.Module):
    """Written out, because `nn.MultiheadAttention` does not export."""

    def __init__(self, size: int, window: int, heads: int, normalize: bool) -> None:
        super().__init__()
        self.size, self.heads = size, heads
        self.norm = nn.LayerNorm(size) if normalize else nn.Identity()
        self.query, self.value, self.out = (nn.Linear(size, size) for _ in range(3))
        self.key = nn.Linear(size, size, bias=False)  # the softmax would cancel a bias
        self.feed = nn.Sequential(
            nn.LayerNorm(size), nn.Linear(size, 2 * size), nn.ReLU(), nn.Linear(2 * size, size)
        )
        # A learned bias for each lag tells the order. At first, each head sees twice as far as the last.
        self.lag_bias = nn.Parameter(-2 * torch.arange(window)[:, None] / 2 ** torch.arange(heads))

    def forward(self, context: Tensor, steps: int, lag: Tensor, visible: Tensor) -> Tensor:
        """The new tokens for the last `steps` of a [batch, length, size] context."""
        normed = self.norm(context)
        query, key = self.by_head(self.query(normed[:, -steps:])), self.by_head(self.key(normed))
        scores = query @ key.transpose(2, 3) / math.sqrt(self.size // self.heads)
        scores = torch.where(visible[:, None], scores + (lag @ self.lag_bias).permute(2, 0, 1), MASKED)
        mixed = (scores.softmax(-1) @ self.by_head(self.value(normed))).transpose(1, 2).flatten(2)
        tokens = context[:, -steps:] + self.out(mixed)
        return tokens + self.feed(tokens)

    def by_head(self, tokens: Tensor) -> Tensor:
        return tokens.reshape(-1, tokens.shape[1], self.heads, self.size // self.heads).transpose(1, 2)
