"""Digests of the code that a run depends on."""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
from torch import Tensor, nn

SCRIPT = "__main__"


def source_digests(origins: Iterable[Any]) -> dict[str, str]:
    """Takes classes, functions, networks and names of modules. Each counts with its module and package.

    What a script or notebook defines counts alone, since the rest changes between `train` and `resume`.
    """
    digests, modules = {}, set[str]()
    for origin in origins:
        module = origin if isinstance(origin, str) else origin.__module__
        if isinstance(origin, nn.Module):  # its layers may all be torch's, and still differ
            digests["network"] = hashlib.sha256(repr(origin).encode()).hexdigest()
        elif module == SCRIPT and not isinstance(origin, str):
            text = repr(list(definition(origin, {})))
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


def definition(value: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """The bytecode and data of a script's class or function, and of what it uses from the script.

    Source text will not do, because Python keeps none for a class in a notebook.
    """
    if isinstance(value, int | float | str | np.generic):
        yield value
    elif isinstance(value, np.ndarray | Tensor):
        yield value.tolist() if str(value.dtype) != "object" else None
    elif id(value) not in seen or isinstance(value, tuple | frozenset | CodeType):  # those cannot loop
        seen[id(value)] = value
        for part in parts(value):
            yield from definition(part, seen)


def parts(value: Any) -> Iterable[Any]:
    if isinstance(value, tuple | list):
        return value
    if isinstance(value, dict | set | frozenset):
        return value.items() if isinstance(value, dict) else sorted(value, key=repr)
    if isinstance(value, CodeType):
        return value.co_code.hex(), value.co_names, value.co_consts
    if isinstance(value, property | staticmethod | classmethod):
        return [value.fget if isinstance(value, property) else value.__func__]
    if inspect.isclass(value) and value.__module__ == SCRIPT:
        members = [item for name, item in vars(value).items() if callable(item) or name[:2] != "__"]
        return *value.__bases__, *members
    if callable(value) and inspect.isfunction(value := inspect.unwrap(value)) and value.__module__ == SCRIPT:
        known = {**value.__globals__, **inspect.getclosurevars(value).nonlocals}
        used = [known.get(name) for name in names_in(value.__code__)]
        return value.__code__, value.__defaults__, value.__kwdefaults__, *used
    return ()


def names_in(code: CodeType) -> list[str]:
    """Of the globals and outer variables that it reads, in its comprehensions and inner functions too."""
    inner = [name for it in code.co_consts if isinstance(it, CodeType) for name in names_in(it)]
    loaded = [it.argval for it in dis.get_instructions(code) if it.opname == "LOAD_GLOBAL"]
    return list(dict.fromkeys([*loaded, *code.co_freevars, *inner]))
