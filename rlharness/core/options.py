"""Options: dataclass fields that carry a default, a range and a help text, and their parser."""

import copy
import dataclasses
import math
import operator
from collections.abc import Mapping
from decimal import Decimal
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from rlharness.core.errors import InputError, nearest, suggest
from rlharness.core.hooks import Choice

T = TypeVar("T")

BOUNDS = {"above": operator.gt, "at least": operator.ge, "at most": operator.le, "below": operator.lt}
WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", NoneType: "null"}
SPELLINGS: dict[type, dict[str, Any]] = {
    bool: {"true": True, "yes": True, "on": True, "1": True}
    | {"false": False, "no": False, "off": False, "0": False},
    NoneType: {"null": None, "none": None},
}


def option(
    default: Any,
    *,
    help: str,
    above: float | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
) -> Any:
    """Declare a field of a config dataclass. The bounds of a tuple hold for each of its items."""
    limits = zip(BOUNDS, (above, at_least, at_most, below), strict=True)
    metadata = {"help": help, "bounds": {word: limit for word, limit in limits if limit is not None}}
    if isinstance(default, dict | list):
        return dataclasses.field(default_factory=lambda: copy.deepcopy(default), metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def changed(config: type[Any], name: str, default: Any) -> Any:
    """Declare an inherited option again, with another default."""
    return dataclasses.field(default=default, metadata=config.__dataclass_fields__[name].metadata)


def plugin_option(kind: str, default: str, *, help: str) -> Any:
    """Declare a field that names a plugin and holds its options. In a parsed config it is a `Choice`."""
    return dataclasses.field(default_factory=lambda: {"name": default}, metadata={"help": help, "kind": kind})


def plugin_kinds(config: Any) -> dict[str, str]:
    """The kind of plugin that each `plugin_option` names."""
    return {it.name: it.metadata["kind"] for it in dataclasses.fields(config) if "kind" in it.metadata}


def parse(cls: type[T], values: Any, section: str = "", owner: str = "") -> T:
    """Build the dataclass `cls` from what a user wrote. `section` and `owner` are for messages."""
    prefix = f"{section}." if section else ""
    fields = {field.name: field for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
    if not isinstance(values, Mapping):
        raise InputError(f"{section} is a section, not a value. Set one of {prefix}{{{', '.join(fields)}}}.")
    types, parsed = get_type_hints(cls), {}
    for name, value in values.items():
        key = f"{prefix}{name}"
        if name not in fields:
            of = f" of {owner}" if owner else ""
            words = str(name).replace("_", " ")  # learning_rate is in the help of lr
            described = [it for it in fields if " " in words and words in fields[it].metadata.get("help", "")]
            raise InputError(
                f"{key} is not an option{of}. {suggest([*described, str(name)][0], fields, prefix)}"
            )
        if types[name] is Choice:  # it takes a registry to go on
            parsed[name] = value
        elif dataclasses.is_dataclass(types[name]):
            parsed[name] = parse(types[name], value, key)
        else:
            parsed[name] = parse_value(types[name], value, key, fields[name].metadata.get("bounds", {}))
    return cls(**parsed)


def parse_value(kind: Any, value: Any, key: str, bounds: Mapping[str, float]) -> Any:
    try:
        result = convert(kind, value)
    except (ValueError, ArithmeticError):
        members = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        words = [str(word) for it in members if get_origin(it) is Literal for word in get_args(it)]
        match, takes_list = nearest(str(value), words), any(get_origin(it) in (tuple, list) for it in members)
        hint = f" Did you mean {key}={match}?" if match else ""
        if isinstance(value, str) and "," in value and not takes_list:
            hint = " To run each of several values, add -m."
        raise InputError(f"{key} must be {spell(kind)}, not {value!r}.{hint}") from None
    for item in result if isinstance(result, tuple | list) else [result]:
        if item is not None and not all(BOUNDS[word](item, limit) for word, limit in bounds.items()):
            allowed = " and ".join(f"{word} {limit}" for word, limit in bounds.items())
            raise InputError(f"{key} must be {allowed}, not {item}.")
    return result


def convert(kind: Any, value: Any) -> Any:
    """`value` as the type `kind`, however it was spelled. Raises ValueError if it is not one."""
    origin, args, text = get_origin(kind) or kind, get_args(kind), str(value).strip()
    if origin in (Union, UnionType):
        for member in sorted(args, key=lambda arg: arg is str):  # anything would pass for text
            try:
                return convert(member, value)
            except (ValueError, ArithmeticError):
                continue
    elif origin is Any or (origin is dict and isinstance(value, dict)):
        return value
    elif origin in (tuple, list):
        items = [value] if isinstance(value, dict) else value
        items = items if isinstance(items, tuple | list) else items_in(text)
        return origin(convert(args[0], item) for item in items)
    elif origin is Literal:
        for choice in args:
            if str(choice).casefold() == text.casefold():
                return choice
    elif origin in SPELLINGS and text.casefold() in SPELLINGS[origin]:
        return SPELLINGS[origin][text.casefold()]
    elif origin is int and abs(number := Decimal(text)) < 2**64 and number == int(number):
        return int(number)
    elif origin is float and math.isfinite(float(text)):
        return float(text)
    elif origin is str and isinstance(value, str | int | float):
        return str(value)
    raise ValueError(value)


def items_in(text: str) -> list[str]:
    """Of a list that was written as a,b or (a, b) or [a,b]."""
    inside = text.strip().strip("()[]").rstrip(",")
    return [item.strip() for item in inside.split(",")] if inside else []


def spell(kind: Any) -> str:
    """What a type accepts, in words."""
    origin, args = get_origin(kind) or kind, get_args(kind)
    if origin in (Union, UnionType):
        return " or ".join(map(spell, args))
    if origin is Literal:
        return " or ".join(map(str, args))
    if origin in (tuple, list):
        return f"a list like [a,b] in which each item is {spell(args[0])}"
    return WORDS.get(origin, "a mapping like {key:value}")


def to_plain(value: Any) -> Any:
    """A config as dicts, lists and scalars, which `parse` reads back."""
    if isinstance(value, Choice):
        return {"name": value.name} | to_plain(value.options)
    if dataclasses.is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    return [to_plain(item) for item in value] if isinstance(value, tuple | list) else value


def document(config: Any, prefix: str = "") -> list[dict[str, Any]]:
    """The key, value and help text of every option of a config, nested ones included."""
    rows = []
    for field in dataclasses.fields(config):
        key, value = prefix + field.name, getattr(config, field.name)
        if "kind" in field.metadata:
            rows.append({"key": key, "default": to_plain(value)["name"], "help": field.metadata["help"]})
        elif dataclasses.is_dataclass(value):
            rows += document(value, f"{key}.")
        else:
            rows.append({"key": key, "default": to_plain(value), "help": field.metadata.get("help", "")})
    return rows
