import copy

import torch

from rlharness.blocks import Adam, mlp


def test_adam_follows_torch_with_clipping():
    torch.manual_seed(0)
    ours = mlp([3, 5, 2], "tanh")
    theirs = copy.deepcopy(ours)
    adam, reference = (
        Adam(ours.parameters(), 0.01, max_norm=0.5),
        torch.optim.Adam(theirs.parameters(), 0.01, eps=1e-5),
    )
    for batch in torch.randn(30, 8, 3):
        norm = adam.step(ours(batch).square().mean())
        reference.zero_grad()
        theirs(batch).square().mean().backward()
        torch.testing.assert_close(norm, torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5))
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
