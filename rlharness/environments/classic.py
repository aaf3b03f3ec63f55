import functools

import gymnasium
import numpy as np

from rlharness.environments.gym_layers import Env, picture_of
from rlharness.environments.tensor import TensorEnvironment


class ClassicControl(TensorEnvironment):
    """Has the same state as the Gymnasium environment that it follows, which can therefore draw it."""

    def render(self) -> np.ndarray | None:
        original = twin(self.follows)
        original.state = self.state[0].numpy(force=True)  # type: ignore[attr-defined]
        picture, self.render_fps = picture_of(original)
        return picture


@functools.cache
def twin(env_id: str) -> Env:
    (env := gymnasium.make(env_id).unwrapped).reset(seed=0)
    return env
