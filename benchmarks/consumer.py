"""Drives a model file as its documentation says, with ONNX Runtime and NumPy alone."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

DTYPES = {"float": np.float32, "int64": np.int64, "uint8": np.uint8, "bool": np.bool_}


def named(value: Any, name: str) -> dict[str, Any]:
    if isinstance(value, dict | tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: leaf for part, item in items for key, leaf in named(item, f"{name}.{part}").items()}
    return {name: value}


def assembled(space: spaces.Space, outputs: dict[str, np.ndarray], name: str) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: assembled(item, outputs, f"{name}.{key}") for key, item in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assembled(item, outputs, f"{name}.{index}") for index, item in enumerate(space))
    return outputs[name][0] if isinstance(space, spaces.Discrete) else outputs[name][0, ...]


class Consumer:
    """Its state starts as zeros, and from then on only `is_first` resets it."""

    def __init__(self, path: Path, action_space: spaces.Space) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        self.session, self.action_space = onnxruntime.InferenceSession(path), action_space
        self.dtypes = {it.name: DTYPES[it.type[7:-1]] for it in self.session.get_inputs()}
        self.state = {
            it.name: np.zeros(it.shape[1:]) for it in self.session.get_inputs() if "state." in it.name
        }

    def act(self, obs: Any, is_first: bool, action_mask: Any, episode_info: dict[str, Any]) -> Any:
        given = named(obs, "obs") | named(episode_info, "info") | self.state | {"is_first": is_first}
        given["action_mask"] = np.concatenate(action_mask) if isinstance(action_mask, tuple) else action_mask
        values = self.session.run(
            None, {name: np.array([given[name]], kind) for name, kind in self.dtypes.items()}
        )
        outputs = {it.name: value for it, value in zip(self.session.get_outputs(), values, strict=True)}
        self.state = {name: outputs[f"next_{name}"][0] for name in self.state}
        return assembled(self.action_space, outputs, "actions")
