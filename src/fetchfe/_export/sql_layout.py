"""Line breaks for a SELECT: a line per column and clause, and long lines wrapped.

SQLGlot's own layout gives a line to each row of VALUES and two to each branch of a CASE.
"""

from collections.abc import Iterator

from sqlglot import Dialect
from sqlglot.tokens import Token
from sqlglot.tokens import TokenType as T

_WIDTH = 80  # a line ends at the first chance beyond this
_CLAUSES = {T.FROM, T.LEFT, T.INNER, T.JOIN, T.WHERE, T.GROUP_BY}


def laid_out(select: str, dialect: str, indent: int, packed: bool) -> str:
    """Only spaces between tokens change. With `packed`, the columns share a line."""
    lines, start, margin = [], 0, indent
    for place, deeper, always in _breaks(Dialect.get_or_raise(dialect).tokenize(select), packed):
        if select[place - 1] == " " and (always or margin + place - start > _WIDTH):
            lines.append(" " * margin + select[start : place - 1])
            start, margin = place, indent + deeper
    return "\n".join([*lines, " " * margin + select[start:]])


def _breaks(tokens: list[Token], packed: bool) -> Iterator[tuple[int, int, bool]]:
    """Where a line may start, how far it is indented, and whether one must start there."""
    depth, in_columns, kinds = 0, not packed, [token.token_type for token in tokens]
    in_where = False
    for token, kind, before in zip(tokens[1:], kinds[1:], kinds, strict=False):
        depth += (before in (T.L_PAREN, T.CASE)) - (before in (T.R_PAREN, T.END))
        if not depth and kind in _CLAUSES and before not in _CLAUSES:
            in_columns, in_where = False, kind is T.WHERE
            yield token.start, 0, True
        elif not depth and in_where and kind is T.AND:
            yield token.start, 2, True
        elif not depth and in_columns and before in (T.SELECT, T.DISTINCT, T.COMMA):
            yield token.start, 2, kind is not T.DISTINCT
        elif packed and (kind is T.UNION or (before is T.COMMA and kind in (T.L_PAREN, T.STRUCT))):
            yield token.start, 2, False
        elif (
            (kind is T.WHEN and before is not T.CASE)
            or (kind is T.PLUS and before is T.END)
            or (kind is T.THEN and in_where)
        ):
            yield token.start, 4, False
