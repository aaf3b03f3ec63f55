"""Maths and network pieces for plugins to share. All of them follow the rules for compiled steps."""

from rlharness.blocks.adam import Adam
from rlharness.blocks.encoder import FlatEncoder
from rlharness.blocks.heads import Categorical, Gaussian, policy_head
from rlharness.blocks.networks import Activation, ValueNetwork, mlp
from rlharness.blocks.normalizers import Normalizer, RewardScaler
from rlharness.blocks.returns import discounted_returns, generalized_advantages
from rlharness.blocks.statistics import anneal, masked_mean, standardize

__all__ = [
    "Activation",
    "Adam",
    "Categorical",
    "FlatEncoder",
    "Gaussian",
    "Normalizer",
    "RewardScaler",
    "ValueNetwork",
    "anneal",
    "discounted_returns",
    "generalized_advantages",
    "masked_mean",
    "mlp",
    "policy_head",
    "standardize",
]
