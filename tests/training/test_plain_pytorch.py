"""An algorithm that knows nothing of saving."""

import collections
import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler

import rlharness
from rlharness.scaffold.algo import ExampleAlgorithm, ExampleConfig
from support import KEEP_ALL, TINY, crashed

JOB = (*TINY, *KEEP_ALL, "total_steps=448", "export.formats=[]")
SCHEDULERS = {
    "lambda": lambda it: lr_scheduler.LambdaLR(it, lambda step: 1 / (1 + step)),
    "one cycle": lambda it: lr_scheduler.OneCycleLR(it, 0.01, total_steps=10),
    "steps": lambda it: lr_scheduler.MultiStepLR(it, [1, 4]),
    "restarts": lambda it: lr_scheduler.CosineAnnealingWarmRestarts(it, 2),
}


def expect_an_exact_resume(algo):
    run = rlharness.train(*JOB, algo=algo)
    assert (
        rlharness.resume(crashed(run, "copy", 192), algo=algo).result["fingerprint"]
        == run.result["fingerprint"]
    )


@pytest.mark.parametrize("name", SCHEDULERS)
def test_a_scheduler_resumes(name):
    class Scheduled(ExampleAlgorithm):
        def __init__(self, config: ExampleConfig, agent, task):
            super().__init__(config, agent, task)
            self.scheduler = SCHEDULERS[name](self.optimizer)

        def learn(self, batch):
            metrics = super().learn(batch)
            self.scheduler.step()
            return metrics

    expect_an_exact_resume(Scheduled)


@pytest.mark.parametrize("sparse", [False, True])
def test_gradients_that_add_up_over_iterations_resume(sparse):
    class Accumulating(ExampleAlgorithm):
        def __init__(self, config: ExampleConfig, agent, task):
            super().__init__(config, agent, task)
            self.bonus, self.calls = torch.nn.Embedding(2, 1, sparse=sparse), 0
            self.optimizer = torch.optim.SGD(self.parameters(), 0.01, momentum=0.5)

        def learn(self, batch):
            log_prob = self.agent.head.log_prob(self.agent.unroll(batch), batch["action"])
            (log_prob * self.bonus(batch["action"])[..., 0]).mean().backward()
            self.calls += 1
            if self.calls % 2 == 0:
                self.optimizer.step()
                self.optimizer.zero_grad()
            return {}

    expect_an_exact_resume(Accumulating)


def test_a_run_starts_from_its_weights():
    first = rlharness.train(*JOB, algo=ExampleAlgorithm)
    parts = rlharness.build(*JOB, f"init_from={first.dir}", algo=ExampleAlgorithm)
    trained = rlharness.load(first, algo=ExampleAlgorithm)
    assert all(map(torch.equal, parts.agent.parameters(), trained.parameters()))


Step = collections.namedtuple("Step", "loss calls")


class Mean:
    def __init__(self):
        self.value, self.device, self.inner = np.zeros(1), torch.device("cpu"), SimpleNamespace(calls=0)

    def __call__(self):
        return self.value[0]


def test_helpers_containers_and_frozen_weights_resume():
    class Keeping(ExampleAlgorithm):
        def __init__(self, config: ExampleConfig, agent, task):
            super().__init__(config, agent.requires_grad_(False), task)
            self.mean, self.steps = Mean(), collections.deque([Step(0.0, 0)], 3)
            self.counts, self.lists = collections.Counter(), collections.defaultdict(list)
            self.table = collections.defaultdict(lambda: collections.defaultdict(float))
            self.views = SimpleNamespace(weights=list(self.critic.parameters()))
            self.by_name = collections.OrderedDict(self.critic.named_parameters())

        def learn(self, batch):
            self.mean.inner.calls += 1
            if self.mean.inner.calls == 2:
                self.agent.requires_grad_(True)
            past = self.mean() + self.steps[0].loss + self.counts["a"] + len(self.lists["a"])
            self.table["a"][self.mean.inner.calls % 5] += 1
            past += sum(self.table["a"].values())
            assert isinstance(self.steps[0], Step)
            assert self.views.weights[0] is self.by_name["0.weight"] is self.critic[0].weight
            metrics = super().learn(batch | {"target": batch["target"] + past + self.mean.inner.calls})
            self.mean.value += 0.1
            self.steps.append(Step(metrics["policy_loss"], 1))
            self.counts["a"] += 1
            self.lists["a"].append(1)
            return metrics

    expect_an_exact_resume(Keeping)


@pytest.mark.parametrize(
    "grow",
    [
        lambda self: setattr(self, "best", copy.deepcopy(self.agent)),
        lambda self: setattr(self, "other", torch.optim.SGD(self.parameters())),
        lambda self: self.optimizer.add_param_group({"params": [torch.zeros(1, requires_grad=True)]}),
    ],
)
def test_what_is_made_too_late_fails_the_restore_check_but_costs_no_model(grow):
    class Growing(ExampleAlgorithm):
        def learn(self, batch):
            grow(self)
            return super().learn(batch)

    with pytest.raises(rlharness.RunError, match=r"the restore check did not pass.*in __init__"):
        rlharness.train(*TINY, "run_dir=run", "export.formats=onnx", algo=Growing)
    assert rlharness.evaluate("run", algo=Growing) == rlharness.evaluate("run/export/policy.onnx")
