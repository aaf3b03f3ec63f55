"""Maths and network pieces for plugins to share. All of them follow the rules for compiled steps."""

from rlharness.blocks.actions import bounded_actions, discrete_actions
from rlharness.blocks.adam import Adam
from rlharness.blocks.attention import Transformer
from rlharness.blocks.baseline import Baseline
from rlharness.blocks.categorical import Categorical, MultiCategorical
from rlharness.blocks.critics import Critics, split_agent
from rlharness.blocks.encoder import Encoder
from rlharness.blocks.gaussian import Gaussian
from rlharness.blocks.heads import Composite, policy_head
from rlharness.blocks.memory import GRU, LSTM, History, Memory
from rlharness.blocks.networks import Activation, convnet, mlp
from rlharness.blocks.normalizers import Normalizer, RewardScaler
from rlharness.blocks.parts import ActionValue, ChoiceValues, StateValue
from rlharness.blocks.q_values import QValues
from rlharness.blocks.returns import discounted_returns, generalized_advantages, vtrace
from rlharness.blocks.squashed import Deterministic, SquashedGaussian
from rlharness.blocks.statistics import anneal, masked_mean, standardize
from rlharness.blocks.target import Target

__all__ = [
    "GRU",
    "LSTM",
    "ActionValue",
    "Activation",
    "Adam",
    "Baseline",
    "Categorical",
    "ChoiceValues",
    "Composite",
    "Critics",
    "Deterministic",
    "Encoder",
    "Gaussian",
    "History",
    "Memory",
    "MultiCategorical",
    "Normalizer",
    "QValues",
    "RewardScaler",
    "SquashedGaussian",
    "StateValue",
    "Target",
    "Transformer",
    "anneal",
    "bounded_actions",
    "convnet",
    "discounted_returns",
    "discrete_actions",
    "generalized_advantages",
    "masked_mean",
    "mlp",
    "policy_head",
    "split_agent",
    "standardize",
    "vtrace",
]
