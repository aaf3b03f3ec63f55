"""REINFORCE on CartPole, with a loop and returns written by hand."""

import torch

import rlharness

GAMMA = 0.99

with rlharness.build("algo=pg", "env=cartpole", "env.num_envs=64", "total_steps=3e5") as parts:
    while parts.steps < 300_000:
        batch = parts.collect()  # one episode in each column, padded where `valid` is false
        reward, valid = batch["reward"], batch["valid"]

        returns, following = torch.zeros_like(reward), 0.0
        for t in reversed(range(len(reward))):
            returns[t] = following = reward[t] + GAMMA * following
        batch["return"] = (returns - returns[valid].mean()) / (returns[valid].std() + 1e-8)

        metrics = parts.algorithm.learn(batch)
        parts.agent.update_normalizers(batch)
        print(f"step {parts.steps}: return {reward.sum(0).mean():.0f}, entropy {metrics['entropy']:.2f}")

    parts.agent.export("outputs/reinforce.onnx")
    print("score", parts.evaluate(episodes=20)["mean"])
