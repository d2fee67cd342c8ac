"""Which kind of model an estimator is, whatever wraps it, and which table it takes."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fetchfe._models.wrappers import BOOSTERS, comes_from, everything, members, settings
from fetchfe._plan.layout import CATEGORICAL, CODES, INDICATORS, NUMERIC, Layout

LIGHTGBM = Layout("categories", 10_000, safe_names=True)


def family_of(estimator: Any) -> str:
    """An ensemble sees whatever one of its members does, so the most flexible of them counts."""
    families = set(map(_family, _learners(estimator)))
    return "boosting" if "boosting" in families else "forest" if "forest" in families else "linear"


def layout_of(estimator: Any) -> Layout:
    """A wrapper may turn a frame into an array, so only a bare booster gets categories."""
    if comes_from(estimator, "lightgbm"):
        return LIGHTGBM
    options = settings(estimator)
    if str(options.get("categorical_features")) == "from_dtype":
        return replace(CATEGORICAL, most_levels=options["max_bins"], safe_names=True)
    if options.get("enable_categorical"):
        layout = CATEGORICAL
    elif _takes_plain_columns(estimator):
        layout = CODES
    else:
        layout = INDICATORS if _imputes(estimator) else NUMERIC
    strict = any(comes_from(part, "lightgbm", "xgboost") for part in everything(estimator))
    return replace(layout, safe_names=strict)


def _takes_plain_columns(estimator: Any) -> bool:
    """It is all trees, and neither they nor the steps before them refuse missing values."""
    trees = all(
        comes_from(learner, *BOOSTERS)
        or (_family(learner) != "linear" and _allows_missing(learner))
        for learner in _learners(estimator)
    )
    pipelines = (part for part in everything(estimator) if isinstance(part, Pipeline))
    steps = everything([list(takewhile(_leaves_missing, p.steps[:-1])) for p in pipelines])
    return trees and not any(map(_refuses_missing, steps))


def _imputes(estimator: Any) -> bool:
    """It is a pipeline with an imputer of its own, and no earlier step refuses missing values."""
    steps = estimator.steps[:-1] if isinstance(estimator, Pipeline) else []
    before = list(takewhile(_leaves_missing, steps))
    return len(before) < len(steps) and not any(map(_refuses_missing, everything([before])))


def _learners(estimator: Any) -> list[Any]:
    """The innermost models that see the columns. A stack's last one sees only predictions."""
    inner = [] if _family(estimator) == "boosting" else members(estimator, but="final_estimator")
    return [learner for member in inner for learner in _learners(member)] or [estimator]


def _family(learner: Any) -> str:
    if comes_from(learner, *BOOSTERS):
        return "boosting"
    if not comes_from(learner, "sklearn.ensemble", "sklearn.tree"):
        return "linear"
    return "boosting" if any("Boost" in k.__name__ for k in type(learner).mro()) else "forest"


def _allows_missing(estimator: Any) -> bool:
    tags = get_tags(estimator)
    return bool(tags.input_tags.allow_nan or tags.no_validation)


def _leaves_missing(named_step: tuple[str, Any]) -> bool:
    return not comes_from(named_step[1], "sklearn.impute")


def _refuses_missing(step: Any) -> bool:
    """Only the tags of scikit-learn's own simple steps say so reliably."""
    simple = type(step).__module__.startswith("sklearn") and not list(everything(settings(step)))
    return simple and not _allows_missing(step)
