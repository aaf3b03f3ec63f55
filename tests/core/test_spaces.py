import json

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rlharness import InputError, RunError, Task
from rlharness.blocks import Encoder, policy_head
from rlharness.blocks.readers import Image, height_axis
from rlharness.core import tree
from rlharness.core.spaces import Layout
from rlharness.environments.gym_row import split_actions
from rlharness.runs.task import parse_space, plain_space

shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)
leaves = st.one_of(
    st.builds(
        spaces.Box, st.just(0), st.just(5), shapes, st.sampled_from([np.float32, np.float64, np.int32])
    ),
    st.builds(spaces.Discrete, st.integers(1, 4), start=st.integers(-3, 3)),
    st.builds(spaces.MultiDiscrete, st.lists(st.integers(1, 4), min_size=1, max_size=3)),
    st.builds(spaces.MultiBinary, st.integers(1, 3) | shapes.filter(bool)),
    st.builds(spaces.Box, st.sampled_from([-np.inf, -2]), st.sampled_from([np.inf, 7]), shapes),
    st.builds(spaces.Box, st.just(-np.inf), st.just(np.inf), shapes, st.sampled_from([np.int8, np.int64])),
    st.just(spaces.MultiDiscrete([[2, 1], [3, 4]], np.int8, start=[[-1, 5], [0, 1]])),
    st.just(spaces.Box(0.1, 0.1, (1,), np.float64)),
    st.just(spaces.Box(np.array([-np.inf, 0.1]), np.array([-3, 0.3]), dtype=np.float64)),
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


@given(any_space, st.sampled_from([0, 1, 1e30]))
def test_every_action_of_any_space_is_a_member_of_it(space, scale):
    head, layout = policy_head(Task("", space, space, 5, None)), Layout(space)
    generator = torch.Generator().manual_seed(0)
    params, noise = head(scale * torch.randn(5, head.size, generator=generator)), head.noise((5,), generator)
    for action in (head.sample(params, noise), head.mode(params), head.uniform(params, noise)):
        columns = [leaf.detach().numpy() for leaf in layout.ordered(head.to_env(action))]
        assert all(space.contains(layout.nest(row)) for row in split_actions(columns, layout))
        assert head.log_prob(params, action).shape == head.entropy(params).shape == (5,)


@given(any_space)
def test_any_space_survives_json(space):
    assert parse_space(json.loads(json.dumps(plain_space(space), allow_nan=False))) == space


@pytest.mark.parametrize(
    ("shape", "read_as"),
    [
        ((84, 84), (1, 84, 84)),
        ((210, 160, 3), (3, 210, 160)),
        ((4, 84, 84), (4, 84, 84)),
        ((7, 7, 20), (20, 7, 7)),
        ((3, 3, 2), (2, 3, 3)),
        ((16, 4, 4), (16, 4, 4)),
        ((4, 4, 16), (16, 4, 4)),
        ((3, 48, 64), (3, 48, 64)),
        ((4, 48, 64, 3), (12, 48, 64)),
        ((4, 3, 48, 64), (12, 48, 64)),
        ((4, 128), None),
        ((128,), None),
    ],
)
def test_images_are_told_by_their_shape(shape, read_as):
    space = spaces.Box(0, 255, shape, np.uint8)
    assert (None if height_axis(space) is None else Image(space, False).shape) == read_as


def test_an_image_reads_the_same_with_channels_first_or_last():
    last = torch.randint(256, (2, 9, 12, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    for given_as in (last, last.permute(0, 3, 1, 2)):
        read = Image(spaces.Box(0, 255, tuple(given_as.shape[1:]), np.uint8), normalize=True)
        assert torch.equal(read(given_as), last.permute(0, 3, 1, 2) / 255)
        read.update(given_as, torch.tensor([False, True]))
        torch.testing.assert_close(read(given_as)[1].mean((1, 2)), torch.zeros(3))


@pytest.mark.parametrize(
    ("obs", "cause"),
    [
        ({"b": 1}, "obs.a is missing"),
        ({"a": "x"}, "no array of numbers"),
        ({"a": 0.5}, "uint8 of its space"),
        ({"a": 256}, "uint8"),
    ],
)
def test_an_observation_that_its_space_cannot_hold_is_named(obs, cause):
    with pytest.raises(RunError, match=cause):
        Layout(spaces.Dict(a=spaces.Box(0, 255, (), np.uint8))).arrays(obs)


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        (spaces.Dict(a=spaces.Box(0, 1, (0,))), "holds nothing"),
        (
            spaces.Dict({"a.b": spaces.Discrete(2), "a": spaces.Dict(b=spaces.Discrete(2))}),
            "same dotted name",
        ),
    ],
)
def test_a_space_that_no_model_file_could_take_is_refused(space, cause):
    with pytest.raises(InputError, match=cause):
        Layout(space)
