"""The checkpoint file: a search's memory and policy after its last whole epoch."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import astuple
from functools import cache
from typing import Annotated

import msgspec
import numpy as np

from fetchfe._errors import FetchError, listing
from fetchfe._expr.nodes import Expr
from fetchfe._expr.parsing import parse
from fetchfe._files import StrPath
from fetchfe._policy.policies import Policy
from fetchfe._policy.spaces import ACTIONS
from fetchfe._scoring.sample import Sample, Table
from fetchfe._search.findings import Epoch
from fetchfe._search.memory import Memory
from fetchfe._table.values import Keys, Kind
from fetchfe._tensors import Arrays, TensorFormat

_Figure = float | None  # JSON has no NaN
_EpochRow = tuple[int, float, int, int, _Figure, _Figure, _Figure, _Figure, _Figure, _Figure]


class Record(msgspec.Struct, forbid_unknown_fields=True):
    identity: dict[str, str]  # the data's digest, and the settings that shape the result
    seed: Annotated[int, msgspec.Meta(ge=0)]
    actions: list[str]
    table: Annotated[list[str], msgspec.Meta(min_length=1)]
    opening: list[str]
    stones: list[str]
    importance: dict[str, float]
    shortlist: list[tuple[list[str], float]]
    tried: dict[str, int]
    favoured: dict[str, dict[str, int]]
    history: Annotated[list[_EpochRow], msgspec.Meta(min_length=1)]
    stale: int


FORMAT = TensorFormat("checkpoint", 1, Record)


def digest(sample: Sample) -> str:
    hashed = hashlib.sha256(repr([*sample.columns, sample.target.classes]).encode())
    splitter, target = sample.splitter, sample.target
    for values in (
        *sample.columns.values(),
        target.values,
        target.weight,
        splitter.groups,
        splitter.times,
    ):
        if isinstance(values, Keys):
            hashed.update(repr(values.levels.tolist()).encode() + values.codes.tobytes())
        elif values is not None:
            hashed.update(np.where(values == values, values, np.nan).tobytes())  # one form of NaN
    return hashed.hexdigest()


def save(
    path: StrPath, identity: dict[str, str], seed: int, memory: Memory, policy: Policy
) -> None:
    record = Record(
        identity,
        seed,
        list(ACTIONS),
        _texts(memory.table),
        _texts(memory.opening),
        _texts(memory.stones),
        {expr.text: value for expr, value in memory.importance.items()},
        [(_texts(table), score) for table, score in memory.shortlist.items()],
        memory.tried,
        memory.favoured,
        [astuple(epoch) for epoch in memory.history],
        memory.stale,
    )
    FORMAT.save(path, record, policy.arrays())


def _texts(table: Table) -> list[str]:
    return [expr.text for expr in table]


def load(path: StrPath, identity: dict[str, str]) -> tuple[Record, Arrays]:
    record, arrays = FORMAT.load(path)
    if other := sorted({key for key, _ in record.identity.items() ^ identity.items()}):
        raise FetchError(
            f"The checkpoint {path} belongs to a search with other data or settings: it differs "
            f"in {listing(other)}. Delete it, or name another file."
        )
    return record, arrays


def recall(record: Record, kinds: Mapping[str, Kind]) -> Memory:
    @cache
    def expr(text: str) -> Expr:
        return parse(text, kinds)

    def table(texts: Iterable[str]) -> Table:
        return tuple(map(expr, texts))

    return Memory(
        table(record.table),
        table(record.opening),
        table(record.stones),
        {expr(text): value for text, value in record.importance.items()},
        {table(texts): score for texts, score in record.shortlist},
        record.tried,
        record.favoured,
        tuple(Epoch(*(math.nan if x is None else x for x in row)) for row in record.history),  # type: ignore[arg-type]
        record.stale,
    )
