"""A trained network to and from safetensors bytes."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from cgap.errors import CgapError
from cgap.hbsa.archive import pack, unpack
from cgap.hbsa.network import Network, build_network
from cgap.hbsa.settings import Architecture, Recipe

_KIND = "model"


class Model(NamedTuple):
    """A network with what is needed to feed it and to read its output."""

    network: Network
    recipe: Recipe
    class_names: list[str]


def to_bytes(network: Network, recipe: Recipe, class_names: Sequence[str]) -> bytes:
    """The weights, with the architecture, the recipe and the class names as metadata."""
    if len(class_names) != network.classes:
        raise CgapError(f"{len(class_names)} names were given for {network.classes} classes")
    description = {
        "architecture": asdict(network.architecture),
        "recipe": asdict(recipe),
        "class_names": list(class_names),
    }
    return pack(_KIND, network.state_dict(), description)


def from_bytes(data: bytes) -> Model:
    """The model on the CPU, ready for inference. Damaged bytes raise `CgapError`."""
    with unpack(_KIND, data) as (tensors, description):
        class_names = description["class_names"]
        network = build_network(Architecture(**description["architecture"]), len(class_names))
        network.load_state_dict(tensors)
        return Model(network.eval(), Recipe(**description["recipe"]), class_names)
