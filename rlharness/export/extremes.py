"""Values that training never saw, where a missing clip or a branch that tracing has baked in shows."""

from collections.abc import Iterator

import numpy as np

FACTORS = (10, 1000, 1e6)
ON_BOUNDS = 4  # arrays that `on_bounds` gives


def far_from(usual: np.ndarray, generator: np.random.Generator) -> Iterator[np.ndarray]:
    """Arrays like `usual`. For each factor: all high, all low, and some of each among usual values."""
    reach = max(1.0, float(np.abs(usual.astype(float)).max(initial=0)))
    for factor in FACTORS:
        far = factor * reach * generator.uniform(0.5, 1.5, usual.shape)
        for values in (far, -far, mixed(generator, far, -far, usual, usual)):
            yield held(values, usual.dtype)


def on_bounds(
    usual: np.ndarray, low: np.ndarray, high: np.ndarray, generator: np.random.Generator
) -> Iterator[np.ndarray]:
    """All low, all high, corners, and as near to zero as it gets. Without a bound, the usual value."""
    low, high = (np.where(np.abs(it.astype(float)) < 1e30, it, usual) for it in (low, high))
    for values in (low, high, mixed(generator, low, high), np.clip(0, np.minimum(low, high), high)):
        yield held(values, usual.dtype)


def mixed(generator: np.random.Generator, *arrays: np.ndarray) -> np.ndarray:
    return np.asarray(np.choose(generator.integers(len(arrays), size=arrays[0].shape), arrays))


def held(values: np.ndarray, dtype: np.dtype[np.generic]) -> np.ndarray:
    """As much of them as the dtype can hold."""
    if dtype.kind == "b":
        return np.asarray(values > 0)
    limits = np.finfo(dtype.name) if dtype.kind == "f" else np.iinfo(dtype.name)
    clipped = np.clip(
        np.asarray(values, float), max(float(limits.min), -(2.0**62)), min(float(limits.max), 2.0**62)
    )
    return np.asarray(clipped, dtype)
