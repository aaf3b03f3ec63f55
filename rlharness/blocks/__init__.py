"""Maths and network pieces for plugins to share. All of them follow the rules for compiled steps."""

from rlharness.blocks.adam import Adam
from rlharness.blocks.attention import Transformer
from rlharness.blocks.baseline import Baseline
from rlharness.blocks.categorical import Categorical, MultiCategorical
from rlharness.blocks.encoder import Encoder
from rlharness.blocks.gaussian import Gaussian
from rlharness.blocks.heads import Composite, policy_head
from rlharness.blocks.memory import GRU, LSTM, History, Memory
from rlharness.blocks.networks import Activation, convnet, mlp
from rlharness.blocks.normalizers import Normalizer, RewardScaler
from rlharness.blocks.returns import discounted_returns, generalized_advantages
from rlharness.blocks.statistics import anneal, masked_mean, standardize

__all__ = [
    "GRU",
    "LSTM",
    "Activation",
    "Adam",
    "Baseline",
    "Categorical",
    "Composite",
    "Encoder",
    "Gaussian",
    "History",
    "Memory",
    "MultiCategorical",
    "Normalizer",
    "RewardScaler",
    "Transformer",
    "anneal",
    "convnet",
    "discounted_returns",
    "generalized_advantages",
    "masked_mean",
    "mlp",
    "policy_head",
    "standardize",
]
