"""The `export` section, which also holds the options of each exporter."""

import dataclasses
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rlharness.core.errors import InputError, suggest
from rlharness.core.hooks import Choice
from rlharness.core.options import option, parse, to_plain
from rlharness.core.registry import Registry


@dataclass(frozen=True)
class ExportConfig:
    formats: tuple[str, ...] = option(
        ("onnx", "torchscript"), help="Any of onnx, torchscript, pt2 and a plugin's."
    )
    batch_size: int | None = option(None, at_least=1, at_most=65536, help="Fix the batch axis. null: free.")
    stochastic: bool = option(False, help="Sample the action, from noise that is an input of the file.")


class Exports(NamedTuple):
    options: ExportConfig
    exporters: tuple[Choice, ...]

    def to_plain(self) -> dict[str, Any]:
        each = [self.options, *(choice.options for choice in self.exporters)]
        return {key: value for options in each for key, value in to_plain(options).items()}

    def targets(self, path: Path, stem: str) -> dict[Path, Choice]:
        """The file of each exporter: `path` itself if that has its suffix, or else one in that folder."""
        return {
            path
            if path.suffix.lower() == it.cls.suffix and not path.is_dir()
            else path / (stem + it.cls.suffix): it
            for it in self.exporters
        }


def parse_exports(values: Any, registry: Registry) -> Exports:
    if not isinstance(values, Mapping):
        raise InputError("export is a section, not a value. To choose the files, set export.formats=[onnx].")

    def parsed(config: type[Any]) -> Any:
        return parse(
            config, {key: values[key] for key in values.keys() & config.__dataclass_fields__}, "export"
        )

    options = parsed(ExportConfig)
    exact = registry.names("exporter")
    names = [
        name if name in exact else format_of(f".{name}", registry) or name.lower()
        for name in map(str.strip, options.formats)
        if name
    ]
    entries = [registry.find("exporter", name, "export.formats") for name in dict.fromkeys(names)]
    for first, second in itertools.combinations((entry.plugin for entry in entries), 2):
        if first.cls.suffix == second.cls.suffix:
            raise InputError(
                f"{first.name} and {second.name} both write a {first.cls.suffix} file. Choose one."
            )
    configs: list[Any] = [ExportConfig, *(entry.plugin.config for entry in registry.of_kind("exporter"))]
    known = [field.name for config in configs for field in dataclasses.fields(config)]
    for key in values.keys() - known:
        raise InputError(f"export.{key} is not an option. {suggest(str(key), known, 'export.')}")
    options = dataclasses.replace(options, formats=tuple(entry.plugin.name for entry in entries))
    return Exports(options, tuple(Choice(entry, parsed(entry.plugin.config)) for entry in entries))


def format_of(suffix: str, registry: Registry) -> str | None:
    """The exporter whose files end so."""
    exporters = [entry.plugin for entry in registry.of_kind("exporter")]
    return next((plugin.name for plugin in exporters if plugin.cls.suffix == suffix.lower()), None)


def aimed_at(path: Path, values: Mapping[str, Any], registry: Registry) -> dict[str, Any]:
    """The options for a path that a user gave. The suffix of a file chooses its format."""
    if path.is_dir() or not path.suffix[1:2].isalpha():
        return dict(values)
    if (name := format_of(path.suffix, registry)) is None:
        suffixes = [entry.plugin.cls.suffix for entry in registry.of_kind("exporter")]
        raise InputError(f"{path} must end in {' or '.join(suffixes)}, or be a folder.")
    if parse_exports({"formats": values.get("formats", name)}, registry).options.formats != (name,):
        raise InputError(f"{path} is one {name} file. For other formats, name a folder.")
    return {**values, "formats": [name]}
