"""The YAML files that a config may be made of: ours, the user's, and those of plugins."""

from collections.abc import Collection, Mapping
from pathlib import Path

import yaml

from rlharness.core.errors import InputError, suggest
from rlharness.core.hooks import HARNESS
from rlharness.core.kinds import GROUPS, KINDS
from rlharness.core.registry import Registry, ambiguous

# A wheel holds conf/ inside the package, and a checkout beside it.
PACKAGE = Path(__file__).resolve().parents[1]
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"
BARE_PRESETS = ("auto", "none")
USER = "your --config-dir"


class Library:
    def __init__(
        self, registry: Registry, config_dir: Path | None = None, config_name: str = "config"
    ) -> None:
        if config_dir is not None and not config_dir.is_dir():
            raise InputError(f"--config-dir {config_dir} is not a folder.")
        self.registry = registry
        self.sources = {config_dir.resolve(): USER} if config_dir else {}
        self.sources |= {CONF: HARNESS} | registry.folders
        files = [file for folder in self.sources for file in folder.glob("*.yaml")]
        if not (
            fitting := [it for folder in self.sources if (it := folder / f"{config_name}.yaml").is_file()]
        ):
            hint = suggest(config_name, [file.stem for file in files])
            raise InputError(f"--config-name {config_name} is not known. {hint}")
        self.name, self.primary = config_name, fitting[0]
        self.root = self.primary.parents[len(Path(config_name).parts) - 1]

        # Who offers each choice of each kind or group.
        self.offers: dict[str, dict[str, list[str]]] = {"preset": {it: [HARNESS] for it in BARE_PRESETS}}
        for entry in registry.entries:
            self.offer(entry.kind, entry.plugin.name, entry.package)
        for folder, source in self.sources.items():
            for file in sorted(folder.glob("*/*.yaml")):
                self.offer(file.parent.name, file.stem, source)
        self.groups = {name: it for name, it in self.offers.items() if name in GROUPS or name not in KINDS}

    def offer(self, group: str, name: str, source: str) -> None:
        self.offers.setdefault(group, {}).setdefault(name, []).append(source)

    def clashes(self) -> list[InputError]:
        """The names that cannot be used, because two sources offer them."""
        return [
            ambiguous(f"{group}={name}", sources)
            for group, choices in self.offers.items()
            for name, sources in choices.items()
            if len(sources) > 1
        ]

    def search_path(self, first: Collection[str] = ()) -> list[Path]:
        """The folders beside the primary config's. Those of the sources in `first` come before the rest."""
        return sorted(
            (folder for folder in self.sources if folder != self.root),
            key=lambda folder: self.sources[folder] not in (USER, HARNESS, *first),
        )

    def sources_of(self, choices: Mapping[str, str]) -> set[str]:
        """Hydra would take the first of two files with one name, and say nothing."""
        return {self.source_of(key.partition("@")[0], name) for key, name in choices.items()} - {""}

    def source_of(self, group: str, name: str, among: Collection[str] | None = None) -> str:
        """Empty if there is none. Beside a primary config of their own, the user's files replace others."""
        sources = [it for it in self.offers.get(group, {}).get(name, ()) if among is None or it in among]
        if len(sources) > 1 and not (USER in sources and self.sources[self.root] == USER):
            raise ambiguous(f"{group}={name}", sources)
        return USER if USER in sources else "".join(sources)

    def preset_for(self, algo: str, env: str, env_id: str | None, sources: Collection[str]) -> str | None:
        """Only from the run's own `sources`, so that installing a package changes no other run.

        A Gymnasium id shares the preset of its named environment.
        """
        names, sources = [env], {USER, HARNESS, *sources}
        if env == "gym" and env_id:
            twins = [it.plugin for it in self.registry.of_kind("env") if it.package in sources]
            names = [env_id, *(plugin.name for plugin in twins if plugin.cls.follows == env_id)]
            plain = {"defaults": ["gym"], "id": env_id}
            files = sorted(CONF.glob("env/*.yaml"))
            names += [file.stem for file in files if yaml.safe_load(file.read_bytes()) == plain]
        presets = (f"{algo}_{name}" for name in names)
        return next((name for name in presets if self.source_of("preset", name, sources)), None)
