"""What a value stands for, and how an operator declares which values it makes sense of.

Roles only narrow what the search proposes. A user's own formula may do anything that types allow.
"""

from collections.abc import Callable
from enum import Flag, auto
from typing import NamedTuple


class Role(Flag):
    """A union is either the roles that an operand may have, or a value that needs all of them to
    be taken: a flag times a quantity is no divisor, because a flag is none."""

    QUANTITY = auto()
    FLAG = auto()
    CODE = auto()
    CALENDAR = auto()
    COORDINATE = auto()

    AMOUNT = QUANTITY | FLAG
    POSITION = CALENDAR | COORDINATE
    ORDERED = QUANTITY | POSITION
    ANY = AMOUNT | POSITION | CODE


class Meaning(NamedTuple):
    role: Role
    unit: str = ""
    """Which calendar field or which axis it is, or "angle"."""


PERIODS = {
    "quarter": 4.0,
    "month": 12.0,
    "week": 53.0,
    "day": 31.0,
    "day_of_year": 365.25,
    "weekday": 7.0,
    "hour": 24.0,
    "minute": 60.0,
    "angle": 360.0,
}
_DEGREES, _PROJECTED = {"latitude", "longitude"}, {"north", "east"}


class Use:
    """One way to use an operator: its leading operands' roles and units, and its result's role."""

    def __init__(
        self, *takes: Role, gives: Role = Role.QUANTITY, units: Callable[..., bool] | None = None
    ) -> None:
        self.takes, self.gives, self.units = takes, gives, units

    def fits(self, *operands: Meaning) -> bool:
        pairs = list(zip(operands, self.takes, strict=False))
        return all(operand.role in roles for operand, roles in pairs) and (
            self.units is None or self.units(*(operand.unit for operand, _ in pairs))
        )


AMOUNTS = Use(Role.AMOUNT, Role.AMOUNT)
QUANTITIES = Use(Role.QUANTITY, Role.QUANTITY)
ON_ONE_SCALE = Use(Role.POSITION, Role.POSITION, units=lambda a, b: a == b != "")  # two years
_AXES = Role.COORDINATE, Role.COORDINATE
ON_A_MAP = Use(*_AXES, units=lambda a, b: {a, b} in (_DEGREES, _PROJECTED))
ON_A_GLOBE = Use(*_AXES, units=lambda a, b: (a, b) == ("latitude", "longitude"))
ON_A_PLANE = Use(*_AXES, units=lambda a, b: {a, b} == _PROJECTED)
# The sum or difference of a latitude and a longitude is a coordinate along a diagonal.
DIAGONAL = Use(*_AXES, gives=Role.COORDINATE, units=ON_A_MAP.units)
IN_ORDER = Use(Role.ORDERED)
A_TEST = Use(gives=Role.FLAG)
