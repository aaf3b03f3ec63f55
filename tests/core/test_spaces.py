import numpy as np
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rlharness.blocks import Encoder
from rlharness.core import tree
from rlharness.core.spaces import Layout

shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)
leaves = st.one_of(
    st.builds(
        spaces.Box, st.just(0), st.just(5), shapes, st.sampled_from([np.float32, np.float64, np.int32])
    ),
    st.builds(spaces.Discrete, st.integers(1, 4), start=st.integers(-3, 3)),
    st.builds(spaces.MultiDiscrete, st.lists(st.integers(1, 4), min_size=1, max_size=3)),
    st.builds(spaces.MultiBinary, st.integers(1, 3)),
)
any_space = st.recursive(
    leaves,
    lambda inner: (
        st.builds(spaces.Tuple, st.lists(inner, min_size=1, max_size=3))
        | st.builds(spaces.Dict, st.dictionaries(st.sampled_from("abc"), inner, min_size=1))
    ),
    max_leaves=5,
)


@given(any_space)
def test_any_space_is_encoded_as_gymnasium_flattens_it(space):
    space.seed(0)
    layout, obs = Layout(space), space.sample()
    batch = tree.rebuild(layout.tree, (torch.from_numpy(array)[None] for array in layout.arrays(obs)))
    features = Encoder(space, normalize=False)(batch)
    np.testing.assert_allclose(features[0], spaces.flatten(space, obs), rtol=1e-6)


def test_an_observation_is_copied_since_environments_reuse_their_arrays():
    obs = np.zeros(2, np.float32)
    (kept,) = Layout(spaces.Box(0, 1, (2,))).arrays(obs)
    obs += 1
    assert kept.tolist() == [0, 0]
