"""Each loss against numbers that are worked out here, by hand or with torch.distributions."""

import copy
import math

import pytest
import torch
from torch import distributions

from rlharness.core import tree
from support import trainer_of

# Every network is one linear layer.
BARE = ("preset=none", "backend.compile=false", "agent.hidden=[]", "agent.normalize_obs=false")


def algorithm_of(*overrides):
    return trainer_of(*BARE, *overrides).algorithms[0].train()


def set_layer(network, weight, bias):
    with torch.no_grad():
        network[0].weight.copy_(torch.tensor(weight))
        network[0].bias.copy_(torch.tensor(bias))


def side(obs, **more):
    flags = torch.zeros(1, len(obs), dtype=torch.bool)
    return {"obs": torch.tensor([obs]), "state": {}, "info": {}, "is_first": flags, "valid": ~flags} | {
        key: torch.tensor([value]) for key, value in more.items()
    }


def numbers(metrics):
    return tree.apply(lambda leaf: leaf.flatten().tolist() if leaf.ndim else leaf.item(), metrics)


def test_a2c():
    a2c = algorithm_of("algo=a2c", "env=chain", "algo.entropy_weight=0.1", "algo.max_grad_norm=null")
    set_layer(a2c.agent.policy, [[0.0] * 4] * 2, [0, math.log(3)])  # chances of 1/4 and 3/4
    set_layer(a2c.baseline.critic, [[1.0, 2, 0, 0]], [0.0])
    batch = side(
        [0, 1, 1], action=[0, 1, 0], advantage=[2.0, -1, 99], target=[2.0, 0, 99], valid=[True, True, False]
    )
    entropy = -(0.25 * math.log(0.25) + 0.75 * math.log(0.75))
    # Of the loss by the first logit, in each row. The second logit gets the opposite.
    logit = [0.5 * (it + 0.1 * 0.25 * (math.log(0.25) + entropy)) for it in (-2 * 0.75, -0.25)]
    value = [0.5 * (1 - 2), 0.5 * (2 - 0)]
    squares = sum(times * it**2 for times, rows in ((2, logit), (1, value)) for it in (*rows, sum(rows)))
    assert numbers(a2c.learn(batch)) == pytest.approx(
        {
            "policy_loss": -(2 * math.log(0.25) - math.log(0.75)) / 2,
            "value_loss": (1 + 4) / 2,
            "entropy": entropy,
            "grad_norm": math.sqrt(squares),
        },
        rel=1e-5,
    )


def dqn_and_batch(*overrides):
    """The network gives [1, 2] in state 0, and [5, 3] in state 1, where its target gives [4, 10]."""
    dqn = algorithm_of("algo=dqn", "env=chain", *overrides)
    set_layer(dqn.agent.policy, [[1.0, 5, 0, 0], [2, 3, 0, 0]], [0.0, 0])
    set_layer(dqn.target.network.policy, [[0.0, 4, 0, 0], [0, 10, 0, 0]], [0.0, 0])
    batch = side([0, 0], action=[0, 1], reward=[1.0, 1.5], discount=[0.5, 0], weight=[0.5, 1])
    return dqn, batch | {"next": side([1, 1])}


@pytest.mark.parametrize(
    ("double", "mask", "future"),
    [(False, [1, 1], 10), (True, [1, 1], 4), (False, [1, 0], 4), (True, [0, 1], 10), (True, [0, 0], 0)],
)
def test_dqn(double, mask, future):
    dqn, batch = dqn_and_batch(f"algo.double={double}")
    batch["next"]["action_mask"] = torch.tensor([[mask, mask]]).bool()
    metrics, gap = numbers(dqn.learn(batch)), 0.5 * future
    assert metrics["error"] == [-gap, 0.5]
    assert metrics["loss"] == pytest.approx((0.5 * max(0, gap - 0.5) + 0.5 * 0.5**2) / 2)


def test_the_dqn_target_moves_only_when_it_is_due():
    dqn, batch = dqn_and_batch("algo.target_every=2", "algo.tau=0.25", "algo.lr=1e-9")
    seen = [dqn.learn(batch) and dqn.target.network.policy[0].weight[1, 1].item() for _ in range(4)]
    assert seen == pytest.approx([10, 8.25, 8.25, 6.9375])


def test_a_dueling_head_centres_the_legal_advantages_on_the_value():
    agent = algorithm_of("algo=dqn", "env=match", "algo.dueling=true").agent
    set_layer(agent.policy, [[0.0] * 3] * 4, [1.0, 2, 6, 10])
    values = agent.unroll(side([0, 0], action_mask=[[True] * 3, [True, False, True]]))
    assert values[0].tolist() == [[8, 9, 13], [7.5, -1e9, 12.5]]


def with_critics(algorithm, target):
    """Q = obs + 2 action and 3 obs - action. The targets are 1 + action and 2 action - 0.25."""
    for critics, layers in (
        (algorithm.critics, [[1, 2, 0], [3, -1, 0]]),
        (target, [[0, 1, 1], [0, 2, -0.25]]),
    ):
        for critic, (*weight, bias) in zip(critics.each, layers, strict=False):
            set_layer(critic, [[float(it) for it in weight]], [float(bias)])
    return side([[0.5], [-1.0]], action=[[0.25], [0.5]], reward=[1.0, -2], discount=[0.9, 0], weight=[1, 0.5])


@pytest.mark.parametrize(
    ("algo", "future", "values"),
    [("ddpg", 1 + math.tanh(1), [[1, 0]]), ("td3", 2 * 1 - 0.25, [[1, 0], [1.25, -3.5]])],
)
def test_ddpg_and_td3(algo, future, values):
    """TD3's noise of 0.2 × 9 is cut to 0.5, and the action then to 1."""
    td3 = algorithm_of(f"algo={algo}", "env=aim", "algo.delay=1", "algo.lr=1e-9", "algo.tau=0.5")
    set_layer(td3.agent.policy, [[1.0]], [0.0])
    set_layer(td3.target_agent.network.policy, [[2.0]], [0.0])
    batch = with_critics(td3, td3.target_critics.network)
    metrics = numbers(td3.learn(batch | {"next": side([[0.5], [0.0]]), "noise": torch.full((1, 2, 1), 9.0)}))

    errors = torch.tensor(values) - torch.tensor([1 + 0.9 * future, -2])
    assert metrics["critic_loss"] == pytest.approx((errors.square() * torch.tensor([1, 0.5])).mean().item())
    assert metrics["error"] == pytest.approx(errors.abs().mean(0).tolist())
    assert metrics["actor_loss"] == pytest.approx(-(0.5 + 2 * math.tanh(0.5) - 1 - 2 * math.tanh(1)) / 2)
    assert td3.target_agent.network.policy[0].weight.item() == pytest.approx(1.5)
    assert td3.target_critics.network.each[0][0].weight[0].tolist() == pytest.approx([0.5, 1.5])


def test_td3_clips_the_noise_of_its_target():
    td3 = algorithm_of("algo=td3", "env=aim", "algo.lr=1e-9")
    set_layer(td3.target_agent.network.policy, [[0.0]], [0.0])
    batch = with_critics(td3, td3.target_critics.network) | {"discount": torch.ones(1, 2)}
    error = td3.learn(batch | {"next": side([[0.0], [0.0]]), "noise": torch.tensor([[[-9.0], [1]]])})["error"]
    targets = torch.tensor([1 + 2 * -0.5 - 0.25, -2 + 2 * 0.2 - 0.25])
    torch.testing.assert_close(error[0], (torch.tensor([[1, 0], [1.25, -3.5]]) - targets).abs().mean(0))


def test_td3_steps_its_critics_at_train_every_and_its_actor_less_often():
    trainer = trainer_of(
        "algo=td3", "env=aim", *BARE, "algo.delay=3", "algo.learning_starts=4", "algo.rollout_steps=8"
    )
    trainer.iterate()  # 64 steps
    td3 = trainer.algorithms[0]
    steps = [math.log(1 - it.square_weight, 0.999) for it in (td3.critic_optimizer, td3.actor_optimizer)]
    assert steps == pytest.approx([60, 20], abs=0.1)


@pytest.mark.parametrize(("target_entropy", "move"), [(-5, -1), (5, 1)])
def test_sac(target_entropy, move):
    settings = ("algo.temperature=0.3", f"algo.target_entropy={target_entropy}", "algo.lr=1e-6")
    sac = algorithm_of("algo=sac", "env=aim", *settings)
    set_layer(sac.agent.policy, [[1.0], [0]], [0.0, -1])
    noise = {"now": torch.tensor([[[0.3], [-2]]]), "next": torch.tensor([[[1.5], [0]]])}
    batch = with_critics(sac, sac.target.network) | {"next": side([[0.2], [0.0]]), "noise": noise}
    before = sac.log_temperature.item()
    metrics = numbers(sac.learn(batch))

    def act(obs, noise):
        normal = distributions.Normal(obs.flatten(), math.exp(-1))
        action = (normal.mean + normal.stddev * noise.flatten()).tanh()
        return action, distributions.TransformedDistribution(normal, distributions.TanhTransform()).log_prob(
            action
        )

    action, log_prob = act(batch["next"]["obs"], noise["next"])
    target = torch.tensor([1 + 0.9 * (2 * action[0] - 0.25 - 0.3 * log_prob[0]), -2])
    errors = torch.tensor([[1, 0], [1.25, -3.5]]) - target
    (action, log_prob), obs = act(batch["obs"], noise["now"]), batch["obs"].flatten()
    wanted = {
        "critic_loss": (errors.square() * torch.tensor([1, 0.5])).mean(),
        "actor_loss": (0.3 * log_prob - torch.minimum(obs + 2 * action, 3 * obs - action)).mean(),
        "entropy": -log_prob.mean(),
        "temperature": torch.tensor(0.3),
    }
    assert metrics.pop("error") == pytest.approx(errors.abs().mean(0).tolist(), rel=1e-4)
    assert metrics == pytest.approx(numbers(wanted), rel=1e-4)
    assert (sac.log_temperature.item() - before) / 1e-6 == pytest.approx(move, rel=0.1)


@pytest.mark.parametrize("algo", ["sac", "td3"])
def test_only_the_critics_train_the_encoder(algo):
    task = ("env=gym_toys:Toy-v0", "env.kwargs={obs:image,action:scalar}", "algo.batch_size=8")
    trainer = trainer_of(f"algo={algo}", *BARE, *task, "algo.learning_starts=60", "agent.channels=[2]")
    algorithm, before = trainer.algorithms[0], copy.deepcopy(trainer.algorithms[0].agent)
    encoder = set(algorithm.agent.encoder.parameters())
    assert encoder <= set(algorithm.critic_optimizer.trained) - set(algorithm.actor_optimizer.trained)
    trainer.iterate()
    assert not any(map(torch.equal, before.parameters(), algorithm.agent.parameters()))
