import pytest
from torch import nn

from rlharness.blocks import Target
from rlharness.core.modules import set_mode


class Frozen(nn.Sequential):
    def train(self, mode=True):
        return super().train(False)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("mode", [False, True])
def test_set_mode_does_what_train_does(order, mode):
    def network():
        shared = nn.Sequential(nn.BatchNorm1d(2))
        return nn.Sequential(*[nn.Sequential(shared), Frozen(shared)][::order], nn.Dropout()).train(not mode)

    set_mode(ours := network(), mode)
    assert [it.training for it in ours.modules()] == [it.training for it in network().train(mode).modules()]


def test_a_target_returns_to_eval_mode():
    (target := Target(nn.Dropout())).network.train()
    assert not target.train().network.training
