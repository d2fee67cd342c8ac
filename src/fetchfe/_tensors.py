"""The container for policies and checkpoints: safetensors, with a versioned, checksummed record."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fetchfe._errors import FetchError
from fetchfe._files import StrPath, checked_size, write_whole

Arrays = dict[str, np.ndarray]
Record = TypeVar("Record")

_KEY = "fetchfe"  # one entry, since safetensors writes several in no fixed order
_TYPES = {"BOOL", "F16", "F32", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64"}


class _Label(msgspec.Struct):
    """All that a later format must keep, so that this release can say what the file is."""

    format: str
    version: Annotated[int, msgspec.Meta(ge=1)]


class _Envelope(_Label):
    sha256: str
    record: msgspec.Raw


@dataclass(frozen=True)
class TensorFormat(Generic[Record]):
    name: str
    version: int
    record_type: type[Record]
    migrations: Mapping[int, Callable[[dict[str, Any]], dict[str, Any]]] = field(
        default_factory=dict
    )
    """From the record of each older version to that of the next."""

    def save(self, path: StrPath, record: Record, arrays: Arrays, *, private: bool = False) -> None:
        """A `private` file is readable by its owner alone."""
        # safetensors copies an array's memory as it lies, whatever its strides.
        arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        encoded = msgspec.json.encode(record)
        envelope = _Envelope(
            self.name, self.version, _digest(encoded, arrays), msgspec.Raw(encoded)
        )
        content = save(arrays, {_KEY: msgspec.json.encode(envelope).decode()})
        write_whole(path, content, private=private)

    def load(self, path: StrPath) -> tuple[Record, Arrays]:
        checked = checked_size(path, self.name)
        try:
            with safe_open(checked, framework="numpy") as opened:
                envelope = self._envelope(opened.metadata() or {})
                names = opened.keys()
                if any(opened.get_slice(name).get_dtype() not in _TYPES for name in names):
                    raise ValueError("it holds arrays of a type that fetchfe never writes")
                arrays = {name: opened.get_tensor(name) for name in names}
            if _digest(bytes(envelope.record), arrays) != envelope.sha256:
                raise ValueError("it was changed after it was saved")
            return self._record(envelope), arrays
        except (SafetensorError, ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise FetchError(f"{path} is not a usable {self.name}: {error}.") from None

    def _record(self, envelope: _Envelope) -> Record:
        encoded = bytes(envelope.record)
        for version in range(envelope.version, self.version):
            older = msgspec.json.decode(encoded, type=dict[str, Any])
            encoded = msgspec.json.encode(self.migrations[version](older))
        return msgspec.json.decode(encoded, type=self.record_type)

    def _envelope(self, metadata: dict[str, str]) -> _Envelope:
        if _KEY not in metadata:
            raise ValueError("fetchfe did not write it")
        label = msgspec.json.decode(metadata[_KEY], type=_Label)
        if label.format != self.name:
            raise ValueError(f"it is a {label.format}")
        if label.version > self.version:
            raise ValueError(
                f"its format is {label.version}, and this fetchfe reads up to {self.version}. "
                "Upgrade fetchfe"
            )
        return msgspec.json.decode(metadata[_KEY], type=_Envelope)


def _digest(record: bytes, arrays: Arrays) -> str:
    digest = hashlib.sha256(record)
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
