"""Scores of the presets, and of their ONNX files in Gymnasium's own environments."""

import tempfile
from pathlib import Path
from statistics import mean, median

import gymnasium

import rlharness  # first, because it turns off ONNX Runtime's telemetry
from benchmarks.measure import table

SEEDS = range(10)  # the presets were tuned on 1000 to 1039
EPISODES = 100
JOBS = [
    ("algo=pg env=cartpole", "CartPole-v1", 475),
    ("algo=ppo env=cartpole", "CartPole-v1", 475),
    ("algo=ppo env=gym env.id=Acrobot-v1", "Acrobot-v1", -100),
    ("algo=ppo env=pendulum", "Pendulum-v1", -250),
]


def score_in_gymnasium(model: Path, env_id: str, episodes: int) -> float:
    """As a consumer would drive the file: with ONNX Runtime alone."""
    import onnxruntime

    session, env, total = onnxruntime.InferenceSession(model), gymnasium.make(env_id), 0.0
    for seed in range(episodes):
        (obs, _), done = env.reset(seed=seed), False
        while not done:
            obs, reward, *flags, _ = env.step(session.run(["actions"], {"obs": obs[None]})[0][0])
            total, done = total + float(reward), any(flags)
    return total / episodes


def row(overrides: str, env_id: str, bar: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        settings = [*overrides.split(), f"eval.episodes={EPISODES}"]
        runs = [rlharness.train(*settings, f"seed={seed}", f"run_dir={folder}/{seed}") for seed in SEEDS]
        exported = [score_in_gymnasium(run.dir / "export/policy.onnx", env_id, EPISODES) for run in runs]
    scores = [
        f"{mean(values):.1f}, {min(values):.1f}, {sum(value >= bar for value in values)}"
        for values in ([run.result["eval"]["mean"] for run in runs], exported)
    ]
    steps, seconds = (median(run.result[key] for run in runs) for key in ("steps", "train_seconds"))
    return [f"`{overrides}`", f"{steps:,.0f}", f"{seconds:.1f}", str(bar), *scores]


if __name__ == "__main__":
    heading = ["Preset", "Steps", "Seconds", "Bar", "Agent: mean, worst, seeds at the bar", "ONNX: the same"]
    table(heading, (row(*job) for job in JOBS))
