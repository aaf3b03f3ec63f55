"""Digests of the code that a run depends on."""

import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

SCRIPT = "__main__"
PLAIN = int | float | str


def source_digests(origins: Iterable[Any]) -> dict[str, str]:
    """Takes classes, functions and names of modules. Each counts with its module and top-level package.

    What a script or notebook defines counts alone, since the rest changes between `train` and `resume`.
    """
    digests, modules = {}, set[str]()
    for origin in origins:
        module = origin if isinstance(origin, str) else origin.__module__
        if module == SCRIPT and not isinstance(origin, str):
            text = repr(list(definition(origin, [])))
            digests[f"{SCRIPT}.{origin.__name__}"] = hashlib.sha256(text.encode()).hexdigest()
        else:
            modules |= {module, module.partition(".")[0]}
    files = {name: Path(getattr(sys.modules.get(name), "__file__", None) or "") for name in modules}
    digests |= {name: file_digest(file) for name, file in files.items() if file.is_file()}
    return dict(sorted(digests.items()))


def file_digest(file: Path) -> str:
    """A package's `__init__.py` stands for all the Python files below it."""
    files = sorted(file.parent.rglob("*.py")) if file.name == "__init__.py" else [file]
    # Line ends depend on how git checked a file out.
    contents = [one.read_bytes().replace(b"\r\n", b"\n") for one in files if one.is_file()]
    return hashlib.sha256(b"\0".join(contents)).hexdigest()


def definition(value: Any, seen: list[Any]) -> Iterator[Any]:
    """The bytecode and constants of a script's class or function, and of what it uses from the script.

    Source text will not do, because Python keeps none for a class in a notebook.
    """
    value = getattr(value, "__func__", value.fget if isinstance(value, property) else value)
    if isinstance(value, PLAIN):
        yield value
    elif isinstance(value, tuple | frozenset):
        for item in value if isinstance(value, tuple) else sorted(value, key=repr):
            yield from definition(item, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from definition(value.co_consts, seen)
    elif getattr(value, "__module__", None) == SCRIPT and not any(value is other for other in seen):
        seen.append(value)
        if inspect.isclass(value):
            members = [item for name, item in vars(value).items() if callable(item) or name[:2] != "__"]
            yield from definition((*value.__bases__, *members), seen)
        elif inspect.isfunction(value):
            used = [value.__globals__.get(name) for name in value.__code__.co_names]
            yield from definition((value.__code__, value.__defaults__, *used), seen)
