"""The `logger` section, which holds the options of any number of loggers by their names."""

from collections.abc import Mapping
from typing import Any

from rlharness.core.errors import InputError
from rlharness.core.hooks import Choice
from rlharness.core.options import items_in, parse
from rlharness.core.registry import Registry


def by_name(written: Any) -> dict[str, Any]:
    """People also write one name, a list of names, or none."""
    if isinstance(written, Mapping):
        return {str(name): {} if options is None else options for name, options in written.items()}
    names = map(str, written) if isinstance(written, list) else items_in(str(written))
    return {name: {} for name in names if name.casefold() not in ("none", "null")}


def parse_loggers(written: Any, registry: Registry) -> tuple[Choice, ...]:
    choices = []
    for name, options in by_name(written).items():
        for entry in registry.of_kind("logger") if name not in registry.names("logger") else ():
            if name in entry.plugin.config.__dataclass_fields__:
                raise InputError(
                    f"logger.{name} is not an option. Did you mean logger.{entry.plugin.name}.{name}?"
                )
        entry = registry.find("logger", name)
        choices.append(Choice(entry, parse(entry.plugin.config, options, f"logger.{name}", name)))
    return tuple(choices)
