"""What more actors gain, and what they cost the learner: `python -m benchmarks.scaling`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

from benchmarks.measure import isolate, table, trainer_for
from rlharness.training.trainer import Trainer

JOB = "preset=none algo=impala algo.rollout_steps=64 actor.envs=own backend.compile=false"
WAITING = "env=Waiting-v0 env.num_envs=1"
WORKLOADS = {
    "1 that waits 5 ms": WAITING,
    "8 CartPole-v1": "env=CartPole-v1 env.num_envs=8",
    "8 HalfCheetah, 256×256": "env=halfcheetah env.num_envs=8 agent.hidden=[256,256]",
    "2 Pong": "env=pong env.num_envs=2",
}
FEW, MANY, ITERATIONS = 2, 8, 9


class Waiting(CartPoleEnv):
    def step(self, action: Any) -> Any:
        time.sleep(0.005)
        return super().step(action)


@contextmanager
def trainer_of(job: str, actors: int, deploy: str) -> Iterator[Trainer]:
    with trainer_for(f"{JOB} {job} actors={actors} deploy={deploy}".split()) as trainer:
        trainer.iterate()
        yield trainer


def seconds(work: Any, clock: Any = time.perf_counter) -> float:
    times = []
    for _ in range(ITERATIONS):
        started = clock()
        work()
        times.append(clock() - started)
    return median(times)


def gain(deploy: str) -> list[str]:
    rates = []
    for actors in (1, 16):
        with trainer_of(WAITING, actors, deploy) as trainer:
            rates.append([64 * actors / seconds(work) for work in (trainer.collect, trainer.iterate)])
    return [
        f"`{deploy}`",
        *(f"{one:,.0f} → {many:,.0f}, {many / one:.1f}×" for one, many in zip(*rates, strict=True)),
    ]


class Cost(NamedTuple):
    learner: float  # seconds of its process's CPU time in an iteration
    sent: int  # bytes to one worker
    received: int


def cost(job: str, actors: int, deploy: str) -> Cost:
    with trainer_of(job, actors, deploy) as trainer:
        learner, deployment, sizes = (
            seconds(trainer.iterate, time.process_time),
            trainer.actors.site.deployment,
            [],
        )
        send, receive = deployment.send, deployment.receive
        deployment.send = lambda messages: sizes.append(len(messages[0])) or send(messages)
        deployment.receive = lambda: sizes.append(len((answers := receive())[0])) or answers
        trainer.iterate()
        return Cost(learner, *sizes)


def limit(name: str, deploy: str) -> list[str]:
    """The learner is the limit once its time for an iteration reaches an actor's."""
    with trainer_of(WORKLOADS[name], 1, deploy) as trainer:
        actor = seconds(trainer.collect)
    few, many = (cost(WORKLOADS[name], actors, deploy) for actors in (FEW, MANY))
    each = (many.learner - few.learner) / (MANY - FEW)
    fixed = max(0.0, few.learner - FEW * each)
    times = [f"{1e3 * it:,.1f}" for it in (actor, fixed, each)]
    sizes = [f"{it / 1e3:,.0f}" for it in (many.sent, many.received)]
    return [name, f"`{deploy}`", *times, *sizes, f"{max(1, (actor - fixed) / each):,.0f}"]


if __name__ == "__main__":
    isolate()
    gymnasium.register("Waiting-v0", Waiting, max_episode_steps=500)
    deployments = "processes", "ray"
    table(["`deploy=`", "Collecting, steps a second", "Training"], map(gain, deployments))
    heading = ["An actor's environments", "`deploy=`", "Actor, ms", "Learner, ms", "And for each actor, ms"]
    heading += ["Weights, kB", "Rollout, kB", "Actors at the limit (estimate)"]
    table(heading, (limit(name, deploy) for name in WORKLOADS for deploy in deployments))
