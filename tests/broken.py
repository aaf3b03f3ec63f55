"""Plugins that each break one promise. `FAULTS` has the check that must fail, and what it must say."""

import itertools
import os
import random
import threading
import time
from dataclasses import replace

import gymnasium
import numpy as np
import torch

import rlharness
from rlharness import ONNX, Backend, Logger, Plugin
from rlharness.buffers import Uniform
from rlharness.core.kinds import KINDS
from rlharness.scaffold import agent, algo, env
from rlharness.testing.wander import Wander

FAULTS, PLUGINS = [], {kind: [] for kind in KINDS}
CONFIGS = {"algo": algo.ExampleConfig, "agent": agent.ExampleConfig, "env": env.ExampleConfig}
CONFIGS |= {"exporter": rlharness.ONNXConfig}
Algo, Agent, Env = algo.ExampleAlgorithm, agent.ExampleAgent, env.ExampleEnvironment


def fails(check, message):
    def register(cls):
        name = cls.__name__.lower()
        if issubclass(cls, gymnasium.Env):
            gymnasium.register(f"{cls.__name__}-v0", cls, max_episode_steps=15)
            FAULTS.append((("env=gym", f"env.id={__name__}:{cls.__name__}-v0"), check, message))
            return cls
        kind = next(kind for kind in KINDS if issubclass(cls, KINDS[kind].base))
        PLUGINS[kind].append(Plugin(name, CONFIGS.get(kind, KINDS[kind].config_base), cls))
        FAULTS.append(((f"{kind}={name}",), check, message))
        return cls

    return register


class Shaken(Algo):
    """Its learning rate depends on `shake`."""

    def schedule(self, progress):
        self.optimizer.param_groups[0]["lr"] = 0.001 * (1 + self.shake())


@fails("contract", r"it raised ZeroDivisionError.* \(in learn, .*broken.py:\d+\)")
class Raising(Algo):
    def learn(self, batch):
        return {"loss": 1 / 0}


@fails("contract", "learn changes none of the agent's weights")
class Idle(Algo):
    def __init__(self, *parts):
        super().__init__(*parts)
        self.optimizer = torch.optim.Adam(self.critic.parameters())


@fails("contract", "learn depends on rows where valid is false")
class Unmasked(Algo):
    def learn(self, batch):
        return super().learn(batch | {"valid": torch.ones_like(batch["valid"])})


@fails("contract", "advantage")
class Flattened(Algo):
    def prepare(self, rollout):
        return {key: value.flatten() for key, value in super().prepare(rollout).items() if key != "action"}


@fails("repeat", "The seed does not decide Unseeded.rng")
class Unseeded(Shaken):
    def __init__(self, *parts):
        super().__init__(*parts)
        self.rng = np.random.default_rng()

    def shake(self):
        return self.rng.random()


@fails("repeat", "already start with other values in Sharing.rates")
class Sharing(Shaken):
    rates = []

    def shake(self):
        self.rates.append(0.1)
        return sum(self.rates)


@fails("repeat", "differ in .*weights.*Look for the clock")
class Punctual(Shaken):
    def shake(self):
        return time.perf_counter() * 1000 % 1


@fails("process", "another process differs in .*weights.*order of a set")
class Hashing(Shaken):
    def shake(self):
        return hash("rate") % 1000 / 1000


@fails("seed", "FixedGenerator.rng gives the same numbers whatever the seed")
class FixedGenerator(Unseeded):
    def __init__(self, *parts):
        super().__init__(*parts)
        self.rng = random.Random(0)


@fails("seed", "it calls torch.manual_seed when it is built with a fixed seed")
class Reseeding(Algo):
    def __init__(self, *parts):
        torch.manual_seed(0)
        super().__init__(*parts)


@fails("resume", r"the checkpoint leaves out Counting.calls\. ")
class Counting(Shaken):
    def __init__(self, *parts):
        super().__init__(*parts)
        self.calls = itertools.count()

    def shake(self):
        return next(self.calls)


@fails("resume", r"the checkpoint leaves out OnlyForBoxes.calls\. ")
class OnlyForBoxes(Counting):
    def shake(self):
        return super().shake() if isinstance(self.agent.task.action_space, gymnasium.spaces.Box) else 0


class Statistics:
    def __init__(self):
        self.count, self.lock = 0, threading.Lock()


@fails("resume", r"the checkpoint leaves out Nested.statistics.count\. ")
class Nested(Shaken):
    def __init__(self, *parts):
        super().__init__(*parts)
        self.statistics = Statistics()

    def shake(self):
        self.statistics.count += 1
        return self.statistics.count


@fails("resume", "a resumed run differs in .*weights.*get_extra_state")
class Filing(Shaken):
    def __init__(self, *parts):
        super().__init__(*parts)
        os.close(os.open("calls", os.O_CREAT | os.O_TRUNC | os.O_WRONLY))

    def shake(self):
        os.truncate("calls", size := os.lstat("calls").st_size + 1)
        return size


@fails("probe-reward", "the action that pays more")
class Backwards(Algo):
    def prepare(self, rollout):
        return super().prepare(rollout | {"reward": -rollout["reward"]})


@fails("probe-reward", "with Box actions it does not learn")
class BackwardsInBoxes(Algo):
    def prepare(self, rollout):
        sign = -1 if rollout["action"].is_floating_point() else 1
        return super().prepare(rollout | {"reward": sign * rollout["reward"]})


@fails("probe-delay", "later rewards reach the target")
class Myopic(Algo):
    def prepare(self, rollout):
        return super().prepare(rollout | {"terminated": rollout["valid"]})


@fails("probe-discount", "each step of delay is discounted")
class Patient(Algo):
    def __init__(self, config, *parts):
        super().__init__(replace(config, gamma=1.0), *parts)


@fails("probe-termination", "Where terminated is true, next_obs is worth 0")
class Immortal(Algo):
    def prepare(self, rollout):
        done = rollout["terminated"] | rollout["truncated"]
        return super().prepare(rollout | {"terminated": torch.zeros_like(done), "truncated": done})


@fails("probe-truncation", "Where only truncated is true")
class Mortal(Algo):
    def prepare(self, rollout):
        return super().prepare(rollout | {"terminated": rollout["terminated"] | rollout["truncated"]})


@fails("contract", "as a call changes Remembering.last")
class Remembering(Agent):
    last = 0.0

    def respond(self, features):
        self.last = super().respond(features).detach().mean() + self.last + 1
        return super().respond(features) * self.last


@fails("contract", "as it draws random numbers")
class Noisy(Agent):
    def respond(self, features):
        return super().respond(features + torch.randn_like(features))


@fails("contract", "depends on the other rows")
class Mixing(Agent):
    def respond(self, features):
        return super().respond(features - features.mean(0))


@fails("contract", r"tried on observations from Box\(0, 255.*add env=NAME")
class VectorsOnly(Agent):
    def perceive(self, obs, state, info):
        return obs, state


@fails("contract", "the layers in layers of Listing would not be trained")
class Listing(Agent):
    def __init__(self, *parts):
        super().__init__(*parts)
        self.layers = [torch.nn.Linear(2, 2)]


@fails("export", "the onnx file is wrong.*torch.where")
class Branching(Agent):
    def respond(self, features):
        return super().respond(features) * (1 if features[0, 0] > 0 else -1)


class Edited(Env):
    def step(self, action, noise):
        return (outcome := super().step(action, noise)) | self.edit(outcome)


@fails("contract", "It must be the true last observation")
class Restarted(Edited):
    def edit(self, outcome):
        return {"next_obs": self.observe()["obs"]}


@fails("contract", "the next obs must be the next_obs of the step before")
class Inconsistent(Edited):
    def edit(self, outcome):
        return {"next_obs": outcome["next_obs"] / 2}


@fails("contract", "it must truncate at config.max_episode_steps")
class Endless(Edited):
    def edit(self, outcome):
        return {key: torch.zeros_like(outcome[key]) for key in ("terminated", "truncated")}


@fails("contract", "a row whose episode has ended must have no reward")
class Tireless(Edited):
    def edit(self, outcome):
        return {"valid": torch.ones_like(outcome["valid"])}


@fails("contract", "with restart, valid must always be true")
class Invalid(Edited):
    def edit(self, outcome):
        return {"valid": outcome["valid"] & ~outcome["truncated"]}


@fails("contract", "is_first must be true after a reset")
class Seamless(Env):
    def observe(self):
        return (seen := super().observe()) | {"is_first": torch.zeros_like(seen["is_first"])}


@fails("contract", "it writes to the reward that it has returned")
class Reusing(Edited):
    def edit(self, outcome):
        return {"reward": vars(self).setdefault("reward", outcome["reward"]).copy_(outcome["reward"])}


@fails("contract", r"obs holds .*, outside Box\(-1.0, 1.0")
class Overflowing(Env):
    def sense(self, state):
        return 2 * state


@fails("compiled", "A build keeps the Python values of its first call")
class Drifting(Env):
    compiles, calls = True, itertools.count()

    def reset(self, *arguments):
        type(self).calls = itertools.count()
        return super().reset(*arguments)

    def advance(self, state, action, noise):
        return super().advance(state * (1 if next(self.calls) < 20 else 0.5), action, noise)


@fails("repeat", "The seed does not decide OwnChance.rng")
class OwnChance(Wander):
    def __init__(self):
        super().__init__()
        self.rng = np.random.default_rng()

    def step(self, action):
        return super().step(action + self.rng.normal())


@fails("seed", "its episodes start in different ways, but in the same ones whatever the seed")
class Listed(Wander):
    episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        super().reset(seed=seed)
        self.place = np.sin([self.episodes, 0]) / 2
        return self.observe(), {}


@fails("resume", r"earlier episodes still show in Ageing.age\.")
class Ageing(Wander):
    age = 0

    def step(self, action):
        self.age += 1
        return super().step(action + self.age / 1000)


@fails("contract", "activated does not apply backend.threads")
class Careless(Backend):
    def activated(self):
        return torch.enable_grad()


@fails("contract", "once must return a function that calls the step one time")
class Twice(Backend):
    def once(self, step):
        return lambda inputs: step(inputs) and step(inputs)


@fails("contract", "repeat must call the step on each index of the first axis in turn")
class Reversed(Backend):
    def repeat(self, step):
        return lambda inputs: Backend.repeat(self, step)(rlharness.tree.apply(lambda it: it.flip(0), inputs))


@fails("contract", "it keeps no row")
class Dropping(Uniform):
    def place(self, arrival, generator):
        return torch.full_like(arrival, -1)


@fails("contract", "it declares keeps_newest, but drops other rows than its oldest")
class Hoarding(Uniform):
    def place(self, arrival, generator):
        return torch.where(arrival < self.capacity, arrival, -1)


@fails("contract", "weights of at least 0")
class Negative(Uniform):
    def draw(self, shape, generator):
        return super().draw(shape, generator)[0], -torch.ones(shape)


@fails("export", "the unfaithful file is wrong.*Its load must give what graph.module does")
class Unfaithful(ONNX):
    def load(self, path):
        call = super().load(path)
        return lambda inputs: call(inputs | {"obs": inputs["obs"][::-1].copy()})


@fails("export", "the telling file holds the path of its folder")
class Telling(ONNX):
    def write(self, graph, path):
        import onnx

        super().write(graph, path)
        model = onnx.load_from_string(path.read_bytes())
        model.doc_string = str(path.absolute())
        path.write_bytes(model.SerializeToString())


@fails("contract", "its on_metrics raised KeyError: 'reward'")
class Guessing(Logger):
    def on_metrics(self, metrics):
        print(metrics["reward"])


@fails("contract", "in a resumed run, .*its on_start raised FileExistsError")
class FirstTimer(Logger):
    def on_start(self, run):
        (run.dir / "notes").mkdir()


@fails("contract", "differs from one with deploy=local.* in the order of the hosts")
class Shuffling(rlharness.Deployment):
    def receive(self):
        return self.answers[::-1]


for kind in KINDS:
    globals()[KINDS[kind].hook] = rlharness.hookimpl(lambda plugins=PLUGINS[kind]: plugins)
