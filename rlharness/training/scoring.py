"""Scores a stored run or a model file."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rlharness.config.compose import compose
from rlharness.config.exports import format_of, parse_exports
from rlharness.config.overrides import applied, split
from rlharness.config.schema import Config, parse_config
from rlharness.core import tree
from rlharness.core.card import WITHHELD, Card
from rlharness.core.errors import InputError
from rlharness.core.kinds import OWN
from rlharness.core.registry import Registry
from rlharness.core.streams import preserved_globals
from rlharness.export import checksums
from rlharness.runs import checkpoints, record
from rlharness.runs.folder import RunFolder
from rlharness.runs.task import read_tasks
from rlharness.serving.files import opening, read_card
from rlharness.training.actors.actor import Actor
from rlharness.training.assembly import build_arena, build_evaluator
from rlharness.training.file_player import FilePlayer
from rlharness.training.stored import Checkpoint, choose_step, stored_config, warn_of_other_classes
from rlharness.training.video import FilmedActor, filming

SECTIONS = ("seed", "env", "eval", "plugins")  # of a config, which say what a file is scored on


def score_of(
    path: Path,
    registry: Registry,
    episodes: int | None,
    which: Checkpoint,
    overrides: Sequence[str],
    video: Path | None = None,
) -> dict[str, Any]:
    with preserved_globals(), filming(video) if video else nullcontext() as film:
        new_actor = partial(FilmedActor, film) if film else Actor
        if path.is_file():
            if which != "last":
                raise InputError(f"{path} is a model file, which has no checkpoints.")
            return score_file(path, registry, episodes, overrides, new_actor)
        if not path.exists():
            raise InputError(f"{path} is not a run folder or a model file: it does not exist.")
        folder = RunFolder.open(path)
        for other in (it for it in overrides if not split(it)[1].startswith("eval.env.")):
            raise InputError(
                f"a run is scored as it was set up, but for eval.env.*. For {other}, name its model file."
            )
        config = stored_config(folder, registry, overrides).with_episodes(episodes)
        step = choose_step(folder, config, which)
        warn_of_other_classes(folder, config)
        evaluator = build_evaluator(config, read_tasks(folder))
        evaluator = replace(evaluator, arena=replace(evaluator.arena, new_actor=new_actor))
        return evaluator.evaluate(checkpoints.load_algorithms(folder.checkpoint(step))).score | {"step": step}


def score_file(
    path: Path, registry: Registry, episodes: int | None, overrides: Sequence[str], new_actor: Any
) -> dict[str, Any]:
    card = read_card(path)
    if card.is_of_an_agent and not card.action:
        raise InputError(f"{path} returns {card.outputs[0].name}, not actions.")
    if card.policy:
        raise InputError(f"{path} is one of several policies of its game. Score its run instead.")
    config = config_for(path, card, registry, overrides).with_episodes(episodes)
    name = format_of(path.suffix, config.registry) or "onnx"
    (choice,) = parse_exports({"formats": [name]}, config.registry).exporters
    with opening(path):
        call = choice.cls(choice.options).load(path)
    fixed = next((size for size in card.inputs[0].shape[:1] if isinstance(size, int)), None)
    arena = replace(build_arena(config, fixed), new_actor=new_actor)
    return arena.play(lambda task: FilePlayer(card, call, task, arena.streams)).score | {"step": card.step}


def config_for(path: Path, card: Card, registry: Registry, overrides: Sequence[str]) -> Config:
    """The environment that the overrides name, or that of the run that lists the file, or its card's."""
    keys = [split(override)[1] for override in overrides]
    if unfit := [key for key in keys if key.partition(".")[0] not in SECTIONS]:
        raise InputError(f"{unfit[0]} has no effect on a model file. Only {', '.join(SECTIONS)} do.")
    known: dict[str, Any] = {"seed": card.seed or 0, "env": card.env_config}
    run, digest = RunFolder(path.parent.parent), checksums.read(path.parent).get(path.name)
    if run.manifest.exists() and digest == checksums.digest(path):
        known |= {key: it for key, it in record.read_config(run).items() if key in SECTIONS}
    if OWN in registry.names("env") and known["env"].get("name") != OWN:
        overrides, keys = [f"env={OWN}", *overrides], ["env"]
    if "env" in keys:
        return compose(["preset=none", f"seed={known['seed']}", *overrides], registry)
    if not known["env"]:
        raise InputError(
            f"{path} does not say what it was made for. Name the environment, as in env=CartPole-v1."
        )
    values = applied(compose(["preset=none"], registry).to_plain() | known, overrides)
    if secret := [key for key, it in tree.named(values["env"], "env").items() if WITHHELD in str(it)]:
        raise InputError(
            f"{path} leaves out text that may be private. Add {' '.join(f'{it}=...' for it in secret)}"
        )
    return parse_config(values, registry)
