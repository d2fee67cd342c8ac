"""Looking inside an estimator that wraps others, and copying it."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from types import SimpleNamespace
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from fetchfe._models.catboost_adapter import adapted, rebuilt

BOOSTERS = ("lightgbm", "xgboost", adapted.__module__)


def comes_from(estimator: Any, *modules: str) -> bool:
    return any(kind.__module__.startswith(modules) for kind in type(estimator).mro())


def last_step(estimator: Any) -> Any:
    return last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def settings(estimator: Any) -> dict[str, Any]:
    """A frozen estimator shows none, as its copies share what it holds."""
    return {} if isinstance(estimator, FrozenEstimator) else estimator.get_params(deep=False)


def everything(value: Any) -> Iterator[Any]:
    """Each estimator in a value at any depth, with transformers and those that a grid offers."""
    for estimator in _outermost(value):
        yield estimator
        yield from everything(settings(estimator))


def members(estimator: Any, but: str = "") -> list[Any]:
    """The models that a wrapper trains, leaving out those in the setting `but`."""
    if isinstance(estimator, Pipeline):
        return list(_outermost(estimator.steps[-1]))
    held = [value for name, value in settings(estimator).items() if name != but]
    return [e for e in _outermost(held) if isinstance(e, Pipeline) or hasattr(e, "predict")]


def models(estimator: Any) -> list[Any]:
    """It, its members, and theirs."""
    return [estimator, *(model for member in members(estimator) for model in models(member))]


def unfitted(estimator: Any, remake: Callable[[Any], Any] = rebuilt) -> Any:
    """As `clone`, which refuses a CatBoost that has a list among its settings."""
    boosters = (part for part in everything(estimator) if comes_from(part, "catboost"))
    # deepcopy puts what its memo holds in the place of an object, however deep that lies.
    memo = {id(each): SimpleNamespace(__sklearn_clone__=partial(remake, each)) for each in boosters}
    return clone(deepcopy(estimator, memo) if memo else estimator, safe=False)


def prototype_of(estimator: Any) -> Any:
    """An unfitted copy that `clone` takes, whose wrappers name their default models.

    Until they do, a stack shows no `predict`.
    """
    from sklearn import compose, ensemble, linear_model, tree

    defaults = {
        compose.TransformedTargetRegressor: ("regressor", linear_model.LinearRegression),
        ensemble.BaggingClassifier: ("estimator", tree.DecisionTreeClassifier),
        ensemble.BaggingRegressor: ("estimator", tree.DecisionTreeRegressor),
        ensemble.StackingClassifier: ("final_estimator", linear_model.LogisticRegression),
        ensemble.StackingRegressor: ("final_estimator", linear_model.RidgeCV),
    }
    prototype = unfitted(estimator, adapted)
    for part in everything(prototype):
        for wrapper, (name, default) in defaults.items():
            if isinstance(part, wrapper) and settings(part).get(name, default) is None:
                setattr(part, name, default())
    return prototype


def _outermost(value: Any) -> Iterator[Any]:
    if hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _outermost(item)
