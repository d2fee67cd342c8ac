"""A training run between two steps, and the file from which it resumes."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Annotated

import msgspec

from fetchfe._errors import FetchError
from fetchfe._files import StrPath
from fetchfe._fit.checkpoint import check_identity
from fetchfe._policy import file
from fetchfe._policy.network import Network
from fetchfe._policy.policies import LearningPolicy
from fetchfe._policy.spaces import ACTIONS
from fetchfe._pretrain.lessons import Lesson
from fetchfe._pretrain.training import Exam
from fetchfe._tensors import Arrays, TensorFormat

_BEST = "best."
_MOST_LESSONS = 3_000  # the latest are kept, so that the file stays under its limit


class Record(msgspec.Struct, forbid_unknown_fields=True):
    identity: dict[str, str]
    actions: list[str]
    steps: Annotated[int, msgspec.Meta(ge=0)]
    seconds: Annotated[float, msgspec.Meta(ge=0)]
    exams: Annotated[list[Exam], msgspec.Meta(min_length=1)]


FORMAT = TensorFormat("training checkpoint", 3, Record, {1: dict, 2: dict})


@dataclass
class TrainingRun:
    policy: LearningPolicy
    best: Network  # as it stood at the best exam
    exams: list[Exam]
    steps: int = 0
    seconds: float = 0.0
    best_credit: float | None = None  # not saved: another release's screen credits on another scale
    lessons: list[Lesson] = field(default_factory=list)
    left_out: list[Lesson] = field(default_factory=list)

    def gather(self, lessons: list[Lesson], left_out: list[Lesson]) -> None:
        self.lessons = [*self.lessons, *lessons][-_MOST_LESSONS:]
        self.left_out = [*self.left_out, *left_out][-_MOST_LESSONS // 4 :]

    def note(self, exam: Exam) -> None:
        if self.best_credit is None or (exam.credit or 0.0) > self.best_credit:
            self.best, self.best_credit = self.policy.network, exam.credit
        self.exams.append(exam)

    def save(self, path: StrPath, identity: dict[str, str]) -> None:
        best = {_BEST + name: array for name, array in file.network_arrays(self.best).items()}
        lessons = {
            f"{kind}.{number}.{name}": array
            for kind in ("lessons", "left_out")
            for number, lesson in enumerate(getattr(self, kind))
            for name, array in lesson.arrays().items()
        }
        record = Record(identity, list(ACTIONS), self.steps, self.seconds, self.exams)
        FORMAT.save(path, record, self.policy.arrays() | best | lessons, private=True)

    def load(self, path: StrPath, identity: dict[str, str]) -> None:
        record, arrays = FORMAT.load(path)
        check_identity(path, record.identity, identity)
        self.policy.restore(arrays, record.actions)
        best = {name.removeprefix(_BEST): a for name, a in arrays.items() if name.startswith(_BEST)}
        self.best = file.network_from(best, self.policy.network.shape, record.actions)
        self.steps, self.seconds, self.exams = record.steps, record.seconds, record.exams
        try:
            self.lessons, self.left_out = (_lessons(arrays, k) for k in ("lessons", "left_out"))
        except (LookupError, ValueError):
            raise FetchError(f"{path} is not a usable {FORMAT.name}: a lesson is broken.") from None


def _lessons(arrays: Arrays, kind: str) -> list[Lesson]:
    parts: dict[int, Arrays] = defaultdict(dict)
    for name, array in arrays.items():
        if name.startswith(f"{kind}."):
            _, number, part = name.split(".")
            parts[int(number)][part] = array
    return [Lesson.of(parts[number]) for number in sorted(parts)]
