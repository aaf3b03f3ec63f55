"""Checks that compare the bits of two trainings in this process."""

import copy
import random
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import SkipTest

import numpy as np
import torch
from torch import nn

from rlharness.backends.guards import expect_agreement
from rlharness.backends.recording import copies
from rlharness.config.schema import LOCAL, Config, parse_config
from rlharness.config.settle import settle
from rlharness.core import tree
from rlharness.core.errors import InputError, ReplayError, RunError
from rlharness.core.modules import registered
from rlharness.environments.gym import GymBatch
from rlharness.runs import checkpoints, state
from rlharness.runs.comparison import differing_parts
from rlharness.runs.fingerprints import digest
from rlharness.runs.logs import Line
from rlharness.testing.inventory import Inventory, differing, inventory, names, plugins_of
from rlharness.testing.subject import EPISODE, Subject, expect, first_actor, live, train
from rlharness.training.components import build_algorithm
from rlharness.training.trainer import Trainer

ITERATIONS = 4
SEED_IT = "Seed it from a global generator, as in np.random.default_rng(np.random.randint(2**31))"
SEED_IT += ", or in a Gymnasium environment use self.np_random after super().reset(seed=seed)."


class Stretch(NamedTuple):
    before: Inventory
    after: Inventory
    fingerprints: Line


def stretch(trainer: Trainer) -> Stretch:
    before = inventory(*plugins_of(trainer))
    train(trainer, ITERATIONS)
    return Stretch(before, inventory(*plugins_of(trainer)), trainer.fingerprints())


def from_the_start(config: Config) -> Stretch:
    with live(config) as trainer:
        return stretch(trainer)


def repeat(config: Config) -> None:
    """The same seed gives the same bits."""
    first, second = from_the_start(config), from_the_start(config)
    if not (parts := differing_parts(first.fingerprints, second.fingerprints)):
        return
    fault, apart = (
        f"two runs with one seed differ in {', '.join(parts)}.",
        differing(first.before, second.before),
    )
    if unseeded := names({path: item for path, item in apart.items() if item.is_generator}):
        raise RunError(f"{fault} The seed does not decide {unseeded}. {SEED_IT}")
    if shared := names({path: item for path, item in apart.items() if item.is_suspect_only} or apart):
        raise RunError(
            f"{fault} They already start with other values in {shared}. Keep state on self, and let neither "
            "the clock nor an earlier run decide it."
        )
    raise RunError(
        f"{fault} Look for the clock, a file, threads, or a generator that is made without a seed."
    )


def seed(config: Config) -> None:
    """Another seed gives other bits, from every source of chance."""
    configs = [config.with_run(seed=config.run.seed + offset) for offset in (0, 1)]
    a, b = map(from_the_start, configs)
    drawn = differing(a.before, a.after).keys() - differing(a.before, b.before)
    fixed = names({path: item for path, item in a.before.items() if item.is_generator and path in drawn})
    expect(not fixed, f"{fixed} gives the same numbers whatever the seed. {SEED_IT}")

    (our_globals, our_starts), (their_globals, their_starts) = map(chances, configs)
    for name in (name for name in our_globals if our_globals[name] == their_globals[name]):
        raise RunError(
            f"it calls {name} with a fixed seed. Remove the call: the harness seeds that generator."
        )
    rows = [list(zip(*pair, strict=False)) for pair in zip(our_starts, their_starts, strict=True)]
    expect(
        any(ours != theirs for row in rows for ours, theirs in row) or all(len(set(row)) < 3 for row in rows),
        "its episodes start in different ways, but in the same ones whatever the seed. Draw them from "
        "`noise`, or in a Gymnasium environment from self.np_random after super().reset(seed=seed).",
    )


def chances(config: Config) -> tuple[dict[str, float], list[list[str]]]:
    """A draw from each global generator once plugins have run, and how each row's episodes began."""

    def draws(when: str) -> dict[str, float]:
        return {
            f"torch.manual_seed {when}": torch.rand((), dtype=torch.float64).item(),
            f"np.random.seed {when}": np.random.rand(),
            f"random.seed {when}": random.random(),
        }

    with live(config) as trainer:
        build_algorithm(config, trainer.learners[0].task)
        drawn = draws("when it is built")
        train(trainer, 1)
        drawn |= draws("when it learns")
        trainer.algorithms.eval()
        post = first_actor(trainer)
        post.actor.reset(generator := post.draw("starts", 0), restart=True)
        rollout = post.actor.collect(4 * EPISODE, generator)[0]
    obs, opens = tree.leaves(rollout["obs"]), rollout["is_first"].T
    starts = [
        [digest("", [leaf[t, row] for leaf in obs]) for t in it.nonzero()] for row, it in enumerate(opens)
    ]
    return drawn, starts


def resume(config: Config) -> None:
    """New components that are given a checkpoint go on as the old ones do."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "checkpoint")
        with live(config) as trainer:
            early = stretch(trainer)
            checkpoints.save(state.capture(trainer), file)
            unbroken = stretch(trainer)
        with live(config) as trainer:
            try:
                state.adopt(trainer, checkpoints.load(file, trainer.backend.device))
            except ReplayError as error:
                kept = (
                    kept_across_resets(env) if isinstance(env := first_actor(trainer).env, GymBatch) else ""
                )
                raise RunError(
                    f"{error}" + f" After a reset, earlier episodes still show in {kept}." * bool(kept)
                ) from error
            resumed = stretch(trainer)

    lost = lost_between(early, resumed.before)
    parts = differing_parts(unbroken.fingerprints, resumed.fingerprints)
    if not parts:  # what is written anew before it is read need not be saved, and by now agrees again
        lasting = differing(unbroken.after, resumed.after)
        lost = {path: item for path, item in lost.items() if path in lasting and not item.is_suspect_only}
    expect(
        not lost,
        f"the checkpoint leaves out {names(lost)}. Keep state on self, in tensors, arrays, numbers and text, "
        "containers and simple objects of only those, or objects with state_dict and load_state_dict. Or "
        "else define get_extra_state and set_extra_state.",
    )
    expect(
        not parts,
        f"a resumed run differs in {', '.join(parts)}. Save the state that is kept outside of Python's "
        "attributes, with get_extra_state and set_extra_state.",
    )


def kept_across_resets(batch: GymBatch) -> str:
    """What two environments with other pasts differ in, after a reset with one seed."""
    ends = []
    for episodes in (1, 3):
        with batch.make() as env:
            for seed in range(episodes):
                env.reset(seed=seed)
                env.action_space.seed(seed)
                env.step(env.action_space.sample())
            env.reset(seed=0)
            env.action_space.seed(0)
            ends.append(inventory(env))
    return names(differing(*ends))


def lost_between(saved: Stretch, restored: Inventory) -> Inventory:
    """What training changed, and a restore did not bring back."""
    changed = differing(saved.before, saved.after)
    return {path: item for path, item in differing(saved.after, restored).items() if path in changed}


def deployed(subject: Subject) -> None:
    """Its workers give the bits of deploy=local, also when they are started again from a checkpoint."""
    config = subject.trials[0]
    local = parse_config(config.to_plain() | {"deploy": LOCAL}, config.registry)
    with live(local) as reference:
        saved = None
        for _ in range(2):
            train(reference, 2)
            with live(config) as trainer:
                if saved:
                    state.adopt(trainer, saved)
                train(trainer, 2)
                parts = differing_parts(reference.fingerprints(), trainer.fingerprints())
                saved = copy.deepcopy(state.capture(trainer))
            expect(
                not parts,
                f"a run differs from one with deploy=local in {', '.join(parts)}. Bring each host every one "
                "of its messages, once, and return the answers in the order of the hosts.",
            )


def compiled(subject: Subject) -> None:
    """Compiled steps do what eager ones do, but for rounding."""
    config = subject.trials[0].with_options("backend", compile=True)
    if subject.kind == "env" and not config.env.cls.compiles:
        raise SkipTest("it does not declare that it compiles")
    try:
        settle(config)
    except InputError as error:
        raise SkipTest(str(error).partition(": ")[2].partition(". Use")[0]) from error
    ends = []
    for mode in (subject.trials[0].with_options("backend", compile=False), config):
        with live(mode.with_run(schedule_steps=1000)) as trainer:
            whole = nn.ModuleList([trainer, first_actor(trainer).actor])
            before = copies(registered(whole))
            train(trainer, 3)
            ends.append(registered(whole))
    try:
        expect_agreement(ends[0], ends[1], before)
    except RunError as error:
        raise RunError(
            f"after a few iterations, {error}. A build keeps the Python values of its first call, so put "
            "each value that changes in a buffer, or remove `compiles = True`."
        ) from error
