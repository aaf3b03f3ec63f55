"""The card of an agent's model file: all that a consumer needs to call it."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from gymnasium import spaces

from rlharness.core import masks, tree
from rlharness.core.card import BATCH, FORMAT, WITHHELD, Arrays, Card, Port
from rlharness.core.spaces import Layout, bounds, choices, plain_bound
from rlharness.export.policy import PartPolicy, Policy
from rlharness.export.trials import Step

ABOUT = {
    "obs": "The observation, as the environment gives it.",
    "action_mask": "True for each legal choice.",
    "info": "A value that holds for a whole episode.",
    "state": "Zeros at first, and then the next_state of the call before.",
    "is_first": "True where an episode starts. The file then resets the state.",
    "noise": "Fresh random draws for each call.",
    "action": "An action, as env.step takes it.",
    "actions": "A row goes straight into env.step.",
    "next_state": "The state for the next call.",
    "probs": "The probability of each discrete choice.",
}
USAGE = (
    "The first axis has a row for each episode. Encoding, normalising, memory, scaling and clipping are "
    "inside. The Gymnasium wrappers under rlharness.wrappers are not: apply any to the environment. "
    "rlharness.inputs and rlharness.outputs describe each tensor, in order."
)


def describe(policy: Policy, example: Step, batch_size: int | None, origin: Mapping[str, Any]) -> Card:
    agent, task = policy.agent, policy.agent.task
    obs, actions = Layout(task.observation_space), Layout(task.action_space, "actions")
    known = {"obs": obs.tree, "info": task.info_space, "actions": actions.tree, "action": actions.tree}
    details = {name: details_of(space) for name, space in tree.named(known).items()}
    details |= {name: {"noise": kind} for name, kind in tree.named(agent.head.noise_kind, "noise").items()}
    other = (
        inspect.cleandoc(policy.part.__doc__ or "").partition("\n")[0]
        if isinstance(policy, PartPolicy)
        else ""
    )

    def ports(arrays: Arrays) -> tuple[Port, ...]:
        return tuple(
            Port(
                name,
                array.dtype.name,  # type: ignore[arg-type]
                (batch_size or BATCH, *array.shape[1:]),
                ABOUT.get(name.partition(".")[0], other),
                **details.get(name, {}),
            )
            for name, array in arrays.items()
        )

    flags = [(masks.KEY,)] * agent.takes_mask
    if agent.mask_in_obs:
        flags.append(
            tuple(agent.masks.pieces(tree.rebuild(obs.tree, iter(tree.named(obs.tree, "obs")))[masks.KEY]))
        )
    return Card(
        ports(example.inputs),
        ports(example.outputs),
        format=FORMAT,
        usage=USAGE,
        env=task.name,
        policy=task.policy,
        players=task.players,
        wrappers=tuple(withheld(json.loads(it), looks_like_a_path) for it in task.wrappers),
        action=None if isinstance(policy, PartPolicy) else names_of(actions),
        masks=tuple(flags),
        choices=tuple(int(it) for leaf in actions.leaves for it in choices(leaf.space)[0]) if flags else (),
        **origin,
    )


def details_of(space: spaces.Space[Any]) -> dict[str, Any]:
    low, high = (tuple(plain_bound(it)) for it in bounds(space))
    kind = next(it for it in type(space).__mro__ if it.__module__.startswith("gymnasium."))
    return {"space": kind.__name__, "low": low, "high": high}


def names_of(layout: Layout) -> Any:
    return json.loads(json.dumps(layout.nest(list(tree.named(layout.tree, layout.name))), default=str))


def origin_of(config: Mapping[str, Any]) -> dict[str, Any]:
    """From a config's plain form. A file travels far, and an option that is text may be a path or a key."""
    env = {key: value for key, value in config["env"].items() if key not in ("workers", "num_envs")}
    shown = {key: withheld(it, looks_like_a_path if key == "wrappers" else bool) for key, it in env.items()}
    names = {key: env[key] for key in ("name", "id", "info") if key in env}
    names |= {"policies": env["policies"]} if env.get("policies") in ("group", "player") else {}
    return {"algo": config["algo"]["name"], "seed": config["seed"], "env_config": shown | names}


def looks_like_a_path(text: str) -> bool:
    return bool(re.search(r"[/\\]", text))


def withheld(value: Any, is_private: Callable[[str], bool]) -> Any:
    if isinstance(value, dict):
        return {key: withheld(item, is_private) for key, item in value.items()}
    if isinstance(value, list):
        return [withheld(item, is_private) for item in value]
    return WITHHELD if isinstance(value, str) and is_private(value) else value
