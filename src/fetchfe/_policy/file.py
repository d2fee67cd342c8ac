"""The policy file: weights, the actions that they know, and how they were trained."""

import re
from contextlib import suppress
from typing import Annotated, Any

import msgspec
import numpy as np

from fetchfe._errors import FetchError
from fetchfe._files import StrPath
from fetchfe._policy.chooser import Chooser
from fetchfe._policy.network import Block, Network, Shape
from fetchfe._policy.spaces import ACTIONS, COLUMN_FEATURES, PAIR_FEATURES
from fetchfe._tensors import Arrays, TensorFormat


class Record(msgspec.Struct, forbid_unknown_fields=True):
    actions: Annotated[list[str], msgspec.Meta(min_length=1)]
    width: Annotated[int, msgspec.Meta(ge=1, le=1024)]
    depth: Annotated[int, msgspec.Meta(ge=1, le=16)]
    heads: Annotated[int, msgspec.Meta(ge=1, le=64)]
    recipe: dict[str, Any]


FORMAT = TensorFormat("policy", 3, Record, {1: dict, 2: dict})
_FIRST_FEATURES = 34, 22  # of a column and of a pair, in format 1

_BIAS = re.compile(r"network\.blocks\[\d+\]\.bias")


def save(path: StrPath, network: Network, chooser: Chooser, recipe: dict[str, Any]) -> None:
    record = Record(list(ACTIONS), *network.shape, recipe)
    FORMAT.save(path, record, network_arrays(network) | chooser.arrays())


def load(path: StrPath) -> tuple[Network, Chooser | None]:
    """Before version 3 a file had no head that chooses."""
    record, arrays = FORMAT.load(path)
    shape = Shape(record.width, record.depth, record.heads)
    return network_from(arrays, shape, record.actions), chooser_from(arrays)


def chooser_from(arrays: Arrays, prefix: str = "") -> Chooser | None:
    if not any(name.startswith(f"{prefix}chooser.") for name in arrays):
        return None
    checked = {}
    for name, blank in Chooser.untrained(np.random.default_rng(0)).arrays().items():
        saved = arrays.get(prefix + name, np.empty(0))
        if saved.shape != blank.shape or not np.isfinite(saved).all():
            raise FetchError(f"The saved policy's weights {name} are missing or malformed.")
        checked[name] = saved.astype(np.float32)
    return Chooser.of(checked)


def network_arrays(network: Network) -> Arrays:
    arrays = {f"network.{name}": weights for name, weights in network._asdict().items()}
    for index, block in enumerate(arrays.pop("network.blocks")):
        arrays |= {f"network.blocks[{index}].{name}": w for name, w in block._asdict().items()}
    return arrays


def assembled(arrays: Arrays, shape: Shape) -> Network:
    """The inverse of `network_arrays`."""
    blocks = [
        Block(*(arrays[f"network.blocks[{index}].{name}"] for name in Block._fields))
        for index in range(shape.depth)
    ]
    return Network._make(arrays.get(f"network.{name}", blocks) for name in Network._fields)


def shape_of(arrays: Arrays) -> Shape:
    try:
        biases = [weights for name, weights in arrays.items() if _BIAS.fullmatch(name)]
        return Shape(arrays["network.embed"].shape[1], len(biases), max(biases[0].shape[1], 1))
    except LookupError:
        raise FetchError("The saved policy's weights are missing or malformed.") from None


def network_from(arrays: Arrays, shape: Shape, actions: list[str]) -> Network:
    """An action that the weights never met starts as the mean of those that they did."""
    checked, blanks = {}, network_arrays(Network.untrained(shape, np.random.default_rng(0)))
    if "network.relate" not in arrays:
        with suppress(LookupError, ValueError):  # malformed weights are named below
            arrays = _padded(arrays, shape) | {"network.relate": blanks["network.relate"]}
    for name, blank in blanks.items():
        per_action = name == "network.actions"
        expected = (len(actions), blank.shape[1]) if per_action else blank.shape
        saved = arrays.get(name, np.empty(0))
        if saved.shape != expected or not np.isfinite(saved).all() or shape.width % shape.heads:
            raise FetchError(f"The saved policy's weights {name} are missing or malformed.")
        if per_action:
            rows = dict(zip(actions, saved, strict=True))
            saved = np.array([rows.get(action, saved.mean(axis=0)) for action in ACTIONS])
        checked[name] = saved.astype(np.float32)
    return assembled(checked, shape)


def _padded(arrays: Arrays, shape: Shape) -> Arrays:
    """Weights of format 1, with zeros for all that it did not see, so that they act as before."""
    (columns, pairs), queries = _FIRST_FEATURES, 3 * shape.width
    more_columns, more_pairs = COLUMN_FEATURES - columns, PAIR_FEATURES - pairs
    # For each array: the axis, and how many zeros go in at which places.
    padding = {
        "network.embed": (0, {columns: more_columns, columns + pairs: more_pairs}),
        "network.point": (1, {arrays["network.point"].shape[1]: more_pairs}),
        "network.actions": (
            1,
            {queries + pairs: more_pairs, queries + 2 * pairs: more_pairs}
            | {queries + 2 * pairs + 1: shape.width},
        ),
    } | {name: (0, {pairs: more_pairs}) for name in filter(_BIAS.fullmatch, arrays)}
    return arrays | {
        name: np.insert(arrays[name], np.repeat(list(zeros), list(zeros.values())), 0, axis)
        for name, (axis, zeros) in padding.items()
    }
