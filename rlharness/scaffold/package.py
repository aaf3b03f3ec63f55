"""The files of a new plugin's package."""

import re
from pathlib import Path

from rlharness.core.errors import InputError
from rlharness.core.kinds import KINDS

PROJECT = """\
[build-system]
requires = ["hatchling>=1.27"]
build-backend = "hatchling.build"

[project]
name = "{project}"
version = "0.1.0"
description = "{choice} for rlharness."
readme = "README.md"
requires-python = ">=3.11"
# rlharness itself is installed first, from its repository: it is not on PyPI.

[project.entry-points.rlharness]
{module} = "{module}"
"""
README = """\
# {project}

A plugin for rlharness. Its options and its code are in `{module}/__init__.py`. From this folder:

```sh
pip install -e .
rlharness list {kind}
rlharness {use}
rlharness check {choice}    # or: pytest
```
"""
TEST = """\
import pytest

import rlharness.testing


@pytest.mark.parametrize("check", rlharness.testing.checks("{choice}"), ids=str)
def test_it_keeps_the_promises(check):
    check()
"""
PRESETS = {
    "algo": {"{name}_cartpole": "env:\n  num_envs: 16\nalgo:\n  lr: 0.003\n"},
    "env": {"ppo_{name}": "total_steps: 30000\nalgo:\n  lr: 0.001\n"},
}


class Scaffold:
    def __init__(self, kind: str, name: str) -> None:
        self.kind, self.name, self.choice = kind, name, f"{kind}={name}"
        self.words = re.split(r"[-_]+", name)
        self.project = "-".join(["rlharness", kind, *self.words]).lower()
        self.module = self.project.replace("-", "_")
        self.use = "algo=dqn " * (kind == "buffer") + f"{KINDS[kind].key}={name}"

    def files(self) -> dict[str, str]:
        camel = "".join(word[0].upper() + word[1:] for word in self.words)
        code = Path(__file__).with_name(f"{self.kind}.py").read_text()
        texts = {
            "pyproject.toml": PROJECT,
            "README.md": README,
            "tests/test_{module}.py": TEST,
            **{
                f"{{module}}/conf/preset/{stem}.yaml": f"# @package _global_\n{text}"
                for stem, text in PRESETS.get(self.kind, {}).items()
            },
        }
        files = {path.format_map(vars(self)): text.format_map(vars(self)) for path, text in texts.items()}
        code = code.replace("Example", camel).replace('"example"', f'"{self.name}"')
        return files | {f"{self.module}/__init__.py": code}

    def write(self, folder: Path) -> None:
        files = {folder / path: text for path, text in self.files().items()}
        for path in filter(Path.exists, files):
            raise InputError(f"{path} exists already. Name another folder with --dir.")
        for path, text in files.items():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
            except OSError as error:
                raise InputError(f"{path} cannot be written: {error.strerror}.") from error
