"""Points on a map: how far apart they are, and what a place adds to the target."""

from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from fetchfe._errors import FetchError
from fetchfe._expr.nodes import Constant, Expr
from fetchfe._expr.operator import Draft, Scene, Slot, operator, rounded
from fetchfe._expr.operators.arithmetic import middle_around
from fetchfe._expr.operators.target import MOST_POINTS, among_neighbours, fit_points
from fetchfe._expr.roles import ON_A_GLOBE, Role
from fetchfe._expr.small_groups import Floor
from fetchfe._expr.states import Points
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Keys, Values

EARTH_DIAMETER = 12_742.0176  # km, of the sphere with the Earth's mean radius
MOST_CONTROLS = 12
_CENTRES = 16  # tried in each round, among the third of the last round's rows nearest to its best
_MOST_LEVELS = 8
_PENALTY = 0.02  # for each row. It takes the slope from a column that hardly differs next door.

_RADIAN = f"{np.pi / 180}e0"
_NORTH, _EAST = (f"SIN(({{{i + 2}}} - {{{i}}}) * {_RADIAN} / 2)" for i in (0, 1))
_HAVERSINE = (
    f"{_NORTH} * {_NORTH} + COS({{0}} * {_RADIAN}) * COS({{2}} * {_RADIAN}) * {_EAST} * {_EAST}"
)


def _other_point(scene: Scene, lat: Expr, lon: Expr) -> Draft:
    """Measure to another point of the row if there is one, or else to a centre."""
    coordinates = dict.fromkeys([lat, lon, *scene.ranked(Slot.NUMBER, Role.COORDINATE)])
    lats, lons = (
        [each for each in coordinates if scene.meaning(each).unit == axis]
        for axis in ("latitude", "longitude")
    )

    def longitude_of(own: Expr) -> Expr:
        return max(lons, key=lambda other: SequenceMatcher(None, own.text, other.text).ratio())

    if lat not in lats or not lons or longitude_of(lat) != lon:
        raise FetchError("These are not the latitude and the longitude of one point.")
    others = [point for own in lats if lon not in (point := (own, longitude_of(own)))]
    if others and scene.rng.random() < 0.7:
        first, second = sorted([(lat, lon), others[scene.rng.integers(len(others))]], key=str)
        return [*first, *second], {}
    return [lat, lon, *(Constant(rounded(value, 6)) for value in _centre(scene, lat, lon))], {}


def _centre(scene: Scene, lat: Expr, lon: Expr) -> Floats:
    """A place among the rows, such that the target rises or falls with the distance from it."""
    points = np.column_stack([scene.values(axis)[: len(scene.target)] for axis in (lat, lon)])
    known = ~np.isnan(points).any(axis=1)
    if not known.any():
        raise FetchError("No row has both coordinates.")
    points, target = points[known], _normal_scores(scene.target[known])
    nearest = scene.rng.permutation(len(points))
    for rounds in range(4):
        near = nearest[: 1 + len(points) // 3**rounds]
        tried = np.append(nearest[0], scene.rng.choice(near, _CENTRES))
        away = great_circle(*points.T, *points[tried].T[:, :, None])
        roots = np.sqrt(away) - np.sqrt(away).mean(axis=1, keepdims=True)
        best = np.argmax(np.abs(roots @ target) / (roots.std(axis=1) + 1e-12))
        nearest = np.argsort(away[best], kind="stable")
    return middle_around(points, nearest[0], scene.smallest_group)


@operator(
    *[Slot.NUMBER] * 4,
    picks=2,
    complete=_other_point,
    uses=(ON_A_GLOBE,),
    prior=4.0,
    sentence="the kilometres over the Earth from ({0}, {1}) to ({2}, {3})",
    missing="an operand is missing, a latitude is beyond ±90 or a longitude is beyond ±360",
    sql=(
        "CASE WHEN ABS({0}) <= 90 AND ABS({2}) <= 90 AND ABS({1}) <= 360 AND ABS({3}) <= 360 "
        f"THEN {EARTH_DIAMETER}e0 * ASIN(SQRT(LEAST({_HAVERSINE}, 1))) END"
    ),
)
def great_circle(lat1: Floats, lon1: Floats, lat2: Floats, lon2: Floats) -> Floats:
    radian = np.pi / 180
    north, east = np.sin((lat2 - lat1) * radian / 2), np.sin((lon2 - lon1) * radian / 2)
    haversine = north * north + np.cos(lat1 * radian) * np.cos(lat2 * radian) * east * east
    valid = (abs(lat1) <= 90) & (abs(lat2) <= 90) & (abs(lon1) <= 360) & (abs(lon2) <= 360)
    return np.where(valid, EARTH_DIAMETER * np.arcsin(np.sqrt(np.minimum(haversine, 1))), np.nan)


def _normal_scores(values: Floats) -> Floats:
    """Each column's ranks as standard normal values, which no long tail can sway. Missing is 0."""
    from scipy.special import ndtri  # applying a plan does without this import

    frame = pd.DataFrame(values)
    shares = ((frame.rank() - 0.5) / frame.count()).to_numpy()
    return np.nan_to_num(ndtri(shares)).reshape(values.shape)


def _design(control: Values) -> Floats:
    """[row, term]: a number's score and whether it is missing, or a text's commonest levels."""
    if isinstance(control, Keys):
        return control.codes[:, None] == np.argsort(-control.sizes(), kind="stable")[:_MOST_LEVELS]
    return np.column_stack([_normal_scores(control), np.isnan(control)])


def _residuals(target: Target, x: Floats, y: Floats, design: Floats) -> Floats:
    """[row, channel]. The slopes are fitted to the differences between rows next to each other.

    A fit to the rows themselves would credit large houses with the good places where they stand.
    """
    strips = pd.Series(x).rank().to_numpy() // (2 * np.sqrt(len(x)))
    route, scores = np.lexsort([x, y, strips]), _normal_scores(target.channels)
    steps, rises = np.diff(design[route], axis=0), np.diff(scores[route], axis=0)
    weight = np.minimum(target.weight[route[1:]], target.weight[route[:-1]])
    penalty = (_PENALTY * weight.sum() + 3) * np.eye(design.shape[1])
    slopes = np.linalg.solve(steps.T * weight @ steps + penalty, steps.T * weight @ rises)
    residuals = scores - design @ slopes
    return residuals - target.weight @ residuals / max(target.weight.sum(), 1e-12)


def _fit_residuals(
    target: Target, x: Floats, y: Floats, *controls: Values, k: int, floor: Floor
) -> Points:
    """Only the cells are stored, and nothing of the linear model."""
    rows = np.flatnonzero(floor.counted & ~np.isnan(x) & ~np.isnan(y))
    rows = rows[np.linspace(0, len(rows) - 1, min(MOST_POINTS, len(rows))).astype(int)]
    target, x, y = target[rows], x[rows], y[rows]
    design = np.hstack([_design(control[rows]) for control in controls], dtype=float)
    residuals = Target(_residuals(target, x, y, design), target.weight)
    return fit_points(residuals, x, y, k=k, floor=floor.on(rows))


def _with_controls(scene: Scene, x: Expr, y: Expr) -> Draft:
    controls = scene.ranked(Slot.ANY, ~Role.COORDINATE)[: scene.rng.choice([4, 8])]
    return [*sorted([x, y], key=str), *sorted(controls, key=str)], {"k": 16}


@among_neighbours(
    Slot.ANY,
    most_operands=2 + MOST_CONTROLS,
    fit=_fit_residuals,
    picks=2,
    complete=_with_controls,
    sentence=(
        "how far the {outcome} at the {k} training points nearest in {0} and {1} exceeds what is "
        "expected from {rest}, in standard deviations"
    ),
    missing="one of the first two operands is missing",
)
def neighbours_residual(points: Points, x: Floats, y: Floats, *controls: Values, k: int) -> Floats:
    return np.where((np.isnan(x) | np.isnan(y))[:, None], np.nan, points.find(x, y, k=k))
