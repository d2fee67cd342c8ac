"""A target's classes, as a user's model or scorer takes them."""

from typing import Any

import numpy as np

from fetchfe._table.target import Target
from fetchfe._table.values import Indices


def class_ranks(target: Target) -> Indices:
    """Each class's place in the order of the user's labels, which is the order in scikit-learn."""
    labels = own_labels(target)
    return np.arange(len(target.classes)) if labels is None else labels.argsort().argsort()


def own_labels(target: Target) -> Any:
    """The user's labels, or None if scikit-learn would not take such values for classes."""
    labels = np.array(target.originals.tolist())
    whole = labels.dtype.kind == "f" and (labels % 1 == 0).all() and (abs(labels) < 2**53).all()
    return labels if labels.ndim == 1 and (whole or labels.dtype.kind in "biuU") else None
