"""Any `nn.Module` as a subject of export. Its trials come from the module itself."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from rlharness.core import tree
from rlharness.core.card import BATCH, FORMAT, Arrays, Card, Port
from rlharness.core.errors import InputError, describe
from rlharness.core.exporter import Graph
from rlharness.core.modules import copied
from rlharness.export import extremes
from rlharness.export.publish import Subject
from rlharness.export.trials import LARGE, Step, Trial

Form = tuple[Sequence[int | None], Any]  # a shape and a dtype

BATCH_SIZES = (2, 1, LARGE)
USUAL_SIZE = 32  # of a free axis that is not the batch
OTHER_SIZES = (1, 2, 16, 37, 64)  # which a module may refuse


class Flat(nn.Module):
    """Inputs go in by name if `forward` has those names, or else in order. Outputs come out as a tuple."""

    def __init__(self, module: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.module, self.names = module, names
        self.by_name = set(names) <= inspect.signature(module.forward).parameters.keys()

    def answer(self, *tensors: Tensor) -> dict[str, Tensor]:
        named = dict(zip(self.names, tensors, strict=True))
        result = self.module(**named) if self.by_name else self.module(*tensors)
        has_names = isinstance(result, Mapping) or hasattr(result, "_asdict")
        return tree.named(as_tree(result), "" if has_names else "output")

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.answer(*tensors).values())


def as_tree(result: Any) -> Any:
    result = result._asdict() if hasattr(result, "_asdict") else result
    if isinstance(result, Mapping | tuple | list):
        items = result.items() if isinstance(result, Mapping) else enumerate(result)
        return {str(key): as_tree(item) for key, item in items if item is not None}
    if not isinstance(result, Tensor):
        raise InputError(f"a module must return tensors, not a {type(result).__name__}.")
    return result


def port_of(name: str, form: Form) -> Port:
    """An input's first free axis is the batch. A later one is shared by the inputs that have it there."""
    try:
        shape, dtype = form
        sizes = list(shape)
        free = {axis: f"axis{axis}" for axis, size in enumerate(sizes) if size is None}
        free |= dict.fromkeys(list(free)[:1], BATCH)
        kind = str(dtype).removeprefix("torch.") if isinstance(dtype, torch.dtype) else np.dtype(dtype).name
        if any(int(size) != size or size < 1 for size in sizes if size is not None):
            raise ValueError("a size must be None, or a whole number from 1")
        named = [free.get(axis) or int(size or 0) for axis, size in enumerate(sizes)]
        return msgspec.convert({"name": name, "dtype": kind, "shape": named}, Port)
    except (TypeError, ValueError) as error:
        example = "((None, 4), torch.float32)"
        raise InputError(
            f"the input {name} must be a shape and a dtype, as in {example}: {error}."
        ) from error


def subject_of(module: nn.Module, inputs: Mapping[str, Form], names: Sequence[str] | None) -> Subject:
    """`names` are those of the outputs."""
    if not isinstance(module, nn.Module) or not isinstance(inputs, Mapping) or not inputs:
        raise InputError(
            'give an nn.Module, and its inputs by name, as in {"obs": ((None, 4), torch.float32)}.'
        )
    ports = [port_of(name, form) for name, form in inputs.items()]
    flat = Flat(copied(module).cpu(), list(inputs)).eval().requires_grad_(False)
    generator = np.random.default_rng(0)

    axes = list(dict.fromkeys(it for port in ports for it in port.shape if isinstance(it, str)))
    names = [names] if isinstance(names, str) else names

    def drawn(sizes: Mapping[str, int]) -> Arrays:
        shapes = [
            [sizes.get(it, USUAL_SIZE) if isinstance(it, str) else it for it in port.shape] for port in ports
        ]
        return {
            port.name: np.asarray(
                generator.normal(size=shape) if "float" in port.dtype else generator.integers(2, size=shape),
                port.dtype,
            )
            for port, shape in zip(ports, shapes, strict=True)
        }

    def recorded(label: str, given: Arrays) -> Trial:
        label += f", with the shapes {', '.join(str(list(it.shape)) for it in given.values())}"
        try:
            answer = flat.answer(*map(torch.tensor, given.values()))
            outputs = {name: tensor.numpy(force=True).copy() for name, tensor in answer.items()}
        except Exception as error:
            raise InputError(f"{type(module).__name__} fails {label}. {describe(error)}") from error
        if names is not None and len(set(names)) != len(outputs):
            raise InputError(
                f"{type(module).__name__} has {len(outputs)} outputs, but the names are {list(names)}."
            )
        return Trial(label, [Step(given, dict(zip(names or outputs, outputs.values(), strict=True)))])

    trials = [recorded("on usual values", drawn({BATCH: size})) for size in BATCH_SIZES]
    usual, large = trials[0].steps[0], trials[-1].steps[0]
    again = recorded("on usual values", large.inputs).steps[0].outputs
    if changed := [it for it in again if not np.array_equal(again[it], large.outputs[it], equal_nan=True)]:
        raise InputError(
            f"in eval mode, {type(module).__name__} gives another {changed[0]} at each call. Does it sample, "
            "or keep a state? Wrap it, so that it is a function of its inputs."
        )
    others = [axis for axis in axes if axis != BATCH]
    groups = [others, *([axis] for axis in others if len(others) > 1)] if others else []
    resized = [drawn({BATCH: 3} | dict.fromkeys(group, size)) for group in groups for size in OTHER_SIZES]
    for label, given in unusual(usual.inputs, resized, generator):
        with suppress(InputError):  # the file need not take what the module does not
            trials.append(recorded(label, given))
    if shared := usual.inputs.keys() & usual.outputs.keys():
        raise InputError(
            f"{min(shared)} names both an input and an output. Give other names by outputs=[...]."
        )
    card = Card(tuple(ports), output_ports(ports, [trial.steps[0] for trial in trials]), FORMAT)
    return Subject(Graph(flat, tuple(map(torch.tensor, usual.inputs.values())), card), lambda: iter(trials))


def unusual(
    usual: Arrays, resized: list[Arrays], generator: np.random.Generator
) -> Iterator[tuple[str, Arrays]]:
    """One input at a time goes far out, so that one that allows few values does not hide the others."""
    yield from (("on usual values", given) for given in resized)
    for name, array in usual.items():
        yield f"on zeros in {name}", usual | {name: np.zeros_like(array)}
        for values in extremes.far_from(array, generator):
            yield f"on far values in {name}", usual | {name: values}


def output_ports(inputs: Sequence[Port], steps: Sequence[Step]) -> tuple[Port, ...]:
    """An axis is fixed if it never changed. One that follows an axis of the inputs has its name."""

    def sizes(arrays: Iterator[np.ndarray]) -> list[tuple[int, ...]]:
        return list(zip(*(array.shape for array in arrays), strict=False))

    free = {
        seen: size
        for port in inputs
        for size, seen in zip(port.shape, sizes(step.inputs[port.name] for step in steps), strict=True)
    }
    ports = []
    for name, array in steps[0].outputs.items():
        axes = enumerate(sizes(step.outputs[name] for step in steps))
        shape = [
            seen[0] if len(set(seen)) == 1 else free.get(seen, f"{name}_axis{axis}") for axis, seen in axes
        ]
        ports.append(Port(name, array.dtype.name, tuple(shape)))  # type: ignore[arg-type]
    return tuple(ports)
