import pytest

import toys
from rlharness import Algorithm, InputError, Plugin
from rlharness.algorithms.pg import PGConfig
from rlharness.core.registry import KINDS, Registry, checked


def test_builtins_come_through_the_entry_point():
    assert Registry().find("algo", "ppo").package == "rlharness"


def test_two_plugins_of_one_name_are_an_error_that_names_both():
    registry = Registry()
    registry.add(toys, "first", "1")
    registry.add(toys, "second", "1")
    with pytest.raises(InputError, match="first and second"):
        registry.find("env", "chain")


def test_a_class_that_lacks_methods_is_refused_with_their_names():
    with pytest.raises(InputError, match="must define head, learn, plan"):
        checked(Plugin("bare", PGConfig, Algorithm), KINDS["algo"], "bare")


def test_a_package_that_fails_to_import_loses_only_its_own_plugins(tmp_path, monkeypatch):
    (info := tmp_path / "wreck-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: wreck\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[rlharness]\nwreck = no_such_module\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry = Registry()
    assert "ppo" in registry.names("algo")
    with pytest.raises(InputError, match="wreck failed to load: ModuleNotFoundError"):
        registry.find("algo", "wrecked")
