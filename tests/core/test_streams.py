import random

import numpy as np
import torch

from rlharness import Streams


def test_neighbouring_seeds_and_indices_share_no_stream():
    seeds = [Streams(seed).child("env", index).seed() for seed in range(30) for index in range(30)]
    assert len({seed & 0xFFFFFFFF for seed in seeds}) == len(seeds)


def test_reseeding_repeats_each_global_generator_and_keeps_them_apart():
    def draws(step):
        Streams(0).seed_globals(step)
        return random.getrandbits(16), int(np.random.randint(2**16)), int(torch.randint(2**16, ()))

    assert draws(1) == draws(1)
    assert len({*draws(1), *draws(2)}) == 6
