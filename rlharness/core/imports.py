"""Imports a module that a config names."""

import importlib
import pkgutil
import sys

from rlharness.core.errors import InputError, suggest


def users_module(name: str) -> object:
    """The name may be from a stranger's config, and some modules run a program when they are imported."""
    words = name.split(".")
    if not all(word.isidentifier() and not word.startswith("__") for word in words):
        raise InputError("that is not the name of a module, such as my_plugin for the file my_plugin.py.")
    if words[0] in sys.stdlib_module_names:
        raise InputError(f"{words[0]} is a module of Python's own. Give yours another name.")
    importlib.invalidate_caches()  # a notebook may have just written it
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        if (package := sys.modules.get(parent := str(error.name).rpartition(".")[0])) is not None:
            inside = [it.name for it in pkgutil.iter_modules(getattr(package, "__path__", ()))]
            raise InputError(
                f"{parent} has no such module. {suggest(words[-1], inside, f'{parent}.')}"
            ) from error
        raise InputError("it must be installed, in the working directory, or on PYTHONPATH.") from error
