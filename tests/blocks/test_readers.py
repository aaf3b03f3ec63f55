import numpy as np
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rlharness.blocks import readers

SPACE = spaces.Box(0, 255, (4, 4, 1), np.uint8)


@given(st.lists(st.booleans(), min_size=1, max_size=24), st.integers(1, 30))
def test_image_statistics_come_from_as_many_valid_rows_as_are_allowed(flags, most):
    valid, image, usual = torch.tensor(flags), readers.Image(SPACE, normalize=True), readers.PIXELS
    readers.PIXELS = 16 * most
    try:
        image.update((255 * valid.byte())[:, None, None, None].expand(-1, 4, 4, 1), valid)
    finally:
        readers.PIXELS = usual
    assert image.normalizer.count == 16 * min(most, sum(flags))
    assert np.isclose(image.normalizer.mean, any(flags))


def test_reading_leaves_the_observation_alone():
    readers.Image(SPACE, normalize=True)(pixels := torch.full((2, 4, 4, 1), 255.0))
    assert pixels.unique() == 255
