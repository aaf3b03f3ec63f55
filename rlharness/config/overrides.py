"""Rewrites overrides, as people type them, in Hydra's strict grammar."""

import itertools
import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, get_type_hints

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from rlharness.config.loggers import by_name
from rlharness.config.other_names import INSTEAD
from rlharness.config.schema import merged
from rlharness.core.errors import InputError
from rlharness.core.hooks import Entry
from rlharness.core.kinds import GROUPS, KINDS, RESERVED
from rlharness.core.options import plugin_kinds
from rlharness.core.registry import Registry

FORM = re.compile(r"(?P<prefix>\+{0,2})(?P<key>[A-Za-z_][\w./@-]*)=(?P<value>.*)", re.DOTALL | re.ASCII)

MOST_RUNS = 10_000
INNER = "_inner"  # where the options of a buffer or a logger wait for `with_inner`


class Rewriter:
    """`groups` holds the choices of each config group, and `chosen` the groups that have a default."""

    def __init__(
        self, registry: Registry, groups: Mapping[str, Collection[str]], chosen: Collection[str]
    ) -> None:
        self.registry, self.groups, self.chosen = registry, groups, chosen
        self.text_keys = {"run_dir", "init_from", "env.id", "logger"}
        self.plugin_keys: dict[str, str] = {}

    def learn_options(self, used: Sequence[Entry]) -> None:
        """Of the run's own plugins. Another may have an option with the same name and another type."""
        for entry in (*used, *(it for it in self.registry.entries if it.kind not in GROUPS)):
            section, config = KINDS[entry.kind].section.format(name=entry.plugin.name), entry.plugin.config
            hints = get_type_hints(config)
            self.text_keys |= {f"{section}.{name}" for name in hints if hints[name] in (str, str | None)}
            self.plugin_keys |= {f"{section}.{name}": kind for name, kind in plugin_kinds(config).items()}

    def chooses(self, override: str) -> bool:
        """Whether it has a say in which plugins and files a run uses."""
        return key_of(override).removeprefix("~") in (*self.groups, "eval.env", "env.id")

    def rewrite(self, overrides: Sequence[str]) -> list[str]:
        return [part for override in overrides for part in self.rewrite_one(override)]

    def rewrite_one(self, override: str) -> list[str]:
        if key_of(override).startswith("~"):
            return [override]
        _, key, value = split(override)
        ours = INSTEAD.get(key) or INSTEAD.get(override.casefold())
        if ours and value not in self.groups.get(key, ()):  # a plugin may have that name
            raise InputError(f"{override} is not known. Use {ours}.")
        if re.match(r"hydra\b", key):
            hint = "Use run_dir." if key.endswith(".dir") else "With -m, hydra/launcher and its options do."
            raise InputError(f"{key} has no effect. {hint}")
        if (group := "env" if key == "eval.env" else key) in self.groups:
            return self.choose(group, key, value.strip("'\""))
        if key in self.plugin_keys and not value.startswith("{"):
            name = spelled(value.strip("'\""), self.registry.names(self.plugin_keys[key]))
            return [f"++{INNER}.{key}.name={quoted(name)}"]
        is_inner = ".".join(key.split(".")[:2]) in self.plugin_keys or key.startswith("logger.")
        # The schema refuses unknown keys, with or without a +, and with a better message than Hydra's.
        return [
            f"++{f'{INNER}.' * is_inner}{key}={value if self.parses_as_meant(key, value) else quoted(value)}"
        ]

    def choose(self, group: str, key: str, name: str) -> list[str]:
        choices = list(self.groups[group])
        target = group if key == group else f"{group}@{key}"
        target = target if target in self.chosen else f"+{target}"
        if spelled(name, choices) in choices:
            return [f"{target}={spelled(name, choices)}"]
        if group == "env" and re.search(r"-v\d+$|:", name, re.IGNORECASE):
            return [f"{target}=gym", f"++{key}.id={quoted(name)}"]
        if group == "env" and re.fullmatch(r"[\w.]+_v\d+", name):
            return [f"{target}=pettingzoo", f"++{key}.id={quoted(name)}"]
        raise self.registry.unknown(group, key, name, choices)

    def parses_as_meant(self, key: str, value: str) -> bool:
        """Whether Hydra's reading will do. It takes 2027_01_02 for a number, and a,b for a sweep."""
        parsed = hydra_reading(value)
        if parsed is None or parsed.is_sweep_override():
            return False
        return key.removeprefix("eval.") not in self.text_keys or value.startswith(("'", '"'))


def with_inner(values: dict[str, Any]) -> dict[str, Any]:
    """Hydra's merge would keep the options of a plugin that is replaced, and lose one given by name alone."""
    values["logger"] = by_name(values.get("logger"))
    for group, options in values.pop(INNER, {}).items():
        for key, changes in options.items():
            sides = values.setdefault(group, {}).get(key, {}), changes
            old, changes = (it if isinstance(it, dict) else {"name": it} for it in sides)
            is_same = changes.get("name", old.get("name")) == old.get("name")
            values[group][key] = merged(old, changes) if is_same else changes
    return values


def applied(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """A config in its plain form, with dotted overrides merged in."""
    for _, key, text in sorted(map(split, overrides), key=lambda it: it[1] != "deploy"):
        if key == "deploy":  # the options of one plugin do not apply to another
            is_same = isinstance(old := values.get(key), dict) and old.get("name") == text
            values = values | {key: old if is_same else {"name": text}}
            continue
        parsed = hydra_reading(text)
        change: Any = text if parsed is None or parsed.is_sweep_override() else parsed.value()
        for name in reversed(key.split(".")):
            change = {name: change}
        values = merged(values, change)
        if key == "logger":
            values[key] = by_name(values[key])
    return values


def spelled(name: str, choices: Sequence[str]) -> str:
    """In the case of the choice that it stands for, if any."""
    return name if name in choices else next((it for it in choices if it.casefold() == name.casefold()), name)


def launcher_and_rest(overrides: Sequence[str]) -> tuple[list[str], list[str]]:
    ours = [override for override in overrides if re.match(r"hydra[./]launcher\b", key_of(override))]
    return ours, [override for override in overrides if override not in ours]


def key_of(override: str) -> str:
    """With the ~ of a deletion."""
    return override.partition("=")[0] if str(override).startswith("~") else split(override)[1]


def split(override: str) -> tuple[str, str, str]:
    if not isinstance(override, str) or not (match := FORM.fullmatch(override)):
        raise InputError(f"'{override}' is not of the form key=value, as in algo=ppo.")
    return match["prefix"], match["key"], match["value"]


def quoted(value: str) -> str:
    return QuotedString(value, Quote.single).with_quotes()


def typed(value: Any) -> str:
    """A plain value, in Hydra's grammar."""
    if isinstance(value, list):
        return f"[{','.join(map(typed, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{typed(item)}' for key, item in value.items())}}}"
    if isinstance(value, str):
        is_word = re.fullmatch(r"[A-Za-z][\w-]*", value, re.ASCII) and value.casefold() not in RESERVED
        return value if is_word else quoted(value)
    return "null" if value is None else str(value).lower()


def hydra_reading(value: str) -> Override | None:
    try:
        return OverridesParser.create().parse_overrides([f"key={value}"])[0]
    except HydraException:
        return None


def expand(overrides: Sequence[str]) -> list[list[str]]:
    """The overrides of each run of a sweep such as `algo=pg,ppo seed=range(3)`."""

    def values(override: str) -> list[str]:
        head, _, value = override.partition("=")
        parsed = hydra_reading(value)
        if parsed is None or not parsed.is_sweep_override() or head.lstrip("+") == "run_dir":
            return [override]
        if not (parsed.is_choice_sweep() or parsed.is_range_sweep()):
            raise InputError(f"{override} is not a list of values or a range(...).")
        return [f"{head}={one}" for one in itertools.islice(parsed.sweep_string_iterator(), MOST_RUNS + 1)]

    axes = list(map(values, overrides))
    if not 0 < math.prod(map(len, axes)) <= MOST_RUNS:
        raise InputError(f"a sweep must have from 1 to {MOST_RUNS:,} runs.")
    return [list(run) for run in itertools.product(*axes)]
