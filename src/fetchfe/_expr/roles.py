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


def same_unit(a: str, b: str) -> bool:
    return bool(a) and a == b


def in_degrees(a: str, b: str) -> bool:
    return (a, b) == ("latitude", "longitude")


def projected(a: str, b: str) -> bool:
    return {a, b} == {"north", "east"}


def two_axes(a: str, b: str) -> bool:
    return projected(a, b) or in_degrees(a, b) or in_degrees(b, a)


def cyclic(unit: str, *_: str) -> bool:
    return unit in PERIODS


def not_cyclic(unit: str, *_: str) -> bool:
    return unit not in PERIODS


class Use:
    """One way to use an operator: the roles of its leading operands, and that of its result."""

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
ON_ONE_SCALE = Use(Role.POSITION, Role.POSITION, units=same_unit)  # a year and a year
ON_A_MAP = Use(Role.COORDINATE, Role.COORDINATE, units=two_axes)
ON_A_GLOBE = Use(Role.COORDINATE, Role.COORDINATE, units=in_degrees)
ON_A_PLANE = Use(Role.COORDINATE, Role.COORDINATE, units=projected)
# The sum or difference of a latitude and a longitude is a coordinate along a diagonal.
DIAGONAL = Use(Role.COORDINATE, Role.COORDINATE, gives=Role.COORDINATE, units=two_axes)
IN_ORDER = Use(Role.ORDERED)
A_TEST = Use(gives=Role.FLAG)
