"""Composes a config with Hydra, from the plugins' defaults, conf/, a preset and the overrides."""

import copy
import re
from collections.abc import Iterator, Sequence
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

from rlharness.config.overrides import Rewriter, quoted, with_inner
from rlharness.config.schema import CONF, Config, RunConfig, parse_config
from rlharness.core import tree
from rlharness.core.errors import InputError, suggest
from rlharness.core.hooks import Choice
from rlharness.core.options import to_plain
from rlharness.core.registry import GROUPS, Registry


def compose(
    overrides: Sequence[str], registry: Registry, config_dir: Path | None = None, config_name: str = "config"
) -> Config:
    folders = search_path(config_dir, config_name := config_name.removesuffix(".yaml"))
    extra = [f"hydra.searchpath=[{quoted(f'file://{folder}')}]" for folder in folders[1:]]
    groups = find_groups(folders, registry)

    def load(overrides: list[str]) -> tuple[DictConfig, dict[str, str]]:
        composed = hydra.compose(config_name, [*extra, *overrides], return_hydra_config=True)
        OmegaConf.set_struct(composed, False)
        return composed, dict(composed.pop("hydra").runtime.choices)

    try:
        with own_hydra(folders[0], registry):
            rewriter = Rewriter(registry, groups, [*GROUPS, "preset"] if folders[0] == CONF else load([])[1])
            strict = [part for override in overrides for part in rewriter.rewrite(override)]
            composed, choices = load(strict)
            fitting = presets_for(composed, choices, registry) if choices.get("preset") == "auto" else []
            if preset := next((name for name in fitting if name in groups["preset"]), None):
                bare, (composed, _) = composed, load([*strict, f"preset={preset}"])
                # A preset is chosen whatever the agent, which may lack some of the options that it sets.
                composed.agent = OmegaConf.masked_copy(composed.agent, list(bare.agent))
            return parse_config(with_inner(resolved(composed)), registry)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeError) as error:
        cause = " ".join(str(error.__cause__ or error).partition("\n\n")[0].split())
        raise InputError(f"the config cannot be composed. {cause}") from error


def search_path(config_dir: Path | None, config_name: str) -> list[Path]:
    """The folders to read, starting with the one that holds the primary config."""
    if config_dir is not None and not config_dir.is_dir():
        raise InputError(f"--config-dir {config_dir} is not a folder.")
    folders = [CONF] if config_dir is None else [config_dir.resolve(), CONF]
    folders.sort(key=lambda folder: not (folder / f"{config_name}.yaml").is_file())
    if not (folders[0] / f"{config_name}.yaml").is_file():
        names = [file.stem for folder in folders for file in folder.glob("*.yaml")]
        raise InputError(f"--config-name {config_name} is not known. {suggest(config_name, names)}")
    return folders


def find_groups(folders: Sequence[Path], registry: Registry) -> dict[str, list[str]]:
    groups = {kind: registry.names(kind) for kind in GROUPS} | {"preset": ["auto", "none"]}
    for file in sorted(file for folder in folders for file in folder.glob("*/*.yaml")):
        groups.setdefault(file.parent.name, []).append(file.stem)
    return groups


def presets_for(composed: DictConfig, choices: dict[str, str], registry: Registry) -> list[str]:
    """The names that would fit, best first. A Gymnasium id shares the preset of its named environment."""
    names = [choices.get("env")]
    if names == ["gym"]:
        names = [env_id := OmegaConf.select(composed, "env.id")]
        twins = [entry.plugin for entry in registry.entries if entry.kind == "env"]
        names += [plugin.name for plugin in twins if env_id and plugin.cls.follows == env_id]
        plain = {"defaults": ["gym"], "id": env_id}
        names += [file.stem for file in CONF.glob("env/*.yaml") if yaml.safe_load(file.read_bytes()) == plain]
    return [f"{choices.get('algo')}_{name}" for name in names]


def resolved(composed: DictConfig) -> Any:
    """Plain values. One key may refer to another, but a resolver could read the process's environment."""
    for key, value in tree.named(OmegaConf.to_container(composed)).items():
        if re.search(r"\$\{[^}]*:|\$\{[^}]*\$\{", str(value)):
            raise InputError(f"{key} calls a resolver. Only references such as ${{seed}} are allowed.")
    return OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)


@contextmanager
def own_hydra(folder: Path, registry: Registry) -> Iterator[None]:
    """Hydra's state is global, and the caller may be a Hydra application itself, so it is put back."""
    Plugins.instance()  # stores Hydra's own configs, only once, and so not in the borrowed store
    store, current = ConfigStore.instance(), GlobalHydra.instance()
    repo, running = store.repo, current.hydra
    store.repo = {
        name: copy.copy(repo[name]) for name in ("hydra", "_dummy_empty_config_.yaml") if name in repo
    }
    current.clear()
    try:
        store.store("defaults", to_plain(RunConfig()))
        for name in ("auto", "none"):
            store.store(name, {}, group="preset", package="_global_")
        for entry in registry.entries:
            if entry.kind in GROUPS:
                node = to_plain(Choice(entry, entry.plugin.config()))
                store.store(entry.plugin.name, node, group=entry.kind)
        with hydra.initialize_config_dir(str(folder), version_base="1.3"):
            yield
    finally:
        store.repo, GlobalHydra.instance().hydra = repo, running
