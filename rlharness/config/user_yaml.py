"""Reads YAML that a person wrote. PyYAML alone takes 010 for 8, 3e-4 for text, and the last of two keys."""

import re
from pathlib import Path
from typing import Any

import yaml

from rlharness.core.errors import InputError

LARGEST = 2**20  # bytes of a file
MOST = 100_000  # values, with each alias counted in full
TAG = "tag:yaml.org,2002:"
TEXT_KEYS = ("run_dir", "init_from")  # where 2027_01_02 is no number
NUMBERS = {
    "int": r"[-+]?\d(_?\d)*$",
    "float": r"[-+]?((\d(_?\d)*\.?\d*|\.\d+)([eE][-+]?\d+)?|\.(inf|Inf|INF))$",
}


class Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [pair for pair in pairs if pair[0].removeprefix(TAG) in ("bool", "null", "merge")]
        for first, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_decimal(self, node: yaml.ScalarNode) -> int:
        return int(self.construct_scalar(node))


for kind, pattern in NUMBERS.items():
    Loader.add_implicit_resolver(TAG + kind, re.compile(pattern, re.ASCII), list("+-.0123456789"))
Loader.add_constructor(f"{TAG}int", Loader.construct_decimal)


def read(path: Path) -> dict[Any, Any]:
    try:
        with path.open("rb") as file:
            text = file.read(LARGEST + 1)
        if len(text) > LARGEST:
            raise ValueError("it is larger than 1 MB")
        loader = Loader(text)
        if not isinstance(root := loader.get_single_node(), yaml.MappingNode):
            raise ValueError("it must hold lines such as `algo: ppo`")
        inspect(root)
        return loader.construct_document(root)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." * ("'\\t'" in str(error.problem))
        raise InputError(f"{path}{line}: {error.problem}.{hint}") from error
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{path} is not text in UTF-8, at byte {error.position}. Save it as that."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}.") from error


def inspect(root: yaml.Node) -> None:
    nodes = [root]
    for node in nodes:
        if len(nodes) > MOST:
            raise ValueError(f"with its aliases it holds more than {MOST:,} values")
        if isinstance(node, yaml.SequenceNode):
            nodes += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if str(key.value) in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
                seen.add(str(key.value))
                if (
                    key.value in TEXT_KEYS
                    and isinstance(value, yaml.ScalarNode)
                    and value.tag != f"{TAG}null"
                ):
                    value.tag = f"{TAG}str"
                nodes.append(value)
