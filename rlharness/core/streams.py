"""Named random streams. Each is a function of the seed and its name, so there is no state to save."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


class Streams:
    """The streams below one path, such as `(seed, "actor", 0)`."""

    def __init__(self, *path: int | str) -> None:
        self.path = path

    def child(self, *name: int | str) -> "Streams":
        return Streams(*self.path, *name)

    def seed(self, *name: int | str) -> int:
        """63 bits that have nothing in common with those of any other seed or name."""
        digest = hashlib.blake2b(repr((*self.path, *name)).encode(), digest_size=8).digest()
        return int.from_bytes(digest) >> 1

    def generator(self, *name: int | str, device: torch.device | str = "cpu") -> torch.Generator:
        return torch.Generator(device).manual_seed(self.seed(*name))

    def seed_globals(self, *name: int | str) -> None:
        """Reseed the global generators, which plugins are free to draw from."""
        seed = self.seed("globals", *name)
        seed_host_globals(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(seed)

    def draw(self, *name: int | str, device: torch.device) -> torch.Generator:
        """The stream for a piece of work that calls plugins. The global generators get one of their own."""
        self.seed_globals(*name)
        return self.generator(*name, device=device)


def seed_host_globals(seed: int) -> None:
    """Reseed Python's, NumPy's and torch's CPU generator, cheaply enough to do at every step."""
    random.seed(seed)
    # NumPy and torch expand a 32-bit seed in the same way, so they must not get the same one.
    np.random.seed(seed & 0xFFFFFFFF)
    torch.default_generator.manual_seed(~seed & 0xFFFFFFFF)


@contextmanager
def preserved_globals() -> Iterator[None]:
    """Afterwards, the global generators are as they were."""
    python, numpy, cpu = random.getstate(), np.random.get_state(), torch.get_rng_state()
    cuda = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        torch.set_rng_state(cpu)
        torch.cuda.set_rng_state_all(cuda)
