"""Delivering the rows' weights and groups through an estimator's wrappers.

Metadata routing is used only where nothing else serves, since under it AdaBoost and RANSAC take no
weights.
"""

from functools import cache
from inspect import Parameter, signature
from typing import Any

from sklearn import config_context
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from fetchfe._models.wrappers import comes_from, everything, members, models, settings
from fetchfe._table.values import Floats, Indices

WEIGHT = "sample_weight"


def takes_weights(estimator: Any) -> bool:
    if has_fit_parameter(estimator, WEIGHT):
        return True
    parameters, inner = signature(estimator.fit).parameters.values(), members(estimator)
    takes_anything = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters)
    # scikit-learn's own estimators take further keywords only to pass them on.
    foreign = not type(estimator).__module__.startswith("sklearn")
    return takes_anything and (any(map(takes_weights, inner)) if inner else foreign)


def fit_with(estimator: Any, X: Any, y: Any, weight: Floats, groups: Indices | None) -> None:
    """Fit a copy, which this changes.

    The estimator decides whether to route, as scikit-learn's own switch holds for only one thread.
    """
    metadata: dict[str, Any] = {WEIGHT: weight} if (weight != 1).any() else {}
    routed = bool(metadata) and any(map(_routes_weights, everything(estimator)))
    if groups is not None and any(map(_splits_by_group, everything(estimator))):
        metadata["groups"], routed = groups, True
    with config_context(enable_metadata_routing=routed):
        if routed:
            _complete_requests(estimator)
            wanted = get_routing_for_object(estimator).consumes("fit", metadata)
            metadata = {name: metadata[name] for name in wanted}
        elif metadata:
            for model in models(estimator):
                if isinstance(model, Pipeline) and takes_weights(model):
                    model.__class__ = _weighable(model.__class__)
        estimator.fit(X, y, **metadata)


def _routes_weights(estimator: Any) -> bool:
    """The user has said where weights go, or this wrapper passes them on in no other way."""
    requests = getattr(estimator, "_metadata_request", None)
    return (
        (requests is not None and requests.fit.requests.get(WEIGHT) is not None)
        or comes_from(estimator, "sklearn.multiclass", "sklearn.semi_supervised._self_training")
        or isinstance(estimator, FixedThresholdClassifier | TunedThresholdClassifierCV)
    )


def _splits_by_group(estimator: Any) -> bool:
    return bool(get_routing_for_object(settings(estimator).get("cv")).consumes("split", ["groups"]))


def _complete_requests(estimator: Any) -> None:
    """Where the user did not say, models and their scorers get weights. Transformers do not."""
    trained = set(map(id, models(estimator)))
    for part in list(everything(estimator)):
        for method in ("fit", "score"):
            _complete(part, method, id(part) in trained)
        if scoring := settings(part).get("scoring"):
            part.set_params(scoring=_scorers(scoring, id(part) in trained))


def _scorers(scoring: Any, weighted: bool) -> Any:
    if isinstance(scoring, str) and scoring not in get_scorer_names():
        return scoring  # a word of the estimator's own, such as "loss"
    if isinstance(scoring, str) or callable(scoring):
        return _complete(get_scorer(scoring), "score", weighted)
    named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    return {name: _scorers(scorer, weighted) for name, scorer in named.items()}


def _complete(consumer: Any, method: str, unsaid: bool) -> Any:
    """There is one set of weights, so a request under another name gets it too."""
    if hasattr(consumer, f"set_{method}_request"):
        requests = getattr(consumer._get_metadata_request(), method).requests
        if WEIGHT in requests:
            wanted = unsaid if requests[WEIGHT] is None else bool(requests[WEIGHT])
            getattr(consumer, f"set_{method}_request")(sample_weight=wanted)
    return consumer


@cache
def _weighable(kind: Any) -> Any:
    """A pipeline wants its last step named, which the wrappers around it cannot do."""

    class Weighable(kind):
        def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
            return super().fit(X, y, **{f"{self.steps[-1][0]}__{WEIGHT}": sample_weight})

    Weighable.__name__ = kind.__name__
    return Weighable
