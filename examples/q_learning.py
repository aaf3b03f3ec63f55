"""An algorithm that replays, and a buffer for it, as classes in a script."""

import torch

import rlharness
from rlharness import blocks


class QLearning(rlharness.Algorithm):
    def __init__(self, config: rlharness.ReplayConfig, agent: rlharness.Agent, task: rlharness.Task) -> None:
        super().__init__(config, agent, task)
        self.target = blocks.Target(agent)
        self.optimizer = blocks.Adam(agent.parameters(), config.lr)

    @staticmethod
    def plan(config: rlharness.ReplayConfig) -> rlharness.Replay:
        return config.plan()

    @staticmethod
    def head(config: rlharness.ReplayConfig, task: rlharness.Task) -> rlharness.Head:
        return blocks.QValues(blocks.discrete_actions(task, "Q-learning"), epsilon=0.1)

    def learn(self, batch: rlharness.Batch) -> rlharness.Batch:
        target = batch["reward"] + batch["discount"] * self.target.network.unroll(batch["next"]).amax(-1)
        error = self.agent.head.taken(self.agent.unroll(batch), batch["action"]) - target
        loss = (batch["weight"] * error.square()).mean()
        self.optimizer.step(loss)
        self.target.follow(self.agent, 0.05)
        return {"loss": loss.detach(), "error": error.detach()}


class RandomEviction(rlharness.Buffer):
    """Once it is full, a new row takes the place of any old one."""

    def place(self, arrival: torch.Tensor, generator: torch.Generator | None) -> torch.Tensor:
        any_slot = torch.randint(self.capacity, arrival.shape, generator=generator, device=self.device)
        return torch.where(arrival < self.capacity, arrival, any_slot)


if __name__ == "__main__":
    settings = ["total_steps=15000", "algo.buffer_size=5000", "algo.train_every=8", "algo.n_step=16"]
    run = rlharness.train(
        "env=cartpole", "agent.activation=relu", *settings, algo=QLearning, buffer=RandomEviction
    )
    print("score", run.result["eval"]["mean"])
