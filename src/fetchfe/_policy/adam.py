"""Adam, over weights that are named arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from autograd import grad
from autograd.misc import flatten

from fetchfe._tensors import Arrays

_DECAYS = 0.9, 0.999  # of the two running means
_LARGEST_GRADIENT = 1.0


class Adam:
    def __init__(self, weights: Arrays, rate: float) -> None:
        size = sum(each.size for each in weights.values())
        self.rate = rate
        # The count of steps, and the running means over all weights in a row.
        self.moments = [np.zeros((), np.int32), *np.zeros((2, size), np.float32)]

    def step(
        self, weights: Arrays, objective: Callable[[Arrays], tuple[Any, Any]]
    ) -> tuple[Arrays, Any]:
        """The new weights, and the report that the objective returns beside its loss."""
        reports = []

        def loss(traced: Arrays) -> Any:
            value, report = objective(traced)
            reports.append(report)
            return value

        gradient, as_arrays = flatten(grad(loss)(weights))
        gradient *= min(1, _LARGEST_GRADIENT / (np.linalg.norm(gradient) + 1e-12))
        count, *means = self.moments
        means = [
            d * mean + (1 - d) * g
            for d, mean, g in zip(_DECAYS, means, (gradient, gradient**2), strict=True)
        ]
        first, second = (
            mean / (1 - d ** (int(count) + 1)) for d, mean in zip(_DECAYS, means, strict=True)
        )
        moved = flatten(weights)[0] - self.rate * first / (np.sqrt(second) + 1e-8)
        self.moments = [np.asarray(count + 1), *(mean.astype(np.float32) for mean in means)]
        return as_arrays(moved.astype(np.float32)), reports[0]

    def arrays(self, prefix: str) -> Arrays:
        return {f"{prefix}.{i}": moment for i, moment in enumerate(self.moments)}

    def restore(self, arrays: Arrays, prefix: str) -> None:
        """Unless they are of other weights, as after an upgrade. Then it starts afresh."""
        saved = [arrays.get(name, np.empty(0)) for name in self.arrays(prefix)]
        if [each.shape for each in saved] == [each.shape for each in self.moments]:
            self.moments = saved
