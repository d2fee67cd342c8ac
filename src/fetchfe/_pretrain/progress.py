"""A training run between two steps, and the file from which it resumes."""

from dataclasses import dataclass
from typing import Annotated

import msgspec

from fetchfe._files import StrPath
from fetchfe._fit.checkpoint import check_identity
from fetchfe._policy import file
from fetchfe._policy.network import Network
from fetchfe._policy.policies import LearningPolicy
from fetchfe._policy.spaces import ACTIONS
from fetchfe._pretrain.training import Exam
from fetchfe._tensors import TensorFormat

_BEST = "best."


class Record(msgspec.Struct, forbid_unknown_fields=True):
    identity: dict[str, str]
    actions: list[str]
    steps: Annotated[int, msgspec.Meta(ge=0)]
    seconds: Annotated[float, msgspec.Meta(ge=0)]
    exams: Annotated[list[Exam], msgspec.Meta(min_length=1)]


FORMAT = TensorFormat("training checkpoint", 2, Record, {1: lambda record: record})


@dataclass
class Progress:
    policy: LearningPolicy
    best: Network  # as it stood at the best exam
    exams: list[Exam]
    steps: int = 0
    seconds: float = 0.0
    best_credit: float | None = None  # not saved: another release's screen credits on another scale

    def note(self, exam: Exam) -> None:
        if self.best_credit is None or exam.credit > self.best_credit:
            self.best, self.best_credit = self.policy.network, exam.credit
        self.exams.append(exam)

    def save(self, path: StrPath, identity: dict[str, str]) -> None:
        best = {_BEST + name: array for name, array in file.network_arrays(self.best).items()}
        record = Record(identity, list(ACTIONS), self.steps, self.seconds, self.exams)
        FORMAT.save(path, record, self.policy.arrays() | best, private=True)

    def load(self, path: StrPath, identity: dict[str, str]) -> None:
        record, arrays = FORMAT.load(path)
        check_identity(path, record.identity, identity)
        self.policy.restore(arrays, record.actions)
        best = {name.removeprefix(_BEST): a for name, a in arrays.items() if name.startswith(_BEST)}
        self.best = file.network_from(best, self.policy.network.shape, record.actions)
        self.steps, self.seconds, self.exams = record.steps, record.seconds, record.exams
