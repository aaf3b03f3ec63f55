"""Agents that learn no memory."""

from dataclasses import dataclass

from rlharness.agents.network import Network, NetworkConfig
from rlharness.blocks import Encoder
from rlharness.core.errors import InputError
from rlharness.core.options import option
from rlharness.core.spaces import Space


class MLP(Network):
    """A fully connected network, which flattens even images."""

    def new_encoder(self, space: Space, frames: int) -> Encoder:
        return Encoder(space, self.config.normalize_obs, frames)


@dataclass(frozen=True)
class AutoConfig(NetworkConfig):
    channels: tuple[int, ...] = option((32, 64, 64), at_least=1, help="Of the convolutions for an image.")
    image_features: int = option(256, at_least=1, help="How many features an image is turned into.")


class Auto(Network):
    """Convolutions for each image in the observation, and a fully connected network over all of it."""

    def new_encoder(self, space: Space, frames: int) -> Encoder:
        config = self.config
        return Encoder(space, config.normalize_obs, frames, config.channels, config.image_features)


class CNN(Auto):
    """As auto, but it insists on an image."""

    def new_encoder(self, space: Space, frames: int) -> Encoder:
        encoder = super().new_encoder(space, frames)
        if self.config.channels and not encoder.convolutions:
            raise InputError(f"agent=cnn needs an image, but {self.task.name} has {space}. Try agent=mlp.")
        return encoder
