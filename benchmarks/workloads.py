"""The work that every library is given. The peers' environment imports this too."""

from typing import NamedTuple

TENSOR_NAMES = {"CartPole-v1": "cartpole", "Pendulum-v1": "pendulum"}


class Workload(NamedTuple):
    """PPO has separate 64x64 tanh networks for actor and critic. DQN is 64x64 ReLU, and SAC 256x256 ReLU."""

    algo: str
    id: str
    gymnasium: bool  # whether the environment must be Gymnasium's own
    envs: int
    options: dict[str, int]  # by our names
    steps: dict[str, int]  # for each library, enough for several seconds

    def overrides(self) -> list[str]:
        """Learning starts at once, in every library."""
        options = self.options | ({} if self.algo == "ppo" else {"learning_starts": 0})
        return [
            *(f"algo={self.algo}", "preset=none", "eval.every=0", "checkpoint.every=0"),
            *(f"env={self.id if self.gymnasium else TENSOR_NAMES[self.id]}", f"env.num_envs={self.envs}"),
            *(f"algo.{name}={value}" for name, value in options.items()),
        ]

    def steps_for_each_update(self) -> float:
        options = self.options
        return options["minibatch_size"] / options["epochs"] if self.algo == "ppo" else options["train_every"]


def ppo(gymnasium: bool, envs: int, steps: int, minibatch: int, epochs: int, **iterations: int) -> Workload:
    options = {"rollout_steps": steps, "minibatch_size": minibatch, "epochs": epochs}
    totals = {library: count * envs * steps for library, count in iterations.items()}
    return Workload("ppo", "CartPole-v1", gymnasium, envs, options, totals)


DQN, SAC = {"batch_size": 64, "train_every": 4}, {"batch_size": 256, "train_every": 1}
WORKLOADS = {
    "ppo-gym": ppo(True, 1, 2048, 64, 10, rlharness=25, sb3=3, sbx=4),
    "ppo-small": ppo(False, 4, 128, 128, 4, rlharness=600, sb3=40, sbx=50, rejax=1200),
    "ppo-wide": ppo(False, 256, 32, 2048, 4, rlharness=120, sb3=20, sbx=25, rejax=100),
    "dqn-gym": Workload("dqn", "CartPole-v1", True, 1, DQN, {"rlharness": 40_000, "sb3": 6000, "sbx": 6000}),
    "dqn": Workload("dqn", "CartPole-v1", False, 4, DQN, {"rlharness": 120_000, "rejax": 80_000}),
    "sac": Workload(
        "sac", "Pendulum-v1", False, 1, SAC, {"rlharness": 1000, "sb3": 400, "sbx": 600, "rejax": 1000}
    ),
}
