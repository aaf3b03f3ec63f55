"""What a model file says about itself. The server reads this too, so it needs neither torch nor Gymnasium."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from keyword import iskeyword
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np

from rlharness.core.errors import InputError

FORMAT = 1
PREFIX = "rlharness."  # of the keys in an ONNX file's metadata
MEMBER = "rlharness.json"  # the same, as an extra file in torch's archives
BATCH = "batch"
WITHHELD = "???"  # stands for text that was left out

Arrays: TypeAlias = dict[str, np.ndarray]
Call: TypeAlias = Callable[[Arrays], Sequence[np.ndarray]]  # from a file's inputs to its outputs, in order
Bound: TypeAlias = bool | int | float | str
Noise: TypeAlias = Literal["normal", "gumbel", "uniform"]
Whole: TypeAlias = Literal["bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"]
DType: TypeAlias = Literal[Whole, "float16", "float32", "float64"]


class Port(msgspec.Struct, frozen=True, omit_defaults=True):
    """An input or an output. A name in `shape` stands for an axis of any size."""

    name: str
    dtype: DType
    shape: tuple[int | str, ...]
    about: str = ""
    space: str = ""  # Box, Discrete, MultiDiscrete or MultiBinary
    low: tuple[Bound, ...] = ()  # flat, and one value if all are equal. Infinity is text.
    high: tuple[Bound, ...] = ()  # the highest value that is allowed
    noise: Noise | None = None

    @property
    def is_discrete(self) -> bool:
        return self.space not in ("", "Box")

    @property
    def form(self) -> str:
        return f"{self.dtype} [{', '.join(map(str, self.shape))}]"

    def sized(self, rows: int) -> tuple[int, ...]:
        return tuple(rows if isinstance(size, str) else size for size in self.shape)

    def zeros(self, rows: int) -> np.ndarray:
        return np.zeros(self.sized(rows), self.dtype)

    def bounds(self) -> list[np.ndarray]:
        """Of one row."""
        sides, kind = (self.low or ["-inf"], self.high or ["inf"]), np.int64 if self.is_discrete else float
        return [np.resize(np.array(side, object).astype(kind), self.sized(1)[1:]) for side in sides]

    def example(self) -> np.ndarray:
        """One row that is inside the bounds, and not zero, at which much is undefined."""
        low, high = (side.clip(-1e18, 1e18) for side in self.bounds())
        margin = np.minimum(1, (high - low) / 4)
        return (np.zeros(self.sized(1)) + np.clip(0.5, low + margin, high - margin)).astype(self.dtype)

    def draw(self, rows: int, generator: np.random.Generator) -> np.ndarray:
        return getattr(generator, str(self.noise))(size=self.sized(rows)).astype(self.dtype)


class Card(msgspec.Struct, frozen=True, omit_defaults=True):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    format: int | None = None  # None: the file was made elsewhere
    usage: str = ""
    fingerprint: str = ""
    weights: str = ""  # a digest, for an agent that no run has made
    step: int | None = None
    seed: int | None = None
    algo: str = ""
    env: str = ""
    policy: str = ""  # its name, if its game has several
    players: tuple[str, ...] = ()  # of a game: those that it was trained to play
    env_config: dict[str, Any] = msgspec.field(default_factory=dict)
    wrappers: tuple[dict[str, Any], ...] = ()
    action: Any = None  # the names of its outputs, in the dicts and tuples of the space
    masks: tuple[tuple[str, ...], ...] = ()  # each is the inputs that together make one action mask
    choices: tuple[int, ...] = ()  # how many flags of a mask belong to each discrete part of the action

    def to_metadata(self) -> dict[str, str]:
        return {
            PREFIX + key: value if key in TEXTS else msgspec.json.encode(value).decode()
            for key, value in msgspec.to_builtins(self).items()
        }

    def to_extra_files(self) -> dict[str, str]:
        """For `torch.jit.save` and `torch.export.save`."""
        return {MEMBER: json.dumps(self.to_metadata())}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> "Card":
        given = {key.removeprefix(PREFIX): text for key, text in metadata.items() if key.startswith(PREFIX)}
        try:
            if int(given["format"]) <= FORMAT:
                values = {key: it if key in TEXTS else msgspec.json.decode(it) for key, it in given.items()}
                return msgspec.convert(values, cls)
        except (KeyError, ValueError, TypeError, RecursionError) as error:
            raise InputError(f"its metadata is damaged: {error}") from error
        raise InputError(f"it has format {given['format']}, which needs a newer rlharness")

    @property
    def is_of_an_agent(self) -> bool:
        """Whether its names mean what the documentation says. Any other file is just a function."""
        return bool(self.algo)

    @property
    def has_memory(self) -> bool:
        return self.is_of_an_agent and any(port.name == "is_first" for port in self.inputs)

    @property
    def action_outputs(self) -> Any:
        """As `action`. A file that does not say has it in an output of that name, or else in the first."""
        named = [port.name for port in self.outputs if port.name in ("action", "actions")]
        return self.action or [*named, self.outputs[0].name][0]

    def example(self) -> Arrays:
        """One row of inputs that the file should accept."""
        flags = {name for mask in self.masks for name in mask}
        return {
            it.name: np.ones(it.sized(1), it.dtype) if it.name in flags else it.example()
            for it in self.inputs
        }


TEXTS = {field.name for field in msgspec.structs.fields(Card) if field.type is str}


def is_state(name: str) -> bool:
    return name.startswith("state.")


def carried(outputs: Mapping[str, Any]) -> dict[str, Any]:
    """The inputs of the next call that are outputs of this one."""
    return {name[5:]: value for name, value in outputs.items() if name.startswith("next_state.")}


def argument_names(card: Card) -> list[str]:
    """The inputs as identifiers, such as obs_arm for obs.arm."""
    names = [re.sub(r"\W", "_", port.name, flags=re.ASCII) for port in card.inputs]
    usable = [it for it in names if it.isidentifier() and not iskeyword(it) and it not in ("self", "torch")]
    return names if len(set(usable)) == len(names) else [f"input_{index}" for index in range(len(names))]
