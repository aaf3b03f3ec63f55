"""The work that every library is given. The peers' environment imports this too."""

from typing import NamedTuple


class Workload(NamedTuple):
    """PPO on CartPole, with separate 64x64 tanh networks for actor and critic."""

    gymnasium: bool  # whether the environment must be Gymnasium's own
    envs: int
    rollout_steps: int
    minibatch_size: int
    epochs: int
    iterations: dict[str, int]  # for each library, enough for several seconds

    def steps(self, library: str) -> int:
        return self.iterations[library] * self.envs * self.rollout_steps


WORKLOADS = {
    "ppo-gym": Workload(True, 1, 2048, 64, 10, {"rlharness": 25, "sb3": 3, "sbx": 4}),
    "ppo-small": Workload(False, 4, 128, 128, 4, {"rlharness": 600, "sb3": 40, "sbx": 50, "rejax": 1200}),
    "ppo-wide": Workload(False, 256, 32, 2048, 4, {"rlharness": 120, "sb3": 20, "sbx": 25, "rejax": 100}),
}
