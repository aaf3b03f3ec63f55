"""What the harness relies on in each kind of plugin, beyond the shapes that `debug=true` checks."""

import copy

import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlharness.backends.recording import copies
from rlharness.blocks.own_encoder import expect_registered
from rlharness.config.schema import Config
from rlharness.core import settings, tree
from rlharness.core.algorithm import Replay
from rlharness.core.errors import InputError, RunError
from rlharness.core.modules import dotted
from rlharness.core.spaces import Layout
from rlharness.core.tree import Batch, Tree
from rlharness.testing.inventory import differing, inventory, names
from rlharness.testing.subject import EPISODE, Subject, expect, first_actor, live, train
from rlharness.training.actors.player import Habits
from rlharness.training.components import build_backend
from rlharness.training.learner import AGENT_INPUTS
from rlharness.training.trainer import Trainer

WARM_UP = 100  # iterations, in which an algorithm may train only its critics


def debugged(subject: Subject) -> None:
    for config in subject.trials:
        with live(config.with_run(debug=True)) as trainer:
            train(trainer, 2)


def equal(a: Tree, b: Tree) -> bool:
    return all(map(torch.equal, tree.leaves(a), tree.leaves(b)))


def close(a: Tree, b: Tree) -> bool:
    return all(tree.leaves(tree.apply(lambda x, y: torch.allclose(x, y, 1e-4, 1e-6), a, b)))


def algorithm(subject: Subject) -> None:
    debugged(subject)
    config = subject.trials[0]
    with live(config) as trainer:
        before = copies(weights := dict(trainer.learners[0].algorithm.agent.named_parameters()))
        while weights and equal(before, weights):
            expect(
                trainer.iteration < WARM_UP or not trainer.has_learned,
                f"in {WARM_UP} iterations, learn changes none of the agent's weights. Give them to the "
                "optimiser, and call its step.",
            )
            train(trainer, 1)
    if not isinstance(trainer.plan, Replay):  # a buffer holds valid rows only
        expect(
            close(learned_beside(config, padding=0), learned_beside(config, padding=1)),
            "learn depends on rows where valid is false, which only fill a batch up. Take each mean with "
            'blocks.masked_mean(value, batch["valid"]).',
        )


def learned_beside(config: Config, padding: int) -> dict[str, Tensor]:
    """The weights after some steps on a batch whose second half is not valid, and has shifted targets."""
    with live(config) as trainer:
        learner, rollout, generator = (
            trainer.learners[0],
            trainer.collect()[0],
            first_actor(trainer).draw("learn", 0),
        )
        group = next(learner.groups(learner.take_in(rollout, generator), generator))
        batch = tree.first(learner.with_noise(group, generator))
        rows = torch.arange(size := batch["valid"].shape[1], device=generator.device)
        source = torch.where(rows < size / 2, rows, (rows + padding) % size)
        targets = {key: value for key, value in batch.items() if key not in AGENT_INPUTS}
        batch |= tree.apply(lambda leaf: leaf[:, source], targets) | {
            "valid": batch["valid"] & (rows < size / 2)
        }
        for _ in range(3):  # Adam's first step shows only the signs of a gradient
            learner.algorithm.train().learn(batch)
        return dict(learner.algorithm.named_parameters())


def agent(subject: Subject) -> None:
    with live(subject.trials[0]) as trainer, torch.no_grad():
        module, rollout = trainer.learners[0].algorithm.agent, trainer.collect()[0]
        try:
            expect_registered(module)
        except InputError as error:
            raise RunError(str(error)) from error

        def answer(step: Batch) -> Batch:
            params, state = module(
                *(step[key] for key in ("obs", "state", "is_first", "info")), step.get("action_mask")
            )
            return {"params": params, "state": state}

        now, other = (tree.apply(lambda leaf, t=t: leaf[t], rollout) for t in (-1, 0))
        held, first = inventory(module), answer(now)
        changed = names(differing(held, inventory(module)))
        cause = f"a call changes {changed}" if changed else "it draws random numbers"
        expect(
            equal(first, answer(now)),
            f"in eval mode it answers one input in two ways, as {cause}. Keep memory in the state, learn "
            "statistics in update_normalizers, and leave chance to the head.",
        )
        is_kept = torch.arange(len(now["valid"]), device=now["valid"].device) == 0
        expect(
            close(tree.first(first), tree.first(answer(tree.where(is_kept, now, other)))),
            "its answer for one row depends on the other rows. Take no mean or norm over the batch axis.",
        )
    debugged(subject)


def environment(subject: Subject) -> None:
    debugged(subject)
    with live(subject.trials[0]) as trainer:
        if (task := trainer.learners[0].task).players:
            return  # the adapter sees to the rest
        rollout = played(trainer, restart=True)
        waited = played(trainer, restart=False)
    limit, done = (
        subject.trials[0].env.options.max_episode_steps,
        rollout["terminated"] | rollout["truncated"],
    )
    obs, next_obs = rollout["obs"], rollout["next_obs"]
    expect(rollout["valid"].all(), "with restart, valid must always be true.")
    expect(
        task.time_limit == limit and done.unfold(0, limit, 1).any(-1).all(),
        f"it must truncate at config.max_episode_steps={limit}, and give that as task.time_limit.",
    )
    expect(
        torch.equal(rollout["is_first"], torch.cat([torch.ones_like(done[:1]), done[:-1]])),
        "is_first must be true after a reset and after an episode's end, and nowhere else.",
    )

    def follows(rows: Tensor) -> bool:
        pairs = zip(tree.leaves(obs), tree.leaves(next_obs), strict=True)
        return all(torch.equal(later[1:][rows[:-1]], earlier[:-1][rows[:-1]]) for later, earlier in pairs)

    expect(follows(~done), "within an episode, the next obs must be the next_obs of the step before.")
    starts_vary = any(len(leaf[rollout["is_first"]].unique(dim=0)) > 3 for leaf in tree.leaves(obs))
    expect(
        not (starts_vary and follows(done)),
        "where an episode ends, next_obs is the start of the next one. It must be the true last observation.",
    )
    expect_within_space(Layout(task.observation_space, "obs"), obs, next_obs)

    ends = (waited["terminated"] | waited["truncated"]).long()
    is_over = ends.cumsum(0) - ends > 0
    expect(
        torch.equal(waited["valid"], ~is_over)
        and not (ends[is_over].any() or waited["reward"][is_over].any()),
        "without restart, a row whose episode has ended must have no reward, and valid, terminated and "
        "truncated all false.",
    )


def played(trainer: Trainer, restart: bool) -> Batch:
    actor, generator = first_actor(trainer).actor, first_actor(trainer).draw("contract", 0)
    shape = 3 * max(EPISODE, actor.env.task.time_limit or 0), actor.env.task.num_envs
    noise = {
        "policy": actor.player.noise(shape, generator, Habits()),
        "env": actor.env.noise(shape, generator),
    }
    actor.reset(generator, restart)
    trainer.algorithms.eval()
    with torch.no_grad():
        steps = [(step := actor.step(one), copy.deepcopy(step)) for one in tree.unbind(noise)]
    for kept, original in steps:
        for key in (key for key in kept if not equal(kept[key], original[key])):
            raise RunError(f"it writes to the {key} that it has returned. Return a clone.")
    return tree.join([kept for kept, _ in steps])


def expect_within_space(layout: Layout, *observations: Tree) -> None:
    for obs in observations:
        for leaf, values in zip(layout.leaves, layout.ordered(obs), strict=True):
            if isinstance(space := leaf.space, spaces.Box):
                seen = values.numpy(force=True)
                slack = 1e-6 * abs(seen)  # for float64 that became float32
                outside = seen[(seen + slack < space.low) | (seen - slack > space.high)]
                expect(
                    not outside.size,
                    f"{dotted('obs', *leaf.path)} holds {outside[:1].tolist()}, outside {space}. Widen that.",
                )


class Tally(nn.Module):
    total: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.tensor(0))

    def append(self, inputs: Batch) -> Batch:
        return {"total": self.total.mul_(10).add_(inputs["digit"]).clone()}


def backend(subject: Subject) -> None:
    config = subject.trials[0]
    built = build_backend(config)
    with settings.preserved_settings():
        settings.THREADS.put(threads := config.backend.options.threads + 1)
        with built.activated():
            expect(
                settings.THREADS.get() == threads - 1,
                "activated does not apply backend.threads. Enter super().activated() in it.",
            )
            tally, digits = Tally().to(built.device), torch.arange(1, 5, device=built.device)
            once = built.once(tally.append)({"digit": digits[0]})["total"].tolist()
            expect(
                once == 1, "once must return a function that calls the step one time, and gives its result."
            )
            expect(
                built.repeat(tally.append)({"digit": digits[1:]})["total"].tolist() == [12, 123, 1234],
                "repeat must call the step on each index of the first axis in turn, and stack the results.",
            )
    debugged(subject)


def buffer(subject: Subject) -> None:
    choice, generator = subject.trials[0].algo.options.buffer, torch.Generator().manual_seed(0)
    built = choice.cls(choice.options, 10)
    for rows in torch.arange(45).split([3, 1, 7, 23, 11]):
        built.insert({"number": rows}, generator)
        held, offered = built.contents().get("number", rows[:0]).tolist(), int(rows[-1]) + 1
        expect(held, "it keeps no row. Have place return slots that are not -1.")
        expect(
            not built.keeps_newest or held == list(range(max(0, offered - 10), offered)),
            "it declares keeps_newest, but drops other rows than its oldest. Remove the declaration.",
        )
        sample = built.sample(6, generator, batches=2)
        expect(
            sample["slot"].shape == sample["weight"].shape == (2, 6) and (sample["weight"] >= 0).all(),
            "draw must return slots, and weights of at least 0, both in the shape that it is given.",
        )
        built.prioritize(sample["slot"], torch.randn(2, 6, generator=generator))
    debugged(subject)
