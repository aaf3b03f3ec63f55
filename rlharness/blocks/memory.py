"""Modules that carry a state through an episode. Every state starts as zeros."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from rlharness.core import tree
from rlharness.core.spaces import Layout, Space
from rlharness.core.tree import Batch, Tree


class Memory(nn.Module, ABC):
    """It reads its own keys of a state, which may hold others."""

    size: int  # of its outputs, if they are a vector

    @abstractmethod
    def initial_state(self, is_first: Tensor) -> Batch: ...

    @abstractmethod
    def forward(self, inputs: Tree, state: Batch) -> tuple[Tree, Batch]:
        """One step of a batch: the outputs and the next state."""

    def unroll(self, inputs: Tree, state: Batch, is_first: Tensor) -> Tree:
        """The outputs over [time, batch] inputs. A row's state is reset where `is_first`."""
        outputs = []
        for step, first in zip(tree.unbind(inputs), is_first, strict=True):
            output, state = self(step, self.restarted(state, first))
            outputs.append(output)
        return tree.join(outputs) if len(outputs) > 1 else tree.apply(lambda leaf: leaf[None], outputs[0])

    def restarted(self, state: Batch, is_first: Tensor) -> Batch:
        return tree.where(is_first, self.initial_state(is_first), state)


def zeros(is_first: Tensor, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return is_first.new_zeros(is_first.shape[0], *shape, dtype=dtype)


class GRU(Memory):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.cell, self.size = nn.GRUCell(inputs, size), size

    def initial_state(self, is_first: Tensor) -> Batch:
        return {"hidden": zeros(is_first, self.size)}

    def forward(self, inputs: Tensor, state: Batch) -> tuple[Tensor, Batch]:
        hidden = self.cell(inputs, state["hidden"])
        return hidden, {"hidden": hidden}


class LSTM(Memory):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.cell, self.size = nn.LSTMCell(inputs, size), size

    def initial_state(self, is_first: Tensor) -> Batch:
        return {name: zeros(is_first, self.size) for name in ("hidden", "cell")}

    def forward(self, inputs: Tensor, state: Batch) -> tuple[Tensor, Batch]:
        hidden, cell = self.cell(inputs, (state["hidden"], state["cell"]))
        return hidden, {"hidden": hidden, "cell": cell}


class History(Memory):
    """The last observations as [batch, frames, ...], oldest first. An episode's first one fills the past."""

    def __init__(self, space: Space, frames: int) -> None:
        super().__init__()
        self.layout, self.frames = Layout(space), frames
        # Flags are kept as bytes, because ONNX Runtime cannot choose between two boolean tensors.
        self.forms = tree.apply(
            lambda leaf: (leaf.shape[1:], torch.uint8 if leaf.dtype == torch.bool else leaf.dtype),
            self.layout.zeros(1),
        )

    def initial_state(self, is_first: Tensor) -> Batch:
        frames = tree.apply(lambda it: zeros(is_first, self.frames - 1, *it[0], dtype=it[1]), self.forms)
        return {"frames": frames, "has_frames": zeros(is_first)}

    def state_after(self, earlier: Tree) -> Batch:
        frames = tree.apply(lambda form, leaf: leaf.to(form[1]), self.forms, earlier)
        return {"frames": frames, "has_frames": zeros(tree.leaves(frames)[0]) + 1}

    def forward(self, inputs: Tree, state: Batch) -> tuple[Tree, Batch]:
        newest = tree.apply(lambda old, leaf: leaf[:, None].to(old.dtype), state["frames"], inputs)
        both = tree.join([state["frames"], newest], lambda pair: torch.cat(pair, 1))
        # By an index, as `where` on bytes takes ten times as long.
        has_frames, last = state["has_frames"][:, None], self.frames - 1
        place = torch.where(has_frames == 0, last, torch.arange(self.frames, device=has_frames.device))
        start = self.frames * torch.arange(has_frames.shape[0], device=has_frames.device)[:, None]
        frames = tree.unflatten(tree.gather(tree.flatten(both), (start + place).flatten()), (-1, self.frames))
        kept = tree.apply(lambda leaf: leaf[:, 1:], frames)
        return frames, {"frames": kept, "has_frames": torch.ones_like(state["has_frames"])}

    def restarted(self, state: Batch, is_first: Tensor) -> Batch:
        """Frames that do not count need not be cleared."""
        return state | {"has_frames": torch.where(is_first, 0.0, state["has_frames"])}
