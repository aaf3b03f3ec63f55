"""Composes a config with Hydra, from the plugins' defaults, conf/, a preset and the overrides."""

import copy
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlharness.config.library import BARE_PRESETS, CONF, Library
from rlharness.config.overrides import Rewriter, applied, key_of, quoted, with_inner
from rlharness.config.schema import Config, RunConfig, parse_config
from rlharness.core import tree
from rlharness.core.errors import InputError
from rlharness.core.hooks import Choice, Entry
from rlharness.core.kinds import GROUPS
from rlharness.core.options import parse, to_plain
from rlharness.core.registry import Registry


def compose(
    overrides: Sequence[str], registry: Registry, config_dir: Path | None = None, config_name: str = "config"
) -> Config:
    config_name = config_name.removesuffix(".yaml")
    try:
        primary = config_dir / f"{config_name}.yaml" if config_dir else None
        registry = with_named_modules(registry, overrides, primary)
        library = Library(registry, config_dir, config_name)
        with own_hydra(library.root, registry.entries):
            values = with_inner(resolved(merge(overrides, library)))
            config = parse_config(with_enough_envs(values, overrides), registry)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeError) as error:
        raise hydra_error(error) from error
    expect_loaded(config.run.plugins, config.registry)
    return config


def with_enough_envs(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """A default or a preset knows nothing of `actors`, so its env.num_envs grows to one for each."""
    run, env = (
        parse(RunConfig, {it: values[it] for it in ("actors", "actor") if it in values}),
        values.get("env"),
    )
    is_open = run.actor.envs == "split" and "env.num_envs" not in map(key_of, overrides)
    if is_open and isinstance(env, dict) and isinstance(env.get("num_envs"), int) and env["num_envs"] > 0:
        env["num_envs"] = max(env["num_envs"], run.actors)
    return values


def hydra_error(error: Exception) -> InputError:
    cause = " ".join(str(error.__cause__ or error).partition("\n\n")[0].split())
    return InputError(f"the config cannot be composed. {cause}")


def with_named_modules(registry: Registry, overrides: Sequence[str], primary: Path | None = None) -> Registry:
    """With the modules in `plugins`, which Hydra must know of before it composes."""
    written = yaml.safe_load(primary.read_bytes()) if primary and primary.is_file() else None
    values = {"plugins": written.get("plugins", ()) if isinstance(written, dict) else ()}
    modules = parse(RunConfig, applied(values, [it for it in overrides if key_of(it) == "plugins"])).plugins
    expect_loaded(modules, more := registry.with_modules(modules))
    return more


def expect_loaded(modules: Sequence[str], registry: Registry) -> None:
    for name in filter(registry.broken.__contains__, modules):
        raise InputError(f"plugins={name} failed to load: {registry.broken[name]}")


def merge(overrides: Sequence[str], library: Library) -> DictConfig:
    """First the groups alone are chosen. Their plugins then say which preset fits, and how to read values."""

    def load(strict: list[str], first: Collection[str] = ()) -> tuple[DictConfig, dict[str, str]]:
        folders = ",".join(quoted(f"file://{folder}") for folder in library.search_path(first))
        composed = hydra.compose(
            library.name, [f"hydra.searchpath=[{folders}]"] * bool(folders) + strict, return_hydra_config=True
        )
        OmegaConf.set_struct(composed, False)
        return composed, dict(composed.pop("hydra").runtime.choices)

    defaults = [*GROUPS, "preset"] if library.root == CONF else load([])[1]
    rewriter = Rewriter(library.registry, library.groups, defaults)
    bare, choices = load(rewriter.rewrite([it for it in overrides if rewriter.chooses(it)]))
    kinds = {key: key for key in GROUPS} | {"eval.env": "env"}
    names = {(kind, OmegaConf.select(bare, f"{key}.name")) for key, kind in kinds.items()}
    used = [it for it in library.registry.entries if (it.kind, it.plugin.name) in names]
    rewriter.learn_options(used)
    sources = library.sources_of(choices) | {entry.package for entry in used}

    env_id = OmegaConf.select(bare, "env.id")
    fitting = library.preset_for(choices.get("algo", ""), choices.get("env", ""), env_id, sources)
    if choices.get("preset") != "auto" or not fitting:
        return load(rewriter.rewrite(overrides), sources)[0]
    composed, _ = load([*rewriter.rewrite(overrides), f"preset={fitting}"], sources)
    # A preset is chosen whatever the agent, which may lack some of the options that it sets.
    typed = [key.split(".")[1] for key in map(key_of, overrides) if key.startswith("agent.")]
    if composed.agent.name == bare.agent.name:
        composed.agent = OmegaConf.masked_copy(composed.agent, [*bare.agent, *typed])
    return composed


def resolved(composed: DictConfig) -> Any:
    """Plain values. One key may refer to another, but a resolver could read the process's environment."""
    for key, value in tree.named(OmegaConf.to_container(composed)).items():
        if re.search(r"\$\{[^}]*:|\$\{[^}]*\$\{", str(value)):
            raise InputError(f"{key} calls a resolver. Only references such as ${{seed}} are allowed.")
    return OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)


@contextmanager
def own_hydra(folder: Path, entries: Sequence[Entry]) -> Iterator[None]:
    """Hydra's state is global, and the caller may be a Hydra application itself, so it is put back."""
    Plugins.instance()  # stores Hydra's own configs, only once, and so not in the borrowed store
    store, current = ConfigStore.instance(), GlobalHydra.instance()
    repo, running = store.repo, current.hydra
    store.repo = {
        name: copy.copy(repo[name]) for name in ("hydra", "_dummy_empty_config_.yaml") if name in repo
    }
    current.clear()
    try:
        store.store("_defaults", to_plain(RunConfig()))
        for name in BARE_PRESETS:
            store.store(name, {}, group="preset", package="_global_")
        for entry in entries:
            if entry.kind in GROUPS:
                node = to_plain(Choice(entry, entry.plugin.config()))
                store.store(entry.plugin.name, node, group=entry.kind)
        with hydra.initialize_config_dir(str(folder), version_base="1.3"):
            yield
    finally:
        store.repo, GlobalHydra.instance().hydra = repo, running
