"""What a config holds, and its plain form, which is what config.yaml stores."""

import dataclasses
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from rlharness.config import other_names
from rlharness.config.exports import ExportConfig, Exports, parse_exports
from rlharness.config.loggers import parse_loggers
from rlharness.core.algorithm import Algorithm
from rlharness.core.errors import InputError, suggest
from rlharness.core.hooks import Choice
from rlharness.core.kinds import GROUPS, KINDS, kind_called
from rlharness.core.options import document, option, parse, parse_value, plugin_kinds, to_plain
from rlharness.core.registry import Registry

LOCAL = {"name": "local"}


@dataclass(frozen=True)
class CheckpointConfig:
    every: int | None = option(
        None, at_least=0, help="Steps between saves. null: about every ten seconds. 0: at the end only."
    )
    keep: int = option(3, at_least=1, help="How many of the newest checkpoints stay, beside the best.")


@dataclass(frozen=True)
class EvalConfig:
    every: int = option(0, at_least=0, help="Steps between evaluations. 0: at the end only.")
    episodes: int = option(20, at_least=1, help="Episodes in one evaluation.")
    max_steps: int = option(
        30_000, at_least=1, help="Cut episodes here, if the environment has no time limit."
    )
    env: dict[str, Any] = option({}, help="What differs from env: eval.env=NAME, or eval.env.OPTION=VALUE.")


@dataclass(frozen=True)
class FingerprintConfig:
    every: int = option(20, at_least=1, help="Iterations between two lines of fingerprints.jsonl.")


@dataclass(frozen=True)
class ActorConfig:
    envs: Literal["split", "own"] = option(
        "split", help="split: the actors share env.num_envs out. own: each has that many."
    )
    epsilon: tuple[float, ...] = option(
        (), at_least=0, at_most=1, help="Each actor's share of random actions, beside its other exploration."
    )
    greedy: tuple[bool, ...] = option((), help="Whether each actor drops the algorithm's own exploration.")


@dataclass(frozen=True)
class RunConfig:
    seed: int = option(0, at_least=0, help="The root of every random stream.")
    total_steps: int = option(
        100_000, at_least=1, help="Stop at the first iteration that ends at or past this."
    )
    schedule_steps: int | None = option(None, at_least=1, help="Where schedules end. null: at total_steps.")
    actors: int = option(1, at_least=1, at_most=4096, help="How many actors collect for the learner.")
    run_dir: str | None = option(None, help="The run's folder. null: a new one in outputs/.")
    init_from: str | None = option(None, help="Start from the weights of a run, a checkpoint or agent.save.")
    debug: bool = option(False, help="Check all that passes between components. It changes no bit.")
    plugins: tuple[str, ...] = option((), help="Modules on the import path that hold more plugins.")
    actor: ActorConfig = field(default_factory=ActorConfig)
    checkpoint: CheckpointConfig = field(default_factory=CheckpointConfig)
    eval: EvalConfig = field(default_factory=EvalConfig)
    fingerprint: FingerprintConfig = field(default_factory=FingerprintConfig)

    def __post_init__(self) -> None:
        object.__setattr__(self, "plugins", tuple(name.removesuffix(".py") for name in self.plugins))
        for key in ("epsilon", "greedy"):
            if (count := len(getattr(self.actor, key))) not in (0, 1, self.actors):
                raise InputError(
                    f"actor.{key} has {count} values. Give one, or one for each of actors={self.actors}."
                )


@dataclass(frozen=True)
class Config:
    run: RunConfig
    algo: Choice
    env: Choice
    agent: Choice
    backend: Choice
    deploy: Choice
    eval_env: Choice
    export: Exports
    loggers: tuple[Choice, ...]
    registry: Registry = field(compare=False, repr=False)  # with the modules that `run.plugins` names

    @property
    def schedule_steps(self) -> int:
        return self.run.schedule_steps or self.run.total_steps

    @property
    def pool_size(self) -> int:
        """How many environments all the actors have together."""
        return self.env.options.num_envs * (self.run.actors if self.run.actor.envs == "own" else 1)

    @property
    def worker_count(self) -> int:
        return self.deploy.cls.worker_count(self.deploy.options, self.run.actors)

    @property
    def choices(self) -> dict[str, Choice]:
        return {kind: getattr(self, kind) for kind in GROUPS}

    @property
    def plugins(self) -> list[Choice]:
        """All that the run uses."""
        outer = [*self.choices.values(), self.eval_env]
        inner = [getattr(it.options, name) for it in outer for name in plugin_kinds(it.options)]
        return [*outer, *inner, *self.export.exporters, *self.loggers]

    def with_run(self, **changes: Any) -> "Config":
        return dataclasses.replace(self, run=dataclasses.replace(self.run, **changes))

    def with_options(self, kind: str, **changes: Any) -> "Config":
        choice = getattr(self, kind)
        changed: dict[str, Any] = {kind: Choice(choice.entry, dataclasses.replace(choice.options, **changes))}
        return dataclasses.replace(self, **changed)

    def with_one_actor(self) -> "Config":
        return self.with_run(actors=1, actor=ActorConfig())

    def with_episodes(self, episodes: int | None) -> "Config":
        if episodes is None:
            return self
        episodes = parse_value(int, episodes, "episodes", {"at least": 1})
        return self.with_run(eval=dataclasses.replace(self.run.eval, episodes=episodes))

    def to_plain(self) -> dict[str, Any]:
        plugins = {kind: to_plain(it) for kind, it in self.choices.items()}
        loggers = {it.name: to_plain(it.options) for it in self.loggers}
        return to_plain(self.run) | {"export": self.export.to_plain(), "logger": loggers} | plugins

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.to_plain(), sort_keys=False, allow_unicode=True)

    def digests(self) -> dict[str, str]:
        """One for each section that the bits depend on, so that an edit of a stored config.yaml shows."""
        values = self.to_plain()
        values["env"].pop("workers", None)
        kinds = [kind for kind in GROUPS if not KINDS[kind].is_neutral]
        sections = "seed", "schedule_steps", "actors", "actor", *kinds
        texts = {name: yaml.safe_dump(values[name]) for name in sections}
        return {name: hashlib.sha256(text.encode()).hexdigest()[:12] for name, text in texts.items()}


def common_options() -> list[dict[str, Any]]:
    """Those that belong to no plugin."""
    return document(RunConfig()) + document(ExportConfig(), "export.")


def parse_config(values: Mapping[str, Any], registry: Registry) -> Config:
    registry = registry.with_modules(parse(RunConfig, {"plugins": values.get("plugins", ())}).plugins)
    values = {"deploy": LOCAL, **values}
    choices = {kind: parse_choice(kind, kind, values.get(kind), registry) for kind in GROUPS}
    known = [*(row["key"] for row in common_options()), "logger"]
    known += [
        f"export.{key}" for key in parse_exports({}, registry).to_plain() if f"export.{key}" not in known
    ]
    known += [row["key"] for kind in GROUPS for row in document(choices[kind].options, f"{kind}.")]
    sections = {key.partition(".")[0] for key in known}
    for key in values.keys() - sections - set(GROUPS):
        if key == "preset":
            raise InputError('the file of a preset must begin with the line "# @package _global_".')
        longer = " or ".join(full for full in known if full.endswith(f".{key}"))
        if meant := (kind if (kind := kind_called(str(key))) in (*GROUPS, "logger") else longer):
            raise InputError(f"{key} is not an option. Did you mean {meant}?")
        raise InputError(f"{key} is not an option. {suggest(str(key), [*sections, *known, 'preset'])}")
    run = parse(RunConfig, {key: values[key] for key in values if key in RunConfig.__dataclass_fields__})
    eval_env = run.eval.env if "name" in run.eval.env else merged(values["env"], run.eval.env)
    choices["eval_env"] = parse_choice("env", "eval.env", eval_env, registry)
    exports = parse_exports(values.get("export", {}), registry)
    loggers = parse_loggers(values.get("logger"), registry)
    config = Config(run, **choices, export=exports, loggers=loggers, registry=registry)
    if config.pool_size < run.actors:
        raise InputError(
            f"actors={run.actors} cannot share env.num_envs={config.pool_size} out. Raise that, or give each "
            "actor so many with actor.envs=own."
        )
    usual = Algorithm.agent_defaults | config.algo.cls.agent_defaults
    given = vars(config.agent.options)
    return config.with_options("agent", **{key: usual[key] for key in usual if given.get(key, ()) is None})


def parse_choice(kind: str, section: str, values: Any, registry: Registry) -> Choice:
    values = {"name": values} if isinstance(values, str) and kind not in GROUPS else values
    if not isinstance(values, Mapping) or "name" not in values:
        example = f"{section}: {{name: {registry.names(kind)[0]}}}"
        raise InputError(f"{section} must be a section that names its plugin, as in {example}.")
    entry = registry.find(kind, str(values["name"]), section)
    options = {key: value for key, value in values.items() if key != "name"}
    for key in options.keys() - entry.plugin.config.__dataclass_fields__.keys():
        described = {row["key"]: row["help"] for row in document(entry.plugin.config())}
        for ours in filter(described.__contains__, other_names.OURS.get(key, "").split()):
            raise InputError(f"{section}.{key} is not an option. See {section}.{ours}: {described[ours]}")
        for other in registry.of_kind(kind):
            if key in other.plugin.config.__dataclass_fields__:
                owner = f"{section}={other.plugin.name}"
                raise InputError(f"{section}.{key} is not an option of {entry.plugin.name}, but of {owner}.")
    parsed = parse(entry.plugin.config, options, section, entry.plugin.name)
    inner = {
        key: parse_choice(its_kind, f"{section}.{key}", getattr(parsed, key), registry)
        for key, its_kind in plugin_kinds(parsed).items()
    }
    return Choice(entry, dataclasses.replace(parsed, **inner))


def merged(base: Any, changes: Any) -> Any:
    if isinstance(base, Mapping) and isinstance(changes, Mapping):
        return {**base, **{key: merged(base.get(key), value) for key, value in changes.items()}}
    return changes
