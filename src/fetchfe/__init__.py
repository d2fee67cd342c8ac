"""Automated feature engineering: a few readable formulas that help on unseen rows.

The names in ``__all__`` are the whole public interface. They load on first use, so that a
program that only applies a plan never imports what the search needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fetchfe._errors import FetchError, FetchWarning
from fetchfe._version import __version__ as __version__

if TYPE_CHECKING:
    from fetchfe._evaluate import evaluate
    from fetchfe._history.related import Related
    from fetchfe._labels.labels import Labels
    from fetchfe._plan.plan import Plan
    from fetchfe._pretrain.train import pretrain
    from fetchfe._transformer import FetchTransformer

__all__ = [
    "FetchError",
    "FetchTransformer",
    "FetchWarning",
    "Labels",
    "Plan",
    "Related",
    "evaluate",
    "pretrain",
]

_HOMES = {
    "FetchTransformer": "_transformer",
    "Labels": "_labels.labels",
    "Plan": "_plan.plan",
    "Related": "_history.related",
    "evaluate": "_evaluate",
    "pretrain": "_pretrain.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fetchfe' has no attribute {name!r}")
    return getattr(import_module(f"fetchfe.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
