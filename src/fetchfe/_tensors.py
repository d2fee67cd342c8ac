"""The container for policies and checkpoints: safetensors, with a versioned, checksummed record."""

import hashlib
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fetchfe._errors import FetchError
from fetchfe._files import StrPath, checked_size, write_whole

Arrays = dict[str, np.ndarray]
Record = TypeVar("Record")

_KEY = "fetchfe"  # one entry, since safetensors writes several in no fixed order


class _Envelope(msgspec.Struct):
    format: str
    version: int
    sha256: str
    record: msgspec.Raw


@dataclass(frozen=True)
class TensorFormat(Generic[Record]):
    name: str
    version: int
    record_type: type[Record]

    def save(self, path: StrPath, record: Record, arrays: Arrays) -> None:
        encoded = msgspec.json.encode(record)
        envelope = _Envelope(
            self.name, self.version, _digest(encoded, arrays), msgspec.Raw(encoded)
        )
        write_whole(path, save(arrays, {_KEY: msgspec.json.encode(envelope).decode()}))

    def load(self, path: StrPath) -> tuple[Record, Arrays]:
        try:
            with safe_open(checked_size(path, self.name), framework="numpy") as opened:
                metadata = opened.metadata() or {}
                if _KEY not in metadata:
                    raise ValueError("fetchfe did not write it")
                envelope = msgspec.json.decode(metadata[_KEY], type=_Envelope)
                arrays = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
            if envelope.format != self.name:
                raise ValueError(f"it is a {envelope.format}")
            if not 1 <= envelope.version <= self.version:
                raise ValueError(
                    f"its format is {envelope.version}, and this fetchfe reads up to "
                    f"{self.version}. Upgrade fetchfe"
                )
            if _digest(bytes(envelope.record), arrays) != envelope.sha256:
                raise ValueError("it was changed after it was saved")
            return msgspec.json.decode(envelope.record, type=self.record_type), arrays
        except (SafetensorError, ValueError, TypeError, msgspec.MsgspecError) as error:
            raise FetchError(f"{path} is not a usable {self.name}: {error}.") from None


def _digest(record: bytes, arrays: Arrays) -> str:
    digest = hashlib.sha256(record)
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
