"""Keeps a copy of the learner's algorithm up to date, for actors that cannot use the original."""

from types import MethodType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rlharness.core.algorithm import Algorithm, Optimizer
from rlharness.core.errors import RunError, describe
from rlharness.core.masks import MaskLayout
from rlharness.core.modules import attributes, dotted, registered
from rlharness.core.spaces import Layout
from rlharness.runs import state
from rlharness.runs.objects import CONSTANTS, is_frozen, stateful_objects
from rlharness.training.actors.wire import pack, unpack


class News(NamedTuple):
    saved: state.State
    unsaved: dict[str, bytes]  # attributes that no checkpoint holds, once they have changed


def acting_state(algorithm: Algorithm) -> state.State:
    """All that a checkpoint would hold of it, but for its optimisers and gradients."""
    ours = tuple(f"{path}." for path, it in algorithm.named_modules() if isinstance(it, Optimizer))
    theirs, whole = state.torch_optimizers(algorithm), state.capture(algorithm)
    return {
        path: value
        for path, value in whole.items()
        if not (path.startswith(ours) or path in theirs or path.endswith(state.GRAD))
    }


def parts_of(algorithm: Algorithm) -> dict[str, Any]:
    """What an attribute may refer to, and a copy of it must not duplicate."""
    objects = {path: it for path, (it, _) in stateful_objects(algorithm).items()}
    return objects | registered(algorithm) | {f"{path}.": it for path, it in algorithm.named_modules()}


class Original:
    """The learner's side. `schedule` may make a distribution anew each time, which no checkpoint needs."""

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        self.unchanged = self.unsaved(acting_state(algorithm))
        self.forms = forms_of(self.unchanged, parts_of(algorithm))

    def unsaved(self, saved: state.State) -> dict[str, Any]:
        modules = [pair for pair in self.algorithm.named_modules() if not isinstance(pair[1], Optimizer)]
        found = {dotted(at, name): it for at, module in modules for name, it in attributes(module).items()}
        return {
            path: it for path, it in found.items() if path not in saved and not isinstance(it, MethodType)
        }

    def news(self) -> News:
        now, known = self.unsaved(saved := acting_state(self.algorithm)), parts_of(self.algorithm)
        forms = forms_of(now, known)
        for path, value in list(self.unchanged.items()):
            is_edited = isinstance(form := forms.get(path), bytes) and form != self.forms.get(path)
            if is_edited or now.get(path) is not value:
                del self.unchanged[path]
        changed, unsaved = {path: value for path, value in now.items() if path not in self.unchanged}, {}
        for path, value in changed.items():
            if isinstance(form := forms.get(path) or form_of(value, known), Exception):
                raise RunError(
                    f"{type(self.algorithm).__name__} has changed {path}, which cannot be sent to its actors "
                    f"({describe(form)}). Make that in __init__, or use deploy=local."
                )
            unsaved[path] = form
        return News(saved, unsaved)


def is_constant(value: Any) -> bool:
    return is_frozen(value) or isinstance(value, (*CONSTANTS, Layout, MaskLayout))


def forms_of(values: dict[str, Any], known: dict[str, Any]) -> dict[str, bytes | Exception]:
    """Of those that can change in place."""
    return {path: form_of(value, known) for path, value in values.items() if not is_constant(value)}


def form_of(value: Any, known: dict[str, Any]) -> bytes | Exception:
    try:
        return pack(value, known)
    except Exception as error:
        return error


class Mirror:
    """The actors' side."""

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        self.tensors: dict[str, Tensor] = {}  # as they were taken
        self.others = self.packed(acting_state(algorithm))

    def packed(self, values: state.State) -> dict[str, bytes]:
        """What is no parameter or buffer."""
        live = registered(self.algorithm)
        return {path: pack(value) for path, value in values.items() if path not in live}

    def take(self, news: News) -> None:
        """An attribute that is equal stays as it is, since a compiled step refuses one that is replaced."""
        live, given, others = registered(self.algorithm), news.saved, self.packed(news.saved)
        self.tensors = {path: given[path] for path in live if path in given}
        for path, tensor in self.tensors.items():
            live[path].detach().copy_(tensor)
        known = parts_of(self.algorithm) if news.unsaved else {}
        for path, form in news.unsaved.items():
            owner, _, name = path.rpartition(".")
            if f"{owner}." in known:
                setattr(known[f"{owner}."], name, unpack(form, known))
        if others != self.others or news.unsaved:
            own = state.capture(self.algorithm)
            kept = {path: it for path, it in own.items() if path in others or not path.endswith(state.FROZEN)}
            changed = {path: given[path] for path in others if others[path] != self.others.get(path)}
            state.adopt(self.algorithm, state.buildable(self.algorithm, kept | changed))
            self.others = self.packed(acting_state(self.algorithm))

    def expect_unchanged(self) -> None:
        """The learner would never hear of a change, and the bits would depend on the deployment."""
        now = acting_state(self.algorithm)
        changed = [path for path, tensor in self.tensors.items() if not is_same(tensor, now[path])]
        changed += [path for path, it in self.packed(now).items() if it != self.others.get(path)]
        if changed:
            raise RunError(
                f"{type(self.algorithm).__name__} changes {changed[0]} while it acts, so its actors cannot "
                "work on a copy of it. Change that in learn or schedule, or use deploy=local."
            )


def is_same(a: Tensor, b: Tensor) -> bool:
    return torch.equal(a, b) or torch.equal(a.nan_to_num(), b.nan_to_num())
