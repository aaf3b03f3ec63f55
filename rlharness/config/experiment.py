"""An experiment that is kept as one YAML file. It is read as the overrides that say the same."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rlharness.config import user_yaml
from rlharness.config.overrides import key_of, typed
from rlharness.config.schema import RunConfig
from rlharness.core.errors import InputError
from rlharness.core.kinds import GROUPS

CHOICES = (*GROUPS, "eval.env", "algo.buffer", "preset")  # the keys that take a name


class ExperimentFile:
    def __init__(self, path: Path) -> None:
        self.path, written = path, user_yaml.read(path.expanduser())
        is_whole = written.keys() >= {*RunConfig.__dataclass_fields__, *GROUPS}
        with self.blamed():
            sweep, defaults = written.pop("sweep", None), written.pop("defaults", [])
            self.sweep = [axis(*pair) for pair in by_key(section(sweep)).items()]
            self.values = by_key([*chosen_in(defaults), *written.items()])
            for key in (key for key in CHOICES if not isinstance(self.values.get(key, ""), str)):
                raise InputError(
                    f"{key} must have one name. For a run with each of several, list them in sweep."
                )
            for key in (key for key in ("seed", "total_steps") if isinstance(self.values.get(key), list)):
                raise InputError(
                    f"{key} must be one number. For a run with each of several, list them in sweep."
                )
            for key in (key for key in written if str(key).casefold() in ("sweeps", "multirun", "grid")):
                raise InputError(f"{key} is not an option. Did you mean sweep?")
        if is_whole:
            self.values.setdefault("preset", "none")  # it is a run's config.yaml, to which no preset may add

    def sweep_beside(self, overrides: Sequence[str]) -> list[str]:
        return [axis for axis in self.sweep if key_of(axis) not in map(key_of, overrides)]

    def beneath(self, overrides: Sequence[str]) -> list[str]:
        """Its own, and then `overrides`. A key that only goes with another is replaced along with it."""
        given = set(map(key_of, overrides))
        replaced = given | {f"{key}.id" for key in given}
        if "total_steps" in given and self.values.get("schedule_steps") == self.values.get("total_steps"):
            replaced.add("schedule_steps")
        if "logger" in given:
            replaced |= {key for key in self.values if key.startswith("logger.")}
        return [*(f"{key}={typed(it)}" for key, it in self.values.items() if key not in replaced), *overrides]

    @contextmanager
    def blamed(self, overrides: Sequence[str] = ()) -> Iterator[None]:
        """An error gets the file's name, unless it is about one of the command line's `overrides`."""
        try:
            yield
        except InputError as error:
            if re.split(r"[ =]", str(error))[0] in map(key_of, overrides):
                raise
            raise InputError(f"{self.path}: {error}") from error


def section(sweep: Any) -> Iterable[tuple[Any, Any]]:
    if not isinstance(sweep, dict | None):
        raise InputError("sweep must hold keys with their values, as in sweep: {seed: range(10)}.")
    return (sweep or {}).items()


def axis(key: str, values: Any) -> str:
    if values in ([], None):
        raise InputError(f"sweep.{key} has no values.")
    return f"{key}={','.join(map(typed, values)) if isinstance(values, list) else values}"


def chosen_in(defaults: Any) -> list[tuple[str, Any]]:
    """Hydra's way to choose, as in `- override /algo: pg`."""
    items = [
        it
        for it in (defaults if isinstance(defaults, list) else [defaults])
        if it not in ("_self_", "config")
    ]
    if not all(isinstance(item, dict) for item in items):
        raise InputError("defaults can only choose, as in `- algo: pg`. To include files, use --config-dir.")
    return [(re.sub(r"^(override +)?/?", "", str(key)), name) for item in items for key, name in item.items()]


def by_key(items: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in (pair for name, item in items for pair in leaves(str(name), item)):
        if values.setdefault(key, value) != value:
            raise InputError(f"{key} is set twice.")
    return values


def leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A key may be nested or dotted, and `algo: {name: pg}` is `algo: pg`."""
    if not re.fullmatch(r"[A-Za-z_][\w./-]*", key, re.ASCII):
        raise InputError(f"{key!r} is not an option.")
    if isinstance(value, dict) and value and ("." not in key or all(str(it).isidentifier() for it in value)):
        for name, item in value.items():
            yield from leaves(f"{key}.{name}", item)
    elif re.fullmatch(r"logger\.[\w-]+", key) and value is None:
        yield key, {}
    elif key == "preset":
        yield key, value or "none"
    elif key not in (*CHOICES, "checkpoint", "eval", "export", "logger") or value not in (None, {}):
        yield key.removesuffix(".name") if key.removesuffix(".name") in CHOICES else key, value
