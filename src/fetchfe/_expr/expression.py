"""What all formulas have in common. They never change, and are equal when their text is."""

from collections.abc import Iterator

from fetchfe._table.values import Kind


class Expr:
    text: str
    kind: Kind
    args: tuple["Expr", ...] = ()
    depth = 0
    size = 0  # the number of operations
    reads_target = False
    reads_others = False  # its value on a training row is not what it would be on a new row
    symbol: str | None = None

    def walk(self) -> Iterator["Expr"]:
        """Every part of the expression, operands before what uses them."""
        for arg in self.args:
            yield from arg.walk()
        yield self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text
